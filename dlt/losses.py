"""Losses and penalties as Theano expressions. Losses are means over the rows of a minibatch."""

from collections.abc import Sequence

from dlt.engine.device import Tensor, shared_floats
from dlt.errors import real_number

import theano.tensor as T


def zero_one_loss(p_y_given_x: Tensor, y: Tensor) -> Tensor:
    """The fraction of rows whose most probable class is not the label.

    `p_y_given_x` has shape (rows, classes) and `y` has shape (rows,).
    """
    return T.mean(T.neq(T.argmax(p_y_given_x, axis=-1), y))


def negative_log_likelihood(p_y_given_x: Tensor, y: Tensor, weights: Tensor = None) -> Tensor:
    """The mean of −log P(Y = yᵢ | xᵢ), for probabilities (rows, classes) and labels (rows,).

    Each term is multiplied by its entry in `weights`, which has the shape of `y`. There may be a
    label for each pixel or token, provided that the classes are the last axis.

    When the probabilities are a softmax, Theano works from the scores beneath it, so a
    probability that underflows to zero still has a finite loss and gradient.
    """
    p, y = one_row_a_label(p_y_given_x), y.flatten()
    log_likelihoods = T.log(p)[T.arange(y.shape[0]), y]
    return -T.mean(log_likelihoods if weights is None else weights.flatten() * log_likelihoods)


def soft_jaccard(p_y_given_x: Tensor, y: Tensor) -> Tensor:
    """The mean over classes of intersection over union, with probabilities in place of answers.

    The arguments are as for `negative_log_likelihood`. Adding 1 to both sides keeps it defined
    for a class that the minibatch lacks.
    """
    p = one_row_a_label(p_y_given_x)
    if p.owner and isinstance(p.owner.op, T.nnet.Softmax):
        # Theano makes a likelihood's gradient stable only if no other flows through its softmax.
        p = T.nnet.softmax(*p.owner.inputs)
    is_class = T.eq(y.flatten()[:, None], T.arange(p.shape[1], dtype=y.dtype)).astype(p.dtype)
    intersection = T.sum(p * is_class, axis=0)
    union = T.sum(p + is_class, axis=0) - intersection
    return T.mean((intersection + 1) / (union + 1))


def squared_error(prediction: Tensor, y: Tensor, weights: Tensor = None) -> Tensor:
    """The mean of (prediction − y)² over all their entries, each multiplied by its weight."""
    squares = (prediction - y) ** 2
    return T.mean(squares if weights is None else weights * squares)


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


def penalised(loss: Tensor, weights: Sequence[Tensor], l1: float = 0, l2: float = 0) -> Tensor:
    """loss + l1 · Σ|W| + l2 · ΣW²"""
    # As shared variables, the coefficients can change without a new compilation.
    if real_number("l1", l1):
        loss += shared_floats(l1, "l1") * l1_norm(weights)
    if real_number("l2", l2):
        loss += shared_floats(l2, "l2") * squared_l2_norm(weights)
    return loss


def one_row_a_label(p: Tensor) -> Tensor:
    """Probabilities for each pixel or token as a matrix, (labels, classes)."""
    # Theano only finds the scores if no reshaping stands between the softmax and the logarithm.
    if p.ndim > 2 and p.owner and isinstance(p.owner.op, T.Reshape):
        before = p.owner.inputs[0]
        if before.owner and isinstance(before.owner.op, T.nnet.Softmax):
            return before
    return p if p.ndim == 2 else p.reshape((-1, p.shape[-1]))
