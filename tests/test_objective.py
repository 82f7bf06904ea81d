import numpy as np
import pytest
from observed import train

import dlt

import theano
import theano.tensor as T


def linear_regression():
    x, y = T.matrix("x"), T.vector("y")
    w = theano.shared(np.zeros(3, "float32"), "w")
    b = theano.shared(np.float32(0), "b")
    return x, y, w, b, T.dot(x, w) + b - y


def noisy_plane(rows, seed=0):
    rng = np.random.RandomState(seed)
    x = rng.normal(size=(rows, 3))
    return x, x @ [2, -1, 0.5] + 3 + rng.normal(0, 0.1, rows)


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam", "cg"])
def test_a_graph_of_ones_own_reaches_the_least_squares_solution(optimizer):
    x, y, w, b, residual = linear_regression()
    data = noisy_plane(50)
    objective = dlt.Objective([x, y], T.mean(residual**2), [w, b])
    train(objective, data, batch_size=50, epochs=250, learning_rate=0.1, optimizer=optimizer)
    best, *_ = np.linalg.lstsq(np.c_[data[0], np.ones(50)], data[1], rcond=None)
    np.testing.assert_allclose([*w.get_value(), b.get_value()], best, atol=1e-3)


def test_the_score_the_logged_quantity_and_extra_updates_are_used():
    x, y, w, b, residual = linear_regression()
    steps = theano.shared(np.float32(0))
    objective = dlt.Objective(
        [x, y], T.mean(residual**2), [w, b], T.mean(abs(residual)), T.mean(y), {steps: steps + 1}
    )
    data, valid = noisy_plane(50), noisy_plane(20, seed=1)
    history = train(objective, data, valid, batch_size=20, epochs=4)
    assert steps.get_value() == 4 * 3
    assert history.records[0].cost == pytest.approx(data[1].mean(), rel=1e-5)
    score = abs(valid[0] @ w.get_value() + b.get_value() - valid[1]).mean()
    assert history.valid_error == pytest.approx(score, rel=1e-4)


def test_targets_that_happen_to_be_whole_numbers_are_still_targets():
    x, y, w, b, residual = linear_regression()
    rows = np.random.RandomState(0).randint(-2, 3, (50, 3))
    objective = dlt.Objective([x, y], T.mean(residual**2), [w, b])
    train(objective, (rows, rows @ [2, -1, 5] - 7), batch_size=50, epochs=200)
    np.testing.assert_allclose([*w.get_value(), b.get_value()], [2, -1, 5, -7], atol=1e-3)


def test_a_malformed_objective_is_refused_with_the_cause():
    x, y, w, b, residual = linear_regression()
    cost, stranger = T.mean(residual**2), theano.shared(np.zeros(2), "stranger")
    for arguments, cause in [
        (([x, y], residual**2, [w]), "scalar"),
        (([x, y], cost, []), "at least one"),
        (([x, y], cost, [x]), "not a shared variable"),
        (([x, y], cost, [w, stranger]), "stranger"),
        ((x, cost, [w]), "inputs"),
    ]:
        with pytest.raises(dlt.DltError, match=cause):
            dlt.Objective(*arguments)
