"""The kernel for pooled convolutions: patches of an image are rows in a matrix product."""

import functools
import itertools
import operator
from typing import Any, NamedTuple

from dlt.kernels import maths
from dlt.kernels.convolution_kernel import gathered_sums
from dlt.kernels.product_kernels import tiled_product
from dlt.kernels.simd import (
    Lanes,
    Pointer,
    constant,
    each_vector,
    least,
    loop,
    share_of,
    vector_length,
    where,
)
from dlt.kernels.tiles import Matrix, Size, Target, Tile, plainly, store_tile

POOLED_MAPS, IMAGE_GRADIENT, FILTER_GRADIENT, SHORT_FILTER_GRADIENT = range(4)


class Form(NamedTuple):
    """Channels come last, so a patch is `runs` stretches of `run` numbers, one per filter row."""

    step: int
    area: int  # positions in a pooling window
    runs: int
    run: int


class Images(NamedTuple):
    start: Any
    number: Any
    size: Any
    row: Any
    corners: Any  # where each patch starts in an image
    positions: Any  # how many of these there are
    taps: Any  # where each number of a patch lies, from its corner


class Pooled(NamedTuple):
    """The pooled maps or their gradient, and a bit for each position that won."""

    values: Any
    winners: Any
    filters: Any
    biases: Any


class Scratch(NamedTuple):
    """Each task has a `strip` of rows in these matrices."""

    strip: Any
    patches: Matrix
    maps: Matrix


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


def _move_patch(form: Form, patch: Pointer, corner: Pointer, image_row: Lanes) -> None:
    for row, at in itertools.product(range(form.runs), range(0, form.run, 64)):
        flat, inside = patch + (row * form.run + at), corner + (image_row * row + at)
        width = min(64, form.run - at)
        if form.step == IMAGE_GRADIENT:
            inside.store(inside.load(width) + flat.load(width))
        else:
            flat.store(inside.load(width))


def _gathered(
    tile: Tile, size: Size, image: Pointer, offsets: tuple[Pointer, ...], b: Matrix, to: Target
) -> None:
    """A's `offsets` are for its rows and its columns. The rows of B and C have whole tiles."""
    masks = [None] * (tile.width // vector_length(image.dtype))
    with loop(0, size.n, tile.width) as j, loop(0, size.m, tile.height, rolled=True) as i:
        count = least(size.m - i, tile.height)
        rows = [image + offsets[0][i + least(count - 1, row)] for row in range(tile.height)]
        sums = gathered_sums(rows, offsets[1], size.depth, b.below(0, j), masks)
        store_tile([[total.get() for total in row] for row in sums], count, masks, to.below(i, j))


def pooling_kernel(area: int, task: Lanes, share: Lanes, maps: Images, pooled: Pooled) -> None:
    """For maps that were worked out whole. Their `corners` are those of the positions."""
    with (
        loop(*share_of(task, share, maps.number)) as number,
        loop(0, maps.positions, area) as first,
    ):
        rivals = [maps.start + number * maps.size + maps.corners[first + i] for i in range(area)]
        _pool(True, rivals, pooled, (number * maps.positions + first) // area)


def pooled_convolution_kernel(
    form: Form,
    tile: Tile,
    task: Lanes,
    tasks_in_all: Lanes,
    images: Images,
    filters: Matrix,
    pooled: Pooled,
    scratch: Scratch,
) -> None:
    """One step for a share of the images. Each task has a gradient of `filters` to itself."""
    patches, maps = (x.with_rows().below(task * scratch.strip) for x in scratch[1:])
    filters, patch, n = filters.with_rows(), form.runs * form.run, pooled.filters
    first_image = task * images.number // tasks_in_all
    with loop(first_image, (task + 1) * images.number // tasks_in_all) as number:
        image = images.start + number * images.size
        if form.step == IMAGE_GRADIENT:
            zeros = constant(0, image.dtype, vector_length(image.dtype))
            for at, mask in each_vector(0, images.size, zeros.width):
                (image + at).store(zeros, mask)
        with loop(0, images.positions, scratch.strip) as first:
            rows = least(scratch.strip, images.positions - first)
            begun = ((number > first_image) | (first > 0)).astype("int64")
            corners = images.corners + first
            if form.step == POOLED_MAPS:
                _gathered(
                    tile,
                    Size(rows, n, patch),
                    image,
                    (corners, images.taps),
                    filters,
                    plainly(maps),
                )
            with loop(0, rows, form.area) as i:
                rivals = [maps.below(i + place).start for place in range(form.area)]
                window = (number * images.positions + first + i) // form.area
                _pool(form.step == POOLED_MAPS, rivals, pooled, window)
            if form.step == SHORT_FILTER_GRADIENT:
                total = plainly(filters.below(task * patch), begun)
                _gathered(tile, Size(patch, n, rows), image, (images.taps, corners), maps, total)
            if form.step == IMAGE_GRADIENT:
                tiled_product(tile, Size(rows, patch, n), maps, filters, plainly(patches))
            if form.step in (IMAGE_GRADIENT, FILTER_GRADIENT):
                with loop(0, rows) as i:
                    _move_patch(form, patches.below(i).start, image + corners[i], images.row)
            if form.step == FILTER_GRADIENT:
                total = plainly(filters.below(task * n), begun)
                tiled_product(tile, Size(n, patch, rows), maps.transposed(), patches, total)
