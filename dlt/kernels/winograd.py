"""3 × 3 convolution by Winograd's F(2 × 2, 3 × 3) (Lavin and Gray, 2016).

A 2 × 2 block of the maps is Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A, for a filter g and a 4 × 4 block d of the
images: 16 multiplications in place of 36. Summed over the channels, each is a matrix product.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dlt.kernels.formula import packed, sum_rows, with_contiguous_rows
from dlt.kernels.layout import LINE_BYTES
from dlt.kernels.plan import CallPlan, cut, strides, task_count
from dlt.kernels.product import matrix, product_of, tile_shape
from dlt.kernels.product_kernels import Matrix, Size, Tile, plainly, tiled_product
from dlt.kernels.simd import (
    Lanes,
    Pointer,
    each_vector,
    least,
    loop,
    share_of,
    vector_length,
    where,
)
from dlt.kernels.views import reshaped

B_T = np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]])
G = np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2
A_T = np.array([[1, 1, 1, 0], [0, 1, -1, -1]])
PLANES = 16
STRIP = 48  # blocks handled at a time, so that they stay in cache
PITCH = STRIP + 1  # rows to a plane; an odd number spreads the planes over the cache's sets
MOST_PARTS = 8  # fixed, because the parts of a gradient are summed and rounding follows the cuts
FEWEST_CHANNELS = 16


def suits(op: Any, filters: Sequence[int], maps: Sequence[int]) -> bool:
    """The number of images has no say, so that an image gets one answer in any company."""
    plain = (*filters[2:], *op.subsample, *op.filter_dilation) == (3, 3, 1, 1, 1, 1)
    return plain and min(filters[:2]) >= FEWEST_CHANNELS and min(maps[2:]) >= 4


class Images(NamedTuple):
    """Channels come last. The first block starts at `corner`. What lies outside is at `beyond`."""

    start: Any
    strides: tuple[Any, ...]
    shape: tuple[Any, ...]
    corner: tuple[Any, ...]
    beyond: Any

    def block(self, grid: tuple[Lanes, ...], number: Lanes, side: int) -> list[list[Pointer]]:
        """The pixels of a block, in images that have `grid` blocks down and across."""
        line = number // grid[1]
        top, left = line % grid[0] * 2 + self.corner[0], number % grid[1] * 2 + self.corner[1]
        image = self.start + line // grid[0] * self.strides[0]

        def pixel(y: Lanes, x: Lanes) -> Pointer:
            inside = (y >= 0) & (y < self.shape[1]) & (x >= 0) & (x < self.shape[2])
            return where(inside, image + y * self.strides[1] + x * self.strides[2], self.beyond)

        return [[pixel(top + i, left + j) for j in range(side)] for i in range(side)]

    def prefetch(self, grid: tuple[Lanes, ...], number: Lanes, side: int) -> None:
        """Ask for the pixels that a block does not share with those before it."""
        block = self.block(grid, number, side)
        with loop(0, self.shape[3], LINE_BYTES // self.start.dtype.itemsize) as at:
            for pixel in (*block[-2][-2:], *block[-1][-2:]):
                (pixel + at).prefetch()


def _sandwiched(signs: np.ndarray, block: Sequence[Sequence[Lanes]]) -> Iterator[Lanes]:
    """S·block·Sᵀ, row by row, for a matrix S of ones, minus ones and zeros."""

    def combined(row: np.ndarray, values: Sequence[Lanes]) -> Lanes:
        terms = [value * int(sign) for sign, value in zip(row, values, strict=True) if sign]
        return functools.reduce(Lanes.__add__, terms)

    for row in signs:
        half = [combined(row, column) for column in zip(*block, strict=True)]
        yield from (combined(other, half) for other in signs)


def _transform(
    signs: np.ndarray, sources: list[list[Pointer]], targets: list[Pointer], channels: Lanes
) -> None:
    width = vector_length(targets[0].dtype)
    for at, mask in each_vector(0, channels, width):
        block = [[(source + at).load(width, mask) for source in row] for row in sources]
        for target, value in zip(targets, _sandwiched(signs, block), strict=True):
            (target + at).store(value, mask)


def _winograd_kernel(
    of_filters: bool,
    tile: Tile,
    task: Lanes,
    share: Lanes,
    grid: tuple[Lanes, ...],
    images: Images,
    maps: Images,
    filters: Matrix,
    scratch: tuple[Matrix, ...],
) -> None:
    """From `images` and transformed `filters` to `maps`, or from `images` and the maps' gradient
    to that of the transformed filters, of which each task then has its own.
    """
    ins, outs = (Matrix(*x[:2]).below(task * (PLANES * PITCH)) for x in scratch)
    filters, n_in, n_out = Matrix(*filters[:2]), images.shape[3], maps.shape[3]
    start, stop = share_of(task, share, images.shape[0] * grid[0] * grid[1])

    def planes(strip: Matrix, row: Lanes) -> list[Pointer]:
        return [strip.below(row + plane * PITCH).start for plane in range(PLANES)]

    with loop(start, stop, STRIP) as first:
        count = least(stop - first, STRIP)
        with loop(0, count) as i:
            _transform(B_T, images.block(grid, first + i, 4), planes(ins, i), n_in)
            if of_filters:
                _transform(A_T.T, maps.block(grid, first + i, 2), planes(outs, i), n_out)
        with loop(0, PLANES) as plane:
            with loop(plane * (STRIP // PLANES), (plane + 1) * (STRIP // PLANES)) as i:
                images.prefetch(grid, first + STRIP + i, 4)
                maps.prefetch(grid, first + STRIP + i, 2)
            d, m = ins.below(plane * PITCH), outs.below(plane * PITCH)
            if of_filters:
                g, begun = (
                    filters.below((task * PLANES + plane) * n_in),
                    (first > start).astype("int64"),
                )
                tiled_product(tile, Size(n_in, n_out, count), d.transposed(), m, plainly(g, begun))
            else:
                tiled_product(
                    tile, Size(count, n_out, n_in), d, filters.below(plane * n_in), plainly(m)
                )
        if not of_filters:
            with loop(0, count) as i:
                sources = [planes(outs, i)[row : row + 4] for row in range(0, PLANES, 4)]
                _transform(A_T, sources, sum(maps.block(grid, first + i, 2), []), n_out)


def _blocks(maps: np.ndarray) -> tuple[int, ...]:
    return len(maps), math.ceil(maps.shape[1] / 2), math.ceil(maps.shape[2] / 2)


def _call(
    plan: CallPlan,
    parts: int,
    images: np.ndarray,
    before: Sequence[int],
    maps: np.ndarray,
    filters: np.ndarray,
) -> None:
    """With `parts`, for the gradient of the filters."""
    images, maps = (with_contiguous_rows(plan, x) for x in (images, maps))
    n_in, n_out, blocks, dtype = images.shape[3], maps.shape[3], _blocks(maps), images.dtype
    cycles = math.prod(blocks) * PLANES * (n_in + 8) * math.ceil(n_out / vector_length(dtype)) / 2
    share, tasks = cut(math.prod(blocks), parts or min(task_count(cycles), MOST_PARTS))
    height, width = tile_shape(n_in if parts else STRIP, n_out, dtype, parts > 0)
    # Reading outside gives zeros, and what is written there is dropped.
    zeros = np.zeros(max(n_in, n_out), dtype)
    beyond = zeros if parts else plan.empty([n_out], dtype)
    plan.call(
        (_winograd_kernel, parts > 0, Tile(min(height, 8), width, across_rows=parts > 0)),
        tasks,
        cycles,
        share=share,
        grid=blocks[1:],
        images=Images(
            images, tuple(strides(images)), images.shape, (-before[0], -before[1]), zeros
        ),
        maps=Images(maps, tuple(strides(maps)), maps.shape, (0, 0), beyond),
        filters=matrix(filters),
        scratch=tuple(
            matrix(plan.empty((tasks * PLANES * PITCH, n), dtype)) for n in (n_in, n_out)
        ),
    )


def correlate(
    plan: CallPlan, images: np.ndarray, before: Sequence[int], filters: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out`. `before` is the padding above and to the left. `filters` is (3, 3, in, out)."""
    taps = reshaped(plan, packed(plan, filters), (9, filters.size // 9))
    transformed = product_of(plan, np.kron(G, G).astype(filters.dtype), taps)
    _call(
        plan,
        0,
        images,
        before,
        out,
        reshaped(plan, transformed, (PLANES * images.shape[3], out.shape[3])),
    )


def filter_gradient(
    plan: CallPlan, images: np.ndarray, before: Sequence[int], maps: np.ndarray
) -> np.ndarray:
    """Its shape is (3, 3, in, out)."""
    n_in, n_out, blocks = images.shape[3], maps.shape[3], math.prod(_blocks(maps))
    _, parts = cut(blocks, min(MOST_PARTS, 2 * math.ceil(blocks / (8 * STRIP))))
    partial = plan.empty((parts * PLANES * n_in, n_out), images.dtype, padded=False)
    _call(plan, parts, images, before, maps, partial)
    total = sum_rows(plan, partial.reshape(parts, PLANES, -1))
    return reshaped(
        plan, product_of(plan, np.kron(G, G).T.astype(images.dtype), total), (3, 3, n_in, n_out)
    )
