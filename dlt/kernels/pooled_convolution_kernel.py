"""The kernel for pooled convolutions: patches of an image are rows in a matrix product."""

import functools
import itertools
import operator
from typing import Any, NamedTuple

from dlt.kernels import maths
from dlt.kernels.product_kernels import tiled_product
from dlt.kernels.simd import (
    Lanes,
    Pointer,
    constant,
    each_vector,
    least,
    loop,
    vector_length,
    where,
)
from dlt.kernels.tiles import Matrix, Size, Tile, plainly

POOLED_MAPS, IMAGE_GRADIENT, FILTER_GRADIENT, TRANSPOSED_FILTER_GRADIENT = range(4)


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


def _pool(form: Form, maps: Matrix, windows: Lanes, pooled: Pooled, first: Lanes) -> None:
    """From `maps` to their `windows` of `pooled`, or for a gradient, back."""
    width = vector_length(maps.start.dtype)
    with loop(0, windows) as window:
        for at, mask in each_vector(0, pooled.filters, width):
            rivals = [maps.below(window * form.area + i, at).start for i in range(form.area)]
            place = (first + window) * pooled.filters + at
            if form.step == POOLED_MAPS:
                bias = (pooled.biases + at).load(width, mask)
                values = [rival.load(width, mask) + bias for rival in rivals]
                best = functools.reduce(maths.maximum, values)
                # As in Theano, every position that ties for the maximum wins.
                flags = (v.equals(best).astype("int32") << i for i, v in enumerate(values))
                (pooled.values + place).store(best, mask)
                (pooled.winners + place).store(functools.reduce(operator.or_, flags), mask)
            else:
                gradient = (pooled.values + place).load(width, mask)
                bits = (pooled.winners + place).load(width, mask)
                for i, rival in enumerate(rivals):
                    rival.store(where((bits & 1 << i).differs(0), gradient, 0), mask)


def _move_patch(form: Form, patch: Pointer, corner: Pointer, image_row: Lanes) -> None:
    for row, at in itertools.product(range(form.runs), range(0, form.run, 64)):
        flat, inside = patch + (row * form.run + at), corner + (image_row * row + at)
        width = min(64, form.run - at)
        if form.step == IMAGE_GRADIENT:
            inside.store(inside.load(width) + flat.load(width))
        else:
            flat.store(inside.load(width))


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
            windows = rows // form.area, pooled, (number * images.positions + first) // form.area
            begun = ((number > first_image) | (first > 0)).astype("int64")
            if form.step != POOLED_MAPS:
                _pool(form, maps, *windows)
            if form.step == IMAGE_GRADIENT:
                tiled_product(tile, Size(rows, patch, n), maps, filters, plainly(patches))
            with loop(0, rows) as i:
                _move_patch(
                    form, patches.below(i).start, image + images.corners[first + i], images.row
                )
            if form.step == POOLED_MAPS:
                tiled_product(tile, Size(rows, n, patch), patches, filters, plainly(maps))
                _pool(form, maps, *windows)
            elif form.step == FILTER_GRADIENT:
                total = plainly(filters.below(task * n), begun)
                tiled_product(tile, Size(n, patch, rows), maps.transposed(), patches, total)
            elif form.step == TRANSPOSED_FILTER_GRADIENT:
                total = plainly(filters.below(task * patch), begun)
                tiled_product(tile, Size(patch, n, rows), patches.transposed(), maps, total)
