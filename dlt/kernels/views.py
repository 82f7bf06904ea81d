"""Operations that only look at an array in another way, and so cost nothing at run time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dlt.engine.device import Tensor
from dlt.kernels.formula import copy, packed
from dlt.kernels.plan import CallPlan, Unsupported, emits

import theano
import theano.tensor as T
from theano.compile import ops
from theano.tensor.subtensor import get_idx_list


@emits(ops.DeepCopyOp, ops.ViewOp)  # a region's outputs are always arrays of their own
def _same(plan: CallPlan, node: theano.Apply, x: np.ndarray) -> list[np.ndarray]:
    return [x]


@emits(T.DimShuffle)
def _dimshuffle(plan: CallPlan, node: theano.Apply, x: np.ndarray) -> list[np.ndarray]:
    kept = [axis for axis in node.op.new_order if axis != "x"]
    dropped = [axis for axis in range(x.ndim) if axis not in kept]
    index = [None if axis == "x" else slice(None) for axis in node.op.new_order]
    whole: Any = (*[0] * len(dropped), *index, ...)
    try:
        return [x.transpose(dropped + kept)[whole]]
    except IndexError as error:  # more axes than NumPy allows
        raise Unsupported from error


@emits(T.Rebroadcast)
def _rebroadcast(plan: CallPlan, node: theano.Apply, x: np.ndarray) -> list[np.ndarray]:
    if any(single and x.shape[axis] != 1 for axis, single in node.op.axis.items()):
        raise Unsupported
    return [x]


@emits(ops.SpecifyShape, known=slice(1, None))
def _specify(
    plan: CallPlan, node: theano.Apply, x: np.ndarray, shape: np.ndarray
) -> list[np.ndarray]:
    if list(x.shape) != shape.tolist():
        raise Unsupported
    return [x]


def spread(x: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """`x` broadcast as NumPy does it."""
    try:
        return np.broadcast_to(x, shape)
    except ValueError as error:
        raise Unsupported from error


@emits(T.Alloc, known=slice(1, None))
def _alloc(
    plan: CallPlan, node: theano.Apply, x: np.ndarray, *shape: np.ndarray
) -> list[np.ndarray]:
    return [spread(x, list(map(int, shape)))]


@emits(T.AllocEmpty, known=slice(None))
def _alloc_empty(plan: CallPlan, node: theano.Apply, *shape: np.ndarray) -> list[np.ndarray]:
    if min(shape, default=0) < 0:
        raise Unsupported
    return [plan.empty(list(map(int, shape)), node.outputs[0].dtype)]


class Stretch(theano.Op):
    """Its inputs, broadcast against each other as NumPy does it."""

    __props__ = ()

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        pattern = [False] * max(x.ndim for x in inputs)
        return theano.Apply(self, inputs, [T.tensor(x.dtype, pattern) for x in inputs])


@emits(Stretch)
def _stretch(plan: CallPlan, node: theano.Apply, *arrays: np.ndarray) -> list[np.ndarray]:
    try:
        shape = np.broadcast_shapes(*(x.shape for x in arrays))
    except ValueError as error:
        raise Unsupported from error
    return [spread(x, shape) for x in arrays]


class Merged(theano.Op):
    """`x` with its first `axes` as one, gaps included, and how far each of them moves along it."""

    __props__ = ("axes",)

    def __init__(self, axes: int) -> None:
        self.axes = axes

    def make_node(self, x: Tensor) -> theano.Apply:
        rows = T.tensor(x.dtype, (False, *x.broadcastable[self.axes :]))
        return theano.Apply(self, [x], [rows, *(T.lscalar() for _ in range(self.axes))])


@emits(Merged)
def _merged(plan: CallPlan, node: theano.Apply, x: np.ndarray) -> list[np.ndarray]:
    axes = node.op.axes
    if not x.size:
        raise Unsupported
    x = (
        x
        if min(x.strides[:axes]) >= 0 and x[(0,) * axes + (...,)].flags.c_contiguous
        else packed(plan, x)
    )
    unit = math.gcd(*x.strides[:axes]) or x.itemsize
    steps = np.array(x.strides[:axes]) // unit
    length = int(steps @ (np.array(x.shape[:axes]) - 1)) + 1
    rows = as_strided(x, (length, *x.shape[axes:]), (unit, *x.strides[axes:]))
    return [rows, *(np.array(step, "int64") for step in steps)]


def sliced(x: np.ndarray, op: Any, bounds: Sequence[np.ndarray]) -> np.ndarray:
    index: Any = (*get_idx_list([x, *map(int, bounds)], op.idx_list), ...)
    try:
        return x[index]
    except (IndexError, ValueError) as error:
        raise Unsupported from error


@emits(T.Subtensor, known=slice(1, None))
def _slice(
    plan: CallPlan, node: theano.Apply, x: np.ndarray, *bounds: np.ndarray
) -> list[np.ndarray]:
    return [sliced(x, node.op, bounds)]


@emits(T.Split, known=slice(1, None))
def _split(
    plan: CallPlan, node: theano.Apply, x: np.ndarray, axis: np.ndarray, sizes: np.ndarray
) -> list[np.ndarray]:
    fits = -x.ndim <= axis < x.ndim and sizes.sum() == x.shape[int(axis)]
    if not fits or len(sizes) != len(node.outputs) or (sizes < 0).any():
        raise Unsupported
    return np.split(x, np.cumsum(sizes[:-1]), int(axis))


def reshaped(plan: CallPlan, x: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """A view if there is one. NumPy's own `reshape` would copy a stand-in when there is not."""
    if x.shape == tuple(shape):
        return x
    runs: list[list[int]] = []  # the length and the stride of axes that run on into each other
    for size, stride in zip(x.shape, x.strides, strict=True):
        if runs and runs[-1][1] == size * stride:
            runs[-1] = [runs[-1][0] * size, stride]
        elif size != 1:
            runs.append([size, stride])
    steps = []
    for size in shape:
        if size == 1 or not x.size:
            steps.append(x.itemsize)
            continue
        if runs[0][0] % size:
            return _copied(plan, x, shape)
        runs[0][0] //= size
        steps.append(runs[0][0] * runs[0][1])
        runs = runs[runs[0][0] == 1 :]
    return as_strided(x, shape, steps)


def _copied(plan: CallPlan, x: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """A matrix's contiguous columns stay so, because a copy that transposes is slow."""
    if len(shape) == 2 and shape[0] == len(x) > 1 and x.strides[0] == x.itemsize:
        return _copied(plan, np.moveaxis(x, 0, -1), shape[::-1]).T
    if len(shape) == 2 and shape[1] == x.shape[-1]:
        copy(plan, x, (out := plan.empty(shape, x.dtype)).reshape(x.shape))
        return out
    return packed(plan, x).reshape(shape)


def new_shape(old: Sequence[int], wanted: np.ndarray, ndim: int) -> tuple[int, ...]:
    """`wanted`, with any length of -1 worked out."""
    sizes, size = wanted.tolist(), math.prod(old)
    if sizes.count(-1) == 1 and (rest := -math.prod(sizes)) > 0:
        sizes[sizes.index(-1)] = size // rest
    if len(sizes) != ndim or min(sizes, default=0) < 0 or math.prod(sizes) != size:
        raise Unsupported
    return tuple(sizes)


@emits(T.Reshape, known=slice(1, None))
def _reshape(
    plan: CallPlan, node: theano.Apply, x: np.ndarray, shape: np.ndarray
) -> list[np.ndarray]:
    return [reshaped(plan, x, new_shape(x.shape, shape, node.op.ndim))]
