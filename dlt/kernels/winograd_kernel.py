"""The kernels of Winograd's convolution.

Its differences would turn ∞ into NaN, so any result that is not finite is worked out directly.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dlt.kernels.balance import number_of, part_of
from dlt.kernels.layout import LINE_BYTES
from dlt.kernels.product_kernels import dense_product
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
    on_stack,
    ramp,
    vector_length,
    when,
    where,
)
from dlt.kernels.tiles import Matrix, Size, Tile, plainly
from dlt.kernels.winograd_maths import Method, Row, both_ways

STRIP = 48  # blocks handled at a time, so that they stay in cache
PITCH = STRIP + 1  # rows to a plane; an odd number spreads the planes over the cache's sets

Place = tuple[Lanes, Lanes, Lanes]  # a block's image, top and left


class Form(NamedTuple):
    method: Method
    tile: Tile
    ragged: tuple[bool, bool]  # whether vectors fail to divide the channels in, and out


class Block(NamedTuple):
    """A square of pixels, or of rows of the planes."""

    side: int
    at: Callable[[int], Pointer]  # the one of that number, counted row by row


class Images(NamedTuple):
    """Channels come last. The first block starts at `corner`. What lies outside is at `beyond`."""

    start: Any
    strides: tuple[Any, ...]
    shape: tuple[Any, ...]
    corner: tuple[Any, ...]
    beyond: Any

    def _unchecked(self, image: Lanes, y: Lanes, x: Lanes) -> Pointer:
        return self.start + image * self.strides[0] + y * self.strides[1] + x * self.strides[2]

    def pixel(self, image: Lanes, y: Lanes, x: Lanes) -> Pointer:
        y, x = y + self.corner[0], x + self.corner[1]
        inside = (y >= 0) & (y < self.shape[1]) & (x >= 0) & (x < self.shape[2])
        return where(inside, self._unchecked(image, y, x), self.beyond)

    def block(self, place: Place, side: int) -> Block:
        """The addresses go into a table, a row at a time: there are too few registers for them."""
        image, top, left = place
        steps = ramp(1 << (side - 1).bit_length()).astype("int64")
        table, x = on_stack(side * side + steps.width, "int64"), left + self.corner[1]
        across = (x + steps >= 0) & (x + steps < self.shape[2])
        offsets = steps * (self.strides[2] * self.start.dtype.itemsize)
        for i in range(side):
            y = top + self.corner[0] + i
            row, inside = self._unchecked(image, y, x).address(), (y >= 0) & (y < self.shape[1])
            (table + i * side).store(where(across & inside, row + offsets, self.beyond.address()))
        return Block(side, lambda i: Pointer.at(table[i], self.start.dtype))

    def prefetch(self, place: Place, side: int, shared: int) -> None:
        """Ask for a block's pixels, but for the rows and columns `shared` with those before it."""
        image, top, left = place
        first = self._unchecked(
            image, top + shared + self.corner[0], left + shared + self.corner[1]
        )
        run = side * least(self.strides[2], self.shape[3])
        with loop(0, run, LINE_BYTES // first.dtype.itemsize, rolled=True) as at:
            for row in range(side):
                (first + row * self.strides[1] + at).prefetch()


def _transform(
    transform: Callable[[Row], Row],
    source: Block,
    target: Block,
    channels: Lanes,
    ragged: bool,
    divisor: int = 1,
) -> Lanes:
    """Returns whether the results are finite."""
    dtype = source.at(0).dtype
    width, places = vector_length(dtype), np.arange(source.side**2).reshape(source.side, -1)
    total = Register(constant(0, dtype, width))
    with loop(0, channels, width, rolled=True) as at:
        # Planes, the larger of the two, have room for whole vectors.
        mask = FirstLanes(channels - at, width) if ragged else None
        load_mask, store_mask = (None, mask) if source.side > target.side else (mask, None)
        columns = (
            [(source.at(i) + at).load(width, load_mask) for i in column]
            for column in places.T.tolist()
        )
        for i, value in enumerate(both_ways(transform, columns)):
            (target.at(i) + at).store(value / divisor, store_mask)
            total.set(total.get() + (where(store_mask, value, 0) if store_mask else value))
    return is_finite(total.get())


def _add_multiple(target: Pointer, factor: Lanes, terms: Pointer, length: Lanes) -> None:
    width = vector_length(target.dtype)
    with loop(0, length, width, rolled=True) as at:
        mask = FirstLanes(length - at, width)
        total = (terms + at).load(width, mask).times_plus(factor, (target + at).load(width, mask))
        (target + at).store(total, mask)


def _tap(images: Images, window: int, k: Lanes, image: Lanes, y: Lanes, x: Lanes) -> Lanes:
    """Number `k` of the patch at (y, x)."""
    n = images.shape[3]
    return images.pixel(image, y + k // n // window, x + k // n % window)[k % n]


def _block_directly(
    method: Method, images: Images, maps: Images, taps: Pointer, place: Place
) -> None:
    n_in, n_out = images.shape[3], maps.shape[3]
    with loop(0, method.side**2, rolled=True) as pixel:
        place = place[0], place[1] + pixel // method.side, place[2] + pixel % method.side
        out = maps.pixel(*place)
        copy_run(out, images.beyond, n_out)
        with loop(0, method.window**2 * n_in, rolled=True) as k:
            _add_multiple(out, _tap(images, method.window, k, *place), taps + k * n_out, n_out)


def mend_gradient_kernel(
    window: int, task: Lanes, images: Images, maps: Images, taps: Pointer
) -> None:
    n_in, n_out, width = images.shape[3], maps.shape[3], vector_length(taps.dtype)
    with loop(0, window**2 * n_in) as k:
        out, total = taps + k * n_out, Register(constant(0, taps.dtype, width))
        for at, mask in each_vector(0, n_out, width):
            total.set(total.get() + (out + at).load(width, mask))
        with when(~is_finite(total.get())):
            copy_run(out, images.beyond, n_out)
            count, height, length, _ = maps.shape
            with loop(0, count) as image, loop(0, height) as y, loop(0, length, rolled=True) as x:
                _add_multiple(
                    out, _tap(images, window, k, image, y, x), maps.pixel(image, y, x), n_out
                )


def winograd_kernel(
    form: Form,
    task: Lanes,
    tasks: Lanes,
    images: Images,
    maps: Images,
    filters: Matrix,
    taps: Pointer,
    scratch: tuple[Matrix, ...],
) -> None:
    """From `images` and transformed `filters` to `maps`.

    If the tile goes across rows, from `images` and the maps' gradient to that of the transformed
    filters, of which each task then has its own.
    """
    (method, tile, ragged), side, of_filters = form, form.method.side, form.tile.across_rows
    ins, outs = (x.with_rows().below(number_of(task) * (method.planes * PITCH)) for x in scratch)
    filters, n_in, n_out = filters.with_rows(), images.shape[3], maps.shape[3]
    down, across = ((size + (side - 1)) // side for size in maps.shape[1:3])
    blocks = images.shape[0] * down * across
    start, stop = part_of(task, tasks, blocks)

    def place(number: Lanes) -> Place:
        line = number // across
        return line // down, line % down * side, number % across * side

    def planes(matrix: Matrix, row: Lanes) -> Block:
        return Block(method.reach, lambda plane: matrix.below(row + plane * PITCH).start)

    with loop(start, stop, STRIP) as first:
        count = least(stop - first, STRIP)
        following = least(stop - first - count, STRIP)
        with loop(0, count) as i:
            own = place(first + i)
            _transform(
                method.of_images, images.block(own, method.reach), planes(ins, i), n_in, ragged[0]
            )
            if of_filters:
                _transform(
                    method.of_gradient, maps.block(own, side), planes(outs, i), n_out, ragged[1]
                )
        with loop(0, method.planes, rolled=True) as plane:
            share = [(plane + end) * following // method.planes for end in (0, 1)]
            with loop(share[0], share[1]) as i:
                images.prefetch(own := place(first + STRIP + i), side, method.window - 1)
                maps.prefetch(own, side, 0)
            d, m = ins.below(plane * PITCH), outs.below(plane * PITCH)
            if of_filters:
                own_g = filters.below((task * method.planes + plane) * n_in)
                total = plainly(own_g, (first > start).astype("int64"))
                dense_product(tile, Size(n_in, n_out, count), d.transposed(), m, total)
            else:
                g_plane = filters.below(plane * n_in)
                dense_product(tile, Size(count, n_out, n_in), d, g_plane, plainly(m))
        if not of_filters:
            with loop(0, count) as i:
                block = maps.block(own := place(first + i), side)
                finite = _transform(
                    method.to_maps, planes(outs, i), block, n_out, ragged[1], method.divisor
                )
                with when(~finite):
                    _block_directly(method, images, maps, taps, own)
