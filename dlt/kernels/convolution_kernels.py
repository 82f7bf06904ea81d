"""The kernel for pooled convolutions: patches of an image are rows in a matrix product."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

from dlt.kernels import maths
from dlt.kernels.product_kernels import tiled_product
from dlt.kernels.simd import (
    Lanes,
    Pointer,
    each_vector,
    loop,
    shifted,
    traced,
    vector_length,
    where,
)

POOLED_MAPS, IMAGE_GRADIENT, FILTER_GRADIENT, TRANSPOSED_FILTER_GRADIENT = range(4)


def convolution_kernel(
    step: int, area: int, runs: int, run: int, *tile: int
) -> Callable[..., None]:
    """One `step` for a share of the images, with `area` positions to a pooling window.

    Channels come last, so a patch is `runs` stretches of `run` numbers, one per row of the filter.
    """
    multiply = tiled_product(*tile, step in (FILTER_GRADIENT, TRANSPOSED_FILTER_GRADIENT))

    @traced
    def pool(
        maps: Pointer, row: Lanes, windows: Lanes, n: Lanes, winners: Pointer, pooled: Pointer
    ) -> None:
        width = vector_length(maps.dtype)
        with loop(0, windows) as window:
            for at, mask in each_vector(0, n, width):
                rivals = [maps + ((window * area + i) * row + at) for i in range(area)]
                if step == POOLED_MAPS:
                    values = [rival.load(width, mask) for rival in rivals]
                    best = functools.reduce(maths.maximum, values)
                    # As in Theano, every position that ties for the maximum wins.
                    flags = (v.equals(best).astype("int32") << i for i, v in enumerate(values))
                    bits = functools.reduce(operator.or_, flags)
                    (pooled + (window * n + at)).store(best, mask)
                    (winners + (window * n + at)).store(bits, mask)
                else:
                    gradient = (pooled + (window * n + at)).load(width, mask)
                    bits = (winners + (window * n + at)).load(width, mask)
                    for i, rival in enumerate(rivals):
                        rival.store(where((bits & 1 << i).differs(0), gradient, 0), mask)

    @traced
    def move_patch(patch: Pointer, corner: Pointer, image_row: Lanes) -> None:
        for row, at in itertools.product(range(runs), range(0, run, 64)):
            flat, inside = patch + (row * run + at), corner + (image_row * row + at)
            width = min(64, run - at)
            if step == IMAGE_GRADIENT:
                inside.store(inside.load(width) + flat.load(width))
            else:
                flat.store(inside.load(width))

    def kernel(
        task: int, tasks: int, count: int, image_size: int, corners: Any, positions: int,
        strip: int, image_row: int, n: int,
        patches: Any, patch_row: int, maps: Any, map_row: int,
        images: Any, matrix: Any, matrix_row: int, winners: Any, pooled: Any,
    ) -> None:  # fmt: skip
        patches, maps = (
            shifted(patches, task * strip * patch_row),
            shifted(maps, task * strip * map_row),
        )
        patch, begun = runs * run, 0
        for number in range(task * count // tasks, (task + 1) * count // tasks):
            image = shifted(images, number * image_size)
            if step == IMAGE_GRADIENT:
                for at in range(image_size):
                    image[at] = 0
            for first in range(0, positions, strip):
                rows, at = min(strip, positions - first), (number * positions + first) // area * n
                if step != POOLED_MAPS:
                    pool(maps, map_row, rows // area, n, shifted(winners, at), shifted(pooled, at))
                if step == IMAGE_GRADIENT:
                    multiply(
                        rows, patch, n, 1.0, maps, map_row, 1, matrix, matrix_row,
                        patches, patch_row, 0, patches, 0, 0.0,
                    )  # fmt: skip
                for i in range(rows):
                    corner = shifted(image, corners[first + i])
                    move_patch(shifted(patches, i * patch_row), corner, image_row)
                if step == POOLED_MAPS:
                    multiply(
                        rows, n, patch, 1.0, patches, patch_row, 1, matrix, matrix_row,
                        maps, map_row, 0, maps, 0, 0.0,
                    )  # fmt: skip
                    pool(maps, map_row, rows // area, n, shifted(winners, at), shifted(pooled, at))
                elif step == FILTER_GRADIENT:
                    total = shifted(matrix, task * n * matrix_row)
                    multiply(
                        n, patch, rows, 1.0, maps, 1, map_row, patches, patch_row,
                        total, matrix_row, begun, total, matrix_row, 0.0,
                    )  # fmt: skip
                elif step == TRANSPOSED_FILTER_GRADIENT:
                    total = shifted(matrix, task * patch * matrix_row)
                    multiply(
                        patch, n, rows, 1.0, patches, 1, patch_row, maps, map_row,
                        total, matrix_row, begun, total, matrix_row, 0.0,
                    )  # fmt: skip
                begun = 1

    return kernel
