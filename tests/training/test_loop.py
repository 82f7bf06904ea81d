import by_hand
import numpy as np
import pytest
from observed import assert_all_close, train

import dlt
from dlt.training.descent import MinibatchDescent

import theano
import theano.tensor as T

X, Y = by_hand.blobs(30)


def trained(data=(X, Y), valid=None, **settings):
    model = dlt.LogisticRegression(6, 3)
    settings = {"learning_rate": 0.25, "batch_size": 8, "epochs": 3, **settings}
    history = train(model.objective(), data, valid, **settings)
    return by_hand.values(model.params), history


@pytest.mark.parametrize(
    "changes",
    [
        {"data": (X, Y.astype("uint8"))},
        {"data": (X, Y.astype("float64"))},
        {"data": (X, Y[:, None])},
        {"data": (X.astype("float64"), Y)},
        {"data": (np.asfortranarray(X), Y)},
        {"data": (X.tolist(), Y.tolist())},
        {"learning_rate": np.float64(0.25)},
        {"batch_size": np.int64(8), "epochs": np.uint8(3)},
    ],
)
def test_the_types_of_arrays_and_settings_do_not_change_the_result(changes):
    assert_all_close(trained(**changes)[0], trained()[0], tolerance=0)


@pytest.mark.parametrize("drop_last", [False, True])
def test_a_split_smaller_than_a_batch_is_trained_on_and_scored_in_full(drop_last):
    valid = by_hand.blobs(17, seed=1)
    theta, history = trained(valid=valid, batch_size=600, epochs=1, drop_last=drop_last)
    gradients = by_hand.logreg_gradients([np.zeros((6, 3)), np.zeros(3)], X, Y)
    assert_all_close(theta, [-0.25 * g for g in gradients])
    assert 0 < history.valid_error == pytest.approx(by_hand.error_rate(theta, *valid))


def test_evaluate_counts_every_row_unless_asked_for_whole_batches():
    model, (x, y) = dlt.LogisticRegression(6, 3), by_hand.blobs(1234)
    theta, split = by_hand.randomise(model.params), dlt.shared_dataset((x, y))
    assert dlt.evaluate(model, split) == pytest.approx(by_hand.error_rate(theta, x, y))
    whole = by_hand.error_rate(theta, x[:1200], y[:1200])
    assert dlt.evaluate(model, split, whole_batches_of=600) == pytest.approx(whole)


def test_shuffling_visits_each_row_once_an_epoch_in_a_new_order():
    x, w = T.matrix(), theano.shared(np.float32(0))
    seen = theano.shared(np.int64(0))
    # Row i holds the digit i, and each step appends the digit that it meets to `seen`.
    update = (seen, 10 * seen + x.sum().astype("int64"))
    objective = dlt.Objective([x], T.mean(x) * w, [w], updates=[update])
    train(objective, np.arange(1, 10)[:, None], batch_size=1, epochs=2, shuffle=True)
    first, second = map(str, divmod(int(seen.get_value()), 10**9))
    assert sorted(first) == sorted(second) == list("123456789")
    assert len({first, second, "123456789"}) == 3


def test_the_seed_decides_the_shuffle():
    once, again, other = (trained(shuffle=True, seed=seed)[0] for seed in (1, 1, 2))
    assert_all_close(once, again, tolerance=0)
    assert not np.allclose(once[0], other[0])


@pytest.mark.parametrize("valid", [None, (X, Y)])
def test_divergence_stops_the_run_and_leaves_finite_parameters(valid):
    model = dlt.LogisticRegression(6, 3)
    with pytest.raises(dlt.DivergenceError, match=r"epoch \d+.*learning rate"):
        train(model.objective(l2=1), (X, Y), valid, learning_rate=100, batch_size=8, epochs=50)
    assert all(np.isfinite(array).all() for array in by_hand.values(model.params))


def test_an_interrupt_leaves_the_best_parameters_and_the_history(monkeypatch):
    valid = by_hand.blobs(200, seed=1)
    expected, whole = trained(valid=valid)
    take_steps = MinibatchDescent.take_steps

    def interrupted_in_epoch_four(self, first, count, rate):
        result = take_steps(self, first, count, rate)
        if first >= 3 * self.steps_per_epoch:
            raise KeyboardInterrupt
        return result

    monkeypatch.setattr(MinibatchDescent, "take_steps", interrupted_in_epoch_four)
    theta, history = trained(valid=valid, epochs=10)
    assert history.interrupted
    assert [record.valid_error for record in history] == [record.valid_error for record in whole]
    assert_all_close(theta, expected, tolerance=0)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"learning_rate": 0}, "learning rate"),
        ({"learning_rate": -0.1}, "learning rate"),
        ({"learning_rate": float("nan")}, "learning rate"),
        ({"batch_size": 0}, "batch size"),
        ({"batch_size": 2.5}, "batch size"),
        ({"epochs": 0}, "epochs"),
        ({"optimizer": "lbfgs"}, "sgd, momentum, adam, cg"),
        ({"data": (X, Y + 0.5)}, "whole numbers"),
        ({"data": (X, Y + 1)}, "classes are 0 to 2"),
        ({"data": (X, Y - 1)}, "classes are 0 to 2"),
        ({"data": X}, "no labels"),
        ({"valid": (X[:, :5], Y)}, "6 features"),
    ],
)
def test_bad_settings_and_data_are_refused_with_the_cause(changes, cause):
    with pytest.raises(dlt.DltError, match=cause):
        trained(**changes)
