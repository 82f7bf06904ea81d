import by_hand
import numpy as np
import pytest
from observed import assert_all_close, cost_and_gradients, value_of
from scipy.special import expit, softmax

import dlt

import theano
import theano.tensor as T


@pytest.mark.parametrize("seed", range(5))
def test_class_losses_match_their_definitions(seed):
    rng = np.random.RandomState(seed)
    rows, classes = rng.randint(1, 30), rng.randint(2, 12)
    p, y = softmax(rng.normal(size=(rows, classes)), axis=1), rng.randint(classes, size=rows)
    assert value_of(dlt.zero_one_loss, p, y) == pytest.approx(np.mean(p.argmax(axis=1) != y))
    nll = -np.log(p[np.arange(rows), y]).mean()
    assert value_of(dlt.negative_log_likelihood, p, y) == pytest.approx(nll, rel=1e-5)


def test_a_tie_goes_to_the_first_class():
    assert value_of(dlt.zero_one_loss, np.full((4, 2), 0.5), np.array([0, 0, 0, 1])) == 0.25


def test_nll_of_a_softmax_survives_probabilities_that_underflow():
    scores, y = np.array([[1e4, -1e4, 0], [-300, 0, 300]]), np.array([1, 0])
    found = value_of(lambda a, y: dlt.negative_log_likelihood(T.nnet.softmax(a), y), scores, y)
    assert found == pytest.approx((2e4 + 600) / 2)


def test_nll_has_the_right_gradient_at_extreme_scores():
    x, y = by_hand.blobs(12)
    model = dlt.LogisticRegression(6, 3)
    theta = by_hand.randomise(model.params, scale=500)
    cost, gradients = cost_and_gradients(model.objective(), (x, y))
    assert cost == pytest.approx(by_hand.classifier_cost(theta, x, y), rel=1e-5)
    assert_all_close(gradients, by_hand.logreg_gradients(theta, x, y), 1e-3)


def test_cross_entropy_matches_its_definition():
    rng = np.random.RandomState(0)
    scores, x = rng.normal(0, 3, (7, 5)), rng.uniform(size=(7, 5))
    z = expit(scores)
    expected = -(x * np.log(z) + (1 - x) * np.log(1 - z)).sum(axis=1).mean()
    assert value_of(dlt.cross_entropy, scores, x) == pytest.approx(expected, rel=1e-5)


def test_cross_entropy_survives_saturated_units():
    scores, x = np.array([[1e4, -1e4, 1e4, -1e4]]), np.array([[0.0, 1, 1, 0]])
    assert value_of(dlt.cross_entropy, scores, x) == pytest.approx(2e4)


def test_penalties_add_up_every_entry_of_every_tensor():
    a, b = np.array([[1.0, -2], [3, -4]]), np.array([[-0.5, 0, 2]])
    assert value_of(lambda *weights: dlt.l1_norm(weights), a, b) == 12.5
    assert value_of(lambda *weights: dlt.squared_l2_norm(weights), a, b) == 34.25


def test_soft_jaccard_counts_probabilities_and_leaves_the_likelihood_stable():
    scores, y = T.matrix(), T.ivector()
    p = T.nnet.softmax(scores)
    overlap = dlt.soft_jaccard(p, y)
    gradient = theano.grad(dlt.negative_log_likelihood(p, y) - overlap, scores)
    certain = np.array([[500, 0], [500, 0], [0, 500]], scores.dtype)
    found, slope = theano.function([scores, y], [overlap, gradient])(certain, [0, 1, 1])
    assert found == pytest.approx((1 + 1) / (2 + 1))
    np.testing.assert_allclose(slope, [[0, 0], [1 / 3, -1 / 3], [0, 0]], atol=1e-6)
