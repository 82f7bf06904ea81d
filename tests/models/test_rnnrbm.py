"""The RNN-RBM against NumPy, at a size at which every frame can be listed."""

import by_hand
import numpy as np
import pytest
from observed import assert_all_close
from scipy.special import softmax

import dlt

import theano

FRAMES = by_hand.bit_patterns(3)
TUNES = [FRAMES[[1, 6, 3, 5]], FRAMES[[7, 2]]]


def tiny():
    model = dlt.RNNRBM(3, 4, 2)
    return model, by_hand.randomise(model.params, scale=0.8)


def free_energies(theta, tune):
    """F of every possible frame, at each step of `tune`: (time, frames)."""
    W, Wuh, Wuv, Wvu, Wuu, bv, bh, bu = theta
    u, steps = np.zeros(len(bu)), []
    for v in tune:
        steps.append(by_hand.free_energy([W, bh + u @ Wuh, bv + u @ Wuv], FRAMES))
        u = np.tanh(v @ Wvu + u @ Wuu + bu)
    return np.array(steps)


def negative_log_likelihood(theta):
    def of(tune):
        p = softmax(-free_energies(theta, tune), axis=1)
        return -np.log(p[np.arange(len(tune)), (tune @ [4, 2, 1]).astype(int)]).mean()

    return np.mean(list(map(of, TUNES)))


def test_long_chains_give_the_likelihoods_gradient_whatever_is_in_the_padding():
    model, theta = tiny()
    objective = model.objective(k=8)
    gradients = theano.function(objective.inputs, theano.grad(objective.cost, model.params))
    x = np.array([TUNES[0], [*TUNES[1], *FRAMES[[5, 3]]]] * 20_000, theano.config.floatX)
    mask = np.array([[1, 1, 1, 1], [1, 1, 0, 0]] * 20_000, x.dtype)
    expected = by_hand.finite_differences(negative_log_likelihood, theta)
    assert min(abs(gradient).max() for gradient in expected) > 0.02
    for found, wanted in zip(gradients(x, mask), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=0.006)


def test_the_state_before_each_frame_is_the_same_in_any_company():
    model, (*_, Wvu, Wuu, _, _, bu) = tiny()
    states = model.predict(TUNES)
    assert_all_close(states[1], np.array([[0, 0], np.tanh(TUNES[1][0] @ Wvu + bu)]))
    assert_all_close(model.predict(TUNES[1:])[0], states[1])


def test_samples_follow_the_models_own_conditionals():
    model, theta = tiny()
    roll = model.sample(5000, steps=8, seed=1)
    expected = softmax(-free_energies(theta, roll), axis=1) @ FRAMES
    before = np.c_[np.ones(len(roll)), np.roll(roll, 1, axis=0)]
    assert abs(before.T @ (roll - expected) / len(roll)).max() < 0.02


def test_frames_of_another_width_are_refused():
    with pytest.raises(dlt.DltError, match="shape"):
        dlt.train(dlt.RNNRBM(5, 4, 2).objective(), dlt.shared_dataset(dlt.Sequences(TUNES)))
