"""Schedules, clipping, callbacks and augmentation, and resuming with all of them."""

import by_hand
import numpy as np
import pytest
from observed import assert_all_close, train

import dlt
from dlt import layers
from dlt.storage import checkpoints

import theano
import theano.tensor as T

X, Y = by_hand.blobs(30)
VALID = by_hand.blobs(40, seed=1)


def slope(gradient=(1,)):
    """An objective whose gradient is always the same."""
    x, w = T.matrix(), theano.shared(np.zeros(len(gradient), "float32"))
    return dlt.Objective([x], T.sum(w * np.float32(gradient)) + 0 * x.sum(), [w], T.mean(x)), w


def test_the_rate_is_a_function_of_the_epoch_counted_from_one():
    objective, w = slope()
    history = train(objective, X, learning_rate=lambda epoch: 10.0**-epoch, batch_size=15, epochs=3)
    assert_all_close(w.get_value(), [-0.222])
    assert [record.learning_rate for record in history] == [0.1, 0.01, 0.001]
    assert_all_close(map(dlt.cosine(2, 4), range(1, 6)), [2, 1.70711, 1, 0.29289, 0])


def test_the_rate_decays_on_each_plateau():
    history = train(slope()[0], X, X, learning_rate=8, epochs=8, plateau=dlt.Plateau(2, 0.5))
    assert [record.learning_rate for record in history] == [8, 8, 8, 4, 4, 2, 2, 1]


@pytest.mark.parametrize(
    ("gradient", "step"), [((3, 4), (0.6, 0.8)), ((0.3, 0.4), (0.3, 0.4)), ((3e30, 0), (1, 0))]
)
def test_clipping_shortens_only_a_long_gradient(gradient, step):
    objective, w = slope(gradient)
    train(objective, X, learning_rate=1, epochs=1, clip=1)
    assert_all_close(-w.get_value(), step)


def test_an_update_rule_of_ones_own():
    def signs(params, gradients, rate):
        return {p: p - rate * T.sgn(g) for p, g in zip(params, gradients, strict=True)}

    objective, w = slope((5, -7))
    train(objective, X, optimizer=signs, learning_rate=2, epochs=1)
    assert w.get_value().tolist() == [-2, 2]


@pytest.mark.parametrize("optimizer", ["momentum", "adam", "adadelta", "rmsprop"])
def test_every_rule_takes_a_broadcastable_parameter(optimizer):
    x, b = T.matrix(), theano.shared(np.zeros((1, 6), "float32"), broadcastable=(True, False))
    train(dlt.Objective([x], T.mean((x - b) ** 2), [b]), X, optimizer=optimizer)
    assert (b.get_value() > 0).all()


def test_a_callback_runs_every_so_many_steps_and_can_stop_the_run():
    (objective, w), seen = slope(), []

    def callback(status):
        seen.append((status.epoch, status.iteration, status.cost))
        return status.iteration == 6

    settings = {"learning_rate": 1, "batch_size": 6, "callback": callback, "callback_every": 3}
    history = train(objective, X, **settings)
    assert seen == [(1, 3, -1), (2, 6, -4)]
    assert history.stopped and [record.iteration for record in history] == [5, 6]
    assert w.get_value() == -6


def test_shifting_moves_each_image_with_its_mask_and_brings_in_zeros():
    images = np.arange(1, 1 + 200 * 2 * 20).reshape(200, 2, 4, 5)
    moved, masks = dlt.shifted(1)(np.random.default_rng(0), images, images[:, 1])
    assert np.array_equal(moved[:, 1], masks)
    padded, shifts = np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1)]), set()
    for before, after in zip(padded, moved, strict=True):
        (shift,) = (
            at for at in np.ndindex(3, 3) if (before[:, at[0] :, at[1] :][:, :4, :5] == after).all()
        )
        shifts.add(shift)
    assert len(shifts) == 9


def test_augmentation_reaches_each_training_minibatch_and_no_other_row():
    def fit(data, **settings):
        model = dlt.LogisticRegression(6, 3)
        history = train(model.objective(), data, VALID, batch_size=8, epochs=3, **settings)
        return [*by_hand.values(model.params), [record.valid_loss for record in history]]

    assert_all_close(fit((X, Y), augment=lambda rng, x, y: (1 - x, 2 - y)), fit((1 - X, 2 - Y)), 0)
    with pytest.raises(dlt.DltError, match="return x, y"):
        fit((X, Y), augment=lambda rng, x, y: x)
    with pytest.raises(dlt.DltError, match="y takes whole numbers"):
        fit((X, Y), augment=lambda rng, x, y: (x, 0.9 * y))


def test_each_augmented_minibatch_may_have_a_shape_of_its_own():
    x, w, widths = T.matrix(), theano.shared(np.float32(0)), []

    def crop(rng, x):
        widths.append(rng.integers(1, 3))
        return [x[:, : widths[-1]]]

    objective = dlt.Objective([x], w * T.sum(x), [w])
    train(objective, np.ones((30, 6)), batch_size=2, learning_rate=1, epochs=1, augment=crop)
    assert -w.get_value() == 2 * sum(widths[-15:])


def network():
    rng = np.random.RandomState(0)
    hidden = [layers.Dense(rng, 6, 5), layers.BatchNorm(5, "relu"), layers.Dropout(rng, 0.3)]
    return dlt.ClassificationModel([*hidden, layers.Softmax(5, 3)])


def test_early_stopping_restores_the_running_averages_too():
    model = network()
    history = train(model.objective(), (X, Y), VALID, learning_rate=2, batch_size=8, epochs=20)
    assert history.best_epoch < 20
    log_likelihood = dlt.measure(model, dlt.Split(*VALID))["log_likelihood"]
    assert -log_likelihood == history.best.valid_loss


@pytest.mark.parametrize("broken_at", [3, 10, 17])
def test_every_control_survives_resuming(tmp_path, monkeypatch, broken_at):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0)

    def run(path, stop_at=None):
        def callback(status):
            if status.iteration == stop_at:
                raise KeyboardInterrupt
            return status.iteration == 30

        model = network()
        history = train(
            model.objective(class_weight=[1, 2, 3]), (X, Y), VALID,
            learning_rate=dlt.cosine(0.3, 10), optimizer="rmsprop", plateau=dlt.Plateau(2),
            clip=0.5, augment=dlt.shifted(1, (2, 3)), metric="f1", shuffle=True, batch_size=8,
            callback=callback, callback_every=1, **dlt.resumable(tmp_path / path),
        )  # fmt: skip
        return by_hand.values(model.variables), history.to_frame().drop(columns="seconds")

    expected, whole = run("whole")
    run("broken", broken_at)
    for _ in "12":  # the second finds a run that its callback has stopped
        found, resumed = run("broken")
        assert_all_close(found, expected, tolerance=0)
        assert resumed.equals(whole)


def test_theanos_own_random_streams_resume_and_are_not_moved_by_scoring():
    def run(epochs, valid=None, **settings):
        x, w = T.matrix(), theano.shared(np.float32(0))
        noise = T.shared_randomstreams.RandomStreams(0).normal((), dtype="float32")
        objective = dlt.Objective([x], (w - noise) ** 2 + 0 * x.sum(), [w])
        train(objective, X, valid, epochs=epochs, patience=None, **settings)
        return w.get_value()

    snapshots = []
    run(2, checkpoint=snapshots.append)
    assert run(4, resume=snapshots[-1]) == run(4) == run(4, valid=X)


def test_rows_that_are_sorted_by_class_are_shuffled_unless_told_otherwise():
    def fit(order, **settings):
        model = dlt.LogisticRegression(6, 3)
        train(model.objective(), (X[order], Y[order]), batch_size=8, epochs=2, **settings)
        return model.W.get_value().tolist()

    by_class, mixed = np.argsort(Y), slice(None)
    assert fit(by_class) == fit(by_class, shuffle=True) != fit(by_class, shuffle=False)
    assert fit(mixed) == fit(mixed, shuffle=False)


def test_a_run_that_diverges_late_keeps_its_best_model_and_its_history():
    model, settings = dlt.LogisticRegression(6, 3), {"batch_size": 8, "epochs": 9}
    with pytest.raises(dlt.DivergenceError, match="epoch 4") as caught:
        rate = lambda epoch: 0.5 if epoch < 4 else 1e30  # noqa: E731
        train(model.objective(l2=0.01), (X, Y), VALID, learning_rate=rate, **settings)
    assert len(caught.value.history) == 3
    assert dlt.evaluate(model, dlt.Split(*VALID)) == caught.value.history.valid_error


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"learning_rate": lambda epoch: 2 - epoch}, "learning rate of epoch 3"),
        ({"plateau": dlt.Plateau()}, "validation split"),
        ({"plateau": 5}, "dlt.Plateau"),
        ({"clip": 0}, "clip"),
        ({"clip": 1, "optimizer": "cg"}, "cannot clip"),
        ({"optimizer": lambda params, gradients, rate: None}, "pairs"),
        ({"augment": dlt.shifted(1)}, "image_shape"),
    ],
)
def test_bad_controls_are_refused_with_the_cause(settings, cause):
    with pytest.raises(dlt.DltError, match=cause):
        train(slope()[0], X, **settings)


def test_a_snapshot_of_another_run_is_refused():
    snapshots = []
    train(slope()[0], X, epochs=1, checkpoint=snapshots.append)
    with pytest.raises(dlt.DltError, match="learning_rate=0.1, not 0.2"):
        train(slope()[0], X, learning_rate=0.2, resume=snapshots[0])


def test_an_infinite_validation_loss_does_not_end_a_run_that_validates_on_a_score():
    x, w = T.matrix(), theano.shared(np.float32(1))
    objective = dlt.Objective([x], w**2 / T.mean(x), [w], score=abs(w) + T.mean(x))
    history = train(objective, X, 0 * X, epochs=2)
    assert (history.best_epoch, history.best.valid_loss) == (2, None)
