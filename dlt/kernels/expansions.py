"""Restates Theano's softmax and argmax operations as elementwise formulas and reductions."""

from collections.abc import Callable
from typing import Any

from dlt.engine.device import Tensor

import theano
import theano.tensor as T
from theano import scalar
from theano.tensor import nnet
from theano.tensor.elemwise import CAReduce


def _row_sums(x: Tensor) -> Tensor:
    return T.sum(x, axis=1, acc_dtype=x.dtype)


def _normalise(scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The scores less each row's greatest, the sums of their exponentials, and the softmax."""
    shifted = scores - CAReduce(scalar.maximum, 1)(scores).dimshuffle(0, "x")
    exponentials = T.exp(shifted)
    sums = _row_sums(exponentials)
    return shifted, sums, exponentials / sums.dimshuffle(0, "x")


def _one_hot(y: Tensor, like: Tensor) -> Tensor:
    classes = T.arange(like.shape[1]).astype("int32" if y.dtype != "int64" else y.dtype)
    valid = T.all((y >= 0) & (y < like.shape[1]))
    y = T.opt.Assert("a label is not one of the classes")(y, valid)
    return T.eq(classes, y.dimshuffle(0, "x"))


def _max_and_argmax(op: Any, x: Tensor) -> list[Tensor] | None:
    axes = tuple(range(x.ndim)) if op.axis is None else tuple(op.axis)
    if len(axes) != 1:
        return None

    def spread(vector: Tensor) -> Tensor:
        return vector.dimshuffle([0 if axis in axes else "x" for axis in range(x.ndim)])

    greatest = CAReduce(scalar.maximum, axes)(x)
    # The first place that holds the maximum. If there is a NaN, that is the maximum.
    found = T.eq(x, T.shape_padaxis(greatest, axes[0])) | T.neq(x, x)
    length = x.shape[axes[0]].astype("int32")
    places = T.switch(found, spread(T.arange(length, dtype="int32")), length)
    return [greatest, CAReduce(scalar.minimum, axes)(places).astype("int64")]


def _argmax(op: Any, x: Tensor) -> list[Tensor] | None:
    both = _max_and_argmax(op, x)
    return both and both[1:]


def _log_softmax(op: Any, x: Tensor) -> list[Tensor]:
    shifted, sums, _ = _normalise(x)
    return [shifted - T.log(sums).dimshuffle(0, "x")]


def _cross_entropy(op: Any, x: Tensor, b: Tensor, y: Tensor) -> list[Tensor]:
    shifted, sums, p = _normalise(x + b)
    picked = _row_sums(T.switch(_one_hot(y, x), shifted, 0))
    return [T.log(sums) - picked, p, *_argmax(T.Argmax((1,)), shifted)]  # type: ignore[misc]


def _cross_entropy_gradient(op: Any, gradient: Tensor, p: Tensor, y: Tensor) -> list[Tensor]:
    return [T.shape_padright(gradient, 2 - gradient.ndim) * (p - _one_hot(y, p).astype(p.dtype))]


EXPANSIONS: dict[type, Callable[..., list[Tensor] | None]] = {
    nnet.Softmax: lambda op, x: [_normalise(x)[2]],
    nnet.SoftmaxWithBias: lambda op, x, b: [_normalise(x + b)[2]],
    nnet.SoftmaxGrad: lambda op, g, p: [p * (g - _row_sums(g * p).dimshuffle(0, "x"))],
    nnet.LogSoftmax: _log_softmax,
    nnet.CrossentropySoftmaxArgmax1HotWithBias: _cross_entropy,
    nnet.CrossentropySoftmax1HotWithBiasDx: _cross_entropy_gradient,
    T.MaxAndArgmax: _max_and_argmax,
    T.Argmax: _argmax,
}


def expand(node: theano.Apply) -> list[Tensor] | None:
    expansion = EXPANSIONS.get(type(node.op))
    return expansion(node.op, *node.inputs) if expansion else None
