"""Elementwise operations, and a reduction after them, fused into one pass over memory."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dlt.engine.device import Tensor
from dlt.kernels import maths
from dlt.kernels.formula_kernel import (
    COLUMN_UNIT,
    REDUCTIONS,
    Loops,
    Reduction,
    Step,
    Walk,
    formula_kernel,
    neutral_element,
)
from dlt.kernels.layout import is_padded
from dlt.kernels.plan import (
    CallPlan,
    Pass,
    RowByRow,
    Unsupported,
    buffer_of,
    cut,
    emits,
    finite_flag,
    is_contiguous,
    memory_order,
    merged_loops,
    same_view,
    strides,
)
from dlt.kernels.processor import CPU
from dlt.kernels.simd import vector_length
from dlt.kernels.transposing import can_transpose, transpose

import theano
from theano.tensor.elemwise import CAReduce, Elemwise

MOST_STEPS = 48
MOST_REPEATED_STEPS = 5
LARGE_REDUCTION = 2**15
WORTH_TRANSPOSING = 2**11  # numbers
SHORT_ROW = 4096
UNCACHED = 2**19  # numbers; it hardly matters which thread has last seen so many
LARGE_IMAGE = 2**16  # numbers; its lines are summed apart, so that there are tasks enough


class Formula(theano.Op):
    """Applies `steps` to each element, then any `reduction` over `axes`."""

    __props__ = ("steps", "reduction", "axes", "accumulator", "result")

    def __init__(
        self,
        steps: tuple[Step, ...],
        reduction: str | None,
        axes: tuple[int, ...],
        accumulator: str,
        result: Any,
    ) -> None:
        self.steps, self.reduction, self.axes = steps, reduction, axes
        self.accumulator, self.result = accumulator, result

    @property
    def label(self) -> str:
        return "reduction" if self.reduction else "elementwise"

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        return theano.Apply(self, inputs, [self.result()])


def _operation(node: theano.Apply) -> str:
    return type(node.op.scalar_op).__name__


def operands_of(variable: Tensor, operation: type) -> list[Tensor]:
    """Those of an elementwise `operation`, or none if `variable` comes from another."""
    op = getattr(variable.owner, "op", None)
    return variable.owner.inputs if isinstance(getattr(op, "scalar_op", None), operation) else []


def _is_elementwise(node: theano.Apply | None) -> bool:
    return (
        node is not None
        and type(node.op) is Elemwise
        and type(node.op.scalar_op).__module__.startswith("theano.")
        and maths.is_known(_operation(node), node.outputs[0].dtype)
        and (_operation(node) not in maths.DIVISIONS or _is_positive(node.inputs[1]))
    )


def _is_positive(divisor: Tensor) -> bool:
    """Any other may be zero, for which Theano has an error."""
    return isinstance(divisor, theano.Constant) and bool(np.all(divisor.data > 0))


def is_formula(node: theano.Apply) -> bool:
    plain = isinstance(node.op, CAReduce) and not isinstance(node.op, theano.tensor.Mean)
    real = getattr(node.op, "acc_dtype", None) not in ("float16", "complex64", "complex128")
    return plain and real and _operation(node) in REDUCTIONS or _is_elementwise(node)


def never_stored(order: list[theano.Apply]) -> set[Tensor]:
    """The elementwise values that formulas work out as they go.

    These have one reader, or like x − mean are a few quick steps from one array.
    """
    private = {
        node.outputs[0]
        for node in filter(_is_elementwise, order)
        if len(readers := {client for client, _ in node.outputs[0].clients}) == 1
        and "output" not in readers
    }
    origins: dict[Tensor, tuple[Tensor, int]] = {}  # that array, and the number of steps
    for node in order:
        result = node.outputs[0]
        if not _is_elementwise(node) or _operation(node) in maths.FUNCTIONS or result.ndim < 2:
            continue
        operands = [v for v in node.inputs if v.broadcastable == result.broadcastable]
        if any(v in private and v not in origins for v in operands):
            continue  # all that leads up to it would be repeated too
        full = [origins.get(v, (v, 0)) for v in operands]
        steps = 1 + max((count for _, count in full), default=0)
        if (
            len({array for array, _ in full}) == 1
            and steps <= MOST_REPEATED_STEPS
            and all(
                client != "output"
                and is_formula(client)
                and (
                    isinstance(client.op, CAReduce)
                    or client.outputs[0].broadcastable == result.broadcastable
                )
                for client, _ in result.clients
            )
        ):
            origins[result] = full[0][0], steps
    return private | set(origins)


def fuse(node: theano.Apply, static: set[Tensor], absorbed: set[Tensor]) -> Tensor | None:
    """A `Formula` for `node`, and for what leads up to it of the values that are `absorbed`."""
    if not is_formula(node):
        return None
    reduces = isinstance(node.op, CAReduce)
    result = node.outputs[0]
    top = node.inputs[0] if reduces else result
    inputs: list[Tensor] = []
    fused: list[Tensor] = []

    def visit(variable: Tensor) -> None:
        if variable in inputs or variable in fused:
            return
        # A broadcast operand is cheaper to compute once, on its own.
        if variable is result or (
            variable in absorbed
            and variable not in static
            and variable.broadcastable == top.broadcastable
            and len(fused) < MOST_STEPS
        ):
            for operand in variable.owner.inputs:
                visit(operand)
            fused.append(variable)
        else:
            inputs.append(variable)

    visit(top)
    number = [*inputs, *fused].index
    steps = tuple(
        Step(_operation(v.owner), v.dtype, tuple(map(number, v.owner.inputs))) for v in fused
    )
    if not reduces:
        return Formula(steps, None, (), result.dtype, result.type)(*inputs)
    axes = tuple(range(top.ndim) if node.op.axis is None else (a % top.ndim for a in node.op.axis))
    accumulator = getattr(node.op, "acc_dtype", None) or result.dtype
    return Formula(steps, _operation(node), axes, accumulator, result.type)(*inputs)


@emits(Formula)
def _emit(plan: CallPlan, node: theano.Apply, *operands: np.ndarray) -> list[np.ndarray]:
    op, dtype = node.op, node.outputs[0].dtype
    shape = tuple(
        min(sizes) and max(sizes) for sizes in zip(*(x.shape for x in operands), strict=True)
    )
    inputs = [stretched(*pair, shape) for pair in zip(node.inputs, operands, strict=True)]
    if op.reduction is None:
        out = plan.in_place(shape, inputs)
        out = _room_for(plan, inputs, dtype) if out is None else out
        apply_steps(plan, op.steps, out, inputs)
        return [out]

    if not math.prod(shape):
        if op.reduction in ("Maximum", "Minimum"):  # for which Theano has an error
            raise Unsupported
        kept = [size for axis, size in enumerate(shape) if axis not in op.axes]
        return [np.broadcast_to(np.array(neutral_element(op.reduction, dtype)).astype(dtype), kept)]
    out = _room_for_sums(plan, inputs, op.axes, dtype)
    steps, axes, accumulator = op.steps, op.axes, op.accumulator
    terms = math.prod(shape[axis] for axis in axes)
    if accumulator == "float32" and op.reduction == "Add" and terms > LARGE_REDUCTION:
        accumulator = "float64"
    outer = memory_order(_fullest(inputs))[:2]
    if len(axes) > 1 and outer[0] in axes and math.prod(shape) > LARGE_REDUCTION:
        # The outermost axis goes last, so that the threads can share the rest. Spread over 64
        # lanes, a short row has too few terms for its sums to need more precision.
        by_lines = (
            len(axes) > 2 and outer[1] in axes and math.prod(shape) > shape[outer[0]] * LARGE_IMAGE
        )
        outer = outer[: 1 + by_lines]
        short = dtype == "float32" and len(shape) == 2 and shape[1] <= SHORT_ROW
        inner = tuple(axis for axis in axes if axis not in outer)
        left = [axis for axis in range(len(shape)) if axis not in inner]
        partial = _room_for_sums(plan, inputs, inner, dtype if short else accumulator)
        apply_steps(
            plan, steps, partial, inputs, Reduction(op.reduction, partial.dtype.name), inner
        )
        steps, inputs, axes = (), [partial], tuple(map(left.index, outer))
    apply_steps(plan, steps, out, inputs, Reduction(op.reduction, accumulator), axes)
    return [out]


def _room_for_sums(
    plan: CallPlan, inputs: list[np.ndarray], axes: tuple[int, ...], dtype: str
) -> np.ndarray:
    index = (0 if axis in axes else slice(None) for axis in range(inputs[0].ndim))
    return empty_like(plan, [_fullest(inputs)[(*index, ...)]], dtype)


def _room_for(plan: CallPlan, inputs: list[np.ndarray], dtype: str) -> np.ndarray:
    """An operand that is done with, if one is laid out like the result: it is in the cache."""
    out = empty_like(plan, inputs, dtype)
    for x in inputs:
        others = [y for y in inputs if not same_view(x, y)]
        if _layout(x) == _layout(out) and plan.may_overwrite(x, others):
            return x
    return out


def _layout(array: np.ndarray) -> Any:
    buffer = buffer_of(array)
    return buffer and (array.dtype, array.strides, buffer.source, buffer.memory.size)


def stretched(variable: Tensor, value: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`value` broadcast as Theano does it: only along axes that `variable` declares."""
    axes = zip(variable.broadcastable, value.shape, shape, strict=True)
    if not all(size == full or stretches for stretches, size, full in axes):
        raise Unsupported
    return np.broadcast_to(value, shape)


def copy(plan: CallPlan, source: np.ndarray, target: np.ndarray | None = None) -> np.ndarray:
    """Copy `source` into `target`, or into a new buffer with contiguous rows."""
    target = plan.empty(source.shape, source.dtype) if target is None else target
    apply_steps(plan, (), target, [source])
    return target


def fill(plan: CallPlan, target: np.ndarray, number: float) -> None:
    copy(plan, np.broadcast_to(np.array(number, target.dtype), target.shape), target)


def unwatched(plan: CallPlan, array: np.ndarray) -> np.ndarray:
    """`array`, which is to be written through cursors. They do not lead to its `finite_flag`."""
    for flag in finite_flag(array):
        fill(plan, flag, False)
    return array


def add_to(plan: CallPlan, target: np.ndarray, terms: np.ndarray) -> None:
    total = np.result_type(target, terms).name if target.dtype.kind == "f" else target.dtype.name
    apply_steps(plan, (Step("Add", total, (0, 1)),), target, [target, terms])


def sum_rows(plan: CallPlan, array: np.ndarray) -> np.ndarray:
    """The sum over the first axis."""
    out = plan.empty(array.shape[1:], array.dtype)
    apply_steps(plan, (), out, [array], Reduction("Add", array.dtype.name), (0,))
    return out


def with_contiguous_rows(plan: CallPlan, array: np.ndarray) -> np.ndarray:
    return array if is_contiguous(array, -1) else copy(plan, array)


def packed(plan: CallPlan, array: np.ndarray) -> np.ndarray:
    """`array` in C order without padding."""
    if array.flags.c_contiguous:
        return array
    return copy(plan, array, plan.empty(array.shape, array.dtype, padded=False))


def _fullest(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """The array that repeats itself least. Among images, one with its channels last."""

    def fullness(array: np.ndarray) -> tuple[int, bool]:
        steps = strides(array)
        return len(steps) - steps.count(0), len(steps) > 3 and steps[1] == 1

    return max(reversed(arrays), key=fullness)


def empty_like(
    plan: CallPlan, inputs: list[np.ndarray], dtype: Any, shape: Sequence[int] | None = None
) -> np.ndarray:
    """Images keep the order of their axes, because convolutions put the channels last."""
    model = _fullest(inputs)
    shape = model.shape if shape is None else shape
    order = memory_order(model) if model.ndim > 2 else list(range(model.ndim))
    if 0 in strides(model)[1:] and (model.ndim == 3 or model.strides[-1:] == (model.itemsize,)):
        order = list(range(model.ndim))  # its order says nothing about the axes that it lacks
    if order == [0, 1, 2] and is_padded(model):
        return padded_stack(plan, shape, dtype)
    return _empty_in_order(plan, shape, order, dtype)


def padded_stack(plan: CallPlan, shape: Sequence[int], dtype: Any) -> np.ndarray:
    """With three axes, its rows are padded like a matrix's, because it often becomes one."""
    flat = (shape[0] * shape[1], shape[2]) if len(shape) == 3 else shape
    return plan.empty(flat, dtype).reshape(shape)


def _empty_in_order(
    plan: CallPlan, shape: Sequence[int], order: list[int], dtype: Any
) -> np.ndarray:
    return plan.empty([shape[axis] for axis in order], dtype).transpose(np.argsort(order).tolist())


def apply_steps(
    plan: CallPlan,
    steps: tuple[Step, ...],
    out: np.ndarray,
    inputs: list[np.ndarray],
    reduction: Reduction | None = None,
    axes: tuple[int, ...] = (),
) -> None:
    """Add the call that fills `out` from `inputs`, which all have one shape."""
    shape = inputs[0].shape
    if not math.prod(shape):
        return
    if not reduction and out.size >= WORTH_TRANSPOSING:
        plain_copy = not steps and inputs[0].dtype == out.dtype and not finite_flag(out)
        if plain_copy and can_transpose(inputs[0], out):
            return transpose(plan, inputs[0], out)
        inputs = [_laid_out_like(plan, x, out) for x in inputs]
    arrays = [np.expand_dims(out, axes), *inputs]
    loops = merged_loops(arrays, memory_order(_fullest(inputs) if reduction else out))
    if not loops or loops[-1][1][0] not in (0, 1):
        loops.append((1, [1] + [0] * len(inputs)))  # results are only ever stored contiguously
    *outer, (columns, innermost) = loops
    kept, reduced = ([loop for loop in outer if bool(loop[1][0]) == keep] for keep in (True, False))
    loops = [*kept, *reduced, loops[-1]]

    along = innermost[0] == 0
    access = tuple(stride if stride in (0, 1) else 2 for stride in innermost[1:])
    width = vector_length(f"i{max(4, *(array.itemsize for array in inputs))}")
    vectors = math.prod(shape) / columns * math.ceil(columns / width)
    slow_steps = sum(step.operation in maths.FUNCTIONS for step in steps)
    cycles = vectors * (1 + len(arrays) + len(steps) / 2 + 8 * slow_steps + 16 * access.count(2))
    width *= _interleaved(columns / width, bool(reduction), slow_steps > 0)
    divisible = (kept[0][0], 1) if kept else (1 if along else columns, COLUMN_UNIT)
    share, tasks = cut(divisible[0], plan.task_count(cycles), divisible[1])

    walks = [Walk(x, tuple(own[number] for _, own in loops)) for number, x in enumerate(arrays)]
    plan.call(
        (formula_kernel, steps, reduction, Loops(len(kept), len(reduced), along, width, access)),
        tasks,
        cycles,
        RowByRow(divisible[0], _passes(arrays, loops, 0 if kept else -1), divisible[1])
        if kept or not along
        else None,
        share=share,
        sizes=tuple(size for size, _ in loops),
        out=walks[0],
        inputs=tuple(walks[1:]),
        finite=finite_flag(out),
    )
    has_weights = any(map(finite_flag, arrays))  # of which each thread keeps to its own rows
    if math.prod(shape) >= UNCACHED and not has_weights:
        plan.stretch_last_call()


def _laid_out_like(plan: CallPlan, x: np.ndarray, out: np.ndarray) -> np.ndarray:
    """A transposing copy is quicker than gathering a vector's numbers one by one."""
    if not can_transpose(x, out):
        return x
    turned = _empty_in_order(plan, x.shape, memory_order(out), x.dtype)
    transpose(plan, x, turned)
    return turned


def _interleaved(vectors: float, reduces: bool, is_slow: bool) -> int:
    """How many of a row's `vectors` to take at once, so that steps need not wait for each other."""
    most = 4 if reduces else CPU.slow_vectors if is_slow else 1
    return next(n for n in (most, min(most, 2), 1) if vectors >= 2 * n or vectors == n or n == 1)


def _passes(
    arrays: list[np.ndarray], loops: list[tuple[int, list[int]]], divided: int
) -> list[Pass]:
    """What `RowByRow` needs to know, if tasks share the loop numbered `divided`."""
    passes = []
    for number, array in enumerate(arrays):
        inner = [(size - 1) * own[number] for size, own in loops]
        step = loops[divided][1][number]
        del inner[divided]
        apart = min(inner, default=0) >= 0 and sum(inner) < step
        passes.append(Pass(array, step * array.itemsize * apart, sum(inner) * array.itemsize))
    return passes
