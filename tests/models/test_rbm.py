import by_hand
import numpy as np
import pytest
from observed import assert_all_close, cost_and_gradients, train, value_of
from scipy.special import log_expit, softmax

import dlt

STATES = by_hand.bit_patterns(4)
PATTERNS = np.array([[1, 1, 0, 0], [0, 0, 1, 1]], float)


def tiny_rbm(seed=0):
    model = dlt.RBM(4, 3)
    return model, by_hand.randomise(model.params, seed, scale=1)


def probabilities(theta):
    return softmax(-by_hand.free_energy(theta, STATES))


def bernoulli_table(means, states):
    """P(each state) for each row of `means`."""
    return np.where(states, means[:, None], 1 - means[:, None]).prod(axis=2)


@pytest.mark.parametrize("seed", range(3))
def test_the_free_energy_agrees_with_enumeration(seed):
    model, theta = tiny_rbm(seed)
    assert_all_close(value_of(model.free_energy, STATES), by_hand.free_energy(theta, STATES))


@pytest.mark.parametrize("k", [1, 3])
def test_contrastive_divergence_has_the_gradient_that_enumeration_expects(k):
    model, theta = tiny_rbm()
    hidden = by_hand.bit_patterns(3)
    up = bernoulli_table(by_hand.encode(theta, STATES), hidden)
    down = bernoulli_table(by_hand.decode(theta, hidden), STATES)
    start = np.mean([(row == STATES).all(axis=1) for row in PATTERNS], axis=0)
    end = start @ np.linalg.matrix_power(up @ down, k)
    expected = by_hand.finite_differences(
        lambda theta: (start - end) @ by_hand.free_energy(theta, STATES), theta
    )
    _, gradients = cost_and_gradients(model.objective(k), np.tile(PATTERNS, (20_000, 1)))
    assert_all_close(gradients, expected, tolerance=0.01)


def test_the_pseudo_likelihood_flips_each_bit_in_turn():
    model, theta = tiny_rbm()
    x, _ = by_hand.blobs(5, features=4)
    objective = model.objective(persistent_chains=5)
    history = train(objective, x, learning_rate=1e-9, batch_size=5, epochs=6)
    bits, expected = x.round(), []
    for step in range(6):
        flipped = abs(bits - np.eye(4)[step % 4])
        gap = by_hand.free_energy(theta, flipped) - by_hand.free_energy(theta, bits)
        expected.append(4 * log_expit(gap).mean())
    assert_all_close([record.cost for record in history], expected, 1e-4)


@pytest.mark.parametrize("chains", [0, 20])
def test_training_puts_the_probability_on_the_data(chains):
    model = dlt.RBM(4, 3)
    # 210 rows leave a last minibatch with fewer rows than there are chains.
    x = np.tile(PATTERNS, (105, 1))
    train(model.objective(1, chains), x, learning_rate=0.1, batch_size=20, epochs=100)
    p = probabilities(by_hand.values(model.params))
    assert p[0b1100] + p[0b0011] > 0.8


def test_long_chains_settle_on_the_models_own_distribution():
    model, theta = tiny_rbm()
    samples = model.sample(np.zeros((5000, 4)), n_samples=2, steps=20)
    assert samples.shape == (2, 5000, 4)
    np.testing.assert_allclose(samples.mean(axis=(0, 1)), probabilities(theta) @ STATES, atol=0.015)


def test_the_seed_decides_the_samples():
    model, _ = tiny_rbm()
    once, again, other = (model.sample(STATES, 2, steps=3, seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(once, again)
    assert not np.array_equal(once, other)
    assert not np.array_equal(*once)
