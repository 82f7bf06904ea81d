"""Plans convolutions with 3 × 3 and 5 × 5 filters by Winograd's method."""

import math
from collections.abc import Sequence

import numpy as np

from dlt.kernels.cores import thread_count
from dlt.kernels.formula import packed, sum_rows, with_contiguous_rows
from dlt.kernels.plan import CallPlan, strides
from dlt.kernels.product_plan import matrix, product_of, tile_for
from dlt.kernels.simd import vector_length
from dlt.kernels.views import reshaped
from dlt.kernels.winograd_kernel import (
    PITCH,
    STRIP,
    Form,
    Images,
    mend_gradient_kernel,
    winograd_kernel,
)
from dlt.kernels.winograd_maths import LARGE_BLOCKS, SMALL_BLOCKS, Method

MOST_PARTS = 8  # fixed, because the parts of a gradient are summed and rounding follows the cuts
FEWEST_CHANNELS = 8  # in, and out
FEWEST_FILTERS = 256  # pairs of channels that repay transforming the images
MANY_FILTERS = 128 * 128  # whose transform for large blocks pays only over `MANY_PIXELS`
MANY_PIXELS = 256


def suits(filters: Sequence[int], maps: Sequence[int]) -> bool:
    """For filters that are not dilated, at a stride of one. Both shapes are in Theano's order.

    The number of images has no say, so that an image gets one answer in any company.
    """
    known = any(tuple(filters[2:]) == (window, window) for window in SMALL_BLOCKS)
    wide = min(filters[:2]) >= FEWEST_CHANNELS and math.prod(filters[:2]) >= FEWEST_FILTERS
    return known and wide and min(maps[2:]) >= 4


def _blocks(method: Method, maps: Sequence[int]) -> int:
    return maps[0] * math.ceil(maps[1] / method.side) * math.ceil(maps[2] / method.side)


def _fastest(window: int, n_in: int, maps: Sequence[int]) -> Method:
    small = SMALL_BLOCKS[window]
    repaid = math.prod(maps[:3]) >= MANY_PIXELS or n_in * maps[3] <= MANY_FILTERS
    methods = [small, LARGE_BLOCKS] if repaid and window == LARGE_BLOCKS.window else [small]
    return min(methods, key=lambda method: _blocks(method, maps) * method.planes)


def _images(plan: CallPlan, array: np.ndarray, before: Sequence[int], beyond: np.ndarray) -> Images:
    array = with_contiguous_rows(plan, array)
    return Images(array, tuple(strides(array)), array.shape, (-before[0], -before[1]), beyond)


def _call(
    plan: CallPlan,
    method: Method,
    parts: int,
    both: tuple[Images, Images],
    filters: np.ndarray,
    taps: np.ndarray,
) -> None:
    """With `parts`, for the gradient of the filters."""
    (images, maps), dtype, lanes = both, taps.dtype, vector_length(taps.dtype)
    n_in, n_out, blocks = images.shape[3], maps.shape[3], _blocks(method, maps.shape)
    cycles = blocks * method.planes * (n_in + 8) * math.ceil(n_out / lanes) / 2
    # Each task reads all the filters, so there are more tasks than threads only if they are long.
    most = max(2 * math.ceil(blocks / STRIP / 4), min(thread_count(), 2 * blocks // STRIP))
    tasks = parts or min(plan.task_count(cycles), MOST_PARTS, most)
    tile = tile_for(n_in if parts else STRIP, n_out, dtype, parts > 0, tallest=8)
    form = Form(method, tile, (n_in % lanes > 0, n_out % lanes > 0))
    rows = tasks * method.planes * PITCH
    plan.call(
        (winograd_kernel, form),
        tasks,
        cycles,
        tasks=tasks,
        images=images,
        maps=maps,
        taps=taps,
        filters=matrix(filters),
        scratch=tuple(matrix(plan.empty((rows, n + -n % lanes), dtype)) for n in (n_in, n_out)),
    )
    if not parts:
        plan.stretch_last_call()


def correlate(
    plan: CallPlan,
    images: np.ndarray,
    before: Sequence[int],
    filters: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`. `before` is the padding above and to the left. `filters` is (y, x, in, out)."""
    window, _, n_in, n_out = filters.shape
    taps = reshaped(plan, packed(plan, filters), (window**2, n_in * n_out))
    # Reading outside gives zeros, and what is written there is dropped.
    source = _images(plan, images, before, np.zeros(max(n_in, n_out), out.dtype))
    both = source, _images(plan, out, (0, 0), plan.empty([n_out], out.dtype))
    method = SMALL_BLOCKS[window]
    planes = product_of(plan, method.of_filters(method.divisor).astype(out.dtype), taps)
    _call(plan, method, 0, both, reshaped(plan, planes, (method.planes * n_in, n_out)), taps)


def filter_gradient(
    plan: CallPlan, window: int, images: np.ndarray, before: Sequence[int], maps: np.ndarray
) -> np.ndarray:
    """Its shape is (y, x, in, out)."""
    n_in, n_out = images.shape[3], maps.shape[3]
    method = _fastest(window, n_in, maps.shape)
    blocks = _blocks(method, maps.shape)
    parts = min(MOST_PARTS, 2 * math.ceil(blocks / (8 * max(STRIP, n_in // 2))), blocks)
    partial = plan.empty((parts * method.planes * n_in, n_out), images.dtype, padded=False)
    zeros = np.zeros(max(n_in, n_out), images.dtype)
    both = _images(plan, images, before, zeros), _images(plan, maps, (0, 0), zeros)
    _call(plan, method, parts, both, partial, partial)
    total = sum_rows(plan, partial.reshape(parts, method.planes, -1))
    taps = product_of(plan, np.ascontiguousarray(method.of_filters(1).T, images.dtype), total)
    plan.call((mend_gradient_kernel, window), images=both[0], maps=both[1], taps=taps)
    return reshaped(plan, taps, (window, window, n_in, n_out))
