"""Restates some of Theano's operations in terms of others that have kernels."""

from collections.abc import Callable, Sequence
from typing import Any

from dlt.engine.argmax import first_maximum
from dlt.engine.device import Tensor
from dlt.engine.embeddings import is_gradient_of_rows
from dlt.kernels.indexing import Put, Take, checked
from dlt.kernels.product import is_product, terms
from dlt.kernels.static import early_size
from dlt.kernels.views import Merged, Stretch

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
    classes = T.arange(like.shape[1], dtype="int32")
    return T.eq(
        classes, checked(y, early_size(like, 1), labels=True).astype("int32").dimshuffle(0, "x")
    )


def _max_and_argmax(op: Any, x: Tensor) -> list[Tensor]:
    axes = tuple(range(x.ndim)) if op.axis is None else tuple(op.axis)
    if len(axes) != 1:
        kept = [axis for axis in range(x.ndim) if axis not in axes]
        together = T.prod([x.shape[axis] for axis in axes] or [1], dtype="int64")
        shape = [*(x.shape[axis] for axis in kept), together]
        x, axes = x.dimshuffle(*kept, *axes).reshape(shape), (len(kept),)
    return list(first_maximum(x, axes[0], T.arange(x.shape[axes[0]], dtype="int32")))


def _argmax(op: Any, x: Tensor) -> list[Tensor]:
    return _max_and_argmax(op, x)[1:]


def _log_softmax(op: Any, x: Tensor) -> list[Tensor]:
    shifted, sums, _ = _normalise(x)
    return [shifted - T.log(sums).dimshuffle(0, "x")]


def _cross_entropy(op: Any, x: Tensor, b: Tensor, y: Tensor) -> list[Tensor]:
    shifted, sums, p = _normalise(x + b)
    picked = _row_sums(T.switch(_one_hot(y, x), shifted, 0))
    return [T.log(sums) - picked, p, *_argmax(T.Argmax((1,)), shifted)]


def _cross_entropy_gradient(op: Any, gradient: Tensor, p: Tensor, y: Tensor) -> list[Tensor]:
    return [T.shape_padright(gradient, 2 - gradient.ndim) * (p - _one_hot(y, p).astype(p.dtype))]


def _rows(x: Tensor, indices: Sequence[Tensor], steps: Sequence[Tensor]) -> tuple[Any, ...]:
    """The `indices` as one, if each moves by its step; their shape; and that of what they pick."""
    # As in NumPy, an axis of length one stretches whether or not its type says so.
    stretched = Stretch()(*indices, return_list=True)
    terms = [
        checked(index.flatten(), early_size(x, axis)) * steps[axis]
        for axis, index in enumerate(stretched)
    ]
    shape = [stretched[0].shape[axis] for axis in range(stretched[0].ndim)]
    return T.add(*terms), shape, [x.shape[axis] for axis in range(len(indices), x.ndim)]


def _pick(op: Any, x: Tensor, *indices: Tensor) -> list[Tensor]:
    flat, *steps = Merged(len(indices))(x)
    rows, shape, rest = _rows(x, indices, steps)
    return [Take()(flat, rows).reshape([*shape, *rest])]


def _place(op: Any, x: Tensor, y: Tensor, *indices: Tensor) -> list[Tensor]:
    sizes = [T.prod(x.shape[axis : len(indices)]) for axis in range(len(indices))]
    rows, shape, rest = _rows(x, indices, [*sizes[1:], 1])
    y = T.alloc(y, *shape, *rest).reshape([rows.shape[0], *rest])
    flat = Put(not op.set_instead_of_inc)(x.reshape([sizes[0], *rest]), y, rows)
    return [flat.reshape(x.shape, x.ndim)]


def _labels(count: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The first `count` rows and their columns `y`, which must be as many or more."""
    rows = T.arange(count)
    return rows, Take()(y, checked(rows, early_size(y, 0)))


def _log_loss(op: Any, p: Tensor, y: Tensor) -> list[Tensor]:
    return [-T.log(*_pick(op, p, *_labels(early_size(p, 0), y)))]


def _log_loss_gradient(op: Any, gradient: Tensor, p: Tensor, y: Tensor) -> list[Tensor]:
    labels, zeros = _labels(early_size(gradient, 0), y), T.zeros(p.shape, p.dtype)
    slopes = (-gradient / _pick(op, p, *labels)[0]).astype(p.dtype)
    return _place(T.AdvancedIncSubtensor(set_instead_of_inc=True), zeros, slopes, *labels)


def _by_arrays(indices: list[Tensor]) -> bool:
    integers = all(index.dtype in T.integer_dtypes for index in indices)
    return integers and any(index.ndim for index in indices)


def _whole_power(node: theano.Apply) -> list[Tensor] | None:
    x, exponent = node.inputs
    known = isinstance(exponent, T.Constant) and all(exponent.broadcastable)
    if not known or exponent.data.item() not in range(2, 9):
        return None
    return [T.mul(*[x.astype(node.outputs[0].dtype)] * int(exponent.data.item()))]


EXPANSIONS: dict[type, Callable[..., list[Tensor]]] = {
    nnet.Softmax: lambda op, x: [_normalise(x)[2]],
    nnet.SoftmaxWithBias: lambda op, x, b: [_normalise(x + b)[2]],
    nnet.SoftmaxGrad: lambda op, g, p: [p * (g - _row_sums(g * p).dimshuffle(0, "x"))],
    nnet.LogSoftmax: _log_softmax,
    nnet.CrossentropySoftmaxArgmax1HotWithBias: _cross_entropy,
    nnet.CrossentropySoftmax1HotWithBiasDx: _cross_entropy_gradient,
    nnet.CrossentropyCategorical1Hot: _log_loss,
    nnet.CrossentropyCategorical1HotGrad: _log_loss_gradient,
    T.MaxAndArgmax: _max_and_argmax,
    T.Argmax: _argmax,
    T.AdvancedSubtensor1: lambda op, x, rows: [Take()(x, checked(rows, early_size(x, 0)))],
    T.AdvancedIncSubtensor1: lambda op, x, y, rows: [
        Put(not op.set_instead_of_inc)(x, y, checked(rows, early_size(x, 0)))
    ],
    T.AdvancedSubtensor: _pick,
    T.AdvancedIncSubtensor: _place,
}


def can_expand(node: theano.Apply) -> bool:
    if type(node.op) is T.AdvancedSubtensor:
        return _by_arrays(node.inputs[1:])
    if type(node.op) is T.AdvancedIncSubtensor:
        return _by_arrays(node.inputs[2:]) and node.inputs[1].ndim <= _ndim_picked(node)
    return type(node.op) in EXPANSIONS


def _ndim_picked(node: theano.Apply) -> int:
    x, _, *indices = node.inputs
    return x.ndim - len(indices) + max(index.ndim for index in indices)


def _asserted_product(node: theano.Apply) -> list[Tensor] | None:
    """With the check on an operand, the product can fold into the sums around it."""
    product, *conditions = node.inputs
    if not is_product(product.owner) or len(product.clients) > 1:
        return None
    a, b = product.owner.inputs
    return [T.dot(node.op(a, *conditions), b)]


def update_rows(node: theano.Apply) -> list[Tensor] | None:
    """E − rate · gradient, for an embedding E, changes only the rows that were picked."""
    root = node.outputs[0]
    if not (isinstance(node.op, T.Elemwise) and root.dtype in T.float_dtypes):
        return None
    match sorted(terms(root, root), key=lambda term: is_gradient_of_rows(term[0])):
        case [(E, ()), (gradient, factors)] if is_gradient_of_rows(gradient):
            if E.type == gradient.type == root.type and len(gradient.clients) == 1:
                zeros, y, rows = gradient.owner.inputs
                E, y = (
                    T.specify_shape(E, zeros.shape),
                    T.mul(y.astype(root.dtype), *factors).astype(root.dtype),
                )
                return [Put(True)(E, y, checked(rows, zeros.shape[0]))]
    return None


def expand(node: theano.Apply) -> list[Tensor] | None:
    if isinstance(node.op, T.opt.Assert):
        return _asserted_product(node)
    if isinstance(getattr(node.op, "scalar_op", None), scalar.Pow):
        return _whole_power(node)
    expansion = EXPANSIONS.get(type(node.op))
    return expansion(node.op, *node.inputs) if expansion else None
