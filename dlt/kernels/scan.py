"""`scan` as a loop in the plan. Its step is planned once, over views that move along the arrays."""

import weakref
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from dlt.engine.device import Tensor
from dlt.kernels.formula import copy, fill
from dlt.kernels.lowering import lower
from dlt.kernels.plan import (
    CallPlan,
    Cursor,
    Loop,
    Unsupported,
    buffer_of,
    emits,
    finite_flag,
    strides,
)
from dlt.kernels.rewrites import KernelGraph, rewrite
from dlt.kernels.simd import Lanes, Pointer, finish, loop
from dlt.kernels.static import is_array, static_values
from dlt.kernels.support import has_kernel

import theano
import theano.tensor as T
from theano.scan_module.scan_op import Scan

_graphs: weakref.WeakKeyDictionary[Any, dict] = weakref.WeakKeyDictionary()


def _step(op: Scan, known: Sequence[bool]) -> KernelGraph | None:
    """The step, if it can run on the kernels. `known` flags the non-sequences known to a plan."""
    fixed = op.inputs[len(op.inputs) - len(known) :]
    flags = zip(fixed, known, strict=True)
    places = tuple(op.inputs.index(v) for v, flag in flags if flag and _is_integer(v))
    graphs = _graphs.setdefault(op.mode_instance, {})  # which no other op has
    key = (places, *op.inputs, *op.outputs)
    if key not in graphs:
        fgraph = theano.gof.FunctionGraph(op.inputs, op.outputs)
        op.mode_instance.optimizer(fgraph)
        order = fgraph.toposort()
        static = static_values(order, [fgraph.inputs[place] for place in places])
        fits = all(node.outputs[0] in static or has_kernel(node, static) for node in order)
        fits &= all(map(is_array, fgraph.outputs))
        updates = dict.fromkeys(range(len(op.outputs)))
        graphs[key] = rewrite(fgraph.inputs, fgraph.outputs, updates, places) if fits else None
    return graphs[key]


def _is_integer(variable: Tensor) -> bool:
    return getattr(variable, "dtype", "") in T.integer_dtypes


def _is_native(node: theano.Apply, static: set[Tensor]) -> bool:
    op = node.op
    in_our_mode = hasattr(op.mode_instance.linker, "blueprint")
    if op.as_while or op.profile or not in_our_mode:
        return False
    lengths = [node.inputs[0], *op.outer_nitsot(node)]
    known = [variable in static for variable in op.outer_non_seqs(node)]
    return static.issuperset(lengths) and _step(op, known) is not None


def _aim_kernel(
    task: Lanes,
    step: Pointer,
    array: Pointer,
    first: Lanes,
    length: Lanes,
    stride: Lanes,
    uses: Lanes,
) -> None:
    address = array.address() + (first + step[0]) % length * stride
    table = Pointer.at(uses, "int64")
    with loop(0, table[0]) as use:
        Pointer.at(table[1 + 2 * use], "int64")[0] = address + table[2 + 2 * use]


def _again_kernel(task: Lanes, step: Pointer, steps: Lanes, back: Lanes) -> None:
    step[0] = step[0] + 1
    finish(step[0] < steps, -back)


class _Stepper:
    """Adds a loop to a plan. The calls between its creation and `close` are repeated."""

    def __init__(self, plan: CallPlan, steps: int) -> None:
        self._plan, self._steps, self._step = plan, steps, plan.empty((), "int64")
        fill(plan, self._step, 0)
        self._start, self._cycles = len(plan.calls), (plan.cycles, plan.shared_cycles)
        self._arrays: list[np.ndarray] = []
        self._views: dict[tuple[int, int], np.ndarray] = {}

    def at(self, array: np.ndarray, first: int) -> np.ndarray:
        """`array[(first + step) % len(array)]`. Views that coincide are one and the same."""
        key = id(array), first % len(array)
        if key not in self._views:
            self._arrays.append(array)
            self._views[key] = np.asarray(cursor := Cursor(array[0, ...]))
            self._plan.call(
                (_aim_kernel,),
                step=self._step,
                array=array,
                first=key[1],
                length=len(array),
                stride=array.strides[0],
                uses=cursor,
            )
        return self._views[key]

    def close(self) -> None:
        plan = self._plan
        plan.call(
            (_again_kernel,), step=self._step, steps=self._steps, back=len(plan.calls) - self._start
        )
        plan.loops.append(Loop(range(self._start, len(plan.calls)), self._arrays))
        plan.cycles += (self._steps - 1) * (plan.cycles - self._cycles[0])
        plan.shared_cycles += (self._steps - 1) * (plan.shared_cycles - self._cycles[1])


@emits(Scan, applies=_is_native, may_fail=True)
def _scan(
    plan: CallPlan, node: theano.Apply, count: np.ndarray, *operands: np.ndarray
) -> list[np.ndarray]:
    op, steps, rest = node.op, int(count), iter(operands)
    sequences, histories, carried, lengths = (
        list(islice(rest, n)) for n in (op.n_seqs, op.n_outs, op.n_shared_outs, op.n_nit_sot)
    )
    fixed = list(rest)
    graph = _step(op, [buffer_of(array) is None for array in fixed])
    short = any(len(sequence) < steps for sequence in sequences)
    if not graph or short or min([steps, *map(len, histories), *map(int, lengths)]) < 1:
        raise Unsupported

    def own(array: np.ndarray) -> np.ndarray:
        others = list(operands)
        del others[next(i for i, other in enumerate(others) if other is array)]
        reusable = (
            array.flags.c_contiguous
            and not finite_flag(array)
            and plan.may_overwrite(array, others)
        )
        return array if reusable else copy(plan, array)

    # A history is a ring, whose present step starts out just after its initial values.
    histories = list(map(own, histories))
    carried = [copy(plan, array)[None] for array in carried]
    fixed = [copy(plan, x) if _is_transposed(x) and steps > 4 else x for x in fixed]
    nows = [-tap for tap in op.mintaps]
    memo, stepper = plan.memo, _Stepper(plan, steps)

    def taps(lists: Sequence[Sequence[int]]) -> Iterator[np.ndarray]:
        for history, now, offsets in zip(histories, nows, lists, strict=False):
            yield from (stepper.at(history, now + offset) for offset in offsets)

    states = [stepper.at(array, 0) for array in carried]
    inputs = [*(stepper.at(x, 0) for x in sequences), *taps(op.tap_array), *states, *fixed]
    written = list(taps([*op.mit_mot_out_slices, *[[0]] * (op.n_outs - op.n_mit_mot)]))
    targets = dict(enumerate(written)) | dict(enumerate(states, len(written) + len(lengths)))
    outputs = lower(plan, graph, inputs, targets)
    if any(outputs[number].shape != target.shape for number, target in targets.items()):
        raise Unsupported
    for length, value in zip(lengths, outputs[len(written) :], strict=False):
        histories.append(plan.empty((int(length), *value.shape), value.dtype))
        copy(plan, value, stepper.at(histories[-1], 0))
    stepper.close()
    plan.memo, plan.label = memo, "Scan"

    for number in range(op.n_mit_mot, len(histories)):
        histories[number] = _unwound(plan, histories[number], nows[number] + steps)
    return [*histories, *(array[0, ...] for array in carried)]


def _is_transposed(array: np.ndarray) -> bool:
    """Products are faster on contiguous rows, and all the steps share the cost of a copy."""
    return array.ndim == 2 and strides(array)[0] == 1 and strides(array)[1] > 1


def _unwound(plan: CallPlan, ring: np.ndarray, filled: int) -> np.ndarray:
    """The last of the `filled` rows that went round `ring`, in order, and zeros after them."""
    oldest = filled % len(ring)
    if filled <= len(ring) or not oldest:
        fill(plan, ring[filled:], 0)
        return ring
    out = plan.empty(ring.shape, ring.dtype)
    copy(plan, ring[oldest:], out[:-oldest])
    copy(plan, ring[:oldest], out[-oldest:])
    return out
