"""3 × 3 convolution by Winograd's F(2 × 2, 3 × 3) (Lavin and Gray, 2016).

A 2 × 2 block of the maps is Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A, for a filter g and a 4 × 4 block d of the
images: 16 multiplications in place of 36. Summed over the channels, each is a matrix product.

Its differences would turn ∞ into NaN, so any result that is not finite is worked out directly.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dlt.kernels.formula import packed, sum_rows, with_contiguous_rows
from dlt.kernels.layout import LINE_BYTES
from dlt.kernels.plan import CallPlan, cut, strides
from dlt.kernels.product_kernels import dense_product
from dlt.kernels.product_plan import matrix, product_of, tile_for
from dlt.kernels.simd import (
    FirstLanes,
    Lanes,
    Pointer,
    Register,
    constant,
    copy_run,
    each_vector,
    is_finite,
    least,
    loop,
    share_of,
    vector_length,
    when,
    where,
)
from dlt.kernels.tiles import Matrix, Size, Tile, plainly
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

    def pixel(self, image: Lanes, y: Lanes, x: Lanes) -> Pointer:
        y, x = y + self.corner[0], x + self.corner[1]
        inside = (y >= 0) & (y < self.shape[1]) & (x >= 0) & (x < self.shape[2])
        place = self.start + image * self.strides[0] + y * self.strides[1] + x * self.strides[2]
        return where(inside, place, self.beyond)

    def block(self, grid: tuple[Lanes, ...], number: Lanes, side: int) -> list[list[Pointer]]:
        image, top, left = _place(grid, number)
        return [[self.pixel(image, top + i, left + j) for j in range(side)] for i in range(side)]

    def prefetch(self, grid: tuple[Lanes, ...], number: Lanes, side: int) -> None:
        """Ask for the pixels that a block does not share with those before it."""
        block = self.block(grid, number, side)
        with loop(0, self.shape[3], LINE_BYTES // self.start.dtype.itemsize) as at:
            for pixel in (*block[-2][-2:], *block[-1][-2:]):
                (pixel + at).prefetch()


def _place(grid: tuple[Lanes, ...], number: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The image, top and left of a block, in images that have `grid` blocks down and across."""
    line = number // grid[1]
    return line // grid[0], line % grid[0] * 2, number % grid[1] * 2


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
) -> Lanes:
    """Returns whether the results are finite."""
    width = vector_length(targets[0].dtype)
    total = Register(constant(0, targets[0].dtype, width))
    for at, mask in each_vector(0, channels, width):
        block = [[(source + at).load(width, mask) for source in row] for row in sources]
        values = list(_sandwiched(signs, block))
        for target, value in zip(targets, values, strict=True):
            (target + at).store(value, mask)
        total.set(total.get() + functools.reduce(Lanes.__add__, values))
    return is_finite(total.get())


def _add_multiple(target: Pointer, factor: Lanes, terms: Pointer, length: Lanes) -> None:
    width = vector_length(target.dtype)
    with loop(0, length, width, rolled=True) as at:
        mask = FirstLanes(length - at, width)
        total = (terms + at).load(width, mask).times_plus(factor, (target + at).load(width, mask))
        (target + at).store(total, mask)


def _block_directly(images: Images, maps: Images, taps: Pointer, place: tuple[Lanes, ...]) -> None:
    n_in, n_out = images.shape[3], maps.shape[3]
    with loop(0, 4, rolled=True) as pixel:
        image, y, x = place[0], place[1] + pixel // 2, place[2] + pixel % 2
        out = maps.pixel(image, y, x)
        copy_run(out, images.beyond, n_out)
        with loop(0, 9 * n_in, rolled=True) as k:
            factor = images.pixel(image, y + k // n_in // 3, x + k // n_in % 3)[k % n_in]
            _add_multiple(out, factor, taps + k * n_out, n_out)


def _mend_gradient_kernel(task: Lanes, images: Images, maps: Images, taps: Pointer) -> None:
    n_in, n_out, width = images.shape[3], maps.shape[3], vector_length(taps.dtype)
    with loop(0, 9 * n_in) as k:
        out, total = taps + k * n_out, Register(constant(0, taps.dtype, width))
        for at, mask in each_vector(0, n_out, width):
            total.set(total.get() + (out + at).load(width, mask))
        with when(~is_finite(total.get())):
            copy_run(out, images.beyond, n_out)
            count, height, length, _ = maps.shape
            with loop(0, count) as image, loop(0, height) as y, loop(0, length, rolled=True) as x:
                factor = images.pixel(image, y + k // n_in // 3, x + k // n_in % 3)[k % n_in]
                _add_multiple(out, factor, maps.pixel(image, y, x), n_out)


def _winograd_kernel(
    of_filters: bool,
    tile: Tile,
    task: Lanes,
    share: Lanes,
    grid: tuple[Lanes, ...],
    images: Images,
    maps: Images,
    filters: Matrix,
    taps: Pointer,
    scratch: tuple[Matrix, ...],
) -> None:
    """From `images` and transformed `filters` to `maps`, or from `images` and the maps' gradient
    to that of the transformed filters, of which each task then has its own.
    """
    ins, outs = (x.with_rows().below(task * (PLANES * PITCH)) for x in scratch)
    filters, n_in, n_out = filters.with_rows(), images.shape[3], maps.shape[3]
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
                dense_product(tile, Size(n_in, n_out, count), d.transposed(), m, plainly(g, begun))
            else:
                dense_product(
                    tile, Size(count, n_out, n_in), d, filters.below(plane * n_in), plainly(m)
                )
        if not of_filters:
            with loop(0, count) as i:
                sources = [planes(outs, i)[row : row + 4] for row in range(0, PLANES, 4)]
                with when(
                    ~_transform(A_T, sources, sum(maps.block(grid, first + i, 2), []), n_out)
                ):
                    _block_directly(images, maps, taps, _place(grid, first + i))


def _blocks(maps: np.ndarray) -> tuple[int, ...]:
    return len(maps), math.ceil(maps.shape[1] / 2), math.ceil(maps.shape[2] / 2)


def _images(plan: CallPlan, array: np.ndarray, before: Sequence[int], beyond: np.ndarray) -> Images:
    array = with_contiguous_rows(plan, array)
    return Images(array, tuple(strides(array)), array.shape, (-before[0], -before[1]), beyond)


def _call(
    plan: CallPlan, parts: int, images: Images, maps: Images, filters: np.ndarray, taps: np.ndarray
) -> None:
    """With `parts`, for the gradient of the filters."""
    n_in, n_out, blocks, dtype = images.shape[3], maps.shape[3], _blocks(maps.start), taps.dtype
    cycles = math.prod(blocks) * PLANES * (n_in + 8) * math.ceil(n_out / vector_length(dtype)) / 2
    share, tasks = cut(math.prod(blocks), parts or min(plan.task_count(cycles), MOST_PARTS))
    tile = tile_for(n_in if parts else STRIP, n_out, dtype, parts > 0, tallest=8)
    plan.call(
        (_winograd_kernel, parts > 0, tile),
        tasks,
        cycles,
        share=share,
        grid=blocks[1:],
        images=images,
        maps=maps,
        taps=taps,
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
    n_in, n_out = filters.shape[2:]
    # Reading outside gives zeros, and what is written there is dropped.
    source = _images(plan, images, before, np.zeros(max(n_in, n_out), out.dtype))
    target = _images(plan, out, (0, 0), plan.empty([n_out], out.dtype))
    _call(plan, 0, source, target, reshaped(plan, transformed, (PLANES * n_in, n_out)), taps)


def filter_gradient(
    plan: CallPlan, images: np.ndarray, before: Sequence[int], maps: np.ndarray
) -> np.ndarray:
    """Its shape is (3, 3, in, out)."""
    n_in, n_out, blocks = images.shape[3], maps.shape[3], math.prod(_blocks(maps))
    _, parts = cut(blocks, min(MOST_PARTS, 2 * math.ceil(blocks / (8 * STRIP))))
    partial = plan.empty((parts * PLANES * n_in, n_out), images.dtype, padded=False)
    zeros = np.zeros(max(n_in, n_out), images.dtype)
    both = _images(plan, images, before, zeros), _images(plan, maps, (0, 0), zeros)
    _call(plan, parts, *both, partial, partial)
    total = sum_rows(plan, partial.reshape(parts, PLANES, -1))
    taps = product_of(plan, np.kron(G, G).T.astype(images.dtype), total)
    plan.call((_mend_gradient_kernel,), images=both[0], maps=both[1], taps=taps)
    return reshaped(plan, taps, (3, 3, n_in, n_out))
