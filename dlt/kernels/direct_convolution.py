"""Convolution by its definition, and its filters' gradient, on padded images with channels last."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dlt.kernels import thin_convolution as thin
from dlt.kernels.convolution_kernel import (
    LONGEST_RUN,
    Offsets,
    gathered_product_kernel,
    gathered_tile,
)
from dlt.kernels.formula import copy, sum_rows, with_contiguous_rows
from dlt.kernels.layout import LINE_BYTES
from dlt.kernels.plan import CallPlan, cut, strides
from dlt.kernels.processor import CPU
from dlt.kernels.product_plan import matrix, multiply
from dlt.kernels.simd import vector_length
from dlt.kernels.tiles import Size
from dlt.kernels.views import reshaped

MOST_PARTS = 16  # fixed, because the parts of a gradient are summed and rounding follows the cuts
SHORT_RUN = 64  # terms that each lie in another cache line, which the next tile should find cached


class Grid(NamedTuple):
    """How patches lie in an image."""

    window: Sequence[int]
    stride: Sequence[int]
    dilation: Sequence[int]


def _offsets(sizes: Sequence[int], steps: Sequence[int], stride: int = 0) -> Offsets:
    """Those of a grid of such `sizes` and `steps`, repeated every `stride`."""
    grid = np.zeros((), "int64")
    for size, step in zip(sizes, steps, strict=True):
        grid = np.add.outer(grid, np.arange(size) * step)
    turn, place = np.divmod(np.arange(grid.size + LONGEST_RUN), grid.size)
    return Offsets(grid.ravel()[place] + turn * stride, grid.size, stride)


def _positions(images: np.ndarray, sizes: Sequence[int], stride: Sequence[int]) -> Offsets:
    image, *steps, _ = strides(images)
    return _offsets(sizes, np.multiply(steps, stride).tolist(), image)


def _taps(images: np.ndarray, window: Sequence[int], dilation: Sequence[int]) -> Offsets:
    steps = np.multiply(strides(images)[1:], [*dilation, 1]).tolist()
    return _offsets([*window, images.shape[-1]], steps)


def _multiply(
    plan: CallPlan,
    m: int,
    images: np.ndarray,
    rows: Offsets,
    columns: Offsets,
    b: np.ndarray,
    out: np.ndarray,
    run: int = LONGEST_RUN,
) -> None:
    """Fill the rows of `out`. If it has several times `m`, each `m` get a part of the sums."""
    depth, n = b.shape
    tile = gathered_tile(m, n, b.dtype)
    cycles = m * (depth / 2 + 2) * math.ceil(n / vector_length(b.dtype))
    terms, parts = cut(depth, out.size // (m * n))
    share, down = cut(m, plan.task_count(cycles) // parts, tile.height)
    plan.call(
        (gathered_product_kernel, tile, run),
        parts * down,
        cycles,
        share=Size(share, n, terms),
        down=down,
        size=Size(m, n, depth),
        images=images,
        rows=rows,
        columns=columns,
        b=matrix(b),
        out=out,
        out_rows=_positions(out, out.shape[1:-1], [1] * (out.ndim - 2)),
    )
    if parts == 1:
        plan.stretch_last_call()


def _as_matrix(plan: CallPlan, array: np.ndarray) -> np.ndarray:
    return with_contiguous_rows(plan, reshaped(plan, array, (array[..., 0].size, array.shape[-1])))


def correlate(
    plan: CallPlan, images: np.ndarray, filters: np.ndarray, grid: Grid, out: np.ndarray
) -> None:
    """`filters` has the axes of its window, then the channels in, then those out.

    With one channel in where the images have more, each channel is filtered by itself.
    """
    if filters.shape[-2] < images.shape[-1] or thin.suits(images, out.shape[-1]):
        view = thin.patches(images, out.shape[1:-1], *grid)
        filters = reshaped(plan, filters, view.shape[view.ndim // 2 :])
        return thin.correlate(plan, view, filters, out)
    b = plan.empty((math.prod(filters.shape[:-1]), filters.shape[-1]), filters.dtype)
    copy(plan, filters, reshaped(plan, b, filters.shape))
    pointwise = {*grid.window, *grid.stride} == {1} and images.shape[:-1] == out.shape[:-1]
    if pointwise and out.flags.c_contiguous:
        a, c = _as_matrix(plan, images), _as_matrix(plan, out)
        return multiply(plan, np.ones((), b.dtype), a, b, c)
    rows = _positions(images, out.shape[1:-1], grid.stride)
    taps = _taps(images, grid.window, grid.dilation)
    _multiply(plan, math.prod(out.shape[:-1]), images, rows, taps, b, out)


def filter_gradient(
    plan: CallPlan, images: np.ndarray, maps: np.ndarray, grid: Grid, depthwise: bool
) -> np.ndarray:
    """With the axes of the filters in `correlate`."""
    shape = (*grid.window, 1 if depthwise else images.shape[-1], maps.shape[-1])
    if depthwise or thin.suits(images, maps.shape[-1]):
        view = thin.patches(images, maps.shape[1:-1], *grid)
        total = thin.filter_gradient(plan, view, with_contiguous_rows(plan, maps))
        return reshaped(plan, total, shape)
    m, (depth, n) = math.prod(shape[:-1]), (b := _as_matrix(plan, maps)).shape
    _, parts = cut(depth, min(MOST_PARTS, depth // max(4 * m, 2 * LONGEST_RUN) * 2))
    partial = plan.empty((parts, m, n), images.dtype)
    taps = _taps(images, grid.window, grid.dilation)
    positions = _positions(images, maps.shape[1:-1], grid.stride)
    scattered = CPU.packs and images.shape[-1] * images.itemsize >= LINE_BYTES
    _multiply(plan, m, images, taps, positions, b, partial, SHORT_RUN if scattered else LONGEST_RUN)
    return reshaped(plan, sum_rows(plan, partial) if parts > 1 else partial, shape)
