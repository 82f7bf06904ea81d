"""Operations that only rearrange: views, which cost nothing, and picking rows by number."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dlt.kernels.formula import packed
from dlt.kernels.plan import Plan, Unsupported, cut, emits, is_contiguous, strides, task_count
from dlt.kernels.simd import copy_run, shifted

import theano
import theano.tensor as T
from theano.tensor.subtensor import get_idx_list


def _known(plan: Plan, *values: np.ndarray) -> tuple[np.ndarray, ...]:
    if any(plan.buffer_of(value) for value in values):
        raise Unsupported  # a shape that depends on the data
    return values


@emits(T.DimShuffle)
def _dimshuffle(plan: Plan, node: theano.Apply, x: np.ndarray) -> list[np.ndarray]:
    kept = [axis for axis in node.op.new_order if axis != "x"]
    dropped = [axis for axis in range(x.ndim) if axis not in kept]
    index = [None if axis == "x" else slice(None) for axis in node.op.new_order]
    whole: Any = (*[0] * len(dropped), *index, ...)
    return [x.transpose(dropped + kept)[whole]]


@emits(T.Rebroadcast)
def _rebroadcast(plan: Plan, node: theano.Apply, x: np.ndarray) -> list[np.ndarray]:
    if any(single and x.shape[axis] != 1 for axis, single in node.op.axis.items()):
        raise Unsupported
    return [x]


@emits(T.Alloc)
def _alloc(plan: Plan, node: theano.Apply, x: np.ndarray, *shape: np.ndarray) -> list[np.ndarray]:
    return [np.broadcast_to(x, [int(size) for size in _known(plan, *shape)])]


@emits(T.Subtensor)
def _slice(plan: Plan, node: theano.Apply, x: np.ndarray, *bounds: np.ndarray) -> list[np.ndarray]:
    numbers = [int(bound) for bound in _known(plan, *bounds)]
    index: Any = (*get_idx_list([x, *numbers], node.op.idx_list), ...)
    return [x[index]]


@emits(T.Reshape)
def _reshape(plan: Plan, node: theano.Apply, x: np.ndarray, shape: np.ndarray) -> list[np.ndarray]:
    view = x.reshape(*_known(plan, shape))
    return [view if np.may_share_memory(view, x) else packed(plan, x).reshape(shape)]


def _take_kernel(single: bool) -> Callable[..., None]:
    def take(
        task: int, share: int, count: int, indices: Any, index_stride: int,
        source: Any, source_row: int, available: int, target: Any, target_row: int, length: int,
        failure: Any, code: int,
    ) -> None:  # fmt: skip
        for i in range(task * share, min(count, (task + 1) * share)):
            row = np.int64(indices[i * index_stride])
            row += available * (row < 0)
            if not 0 <= row < available:
                failure[0] = code
            elif single:
                target[i * target_row] = source[row * source_row]
            else:
                copy_run(shifted(target, i * target_row), shifted(source, row * source_row), length)

    return take


@emits(T.subtensor.AdvancedSubtensor1)
def _take(plan: Plan, node: theano.Apply, x: np.ndarray, indices: np.ndarray) -> list[np.ndarray]:
    if not x.size or not indices.size or x.dtype == bool:
        raise Unsupported
    x = x if x.ndim == 1 or (x.ndim == 2 and is_contiguous(x, 1)) else packed(plan, x)
    count, length = len(indices), x[0].size
    out = plan.empty((count, *x.shape[1:]), x.dtype)
    cycles = count * (2 + length / 4)
    share, tasks = cut(count, task_count(cycles))
    code = plan.failure_code(IndexError(f"an index is out of bounds for {len(x)} rows"))
    plan.call(
        (_take_kernel, x.ndim == 1), tasks, cycles, share, count,
        indices, *strides(indices), x, strides(x)[0], len(x), out, strides(out)[0], length,
        plan.failure, code,
    )  # fmt: skip
    return [out]


def _check_kernel() -> Callable[..., None]:
    def check(task: int, condition: Any, failure: Any, code: int) -> None:
        if not condition[0]:
            failure[0] = code

    return check


@emits(T.opt.Assert)
def _assert(plan: Plan, node: theano.Apply, x: np.ndarray, *checks: np.ndarray) -> list[np.ndarray]:
    code = plan.failure_code(ValueError(node.op.msg))
    for condition in checks:
        flag = condition.view("uint8") if condition.dtype == bool else condition
        plan.call((_check_kernel,), 1, 0, flag, plan.failure, code)
    return [x]
