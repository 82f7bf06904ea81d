"""Slices and indices that come at run time, as in x[i * n : (i + 1) * n] and x[i].

Only the slice's length goes into a plan. Its start moves a cursor.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dlt.engine.device import Tensor
from dlt.kernels.cursors import aimed
from dlt.kernels.formula import add_to, copy, unwatched
from dlt.kernels.indexing import checked
from dlt.kernels.plan import CallPlan, Loop, emits
from dlt.kernels.static import Known, is_array
from dlt.kernels.views import sliced, spread

import theano
import theano.tensor as T
from theano.tensor.subtensor import get_idx_list


class Window(theano.Op):
    """The slicing `op`, on an array that is entered at some start along each of `axes`.

    It takes the inputs of `op`, and then the starts.
    """

    __props__ = ("op", "axes")
    label = "indexing"

    def __init__(self, op: Any, axes: tuple[int, ...]) -> None:
        self.op, self.axes = op, axes
        self.writes = isinstance(op, T.IncSubtensor)

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        return theano.Apply(self, inputs, [self.op(*inputs[: -len(self.axes)]).type()])

    def perform(self, node: theano.Apply, inputs: list[Any], outputs: list[list[Any]]) -> None:
        count, x = len(self.axes), inputs[0].copy() if self.writes else inputs[0]
        starts = dict(zip(self.axes, inputs[-count:], strict=True))
        rest = x[tuple(slice(starts.get(axis), None) for axis in range(x.ndim))]
        part = rest[(*get_idx_list([x, *inputs[1 + self.writes : -count]], self.op.idx_list), ...)]
        if self.writes:
            part[...] = inputs[1] if self.op.set_instead_of_inc else part + inputs[1]
        outputs[0][0] = x if self.writes else part.copy()


@emits(Window)
def _emit(plan: CallPlan, node: theano.Apply, x: np.ndarray, *rest: Any) -> list[np.ndarray]:
    op, count = node.op, len(node.op.axes)
    if op.writes:
        x = unwatched(plan, x) if plan.may_overwrite(x, rest) else copy(plan, x)
    part, first = sliced(x, op.op, rest[op.writes : -count]), len(plan.calls)
    is_lent = plan.can_lend(part)
    for axis, start in zip(op.axes, rest[-count:], strict=True):
        part = aimed(plan, part, start, 0, x.shape[axis] + 1, x.strides[axis])
    if not op.writes:
        result = part if is_lent else copy(plan, part)
    elif op.op.set_instead_of_inc:
        result = x
        copy(plan, spread(rest[0], part.shape), part)
    else:
        result = x
        add_to(plan, part, spread(rest[0], part.shape))
    plan.loops.append(Loop(range(first, len(plan.calls)), [x], op.label))
    return [result]


def _number(bound: Tensor) -> Tensor:
    converted = bound.owner and isinstance(bound.owner.op, T.ScalarFromTensor)
    return (bound.owner.inputs[0] if converted else T.as_tensor_variable(bound)).astype("int64")


def _start_and_length(entry: slice, size: Tensor) -> tuple[Tensor, Tensor]:
    def place(bound: Any, default: Any) -> Tensor:
        number = T.as_tensor_variable(default).astype("int64") if bound is None else _number(bound)
        return T.clip(T.switch(number < 0, number + size, number), 0, size)

    start, stop = place(entry.start, 0), place(entry.stop, size)
    return start, Known()(T.maximum(stop - start, 0))


def as_window(node: theano.Apply, static: set[Tensor]) -> list[Tensor] | None:
    """A `Window` for a slice whose bounds are not static, if its step is one."""
    if type(node.op) not in (T.Subtensor, T.IncSubtensor) or not is_array(node.outputs[0]):
        return None
    writes = isinstance(node.op, T.IncSubtensor)
    x, bounds = node.inputs[0], node.inputs[1 + writes :]
    index, starts = list(get_idx_list([x, *bounds], node.op.idx_list)), {}

    def moves(bounds: Sequence[Any]) -> bool:
        return any(isinstance(bound, theano.Variable) and bound not in static for bound in bounds)

    for axis, entry in enumerate(index):
        if not isinstance(entry, slice) and moves([entry]):
            index[axis], starts[axis] = 0, checked(_number(entry).dimshuffle("x"), x.shape[axis])[0]
        elif isinstance(entry, slice) and moves([entry.start, entry.stop, entry.step]):
            if entry.step is not None and getattr(entry.step, "data", None) != 1:
                return None
            starts[axis], length = _start_and_length(entry, x.shape[axis])
            index[axis] = slice(length)
    if not starts:
        return None
    result = x[tuple(index)]
    if writes:
        result = T.inc_subtensor(result, node.inputs[1], False, node.op.set_instead_of_inc)
    return [Window(result.owner.op, tuple(starts))(*result.owner.inputs, *starts.values())]
