"""Picking rows by number, writing into part of an array, and joining arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dlt.engine.device import Tensor
from dlt.kernels import maths
from dlt.kernels.balance import share_of
from dlt.kernels.cursors import aim
from dlt.kernels.formula import add_to, copy, empty_like, packed, with_contiguous_rows
from dlt.kernels.layout import LINE_BYTES
from dlt.kernels.plan import (
    CallPlan,
    Cursor,
    Loop,
    Unsupported,
    buffer_of,
    cut,
    emits,
    finite_flag,
    strides,
)
from dlt.kernels.simd import (
    FirstLanes,
    Lanes,
    Pointer,
    Register,
    each_vector,
    finish,
    least,
    loop,
    vector_length,
    watching,
    where,
)
from dlt.kernels.team import jump
from dlt.kernels.tiles import Matrix
from dlt.kernels.views import sliced, spread

import theano
import theano.tensor as T

ROWS_AHEAD = 8
LONG_ROW = 1024  # bytes


class Checked(theano.Op):
    """Indices into an axis of a given length, as int64 and counted from the front.

    The check is a node of its own so that it can run before anything is overwritten.
    """

    __props__ = ("labels",)
    label = "indexing"

    def __init__(self, labels: bool) -> None:
        self.labels = labels  # which may not count from the back

    def make_node(self, indices: Tensor, length: Tensor) -> theano.Apply:
        return theano.Apply(self, [indices, length], [T.tensor("int64", indices.broadcastable)])

    def perform(self, node: theano.Apply, inputs: list[Any], outputs: list[list[Any]]) -> None:
        outputs[0][0] = np.arange(inputs[1], dtype="int64")[inputs[0]]


def checked(indices: Tensor, length: Tensor, labels: bool = False) -> Tensor:
    return Checked(labels)(indices, length)


def _check_kernel(
    labels: bool,
    task: Lanes,
    count: Lanes,
    indices: Pointer,
    length: Lanes,
    out: Pointer,
    code: Lanes,
) -> None:
    width = vector_length("int64")
    for at, mask in each_vector(0, count, width):
        index = (indices + at).load(width, mask).astype("int64")
        if indices.dtype.kind == "i" and not labels:
            index = where(index < 0, index + length, index)
        finish(((index < 0) | (index >= length)).count() > 0, code)
        (out + at).store(index, mask)


@emits(Checked, may_fail=True)
def _check(
    plan: CallPlan, node: theano.Apply, indices: np.ndarray, length: Any
) -> list[np.ndarray]:
    if node.op.labels:
        code = plan.failure(ValueError, f"a label is out of bounds for {length} classes")
    else:
        code = plan.failure(IndexError, f"an index is out of bounds for an axis of size {length}")
    indices, out = with_contiguous_rows(plan, indices), plan.empty(indices.shape, "int64")
    kernel = (_check_kernel, node.op.labels)
    plan.call(kernel, count=len(out), indices=indices, length=int(length), out=out, code=code)
    return [out]


class Take(theano.Op):
    """x[rows], for checked `rows`."""

    __props__ = ()
    label = "indexing"

    def make_node(self, x: Tensor, rows: Tensor) -> theano.Apply:
        pattern = rows.broadcastable + x.broadcastable[1:]
        return theano.Apply(self, [x, rows], [T.tensor(x.dtype, pattern)])


class Put(theano.Op):
    """`x` after x[rows] = y, or if it `adds`, after each row of `y` was added to its row."""

    __props__ = ("adds",)
    label = "indexing"

    def __init__(self, adds: bool) -> None:
        self.adds = adds

    def make_node(self, x: Tensor, y: Tensor, rows: Tensor) -> theano.Apply:
        return theano.Apply(self, [x, y, rows], [x.type()])


def _has_rows(x: np.ndarray) -> bool:
    return x.ndim < 3 or x[:1].flags.c_contiguous


def _table(plan: CallPlan, x: np.ndarray) -> Matrix:
    x = x if _has_rows(x) else packed(plan, x)
    return Matrix(x, strides(x)[0], strides(x)[1] if x.ndim == 2 else 1)


def _rows_kernel(
    action: str,
    in_vectors: bool,
    task: Lanes,
    share: Lanes,
    count: Lanes,
    rows: Matrix,
    indexed: Matrix,
    listed: Matrix,
    length: Lanes,
    finite: tuple[Pointer, ...],
) -> None:
    """Take rows of `indexed` into `listed`, or set or add the other way round."""

    def move(source: Pointer, target: Pointer, width: int | None, mask: FirstLanes | None) -> None:
        value = source.load(width, mask)
        if action == "add":
            total = np.result_type(value.dtype, target.dtype)
            value = maths.add(target.load(width, mask).astype(total), value.astype(total))
        target.store(value, mask)
        watch(value.astype(target.dtype).spread(width or 1))

    width, line = vector_length(indexed.start.dtype), LINE_BYTES // indexed.start.dtype.itemsize
    with (
        watching(finite, indexed.start.dtype, width if in_vectors else 1) as watch,
        loop(*share_of(task, share, count)) as i,
    ):
        source, target = listed.below(i), indexed.below(rows.below(i).start.load())
        if action == "take":
            source, target = target, source
        if in_vectors:
            later = indexed.below(rows.below(least(i + ROWS_AHEAD, count - 1)).start.load()).start
            for at in (0, line):  # the processor sees the rest of a long row coming
                (later + at).prefetch()
            for at, mask in each_vector(0, length, width, rolled=True):
                move(source.start + at, target.start + at, width, mask)
        else:
            with loop(0, length, rolled=True) as at:
                move(source.below(0, at).start, target.below(0, at).start, None, None)


def _move_rows(plan: CallPlan, action: str, x: np.ndarray, rows: np.ndarray, y: np.ndarray) -> None:
    if not y.size:
        return
    count, length = len(rows), y.size // len(rows)
    indexed, listed = _table(plan, x), _table(plan, y)
    cycles = count * (2 + length / 4)
    share, tasks = cut(count, plan.task_count(cycles) if action == "take" else 1)  # rows may repeat
    plan.call(
        (_rows_kernel, action, length > 1 and indexed.column == listed.column == 1),
        tasks,
        cycles,
        share=share,
        count=count,
        rows=_table(plan, rows),
        indexed=indexed,
        listed=listed,
        length=length,
        finite=() if action == "take" else finite_flag(x),
    )


@emits(Take)
def _take(plan: CallPlan, node: theano.Apply, x: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    if rows.size and not len(x):
        raise Unsupported
    shape = (len(rows), *x.shape[1:])
    if plan.can_lend(x) and x.flags.c_contiguous and x[:1].nbytes >= LONG_ROW and len(rows):
        return [_lent_or_taken(plan, x, rows, plan.empty(shape, x.dtype, padded=False))]
    _move_rows(plan, "take", x, rows, out := plan.empty(shape, x.dtype))
    return [out]


def _lend_kernel(
    task: Lanes, count: Lanes, rows: Matrix, x: Matrix, out: Pointer, uses: Lanes
) -> None:
    first, strays = rows.start.load(), Register(0)
    with loop(1, count) as i:
        strays.set(strays.get() | rows.below(i).start.load() - (first + i))
    in_order = strays.get().equals(0)
    aim(uses, where(in_order, x.below(first).start, out).address())
    finish(in_order, jump(2))


def _lent_or_taken(plan: CallPlan, x: np.ndarray, rows: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Rows that follow each other, as a minibatch's often do, are read where they lie."""
    cursor, start = Cursor(out), len(plan.calls)
    tables = {"rows": _table(plan, rows), "x": _table(plan, x)}
    plan.call((_lend_kernel,), count=len(rows), **tables, out=out, uses=cursor)
    _move_rows(plan, "take", x, rows, out)
    plan.loops.append(Loop(range(start, len(plan.calls)), [out], plan.label))
    return np.asarray(cursor)


@emits(Put)
def _put(
    plan: CallPlan, node: theano.Apply, x: np.ndarray, y: np.ndarray, rows: np.ndarray
) -> list[np.ndarray]:
    y = spread(y, (len(rows), *x.shape[1:]))
    if not (_has_rows(x) and plan.may_overwrite(x, [y, rows])):
        x = copy(plan, x)
    _move_rows(plan, "add" if node.op.adds else "set", x, rows, y)
    return [x]


def _is_zero(x: np.ndarray) -> bool:
    """Whether it is `T.zeros`, to which the gradient of a slice is added."""
    return not (buffer_of(x) or any(strides(x)) or x.flat[:1].any())


@emits(T.IncSubtensor, known=slice(2, None))
def _write_slice(
    plan: CallPlan, node: theano.Apply, x: np.ndarray, y: np.ndarray, *bounds: np.ndarray
) -> list[np.ndarray]:
    part = sliced(x, node.op, bounds)
    replaces = node.op.set_instead_of_inc or _is_zero(x)
    forwards = all(getattr(entry, "step", 1) is None for entry in node.op.idx_list)
    if replaces and forwards and part.shape == x.shape and x.dtype == y.dtype:
        return [spread(y, x.shape)]
    if not plan.may_overwrite(x, [y]):
        x = copy(plan, x, empty_like(plan, [y if y.ndim == x.ndim else x], x.dtype, x.shape))
    part = sliced(x, node.op, bounds)
    if replaces:
        copy(plan, spread(y, part.shape), part)
    else:
        add_to(plan, part, spread(y, part.shape))
    return [x]


@emits(T.Join, known=slice(1), applies=lambda node, static: node.op.view == -1)
def _join(plan: CallPlan, node: theano.Apply, axis: Any, *parts: np.ndarray) -> list[np.ndarray]:
    if not -parts[0].ndim <= axis < parts[0].ndim:
        raise Unsupported
    axis = int(axis) % parts[0].ndim
    if len({x.shape[:axis] + x.shape[axis + 1 :] for x in parts}) > 1:
        raise Unsupported
    return [joined(plan, parts, axis, node.outputs[0].dtype)]


def joined(plan: CallPlan, parts: Sequence[np.ndarray], axis: int, dtype: Any) -> np.ndarray:
    ends = np.cumsum([x.shape[axis] for x in parts])
    shape = (*parts[0].shape[:axis], ends[-1], *parts[0].shape[axis + 1 :])
    out = empty_like(plan, list(parts), dtype, shape)
    for part, place in zip(parts, np.split(out, ends[:-1], axis), strict=True):
        copy(plan, part, place)
    return out


@emits(T.opt.MakeVector)
def _make_vector(plan: CallPlan, node: theano.Apply, *numbers: np.ndarray) -> list[np.ndarray]:
    out = plan.empty([len(numbers)], node.outputs[0].dtype)
    for place, number in enumerate(numbers):
        copy(plan, number, out[place, ...])
    return [out]


def _assert_kernel(task: Lanes, condition: Pointer, code: Lanes) -> None:
    finish(~condition[0].astype(bool), code)


@emits(T.opt.Assert, may_fail=lambda node, static: not static.issuperset(node.inputs[1:]))
def _assert(
    plan: CallPlan, node: theano.Apply, x: np.ndarray, *checks: np.ndarray
) -> list[np.ndarray]:
    code = plan.failure(AssertionError, node.op.msg)
    for condition in checks:
        if buffer_of(condition):
            plan.call((_assert_kernel,), condition=condition, code=code)
        elif not condition:
            raise Unsupported
    return [x]
