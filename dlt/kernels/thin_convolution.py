"""Convolutions that are no matrix product to speak of: those of each channel by itself, and those
with a single map. They are formulas over a view of the patches, with the channels in the lanes.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dlt.kernels.formula import apply_steps, packed, sum_rows
from dlt.kernels.formula_kernel import Reduction, Step
from dlt.kernels.plan import CallPlan
from dlt.kernels.product_kernels import LONG_SUM
from dlt.kernels.simd import vector_length


def suits(images: np.ndarray, maps: int) -> bool:
    """For a convolution that sums over the channels of `images`, which come last."""
    return maps == 1 and images.shape[-1] >= 2 * vector_length(images.dtype)


def patches(
    images: np.ndarray,
    sizes: Sequence[int],
    window: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
) -> np.ndarray:
    """A view of `images` with the axes image, position, place within the window, channel."""
    image, *steps, channel = images.strides
    shape = (len(images), *sizes, *window, images.shape[-1])
    between, within = np.multiply(steps, stride), np.multiply(steps, dilation)
    return as_strided(images, shape, (image, *between, *within, channel))


def _sum_of_products(
    plan: CallPlan, view: np.ndarray, factors: np.ndarray, axes: range, out: np.ndarray
) -> None:
    dtype, inputs = out.dtype.name, [np.broadcast_to(factors, view.shape), view]
    long = math.prod(view.shape[axis] for axis in axes) > LONG_SUM
    reduction = Reduction("Add", "float64" if long else dtype)
    apply_steps(plan, (Step("Mul", dtype, (0, 1)),), out, inputs, reduction, tuple(axes))


def correlate(plan: CallPlan, view: np.ndarray, filters: np.ndarray, out: np.ndarray) -> None:
    """`filters` has the axes of the window, and the channels. `out` has these too, or one."""
    single = out.shape[-1] == 1
    axes = range(view.ndim // 2, view.ndim - (not single))
    _sum_of_products(plan, view, packed(plan, filters), axes, out[..., 0] if single else out)


def filter_gradient(plan: CallPlan, view: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """With the axes of the window, and the channels. Each image is summed while it is cached."""
    half = view.ndim // 2
    partial = plan.empty((len(view), *view.shape[half:]), view.dtype)
    factors = np.expand_dims(maps, tuple(range(half, view.ndim - 1)))
    _sum_of_products(plan, view, factors, range(1, half), partial)
    return sum_rows(plan, partial)
