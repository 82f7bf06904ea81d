import by_hand
import numpy as np
import pytest
from observed import assert_all_close, train

import dlt


def sgd(g, memory, t):
    return g


def momentum(g, memory, t):
    memory[0] = 0.9 * memory[0] + g
    return memory[0]


def adam(g, memory, t):
    memory[0] = 0.9 * memory[0] + 0.1 * g
    memory[1] = 0.999 * memory[1] + 0.001 * g**2
    return memory[0] / (1 - 0.9**t) / (np.sqrt(memory[1] / (1 - 0.999**t)) + 1e-8)


def adadelta(g, memory, t):
    memory[0] = 0.95 * memory[0] + 0.05 * g**2
    step = g * np.sqrt(memory[1] + 1e-6) / np.sqrt(memory[0] + 1e-6)
    memory[1] = 0.95 * memory[1] + 0.05 * step**2
    return step


def rmsprop(g, memory, t):
    memory[0] = 0.9 * memory[0] + 0.1 * g**2
    return g / (np.sqrt(memory[0]) + 1e-8)


def descend(theta, x, y, rule, rate, batch_size, epochs, **penalties):
    """Change `theta` in place, and return each epoch's mean cost."""
    memories, t, costs = [[0, 0] for _ in theta], 0, np.zeros(epochs)
    for epoch in range(epochs):
        for start in range(0, len(x), batch_size):
            batch, t = (x[start : start + batch_size], y[start : start + batch_size]), t + 1
            costs[epoch] += by_hand.classifier_cost(theta, *batch, **penalties) * len(batch[1])
            gradients = by_hand.logreg_gradients(theta, *batch, **penalties)
            for array, g, memory in zip(theta, gradients, memories, strict=True):
                array -= rate * rule(g, memory, t)
    return costs / len(x)


@pytest.mark.parametrize("rule", [sgd, momentum, adam])
@pytest.mark.parametrize("penalties", [{}, {"l1": 0.01}, {"l2": 0.03}, {"l1": 0.01, "l2": 0.03}])
@pytest.mark.parametrize("batch_size", [1, 8, 30])
def test_training_follows_numpy(rule, penalties, batch_size):
    x, y = by_hand.blobs(30)
    model = dlt.LogisticRegression(6, 3)
    theta = by_hand.randomise(model.params)
    settings = {"batch_size": batch_size, "epochs": 3}
    objective = model.objective(**penalties)
    history = train(objective, (x, y), learning_rate=0.02, optimizer=rule.__name__, **settings)
    costs = descend(theta, x, y, rule, 0.02, **settings, **penalties)
    assert_all_close(by_hand.values(model.params), theta, 1e-4)
    assert_all_close([record.cost for record in history], costs, 1e-4)


@pytest.mark.parametrize("rule", [adadelta, rmsprop])
def test_the_adaptive_rules_follow_numpy(rule):
    test_training_follows_numpy(rule, {}, batch_size=8)


def test_the_l1_penalty_does_not_push_a_weight_that_is_zero():
    x, y = by_hand.blobs(30)
    x[:, 0] = 0
    model = dlt.LogisticRegression(6, 3)
    train(model.objective(l1=0.01), (x, y), batch_size=8, epochs=2)
    assert not model.W.get_value()[0].any()
    assert model.W.get_value()[1:].all()
