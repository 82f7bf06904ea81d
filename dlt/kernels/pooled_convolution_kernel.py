"""The kernel for pooled convolutions: patches of an image are rows in a matrix product."""

import functools
import operator
from typing import Any, NamedTuple

from dlt.kernels import maths
from dlt.kernels.balance import share_of
from dlt.kernels.convolution_kernel import gathered_sums
from dlt.kernels.simd import (
    FirstLanes,
    Lanes,
    Pointer,
    Register,
    clear,
    constant,
    each_vector,
    least,
    loop,
    on_stack,
    vector_length,
    when,
    where,
    word,
)
from dlt.kernels.tiles import (
    Matrix,
    Size,
    Target,
    Tile,
    has_only_finite,
    plainly,
    store_tile,
    whole_vectors,
)

STRIP_POSITIONS = 96  # patches handled at a time, so that they stay in cache


class Images(NamedTuple):
    start: Any
    number: Any
    size: Any
    row: Any
    corners: Any  # where each patch starts in an image
    positions: Any  # how many of these there are
    taps: Any = 0  # where each number of a patch lies, from its corner
    patch: Any = 0  # how many of these there are


class Pooled(NamedTuple):
    """The pooled maps or their gradient, and a bit for each position that won."""

    values: Any
    winners: Any
    filters: Any
    biases: Any


def _pool(forwards: bool, rivals: list[Pointer], pooled: Pooled, window: Lanes) -> None:
    """From the `rivals` to that `window` of `pooled`, or for a gradient, back."""
    width = vector_length(pooled.values.dtype)
    for at, mask in each_vector(0, pooled.filters, width, rolled=True):
        place = window * pooled.filters + at
        if forwards:
            bias = (pooled.biases + at).load(width, mask)
            values = [(rival + at).load(width, mask) + bias for rival in rivals]
            best = functools.reduce(maths.maximum, values)
            # As in Theano, every position that ties for the maximum wins.
            flags = (v.equals(best).astype("int32") << i for i, v in enumerate(values))
            (pooled.values + place).store(best, mask)
            (pooled.winners + place).store(functools.reduce(operator.or_, flags), mask)
        else:
            gradient = (pooled.values + place).load(width, mask)
            bits = (pooled.winners + place).load(width, mask)
            for i, rival in enumerate(rivals):
                (rival + at).store(where((bits & 1 << i).differs(0), gradient, 0))


def _gathered(
    tile: Tile, size: Size, image: Pointer, offsets: tuple[Pointer, ...], b: Matrix, to: Target
) -> None:
    """A's `offsets` are for its rows and its columns. The rows of B and C have whole tiles."""
    places = whole_vectors(tile.width, vector_length(image.dtype))
    with loop(0, size.n, tile.width) as j, loop(0, size.m, tile.height, rolled=True) as i:
        count = least(size.m - i, tile.height)
        rows = [image + offsets[0][i + least(count - 1, row)] for row in range(tile.height)]
        sums = gathered_sums(rows, offsets[1], size.depth, b.below(0, j), places)
        store_tile([[total.get() for total in row] for row in sums], count, places, to.below(i, j))


def pooling_kernel(area: int, task: Lanes, share: Lanes, maps: Images, pooled: Pooled) -> None:
    """For maps that were worked out whole. Their `corners` are those of the positions."""
    with (
        loop(*share_of(task, share, maps.number)) as number,
        loop(0, maps.positions, area) as first,
    ):
        rivals = [maps.start + number * maps.size + maps.corners[first + i] for i in range(area)]
        _pool(True, rivals, pooled, (number * maps.positions + first) // area)


def _is_blank(corner: Pointer, row: Lanes, field: tuple[Lanes, Lanes]) -> Lanes:
    """Whether the rows and columns of `field` are all zero, as the ground of a drawing is."""
    width, blank = vector_length(corner.dtype), Register(corner[0].equals(0))
    with when(blank.get()):
        marks = Register(constant(0, f"i{corner.dtype.itemsize}", width))
        with loop(0, field[1], width, rolled=True) as at, loop(0, field[0], rolled=True) as y:
            numbers = (corner + y * row + at).load(width, FirstLanes(field[1] - at, width))
            marks.set(marks.get() | numbers.view(marks.get().dtype))
        blank.set(marks.get().differs(0).count().equals(0))
    return blank.get()


def pooled_convolution_kernel(
    forwards: bool,
    area: int,
    tile: Tile,
    task: Lanes,
    tasks_in_all: Lanes,
    images: Images,
    filters: Matrix,
    pooled: Pooled,
    strip: Lanes,
    field: tuple[Lanes, Lanes],
    maps: Matrix,
) -> None:
    """The pooled maps for a share of the images, or else its gradient of `filters`.

    Each task has that gradient to itself, and a `strip` of the rows of `maps`. A pooling window
    sees a `field` of the image, and is skipped if that is blank and all it meets is finite.
    """
    filters, maps = filters.with_rows(), maps.with_rows().below(task * strip)
    first_image, n, patch = task * images.number // tasks_in_all, pooled.filters, images.patch
    corners, windows = (on_stack(STRIP_POSITIONS, "int64") for _ in range(2))
    finite = has_only_finite(filters, patch, n) if forwards else None
    with (
        loop(first_image, (task + 1) * images.number // tasks_in_all) as number,
        loop(0, images.positions, strip) as first,
    ):
        image, count = images.start + number * images.size, least(strip, images.positions - first)
        window, rows = (number * images.positions + first) // area, Register(0)
        gradient = Matrix(pooled.values + window * n, 0), word(1), count // area * n
        skips = finite or has_only_finite(*gradient)
        if forwards:
            clear(maps.start, n)
        with loop(0, count, area) as i:
            own = images.corners + first + i
            blank = skips & _is_blank(image + own[0], images.row, field)
            for place in range(area):
                corners[rows.get() + place] = own[place]
            windows[rows.get()] = window + i // area
            rows.set(rows.get() + where(blank, word(0), area))
            if forwards:
                with when(blank):
                    _pool(True, [maps.start] * area, pooled, window + i // area)
        if forwards:
            size = Size(rows.get(), n, patch)
            _gathered(tile, size, image, (corners, images.taps), filters, plainly(maps))
        with loop(0, rows.get(), area) as i:
            _pool(forwards, [maps.below(i + k).start for k in range(area)], pooled, windows[i])
        if not forwards:
            begun = ((number > first_image) | (first > 0)).astype("int64")
            size, total = Size(patch, n, rows.get()), plainly(filters.below(task * patch), begun)
            _gathered(tile, size, image, (images.taps, corners), maps, total)
