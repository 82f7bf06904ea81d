"""Convolution with any padding, stride and dilation, and its two gradients.

Images are worked on with their channels last. A transposed convolution is the images' gradient.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dlt.kernels import winograd
from dlt.kernels.convolution_kernel import (
    LONGEST_RUN,
    Offsets,
    gathered_product_kernel,
    gathered_tile,
)
from dlt.kernels.formula import add_to, copy, fill, sum_rows, with_contiguous_rows
from dlt.kernels.indexing import joined
from dlt.kernels.plan import CallPlan, Emitter, Unsupported, cut, emits, strides
from dlt.kernels.product_plan import matrix
from dlt.kernels.simd import vector_length
from dlt.kernels.tiles import Cuts, Size
from dlt.kernels.views import reshaped

import theano
from theano.tensor.nnet import abstract_conv

MOST_PARTS = 16  # fixed, because the parts of a gradient are summed and rounding follows the cuts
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


def _offsets(sizes: Sequence[int], steps: Sequence[int], stride: int = 0) -> Offsets:
    """Those of a grid of such `sizes` and `steps`, repeated every `stride`."""
    grid = np.zeros((), "int64")
    for size, step in zip(sizes, steps, strict=True):
        grid = np.add.outer(grid, np.arange(size) * step)
    turn, place = np.divmod(np.arange(grid.size + LONGEST_RUN), grid.size)
    return Offsets(grid.ravel()[place] + turn * stride, grid.size, stride)


def _positions(images: np.ndarray, sizes: Sequence[int], stride: Sequence[int]) -> Offsets:
    image, *steps, _ = strides(images)
    return _offsets(sizes, np.multiply(steps, stride).tolist(), image)


def _taps(images: np.ndarray, window: Sequence[int], dilation: Sequence[int]) -> Offsets:
    steps = np.multiply(strides(images)[1:], [*dilation, 1]).tolist()
    return _offsets([*window, images.shape[-1]], steps)


def _multiply(
    plan: CallPlan,
    m: int,
    images: np.ndarray,
    rows: Offsets,
    columns: Offsets,
    b: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill the rows of `out`. If it has several times `m`, each `m` get a part of the sums."""
    depth, n = b.shape
    tile = gathered_tile(m, n, b.dtype)
    cycles = m * (depth / 2 + 2) * math.ceil(n / vector_length(b.dtype))
    terms, parts = cut(depth, out.size // (m * n))
    share, down = cut(m, plan.task_count(cycles) // parts, tile.height)
    plan.call(
        (gathered_product_kernel, tile, n % tile.width > 0),
        parts * down,
        cycles,
        cuts=Cuts(Size(share, n, terms), down, 1, parts),
        size=Size(m, n, depth),
        images=images,
        rows=rows,
        columns=columns,
        b=matrix(b),
        out=out,
        out_rows=_positions(out, out.shape[1:-1], [1] * (out.ndim - 2)),
    )


def _correlate(
    plan: CallPlan,
    images: np.ndarray,
    filters: np.ndarray,
    stride: Any,
    dilation: Any,
    out: np.ndarray,
) -> None:
    """`filters` has the axes of its window, then the channels in, then those out."""
    b = plan.empty((math.prod(filters.shape[:-1]), filters.shape[-1]), filters.dtype)
    copy(plan, filters, reshaped(plan, b, filters.shape))
    positions, taps = (
        _positions(images, out.shape[1:-1], stride),
        _taps(images, filters.shape[:-2], dilation),
    )
    _multiply(plan, math.prod(out.shape[:-1]), images, positions, taps, b, out)


class _Geometry:
    """What an operation's settings come to for images and filters of given shapes."""

    def __init__(self, op: Any, images: Sequence[int], filters: Sequence[int]) -> None:
        if images[1] != filters[1] or len(images) != len(filters) or min(*images, *filters) < 1:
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
        self.before = [margin[0] for margin in self.margins]
        plain = {*op.subsample, *op.filter_dilation} == {1}
        self.suits_winograd = plain and winograd.suits(filters, self.maps)

    def in_order(self, filters: np.ndarray) -> np.ndarray:
        """A view of Theano's `filters` as `_correlate` takes them."""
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
    """Make an emitter take its operands apart along the first two `axes`, and join the results."""

    def decorate(emit: Emitter) -> Emitter:
        def each_group(plan: CallPlan, node: theano.Apply, *operands: np.ndarray) -> Any:
            groups, pairs = node.op.num_groups, list(zip(operands[:2], axes, strict=False))
            if groups == 1:
                return emit(plan, node, *operands)
            if any(x.shape[axis] % groups for x, axis in pairs):
                raise Unsupported
            parts = zip(*(np.split(x, groups, axis) for x, axis in pairs), strict=True)
            results = [emit(plan, node, *part, *operands[2:])[0] for part in parts]
            return [joined(plan, results, axes[2], results[0].dtype)]

        return each_group

    return decorate


@emits(abstract_conv.AbstractConv2d, abstract_conv.AbstractConv3d, applies=_is_plain)
@_in_groups(1, 0, 1)
def _maps(
    plan: CallPlan, node: theano.Apply, images: np.ndarray, filters: np.ndarray
) -> list[np.ndarray]:
    op, geometry = node.op, _Geometry(node.op, images.shape, filters.shape)
    count, n, *sizes = geometry.maps
    out, filters = plan.empty((count, *sizes, n), images.dtype), geometry.in_order(filters)
    if geometry.suits_winograd:
        winograd.correlate(
            plan, channels_last(images), geometry.before, filters, out, keeps_ties=True
        )
    else:
        images = geometry.padded(plan, node, images)
        _correlate(plan, images, filters, op.subsample, op.filter_dilation, out)
    return [channels_first(out)]


@emits(
    abstract_conv.AbstractConv2d_gradWeights,
    abstract_conv.AbstractConv3d_gradWeights,
    applies=_is_plain,
    known=slice(2, None),
)
@_in_groups(1, 1, 0)
def _filter_gradient(
    plan: CallPlan, node: theano.Apply, images: np.ndarray, gradient: np.ndarray, window: np.ndarray
) -> list[np.ndarray]:
    op, (channels, n) = node.op, (images.shape[1], gradient.shape[1])
    geometry = _Geometry(op, images.shape, (n, channels, *window.tolist()))
    if gradient.shape != geometry.maps:
        raise Unsupported
    maps = channels_last(gradient)
    if geometry.suits_winograd:
        total = winograd.filter_gradient(
            plan, geometry.window[0], channels_last(images), geometry.before, maps
        )
    else:
        total = _gathered_gradient(plan, geometry, geometry.padded(plan, node, images), maps)
    out = plan.empty((n, channels, *geometry.window), images.dtype)
    copy(plan, total, geometry.in_order(out))
    return [out]


def _gathered_gradient(
    plan: CallPlan, geometry: _Geometry, images: np.ndarray, maps: np.ndarray
) -> np.ndarray:
    shape = (*geometry.window, images.shape[-1], maps.shape[-1])
    m, n, depth = math.prod(shape[:-1]), shape[-1], math.prod(maps.shape[:-1])
    b = with_contiguous_rows(plan, reshaped(plan, maps, (depth, n)))
    _, parts = cut(depth, min(MOST_PARTS, depth // max(4 * m, 2 * LONGEST_RUN) * 2))
    partial = plan.empty((parts, m, n), images.dtype)
    taps = _taps(images, geometry.window, geometry.op.filter_dilation)
    positions = _positions(images, maps.shape[1:-1], geometry.op.subsample)
    _multiply(plan, m, images, taps, positions, b, partial)
    return reshaped(plan, sum_rows(plan, partial) if parts > 1 else partial, shape)


@emits(
    abstract_conv.AbstractConv2d_gradInputs,
    abstract_conv.AbstractConv3d_gradInputs,
    applies=_is_plain,
    known=slice(2, None),
)
@_in_groups(0, 1, 1)
def _image_gradient(
    plan: CallPlan, node: theano.Apply, filters: np.ndarray, gradient: np.ndarray, sizes: Any
) -> list[np.ndarray]:
    """With a stride of s, every s-th pixel meets the same taps: s convolutions an axis."""
    op, sizes = node.op, sizes.tolist()
    geometry = _Geometry(op, (len(gradient), filters.shape[1], *sizes), filters.shape)
    if gradient.shape != geometry.maps:
        raise Unsupported
    maps, filters = channels_last(gradient), geometry.in_order(filters).swapaxes(-1, -2)
    if 2 * filters.shape[-1] <= vector_length(filters.dtype):
        return [channels_first(_scattered(plan, geometry, maps, filters, sizes))]
    out = plan.empty((len(maps), *sizes, filters.shape[-1]), filters.dtype)
    if geometry.suits_winograd:
        before = [len(filters) - 1 - margin for margin in geometry.before]
        winograd.correlate(plan, maps, before, filters[::-1, ::-1], out, keeps_ties=False)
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
        gaps = [axis.dilation for axis in box]
        _correlate(plan, maps[(slice(None), *corner)], taps, [1] * len(box), gaps, pixels)
    return [channels_first(out)]


def _scattered(
    plan: CallPlan, geometry: _Geometry, maps: np.ndarray, filters: np.ndarray, sizes: list[int]
) -> np.ndarray:
    """The gradient of images whose few channels would leave lanes idle: all taps in one product."""
    op, ones = geometry.op, [1] * len(sizes)
    as_columns = np.moveaxis(filters, -2, 0)
    as_columns = reshaped(plan, as_columns, (*ones, len(as_columns), as_columns[0].size))
    patches = plan.empty((*maps.shape[:-1], as_columns.shape[-1]), maps.dtype)
    _correlate(plan, maps, as_columns, ones, ones, patches)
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
