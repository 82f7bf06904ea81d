"""Max, sum and average pooling and their gradients, as formulas over a view of the windows."""

import math
from typing import Any

import numpy as np

from dlt.kernels.convolution import channels_first, channels_last, padded
from dlt.kernels.formula import apply_steps, fill, with_contiguous_rows
from dlt.kernels.formula_kernel import Reduction, Step
from dlt.kernels.plan import CallPlan, Unsupported, emits
from dlt.kernels.thin_convolution import patches
from dlt.kernels.views import reshaped

import theano
from theano.tensor.signal.pool import (
    AveragePoolGrad,
    DownsampleFactorMaxGradGrad,
    MaxPoolGrad,
    Pool,
)


class _Windows:
    """Where the windows lie in arrays like `x`."""

    def __init__(self, op: Any, x: np.ndarray, *settings: np.ndarray) -> None:
        self.window, self.stride, padding = (setting.tolist() for setting in settings)
        if {len(s) for s in settings} != {op.ndim} or min(*self.window, *self.stride, x.size) < 1:
            raise Unsupported
        if (
            any(padding)
            and not op.ignore_border
            or not all(0 <= p < w for p, w in zip(padding, self.window, strict=True))
        ):
            raise Unsupported
        self.sizes, self._leading = x.shape[-op.ndim :], x.shape[: -op.ndim]
        shape = Pool.out_shape(
            self.sizes, self.window, op.ignore_border, self.stride, padding, op.ndim
        )
        self.pooled = tuple(map(int, shape))
        if min(self.pooled) < 1:
            raise Unsupported
        self.margins, self.counts = [], np.ones((), x.dtype)
        for size, n, width, stride, pad in zip(
            self.sizes, self.pooled, self.window, self.stride, padding, strict=True
        ):
            starts = np.arange(n) * stride - pad
            self.margins.append((pad, max(0, int(starts[-1]) + width - size)))
            counted = pad if op.mode == "average_inc_pad" else 0
            counts = np.minimum(starts + width, size + counted) - np.maximum(starts, -counted)
            self.counts = np.multiply.outer(self.counts, counts.astype(x.dtype))
        self.within = tuple(range(1 + op.ndim, 1 + 2 * op.ndim))  # the axes of a window in `view`

    def as_images(self, plan: CallPlan, array: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray:
        """With one axis before those that are pooled, and channels after them."""
        if array.shape != self._leading + sizes:
            raise Unsupported
        shape = (math.prod(self._leading[:-1]), *(self._leading[-1:] or [1]), *sizes)
        return with_contiguous_rows(plan, channels_last(reshaped(plan, array, shape)))

    def as_given(self, plan: CallPlan, images: np.ndarray) -> np.ndarray:
        return reshaped(plan, channels_first(images), self._leading + images.shape[1:-1])

    def view(self, images: np.ndarray) -> np.ndarray:
        """Padded `images` with the axes image, window, place within the window, channel."""
        return patches(images, self.pooled, self.window, self.stride, [1] * len(self.window))

    def spread(self, pooled: np.ndarray, like: np.ndarray) -> np.ndarray:
        """One number a window, repeated for each place in it."""
        return np.broadcast_to(np.expand_dims(pooled, self.within), like.shape)

    def shares(self) -> np.ndarray:
        return self.counts[None, ..., None]


def _is_float(node: theano.Apply, static: set[Any]) -> bool:
    dtypes = {variable.dtype for variable in (*node.inputs[:-3], *node.outputs)}
    return dtypes in ({"float32"}, {"float64"})


@emits(Pool, applies=_is_float, known=slice(-3, None))
def _pool(
    plan: CallPlan, node: theano.Apply, x: np.ndarray, *settings: np.ndarray
) -> list[np.ndarray]:
    windows, mode, dtype = _Windows(node.op, x, *settings), node.op.mode, x.dtype.name
    images = windows.as_images(plan, x, windows.sizes)
    view = windows.view(padded(plan, images, windows.margins, -np.inf if mode == "max" else 0))
    out = plan.empty((len(images), *windows.pooled, images.shape[-1]), dtype)
    reduction = Reduction("Maximum" if mode == "max" else "Add", dtype)
    apply_steps(plan, (), out, [view], reduction, windows.within)
    if mode.startswith("average"):
        shares = np.broadcast_to(windows.shares(), out.shape)
        apply_steps(plan, (Step("TrueDiv", dtype, (0, 1)),), out, [out, shares])
    return [windows.as_given(plan, out)]


def _at_maxima(dtype: str) -> tuple[Step, ...]:
    """Of a gradient, the images, their maxima and zero. As in Theano, all places that tie count."""
    return Step("EQ", "bool", (1, 2)), Step("Switch", dtype, (-1, 0, 3))


@emits(MaxPoolGrad, AveragePoolGrad, applies=_is_float, known=slice(-3, None))
def _gradient(
    plan: CallPlan, node: theano.Apply, x: np.ndarray, *rest: np.ndarray
) -> list[np.ndarray]:
    windows, mode, dtype = _Windows(node.op, x, *rest[-3:]), node.op.mode, x.dtype.name
    *maxima, gradient = (windows.as_images(plan, array, windows.pooled) for array in rest[:-3])
    sizes = [size + sum(pair) for size, pair in zip(windows.sizes, windows.margins, strict=True)]
    out = plan.empty((len(gradient), *sizes, gradient.shape[-1]), dtype)
    view = windows.view(out)
    operands = [windows.spread(gradient, view)]
    steps: list[Step] = []
    if maxima:
        images = padded(plan, windows.as_images(plan, x, windows.sizes), windows.margins, -np.inf)
        zero = np.broadcast_to(np.zeros((), dtype), view.shape)
        operands += [windows.view(images), windows.spread(maxima[0], view), zero]
        steps = [*_at_maxima(dtype)]
    elif mode != "sum":
        operands.append(windows.spread(windows.shares(), view))
        steps = [Step("TrueDiv", dtype, (0, 1))]

    if view.size != out.size or windows.stride != windows.window:
        fill(plan, out, 0)
    if all(s >= w for s, w in zip(windows.stride, windows.window, strict=True)):
        apply_steps(plan, tuple(steps), view, operands)
    else:  # windows overlap, so their places take turns
        steps.append(Step("Add", dtype, (-1 if steps else 0, len(operands))))
        for place in np.ndindex(*windows.window):
            index: Any = (*[slice(None)] * windows.within[0], *place)
            apply_steps(plan, tuple(steps), view[index], [x[index] for x in (*operands, view)])
    inside = (
        slice(m[0], m[0] + size) for m, size in zip(windows.margins, windows.sizes, strict=True)
    )
    return [windows.as_given(plan, out[(slice(None), *inside)])]


@emits(DownsampleFactorMaxGradGrad, applies=_is_float, known=slice(-3, None))
def _second_gradient(
    plan: CallPlan, node: theano.Apply, x: np.ndarray, maxima: np.ndarray, *rest: np.ndarray
) -> list[np.ndarray]:
    """As a penalty on a gradient needs it."""
    windows, dtype = _Windows(node.op, x, *rest[1:]), x.dtype.name
    view, gradient = (
        windows.view(padded(plan, windows.as_images(plan, array, windows.sizes), windows.margins))
        for array in (x, rest[0])
    )
    maxima = windows.as_images(plan, maxima, windows.pooled)
    zero = np.broadcast_to(np.zeros((), dtype), view.shape)
    out = plan.empty(maxima.shape, dtype)
    operands = [gradient, view, windows.spread(maxima, view), zero]
    apply_steps(plan, _at_maxima(dtype), out, operands, Reduction("Add", dtype), windows.within)
    return [windows.as_given(plan, out)]
