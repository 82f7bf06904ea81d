import by_hand
import numpy as np
import pytest
from observed import train
from sklearn.linear_model import LogisticRegression

import dlt


@pytest.mark.parametrize("batch_size", [16, 90])
def test_it_descends_to_the_optimum_that_scikit_learn_finds(batch_size):
    x, y = by_hand.blobs(90)
    model = dlt.LogisticRegression(6, 3)
    objective = model.objective(l2=0.01)
    history = train(objective, (x, y), optimizer="cg", batch_size=batch_size, epochs=60)
    peer = LogisticRegression(C=1 / (2 * 0.01 * len(x)), tol=1e-10).fit(x.astype(float), y)
    np.testing.assert_allclose(model.W.get_value(), peer.coef_.T, atol=0.01)
    costs = [record.cost for record in history]
    assert np.all(np.diff(costs) <= 1e-6)
    lowest = by_hand.classifier_cost([peer.coef_.T, peer.intercept_], x, y, l2=0.01)
    assert costs[-1] == pytest.approx(lowest, rel=1e-5)


def test_it_keeps_the_parameters_that_validated_best():
    model, valid = dlt.LogisticRegression(6, 3), by_hand.blobs(200, seed=1)
    history = train(model.objective(), by_hand.blobs(16, seed=2), valid, optimizer="cg", epochs=30)
    assert history.valid_error < history.records[-1].valid_error
    assert by_hand.error_rate(by_hand.values(model.params), *valid) == history.valid_error


def test_it_refuses_a_cost_that_samples():
    objective = dlt.DenoisingAutoencoder(6, 4).objective(corruption=0.3)
    with pytest.raises(dlt.DltError, match="without sampling"):
        train(objective, by_hand.blobs(16), optimizer="cg")
