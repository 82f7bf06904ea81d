"""Copies between arrays that are contiguous along different axes, a square of vectors at a time."""

import math

import numpy as np

from dlt.kernels.balance import share_of
from dlt.kernels.formula_kernel import Walk, nested
from dlt.kernels.layout import LINE_BYTES
from dlt.kernels.plan import CallPlan, cut, memory_order, merged_loops
from dlt.kernels.shuffles import transposed
from dlt.kernels.simd import FirstLanes, Lanes, least, loop, vector_length, word


def _transposing_kernel(
    shape: tuple[int, int],
    task: Lanes,
    share: Lanes,
    sizes: tuple[Lanes, ...],
    source: Walk,
    out: Walk,
) -> None:
    """`source` is contiguous in the last loop but one, and `out` in the last.

    They go in blocks of that `shape`, which is a square unless a loop is shorter than a vector.
    """
    lanes, line = vector_length(out.start.dtype), LINE_BYTES // out.start.dtype.itemsize
    bounds = [share_of(task, share, sizes[0]), *((0, size) for size in sizes[1:])]
    rows, columns = shape
    down, across = (FirstLanes(word(size), lanes) if size < lanes else None for size in shape)
    with (
        nested(bounds[:-2]) as outer,
        loop(*bounds[-2], line) as top,
        loop(0, sizes[-1], lanes) as j,
        loop(top, least(top + line, sizes[-2]), lanes, rolled=True) as i,
    ):
        # A block at an edge overlaps the one before.
        i, j = least(i, sizes[-2] - rows), least(j, sizes[-1] - columns)
        start, step = source.at(outer) + i, source.strides[-1]
        block = [(start + (j + k) * step).load(lanes, down) for k in range(columns)]
        for k, row in enumerate(transposed(block + block[:1] * (lanes - columns))[:rows]):
            (out.at(outer) + j + (i + k) * out.strides[-2]).store(row, across)


def _forwards(source: np.ndarray, out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both, reversed wherever `source` runs backwards, as flipped filters do."""
    axes = tuple(axis for axis, step in enumerate(source.strides) if step < 0)
    return np.flip(source, axes), np.flip(out, axes)


def _loops(source: np.ndarray, out: np.ndarray) -> list[tuple[int, list[int]]]:
    """Those along which `source` and then `out` are contiguous come last."""
    loops = merged_loops(_forwards(source, out), memory_order(out))
    return sorted(loops, key=lambda axis: (axis[1][1] == 1, axis[1][0] == 1))


def can_transpose(source: np.ndarray, out: np.ndarray) -> bool:
    if source.dtype.kind != "f" or 0 in source.strides or len(loops := _loops(source, out)) < 2:
        return False
    (rows, (down, _)), (columns, (_, across)) = loops[-2:]
    return down == across == 1 and max(rows, columns) >= vector_length(source.dtype)


def transpose(plan: CallPlan, source: np.ndarray, out: np.ndarray) -> None:
    """Copy `source` to `out`, which has its shape and dtype, if `can_transpose`."""
    source, out = _forwards(source, out)
    sizes, steps = zip(*_loops(source, out), strict=True)
    from_steps, to_steps = zip(*steps, strict=True)
    cycles, unit = math.prod(sizes) / 2, LINE_BYTES // out.itemsize if len(sizes) == 2 else 1
    share, tasks = cut(sizes[0], plan.task_count(cycles), unit)
    plan.call(
        (_transposing_kernel, tuple(min(size, vector_length(out.dtype)) for size in sizes[-2:])),
        tasks,
        cycles,
        share=share,
        sizes=sizes,
        source=Walk(source, from_steps),
        out=Walk(out, to_steps),
    )
