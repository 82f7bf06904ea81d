import by_hand
import numpy as np
import pytest
from observed import assert_all_close, train

import dlt

X, Y = by_hand.blobs(30)
SETTINGS = {"batch_size": 8, "epochs": 2}


@pytest.mark.parametrize(("kind", "option"), [(dlt.SdA, 0.2), (dlt.DBN, 1)])
def test_a_layer_learns_alone_from_the_means_of_the_layer_below(kind, option):
    stack, twin = kind(6, [5, 4], 3), kind(6, [5, 4], 3)
    before = by_hand.values(stack.params)
    train(stack.pretraining_objectives(option)[1], X, **SETTINGS)
    train(twin.learners[1].objective(option), by_hand.encode(before, X), **SETTINGS)

    after = by_hand.values(stack.params)
    assert_all_close(after, by_hand.values(twin.params))
    changed = [not np.array_equal(*pair) for pair in zip(before, after, strict=True)]
    assert changed == [False, False, True, True, False, False]


@pytest.mark.parametrize("kind", [dlt.SdA, dlt.DBN])
def test_one_seed_gives_one_result(kind):
    def result(seed):
        stack = kind(6, [5, 4], 3, seed)
        for objective in [*stack.pretraining_objectives(), stack.objective()]:
            train(objective, (X, Y), shuffle=True, **SETTINGS)
        return stack.predict_proba(X)

    np.testing.assert_array_equal(result(1), result(1))
    assert not np.allclose(result(1), result(2))


def test_corruption_levels_must_fit_the_layers():
    with pytest.raises(dlt.DltError, match="3 hidden layers need 1 or 3"):
        dlt.SdA(6, [5, 4, 3], 3).pretraining_objectives([0.1, 0.2])
