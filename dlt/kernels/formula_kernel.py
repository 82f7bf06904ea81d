"""The kernel behind every elementwise formula and reduction."""

import operator
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from dlt.kernels import maths
from dlt.kernels.balance import share_of
from dlt.kernels.simd import (
    Lanes,
    Pointer,
    Register,
    constant,
    each_vector,
    loop,
    watching,
    where,
)

COLUMN_UNIT = 64  # of which a share of the innermost loop is a multiple
REDUCTIONS = {
    "Add": maths.add,
    "Mul": operator.mul,
    "MulWithoutZeros": maths.times_unless_zero,  # for the gradient of a product
    "Maximum": maths.maximum,
    "Minimum": maths.minimum,
    "AND": operator.and_,
    "OR": operator.or_,
}


class Step(NamedTuple):
    """One scalar operation. `operands` number the inputs, then the steps so far; -1 is the last."""

    operation: str
    dtype: str
    operands: tuple[int, ...]


class Reduction(NamedTuple):
    operation: str
    accumulator: str  # a dtype


class Loops(NamedTuple):
    """The loops around a formula: `kept` outer ones, `reduced` ones, and one over vectors."""

    kept: int
    reduced: int
    along: bool  # whether the axis of the vectors is reduced too
    width: int
    access: tuple[int, ...]  # each input's stride along the vectors: 0, 1, or 2 for any other


class Walk(NamedTuple):
    """An array as the loops go through it: its start, and its stride in each of them."""

    start: Any
    strides: tuple[Any, ...]

    def at(self, indices: list[Lanes]) -> Any:
        return sum((i * step for i, step in zip(indices, self.strides, strict=False)), self.start)


def neutral_element(reduction: str, dtype: str) -> Any:
    if reduction not in ("Maximum", "Minimum"):
        ones = 1 if dtype == "bool" else -1
        return {"Add": 0, "OR": 0, "Mul": 1, "MulWithoutZeros": 0, "AND": ones}[reduction]
    kind = np.dtype(dtype).kind
    if kind in "iu":
        return np.iinfo(dtype).max if reduction == "Minimum" else np.iinfo(dtype).min
    return {"f": (-np.inf, np.inf), "b": (0, 1)}[kind][reduction == "Minimum"]


def formula_kernel(
    steps: tuple[Step, ...],
    reduction: Reduction | None,
    loops: Loops,
    task: Lanes,
    share: Lanes,
    sizes: tuple[Lanes, ...],
    out: Walk,
    inputs: tuple[Walk, ...],
    finite: tuple[Pointer, ...],
) -> None:
    """A task takes its `share` of the outermost loop that is not reduced."""
    width = loops.width
    bounds: list[tuple[Any, Any]] = [(0, size) for size in sizes]
    if loops.kept or not loops.along:
        axis = 0 if loops.kept else -1
        bounds[axis] = share_of(task, share, sizes[axis], 1 if loops.kept else COLUMN_UNIT)

    def value(indices: list[Lanes], column: Lanes, mask: Lanes | None, fixed: Any = None) -> Lanes:
        values = []
        for number, (array, access) in enumerate(zip(inputs, loops.access, strict=True)):
            start, stride = array.at(indices), array.strides[-1]
            if access == 0:
                values.append((fixed[number] if fixed else start.load()).spread(width))
            elif access == 1:
                values.append((start + column).load(width, mask))
            else:
                last = width - 1 if mask is None else sizes[-1] - column - 1
                values.append((start + column * stride).gather(stride, width, last))
        for step in steps:
            operands = [values[number] for number in step.operands]
            values.append(maths.evaluate(step.operation, step.dtype, operands))
        return values[-1]

    if reduction is None:
        with watching(finite, out.start.dtype, width) as watch, nested(bounds[:-1]) as outer:
            # Read before any store, what follows from these alone is worked out once a row.
            fixed, target = [array.at(outer).load() for array in inputs], out.at(outer)
            for column, mask in each_vector(*bounds[-1], width):
                result = value(outer, column, mask, fixed).astype(target.dtype)
                (target + column).store(result, mask)
                watch(where(mask, result, 0) if mask else result)
        return

    with nested(bounds[: loops.kept]) as outer:
        target = out.at(outer)
        combine, accumulator = REDUCTIONS[reduction.operation], reduction.accumulator
        neutral = constant(neutral_element(reduction.operation, accumulator), accumulator, width)

        def accumulate(total: Register, column: Lanes, mask: Lanes | None) -> None:
            with nested(bounds[loops.kept : -1]) as inner:
                term = value(outer + inner, column, mask).astype(accumulator)
                total.set(combine(total.get(), where(mask, term, neutral) if mask else term))

        if loops.along:
            total = Register(neutral)
            for column, mask in each_vector(*bounds[-1], width):
                accumulate(total, column, mask)
            target.store(total.get().fold(combine))
        else:
            for column, mask in each_vector(*bounds[-1], width):
                total = Register(neutral)
                accumulate(total, column, mask)
                (target + column).store(total.get(), mask)


@contextmanager
def nested(bounds: list[tuple[Any, Any]]) -> Iterator[list[Lanes]]:
    with ExitStack() as stack:
        yield [stack.enter_context(loop(*pair)) for pair in bounds]
