import by_hand
import numpy as np
import pytest
from observed import assert_all_close, cost_and_gradients, train
from sklearn import metrics as peer
from sklearn.linear_model import LinearRegression
from sklearn.utils.class_weight import compute_class_weight

import dlt


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("seed", range(10))
def test_the_metrics_are_scikit_learns(seed):
    rng, ours = np.random.RandomState(seed), dlt.metrics
    y, guess = rng.randint(rng.randint(2, 9), size=(2, rng.randint(5, 40)))
    assert ours.error(y, guess) == pytest.approx(peer.zero_one_loss(y, guess))
    assert 1 - ours.balanced_error(y, guess) == pytest.approx(
        peer.balanced_accuracy_score(y, guess)
    )
    assert ours.f1(y, guess) == pytest.approx(peer.f1_score(y, guess, average="macro"))
    assert ours.jaccard(y, guess) == pytest.approx(peer.jaccard_score(y, guess, average="macro"))
    y, guess = rng.normal(size=(2, 30, rng.randint(1, 4)))
    y[:, 0] *= seed % 3  # at times a constant
    assert ours.rmse(y, guess) ** 2 == pytest.approx(peer.mean_squared_error(y, guess))
    assert ours.r2(y, guess) == pytest.approx(peer.r2_score(y, guess))


def test_a_metric_is_taken_over_the_whole_split():
    model, (x, y) = dlt.LogisticRegression(6, 3), by_hand.blobs(1234)
    log_p = by_hand.log_probabilities(by_hand.randomise(model.params), x)
    found = dlt.measure(model, dlt.Split(x, y, chunk_rows=600))
    assert found["f1"] == pytest.approx(peer.f1_score(y, log_p.argmax(axis=1), average="macro"))
    assert found["log_likelihood"] == pytest.approx(log_p[np.arange(1234), y].mean(), rel=1e-5)
    assert dlt.evaluate(model, dlt.Split(x, y), metric="f1") == pytest.approx(found["f1"])


@pytest.mark.parametrize("metric", ["f1", dlt.Metric("kappa", peer.cohen_kappa_score, True)])
def test_early_stopping_keeps_the_highest_score_where_that_is_better(metric):
    model, valid = dlt.LogisticRegression(6, 3), by_hand.blobs(200, seed=1)
    settings = {"learning_rate": 5, "batch_size": 8, "epochs": 20, "metric": metric}
    history = train(model.objective(), by_hand.blobs(30), valid, **settings)
    scores = [record.valid_error for record in history]
    assert history.valid_error == max(scores) > scores[-1]
    assert dlt.evaluate(model, dlt.Split(*valid), metric=metric) == max(scores)


def test_the_history_has_the_loss_and_the_metric_of_both_splits():
    model, data, valid = dlt.LogisticRegression(6, 3), by_hand.blobs(30), by_hand.blobs(50, seed=1)
    history = train(model.objective(l2=0.1), data, valid, epochs=2, patience=None)
    theta, last = by_hand.values(model.params), history.records[-1]
    losses = [by_hand.classifier_cost(theta, *pair) for pair in (data, valid)]
    assert_all_close([last.train_loss, last.valid_loss], losses)
    assert last.train_error == pytest.approx(by_hand.error_rate(theta, *data))


def test_class_weights_weigh_each_rows_loss():
    model, (x, y) = dlt.LogisticRegression(6, 3), by_hand.blobs(12)
    theta, weights = (
        by_hand.randomise(model.params, scale=100),
        dlt.balanced_weights(dlt.Split(x, y)),
    )
    assert_all_close(weights, compute_class_weight("balanced", classes=np.arange(3), y=y))

    def cost(theta):
        return -np.mean(weights[y] * by_hand.log_probabilities(theta, x)[np.arange(12), y])

    found, gradients = cost_and_gradients(model.objective(class_weight=weights), (x, y))
    assert found == pytest.approx(cost(theta), rel=1e-5)
    assert_all_close(gradients, by_hand.finite_differences(cost, theta), 1e-3)


@pytest.mark.parametrize("targets", [1, 2])
def test_linear_regression_is_least_squares_in_the_users_units(targets):
    rng = np.random.RandomState(0)
    x = rng.normal(size=(80, 3))
    y = np.squeeze(
        5000 + 300 * (x @ rng.normal(size=(3, targets)) + rng.normal(size=(80, targets)))
    )
    model = dlt.LinearRegression(3, targets)
    model.standardise(y)
    train(model.objective(), (x, y), optimizer="cg", epochs=20)
    expected = LinearRegression().fit(x, y).predict(x)
    np.testing.assert_allclose(model.predict(x), expected, rtol=1e-3)
    found = dlt.measure(model, dlt.Split(x, y))
    rmse = peer.mean_squared_error(y, expected) ** 0.5
    assert found == pytest.approx({"rmse": rmse, "r2": peer.r2_score(y, expected)}, rel=1e-4)


def test_a_metric_that_does_not_apply_is_refused():
    model, split = dlt.LogisticRegression(6, 3), dlt.Split(*by_hand.blobs(9))
    for metric, cause in [("r2", "does not suit"), ("auc", "one of"), (peer.f1_score, "which way")]:
        with pytest.raises(dlt.DltError, match=cause):
            dlt.evaluate(model, split, metric=metric)
