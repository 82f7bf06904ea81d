"""Losses and penalties as Theano expressions. Losses are means over the rows of a minibatch."""

from collections.abc import Sequence

from dlt.engine.device import Tensor

import theano.tensor as T


def zero_one_loss(p_y_given_x: Tensor, y: Tensor) -> Tensor:
    """The fraction of rows whose most probable class is not the label.

    `p_y_given_x` has shape (rows, classes) and `y` has shape (rows,).
    """
    return T.mean(T.neq(T.argmax(p_y_given_x, axis=1), y))


def negative_log_likelihood(p_y_given_x: Tensor, y: Tensor) -> Tensor:
    """The mean of −log P(Y = yᵢ | xᵢ), for probabilities (rows, classes) and labels (rows,).

    When the probabilities are a softmax, Theano works from the scores beneath it, so a
    probability that underflows to zero still has a finite loss and gradient.
    """
    return T.mean(T.nnet.crossentropy_categorical_1hot(p_y_given_x, y))


def cross_entropy(scores: Tensor, x: Tensor) -> Tensor:
    """The mean of −Σₖ xₖ log zₖ + (1 − xₖ) log(1 − zₖ), where z = sigmoid(scores).

    Both arguments have shape (rows, units). Written in terms of the scores it cannot overflow.
    """
    return T.mean(T.sum(T.nnet.softplus(scores) - x * scores, axis=1))


def l1_norm(weights: Sequence[Tensor]) -> Tensor:
    """Σ|W| over all the entries of `weights`, a list of tensors of any shape."""
    return T.add(*(T.sum(abs(W)) for W in weights))


def squared_l2_norm(weights: Sequence[Tensor]) -> Tensor:
    """ΣW² over all the entries of `weights`, a list of tensors of any shape."""
    return T.add(*(T.sum(W**2) for W in weights))
