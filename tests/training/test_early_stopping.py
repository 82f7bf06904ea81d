import itertools

import by_hand
import numpy as np
import pytest
from observed import assert_all_close, train

import dlt
from dlt.training.early_stopping import EarlyStopping


def patient_descent(data, valid, rate, batch_size, patience, epochs, drop_last):
    """The tutorial's rule, one step at a time: the validations, the best theta, the last epoch."""
    if drop_last:
        data, valid = ([a[: len(a) - len(a) % batch_size] for a in pair] for pair in (data, valid))
    starts = range(0, len(data[0]), batch_size)
    frequency = min(len(starts), patience // 2)
    theta, best_theta, best, validations = [np.zeros((6, 3)), np.zeros(3)], None, np.inf, []
    for step, (epoch, start) in enumerate(itertools.product(range(1, epochs + 1), starts)):
        gradients = by_hand.logreg_gradients(theta, *(a[start : start + batch_size] for a in data))
        theta = [array - rate * g for array, g in zip(theta, gradients, strict=True)]
        if (step + 1) % frequency == 0:
            error = by_hand.error_rate(theta, *valid)
            validations.append((epoch, step + 1, error))
            if error < 0.995 * best:
                patience = max(patience, 2 * step)
            if error < best:
                best, best_theta = error, theta
        if patience <= step:
            break
    return validations, best_theta, epoch


@pytest.mark.parametrize("seed", range(12))
def test_a_run_validates_stops_and_restores_as_the_tutorial_does(seed):
    rng = np.random.RandomState(seed)
    data, valid = by_hand.blobs(rng.randint(40, 90), seed=seed), by_hand.blobs(1203, seed=100)
    settings = {
        "batch_size": rng.choice([4, 8]),
        "patience": rng.choice([2, 7, 20, 45, 150]),
        "epochs": rng.choice([3, 40]),
        "drop_last": seed % 2 == 0,
    }
    model = dlt.LogisticRegression(6, 3)
    history = train(model.objective(), data, valid, learning_rate=0.2, **settings)
    validations, theta, last_epoch = patient_descent(data, valid, 0.2, **settings)
    found = [(record.epoch, record.iteration, record.valid_error) for record in history]
    np.testing.assert_allclose(found, validations, rtol=1e-6)
    assert history.epochs_run == last_epoch
    assert_all_close(by_hand.values(model.params), theta, 1e-4)


@pytest.mark.parametrize(
    ("best", "error", "is_best", "patience"),
    [
        (1, 1, False, 100),
        (1, 0.996, True, 100),
        (1, 0.995, True, 100),
        (1, 0.994, True, 160),
        (-1, -1.001, True, 100),
        (-1, -1.01, True, 160),
    ],
)
def test_only_a_significant_improvement_earns_patience(best, error, is_best, patience):
    stopping = EarlyStopping(100, best)
    assert stopping.observe(80, error) == is_best
    assert stopping.patience == patience
