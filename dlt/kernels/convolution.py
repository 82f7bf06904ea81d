"""Convolution with any padding, stride and dilation, and its two gradients.

Images are worked on with their channels last. A transposed convolution is the images' gradient.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dlt.kernels import direct_convolution as direct
from dlt.kernels import winograd
from dlt.kernels.formula import add_to, copy, fill
from dlt.kernels.indexing import joined
from dlt.kernels.plan import CallPlan, Emitter, Unsupported, emits
from dlt.kernels.simd import vector_length
from dlt.kernels.views import reshaped

import theano
from theano.tensor.nnet import abstract_conv

MANY_IMAGES = 8  # that repay a call for each pixel near the border

Margins = Sequence[tuple[int, int]]  # before and after, for each axis of an image


def channels_last(array: np.ndarray) -> np.ndarray:
    return np.moveaxis(array, 1, -1)


def channels_first(array: np.ndarray) -> np.ndarray:
    return np.moveaxis(array, -1, 1)


def padded(plan: CallPlan, images: np.ndarray, margins: Margins, number: float = 0) -> np.ndarray:
    """`images`, whose channels are last, within a border of `number`."""
    if not np.any(margins):
        return images
    sizes = [size + sum(pair) for size, pair in zip(images.shape[1:-1], margins, strict=True)]
    inside = out = plan.empty([len(images), *sizes, images.shape[-1]], images.dtype)
    for axis, (before, after) in enumerate(margins, 1):
        first, inside, last = np.split(inside, [before, inside.shape[axis] - after], axis)
        fill(plan, first, number)
        fill(plan, last, number)
    copy(plan, images, inside)
    return out


class _Geometry:
    """What an operation's settings come to for images and filters of given shapes."""

    def __init__(
        self, op: Any, images: Sequence[int], filters: Sequence[int], depthwise: bool
    ) -> None:
        if (
            filters[1] != (1 if depthwise else images[1])
            or len(images) != len(filters)
            or min(*images, *filters) < 1
        ):
            raise Unsupported
        for declared, actual in ((op.imshp, images), (op.kshp, filters)):
            pairs = list(zip(declared, actual, strict=True))[2 * (op.num_groups > 1) :]
            if any(isinstance(d, int) and d != a for d, a in pairs):
                raise Unsupported
        self.op, self.window = op, tuple(filters[2:])
        reach = [(w - 1) * d + 1 for w, d in zip(self.window, op.filter_dilation, strict=True)]
        self.margins = abstract_conv.border_mode_to_pad(op.border_mode, op.convdim, reach)
        axes = zip(images[2:], self.margins, reach, op.subsample, strict=True)
        self.maps = (images[0], filters[0], *((n + sum(m) - r) // s + 1 for n, m, r, s in axes))
        if min(self.maps) < 1:
            raise Unsupported
        self.grid = direct.Grid(self.window, op.subsample, op.filter_dilation)
        self.before = [margin[0] for margin in self.margins]
        plain = {*op.subsample, *op.filter_dilation} == {1}
        self.suits_winograd = plain and winograd.suits(filters, self.maps)

    def in_order(self, filters: np.ndarray) -> np.ndarray:
        """A view of Theano's `filters` as `correlate` takes them."""
        turned = filters.transpose(*range(2, filters.ndim), 1, 0)
        return np.flip(turned, tuple(range(len(self.window)))) if self.op.filter_flip else turned

    def padded(self, plan: CallPlan, node: theano.Apply, images: np.ndarray) -> np.ndarray:
        key = (
            node.inputs[0],
            images.ctypes.data,
            images.shape,
            self.margins,
        )  # the filters' gradient needs the same
        if key not in plan.memo:
            plan.memo[key] = padded(plan, channels_last(images), self.margins)
        return plan.memo[key]


def _is_plain(node: theano.Apply, static: set[Any]) -> bool:
    dtypes = {variable.dtype for variable in (*node.inputs[:2], *node.outputs)}
    return not node.op.unshared and dtypes in ({"float32"}, {"float64"})


def _in_groups(*axes: int) -> Callable[[Emitter], Emitter]:
    """Make an emitter take its operands apart along the first two `axes`, and join the results.

    It gets them whole, and `depthwise`, if each group is one channel in and one out.
    """

    def decorate(emit: Emitter) -> Emitter:
        def each_group(plan: CallPlan, node: theano.Apply, *operands: np.ndarray) -> Any:
            groups, pairs = node.op.num_groups, list(zip(operands[:2], axes, strict=False))
            # Filters, which are cut along axis 0, count the channels in of one group only.
            single = all(x.shape[axis] == groups and (axis or x.shape[1] == 1) for x, axis in pairs)
            if groups == 1 or single:
                return emit(plan, node, *operands, depthwise=groups > 1)
            if any(x.shape[axis] % groups for x, axis in pairs):
                raise Unsupported
            parts = zip(*(np.split(x, groups, axis) for x, axis in pairs), strict=True)
            results = [emit(plan, node, *part, *operands[2:], depthwise=False)[0] for part in parts]
            return [joined(plan, results, axes[2], results[0].dtype)]

        return each_group

    return decorate


@emits(abstract_conv.AbstractConv2d, abstract_conv.AbstractConv3d, applies=_is_plain)
@_in_groups(1, 0, 1)
def _maps(
    plan: CallPlan, node: theano.Apply, images: np.ndarray, filters: np.ndarray, depthwise: bool
) -> list[np.ndarray]:
    geometry = _Geometry(node.op, images.shape, filters.shape, depthwise)
    count, n, *sizes = geometry.maps
    out, filters = plan.empty((count, *sizes, n), images.dtype), geometry.in_order(filters)
    if geometry.suits_winograd:
        winograd.correlate(plan, channels_last(images), geometry.before, filters, out)
    else:
        images = geometry.padded(plan, node, images)
        direct.correlate(plan, images, filters, geometry.grid, out)
    return [channels_first(out)]


@emits(
    abstract_conv.AbstractConv2d_gradWeights,
    abstract_conv.AbstractConv3d_gradWeights,
    applies=_is_plain,
    known=slice(2, None),
)
@_in_groups(1, 1, 0)
def _filter_gradient(
    plan: CallPlan,
    node: theano.Apply,
    images: np.ndarray,
    gradient: np.ndarray,
    window: np.ndarray,
    depthwise: bool,
) -> list[np.ndarray]:
    channels, n = 1 if depthwise else images.shape[1], gradient.shape[1]
    geometry = _Geometry(node.op, images.shape, (n, channels, *window.tolist()), depthwise)
    if gradient.shape != geometry.maps:
        raise Unsupported
    maps = channels_last(gradient)
    if geometry.suits_winograd:
        total = winograd.filter_gradient(
            plan, geometry.window[0], channels_last(images), geometry.before, maps
        )
    else:
        images = geometry.padded(plan, node, images)
        total = direct.filter_gradient(plan, images, maps, geometry.grid, depthwise)
    out = plan.empty((n, channels, *geometry.window), images.dtype)
    copy(plan, total, geometry.in_order(out))
    return [out]


@emits(
    abstract_conv.AbstractConv2d_gradInputs,
    abstract_conv.AbstractConv3d_gradInputs,
    applies=_is_plain,
    known=slice(2, None),
)
@_in_groups(0, 1, 1)
def _image_gradient(
    plan: CallPlan,
    node: theano.Apply,
    filters: np.ndarray,
    gradient: np.ndarray,
    sizes: Any,
    depthwise: bool,
) -> list[np.ndarray]:
    """With a stride of s, every s-th pixel meets the same taps: s convolutions an axis."""
    op, sizes = node.op, sizes.tolist()
    channels = len(filters) if depthwise else filters.shape[1]
    geometry = _Geometry(op, (len(gradient), channels, *sizes), filters.shape, depthwise)
    if gradient.shape != geometry.maps:
        raise Unsupported
    maps, filters = channels_last(gradient), geometry.in_order(filters)
    filters = filters if depthwise else filters.swapaxes(-1, -2)
    if 2 * channels <= vector_length(filters.dtype) and not depthwise:
        return [channels_first(_scattered(plan, geometry, maps, filters, sizes))]
    out = plan.empty((len(maps), *sizes, filters.shape[-1]), filters.dtype)
    if geometry.suits_winograd:
        before = [len(filters) - 1 - margin for margin in geometry.before]
        winograd.correlate(plan, maps, before, filters[::-1, ::-1], out)
        return [channels_first(out)]

    axes = zip(
        sizes, geometry.window, geometry.margins, op.subsample, op.filter_dilation, strict=True
    )
    stretches = [
        _stretches(_phases(*axis), size, len(maps) >= MANY_IMAGES)
        for axis, size in zip(axes, maps.shape[1:-1], strict=True)
    ]
    margins = [
        (max(0, *(-s.start for s in own)), max(0, *(s.stop() - size for s in own)))
        for own, size in zip(stretches, maps.shape[1:-1], strict=True)
    ]
    maps = padded(plan, maps, margins)
    for box in itertools.product(*stretches):
        pixels = out[(slice(None), *(_as_slice(axis.pixels) for axis in box))]
        if not all(axis.taps for axis in box):
            fill(plan, pixels, 0)
            continue
        taps = filters[tuple(_as_slice(axis.taps) for axis in box)]
        corner = (slice(axis.start + m[0], None) for axis, m in zip(box, margins, strict=True))
        grid = direct.Grid(taps.shape[:-2], [1] * len(box), [axis.dilation for axis in box])
        direct.correlate(plan, maps[(slice(None), *corner)], taps, grid, pixels)
    return [channels_first(out)]


def _scattered(
    plan: CallPlan, geometry: _Geometry, maps: np.ndarray, filters: np.ndarray, sizes: list[int]
) -> np.ndarray:
    """The gradient of images whose few channels would leave lanes idle: all taps in one product."""
    op, ones = geometry.op, [1] * len(sizes)
    as_columns = np.moveaxis(filters, -2, 0)
    as_columns = reshaped(plan, as_columns, (*ones, len(as_columns), as_columns[0].size))
    patches = plan.empty((*maps.shape[:-1], as_columns.shape[-1]), maps.dtype)
    direct.correlate(plan, maps, as_columns, direct.Grid(ones, ones, ones), patches)
    patches = reshaped(plan, patches, (*maps.shape[:-1], *geometry.window, filters.shape[-1]))
    full = [size + sum(pair) for size, pair in zip(sizes, geometry.margins, strict=True)]
    fill(plan, out := plan.empty((len(maps), *full, filters.shape[-1]), maps.dtype), 0)
    for tap in np.ndindex(*geometry.window):
        first = np.multiply(tap, op.filter_dilation)
        reached = map(
            slice, first, first + np.multiply(maps.shape[1:-1], op.subsample), op.subsample
        )
        add_to(plan, out[(slice(None), *reached)], patches[(..., *tap, slice(None))])
    inside = (slice(m[0], m[0] + size) for m, size in zip(geometry.margins, sizes, strict=True))
    return out[(slice(None), *inside)]


class _Stretch(NamedTuple):
    """Along one axis, `pixels` that the same `taps` reach.

    The first pixel gets its gradient from the maps at `start` and at every `dilation` after it.
    """

    pixels: range
    taps: range
    start: int
    dilation: int

    def stop(self) -> int:
        return self.start + (len(self.taps) - 1) * self.dilation + len(self.pixels)


def _phases(
    size: int, window: int, margin: tuple[int, int], stride: int, dilation: int
) -> Iterator[_Stretch]:
    common = math.gcd(stride, dilation)
    for first in range(min(size, stride)):
        gaps = {tap: first + margin[0] - tap * dilation for tap in range(window)}
        last = max((tap for tap, gap in gaps.items() if gap % stride == 0), default=-1)
        taps = range(last, -1, -(stride // common))
        yield _Stretch(
            range(first, size, stride), taps, gaps.get(last, 0) // stride, dilation // common
        )


def _stretches(phases: Iterable[_Stretch], size: int, may_split: bool) -> list[_Stretch]:
    """`phases`, or if many of their taps would fall outside maps of that `size`, parts of them."""
    whole, parts = list(phases), []
    for pixels, taps, start, dilation in whole:
        inside = [
            [i for i in range(len(taps)) if 0 <= start + j + i * dilation < size]
            for j in range(len(pixels))
        ]
        j = 0
        for used, run in itertools.groupby(inside):
            count, first = len(list(run)), min(used, default=0)
            own = pixels[j : j + count], taps[first : first + len(used)]
            parts.append(_Stretch(*own, (start + j + first * dilation) * bool(used), dilation))
            j += count
    work = [sum(len(s.pixels) * len(s.taps) for s in each) for each in (whole, parts)]
    return parts if may_split and work[0] > 1.15 * work[1] and len(parts) <= 12 else whole


def _as_slice(numbers: range) -> slice:
    return slice(numbers.start, numbers.stop if numbers.stop >= 0 else None, numbers.step)
