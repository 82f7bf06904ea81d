"""Convolution with any padding, stride and dilation, and its two gradients.

Images are worked on with their channels last. A transposed convolution is the images' gradient.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dlt.kernels.convolution_kernel import LONGEST_RUN, Offsets, gathered_product_kernel
from dlt.kernels.formula import copy, fill, sum_rows, with_contiguous_rows
from dlt.kernels.plan import Plan, Unsupported, cut, emits, strides, task_count
from dlt.kernels.product import matrix
from dlt.kernels.product_kernels import Cuts, Size, Tile
from dlt.kernels.simd import REGISTERS, vector_length
from dlt.kernels.views import reshaped

import theano
from theano.tensor.nnet import abstract_conv

MOST_PARTS = 16  # fixed, because the parts of a gradient are summed and rounding follows the cuts

Margins = Sequence[tuple[int, int]]  # before and after, for each axis of an image


def channels_last(array: np.ndarray) -> np.ndarray:
    return np.moveaxis(array, 1, -1)


def channels_first(array: np.ndarray) -> np.ndarray:
    return np.moveaxis(array, -1, 1)


def padded(plan: Plan, images: np.ndarray, margins: Margins, number: float = 0) -> np.ndarray:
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
    plan: Plan,
    m: int,
    images: np.ndarray,
    rows: Offsets,
    columns: Offsets,
    b: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill the rows of `out`. If it has several times `m`, each `m` get a part of the sums."""
    (depth, n), lanes = b.shape, vector_length(b.dtype)
    needed = math.ceil(n / lanes)
    widths = range(min(needed, REGISTERS // 8), 0, -1)
    vectors = min(widths, key=lambda width: math.ceil(needed / width) * (width + 1))
    tile = Tile(min(10, 3 * REGISTERS // 4 // vectors), vectors * lanes)
    cycles = m * (depth / 2 + 2) * needed
    terms, parts = cut(depth, out.size // (m * n))
    share, down = cut(m, task_count(cycles) // parts, tile.height)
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
    plan: Plan, images: np.ndarray, filters: np.ndarray, stride: Any, dilation: Any, out: np.ndarray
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
            if any(isinstance(d, int) and d != a for d, a in zip(declared, actual, strict=True)):
                raise Unsupported
        self.op, self.window = op, tuple(filters[2:])
        reach = [(w - 1) * d + 1 for w, d in zip(self.window, op.filter_dilation, strict=True)]
        self.margins = abstract_conv.border_mode_to_pad(op.border_mode, op.convdim, reach)
        axes = zip(images[2:], self.margins, reach, op.subsample, strict=True)
        self.maps = (images[0], filters[0], *((n + sum(m) - r) // s + 1 for n, m, r, s in axes))
        if min(self.maps) < 1:
            raise Unsupported

    def in_order(self, filters: np.ndarray) -> np.ndarray:
        """A view of Theano's `filters` as `_correlate` takes them."""
        turned = filters.transpose(*range(2, filters.ndim), 1, 0)
        return np.flip(turned, tuple(range(len(self.window)))) if self.op.filter_flip else turned

    def padded(self, plan: Plan, node: theano.Apply, images: np.ndarray) -> np.ndarray:
        key = (node.inputs[0], self.margins)  # the filters' gradient needs the same
        if key not in plan.memo:
            plan.memo[key] = padded(plan, channels_last(images), self.margins)
        return plan.memo[key]


def _is_plain(node: theano.Apply, static: set[Any]) -> bool:
    dtypes = {variable.dtype for variable in (*node.inputs[:2], *node.outputs)}
    return node.op.num_groups == 1 and not node.op.unshared and dtypes in ({"float32"}, {"float64"})


@emits(abstract_conv.AbstractConv2d, abstract_conv.AbstractConv3d, applies=_is_plain)
def _maps(
    plan: Plan, node: theano.Apply, images: np.ndarray, filters: np.ndarray
) -> list[np.ndarray]:
    op, geometry = node.op, _Geometry(node.op, images.shape, filters.shape)
    count, n, *sizes = geometry.maps
    out, images = plan.empty((count, *sizes, n), images.dtype), geometry.padded(plan, node, images)
    _correlate(plan, images, geometry.in_order(filters), op.subsample, op.filter_dilation, out)
    return [channels_first(out)]


@emits(
    abstract_conv.AbstractConv2d_gradWeights,
    abstract_conv.AbstractConv3d_gradWeights,
    applies=_is_plain,
    known=slice(2, None),
)
def _filter_gradient(
    plan: Plan, node: theano.Apply, images: np.ndarray, gradient: np.ndarray, window: np.ndarray
) -> list[np.ndarray]:
    op, (channels, n) = node.op, (images.shape[1], gradient.shape[1])
    geometry = _Geometry(op, images.shape, (n, channels, *window.tolist()))
    if gradient.shape != geometry.maps:
        raise Unsupported
    images, m = geometry.padded(plan, node, images), channels * math.prod(geometry.window)
    depth = gradient.size // n
    b = with_contiguous_rows(plan, reshaped(plan, channels_last(gradient), (depth, n)))
    _, parts = cut(depth, min(MOST_PARTS, depth // max(2 * m, LONGEST_RUN)))
    _, parts = cut(depth, parts)
    partial = plan.empty((parts, m, n), images.dtype)
    taps = _taps(images, geometry.window, op.filter_dilation)
    _multiply(
        plan, m, images, taps, _positions(images, gradient.shape[2:], op.subsample), b, partial
    )
    total = reshaped(
        plan, sum_rows(plan, partial) if parts > 1 else partial, (*geometry.window, channels, n)
    )
    out = plan.empty((n, channels, *geometry.window), images.dtype)
    copy(plan, total, geometry.in_order(out))
    return [out]


@emits(
    abstract_conv.AbstractConv2d_gradInputs,
    abstract_conv.AbstractConv3d_gradInputs,
    applies=_is_plain,
    known=slice(2, None),
)
def _image_gradient(
    plan: Plan, node: theano.Apply, filters: np.ndarray, gradient: np.ndarray, sizes: Any
) -> list[np.ndarray]:
    """With a stride of s, every s-th pixel meets the same taps: s convolutions an axis."""
    op, sizes = node.op, sizes.tolist()
    geometry = _Geometry(op, (len(gradient), filters.shape[1], *sizes), filters.shape)
    if gradient.shape != geometry.maps:
        raise Unsupported
    axes = zip(
        sizes, geometry.window, geometry.margins, op.subsample, op.filter_dilation, strict=True
    )
    phases = [[_Phase(first, *axis) for first in range(min(axis[0], axis[3]))] for axis in axes]
    margins = [
        (max(0, *(-phase.start for phase in own)), max(0, *(phase.stop - size for phase in own)))
        for own, size in zip(phases, gradient.shape[2:], strict=True)
    ]
    maps = padded(plan, channels_last(gradient), margins)
    out = plan.empty((len(gradient), *sizes, filters.shape[1]), filters.dtype)
    for phase in itertools.product(*phases):
        pixels = out[(slice(None), *(axis.pixels for axis in phase))]
        taps = geometry.in_order(filters)[tuple(axis.taps for axis in phase)].swapaxes(-1, -2)
        if not taps.size:
            fill(plan, pixels, 0)
            continue
        corner = (slice(axis.start + m[0], None) for axis, m in zip(phase, margins, strict=True))
        gaps = [axis.dilation for axis in phase]
        _correlate(plan, maps[(slice(None), *corner)], taps, [1] * len(phase), gaps, pixels)
    return [channels_first(out)]


class _Phase:
    """Along one axis, the `pixels` from `first` on, and the `taps` that reach them, last first.

    They take their gradient from the maps between `start` and `stop`.
    """

    def __init__(
        self,
        first: int,
        size: int,
        window: int,
        margin: tuple[int, int],
        stride: int,
        dilation: int,
    ) -> None:
        self.pixels = slice(first, None, stride)
        self.dilation = dilation // math.gcd(stride, dilation)
        self.taps, self.start, self.stop = slice(0), 0, 0
        gaps = {tap: first + margin[0] - tap * dilation for tap in range(window)}
        if taps := [tap for tap, gap in gaps.items() if gap % stride == 0]:
            self.taps = slice(taps[-1], None, -(stride // math.gcd(stride, dilation)))
            self.start = gaps[taps[-1]] // stride
            self.stop = gaps[taps[0]] // stride + len(range(first, size, stride))
