"""Convolution fused with max-pooling, and its two gradients.

The forward pass keeps only each pooled value and a bit for every position that attained it, which
is all that the gradients need.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dlt.engine.device import Tensor
from dlt.kernels import pooled_convolution_kernel as kernels
from dlt.kernels import winograd
from dlt.kernels.convolution import channels_first, channels_last
from dlt.kernels.convolution_kernel import gathered_tile
from dlt.kernels.formula import all_finite, copy, fill, operands_of, packed, stretched, sum_rows
from dlt.kernels.plan import WORTH_SHARING, CallPlan, Unsupported, cut, emits
from dlt.kernels.product_plan import matrix, tile_for
from dlt.kernels.tiles import Tile

import theano
import theano.tensor as T
from theano.tensor.nnet.abstract_conv import (
    AbstractConv2d,
    AbstractConv2d_gradInputs,
    AbstractConv2d_gradWeights,
)
from theano.tensor.signal.pool import MaxPoolGrad, Pool

STRIP_POSITIONS = 96  # patches handled at a time, so that they stay in cache
MOST_PARTS = 16  # fixed, because the tasks' gradients are summed and rounding follows the cuts
SHORT_PATCH = 128


class PooledConvolution(theano.Op):
    """From images, filters and biases to pooled maps and their winners, or to a gradient."""

    __props__ = ("computes", "pool", "flip", "results")
    label = "convolution and pooling"

    def __init__(self, computes: str, pool: tuple[int, ...], flip: bool, *results: Any) -> None:
        self.computes, self.pool, self.flip, self.results = computes, pool, flip, results

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        return theano.Apply(self, inputs, [result() for result in self.results])


def _without_bias(maps: Tensor) -> tuple[Tensor, Tensor]:
    """What a number for each map was added to, and those numbers, which may be zero."""
    if terms := operands_of(maps, theano.scalar.Add):
        for plain, bias, *more in (terms, terms[::-1]):
            per_map = bias.broadcastable == (True, False, True, True) and not more
            if per_map and (plain.type, bias.dtype) == (maps.type, maps.dtype):
                return plain, bias
    return maps, T.constant(np.zeros((1, 1, 1, 1), maps.dtype))


def fused_forward(maps: Tensor, pooling: theano.Apply, result: Any) -> theano.Apply | None:
    """The fused node for `maps` as pooled by `pooling`, a Pool or its gradient."""
    maps, bias = _without_bias(maps)
    op, settings = maps.owner and maps.owner.op, pooling.inputs[-3:]
    if not isinstance(op, AbstractConv2d) or not all(isinstance(s, T.Constant) for s in settings):
        return None
    if pooling.op.ndim != 2 or len({v.dtype for v in maps.owner.inputs}) > 1:
        return None
    pool, stride, padding = (tuple(setting.data.tolist()) for setting in settings)
    plain = (op.border_mode, op.subsample, op.filter_dilation, op.num_groups, op.unshared)
    if plain != ("valid", (1, 1), (1, 1), 1, False) or pooling.op.mode != "max":
        return None
    if (stride, padding) != (pool, (0, 0)) or not pooling.op.ignore_border or math.prod(pool) > 16:
        return None
    fused = PooledConvolution("maps", pool, op.filter_flip, result, T.itensor4)
    return fused.make_node(*maps.owner.inputs, bias)


def _unpooled(variable: Tensor) -> tuple[theano.Apply, Tensor] | None:
    """For a gradient that came back through fused pooling, that node and the gradient before."""
    node = variable.owner
    if not node or not isinstance(node.op, MaxPoolGrad):
        return None
    maps, pooled, gradient = node.inputs[:3]
    forward = fused_forward(maps, node, pooled.type)  # merged with the real one later
    return forward and (forward, gradient)


def fuse_convolution(node: theano.Apply) -> list[Tensor] | None:
    if isinstance(node.op, Pool):
        forward = fused_forward(node.inputs[0], node, node.outputs[0].type)
        return forward and forward.outputs[:1]
    if isinstance(node.op, T.Sum) and node.op.axis == (0, 2, 3):
        return _bias_gradient(node)
    if not isinstance(node.op, AbstractConv2d_gradWeights | AbstractConv2d_gradInputs):
        return None
    forward, gradient = _unpooled(node.inputs[1]) or (None, None)
    of_filters = isinstance(node.op, AbstractConv2d_gradWeights)
    if not forward or node.inputs[0] is not forward.inputs[0 if of_filters else 1]:
        return None
    computes = "filter gradient" if of_filters else "image gradient"
    op = PooledConvolution(computes, forward.op.pool, forward.op.flip, node.outputs[0].type)
    return [op(*forward.inputs[:2], forward.outputs[1], gradient)]


def _bias_gradient(node: theano.Apply) -> list[Tensor] | None:
    """Each pooled gradient counts once for every position that won."""
    forward, gradient = _unpooled(node.inputs[0]) or (None, None)
    if not forward:
        return None
    bits = (np.int32(1 << place) for place in range(math.prod(forward.op.pool)))
    return [node.op(T.add(*(T.switch(forward.outputs[1] & bit, gradient, 0) for bit in bits)))]


def _corners(shape: Sequence[int], pooled: Sequence[int], pool: Sequence[int]) -> np.ndarray:
    """Where each patch starts in an image of that `shape`. Those of one window are neighbours."""
    height, width, channels = shape
    corners = np.arange(height * width).reshape(height, width) * channels
    corners = corners[: pooled[0] * pool[0], : pooled[1] * pool[1]]
    return corners.reshape(pooled[0], pool[0], pooled[1], pool[1]).swapaxes(1, 2).ravel()


class _Layer:
    """Plans one step of a pooled convolution. Its `filters` have the axes out, y, x, in."""

    def __init__(
        self, plan: CallPlan, op: PooledConvolution, images: np.ndarray, filters: np.ndarray
    ) -> None:
        self.plan, self.op, self.dtype = plan, op, images.dtype
        self.images = channels_last(images)
        self.filters = channels_last(self._flipped(filters))
        (count, *sizes, channels), (self.n, *window, _) = self.images.shape, self.filters.shape
        pooled = [(s - w + 1) // p for s, w, p in zip(sizes, window, op.pool, strict=True)]
        fits = (filters.shape[1], filters.dtype) == (channels, self.dtype)
        if not fits or min(count, *filters.shape, *pooled) < 1:
            raise Unsupported
        self.shape, self.patch = (count, *pooled, self.n), self.filters[0].size
        self.corners = _corners(self.images.shape[1:], pooled, op.pool)
        self.area = math.prod(op.pool)
        self.strip = min(len(self.corners), STRIP_POSITIONS // self.area * self.area)
        self.cycles = count * len(self.corners) * self.patch * math.ceil(self.n / 16) / 2
        self.tasks = max(1, min(count, MOST_PARTS, int(self.cycles / WORTH_SHARING)))

    def _flipped(self, filters: np.ndarray) -> np.ndarray:
        return filters[:, :, ::-1, ::-1] if self.op.flip else filters

    def _in_whole_tiles(self, rows: int, tile: Tile) -> np.ndarray:
        """A matrix with a column for each filter, and zeros after them."""
        out = self.plan.empty((rows, math.ceil(self.n / tile.width) * tile.width), self.dtype)
        fill(self.plan, out[:, self.n :], 0)
        return out[:, : self.n]

    def _run(
        self, step: int, tile: Tile, images: np.ndarray, b: np.ndarray, pooled: kernels.Pooled
    ) -> None:
        plan, (_, down, *run), row = self.plan, self.filters.shape, images[0, 0].size
        form, rows = kernels.Form(step, self.area, down, math.prod(run)), self.tasks * self.strip
        skips = step in (kernels.IMAGE_GRADIENT, kernels.FILTER_GRADIENT)
        patches = matrix(plan.empty((rows if skips else 1, self.patch), self.dtype))
        filters = matrix(b)
        if step == kernels.IMAGE_GRADIENT:
            filters = filters._replace(finite=(all_finite(plan, b),))
        elif step == kernels.FILTER_GRADIENT:
            patches = patches._replace(finite=(all_finite(plan, images),))
        maps = self._in_whole_tiles(rows, gathered_tile(1, self.n, self.dtype))
        taps = np.add.outer(np.arange(down) * row, np.arange(form.run))
        plan.call(
            (kernels.pooled_convolution_kernel, form, tile),
            self.tasks,
            self.cycles,
            tasks_in_all=self.tasks,
            images=kernels.Images(
                images, len(images), images[0].size, row, self.corners, len(self.corners), taps
            ),
            filters=filters,
            pooled=pooled,
            scratch=kernels.Scratch(self.strip, patches, matrix(maps)),
        )

    def maps(self, biases: np.ndarray) -> list[np.ndarray]:
        """Their pooled values, and the winners."""
        plan, (count, *pooled, n), filters = self.plan, self.shape, np.moveaxis(self.filters, 0, -1)
        out, winners = (plan.empty(self.shape, dtype) for dtype in (self.dtype, "int32"))
        results = kernels.Pooled(out, winners, n, copy(plan, biases))
        sizes = np.multiply(pooled, self.op.pool)
        if winograd.suits(channels_first(self.filters).shape, (count, n, *sizes)):
            maps = plan.empty((count, *sizes, n), self.dtype)
            winograd.correlate(plan, self.images, (0, 0), filters, maps)
            places, cycles = _corners(maps.shape[1:], pooled, self.op.pool), maps.size / 2
            share, tasks = cut(count, plan.task_count(cycles))
            whole = kernels.Images(maps, count, maps[0].size, 0, places, len(places), 0)
            kernel = kernels.pooling_kernel, self.area
            plan.call(kernel, tasks, cycles, share=share, maps=whole, pooled=results)
        else:
            tile = gathered_tile(self.strip, n, self.dtype)
            b = self._in_whole_tiles(self.patch, tile)
            copy(plan, filters, b.reshape(filters.shape))
            self._run(kernels.POOLED_MAPS, tile, packed(plan, self.images), b, results)
        return [out, winners]

    def _sparse_tile(self, across_rows: bool) -> Tile:
        tile = tile_for(1, self.patch, self.dtype, across_rows, widest=SHORT_PATCH)
        return tile._replace(skips=True)

    def image_gradient(self, pooled: kernels.Pooled) -> np.ndarray:
        b = self.plan.empty((self.n, self.patch), self.dtype)
        out = self.plan.empty(self.images.shape, self.dtype)
        copy(self.plan, self.filters, b.reshape(self.filters.shape))
        self._run(kernels.IMAGE_GRADIENT, self._sparse_tile(False), out, b, pooled)
        return channels_first(out)

    def filter_gradient(self, pooled: kernels.Pooled) -> np.ndarray:
        # Long patches are worth skipping the gradient's zeros for, one filter at a time.
        if by_filter := self.patch > SHORT_PATCH:
            step, tile = kernels.FILTER_GRADIENT, self._sparse_tile(True)
            partial = self.plan.empty((self.tasks * self.n, self.patch), self.dtype)
        else:
            step = kernels.SHORT_FILTER_GRADIENT
            tile = gathered_tile(self.patch, self.n, self.dtype)
            partial = self._in_whole_tiles(self.tasks * self.patch, tile)
        self._run(step, tile, packed(self.plan, self.images), partial, pooled)
        total = sum_rows(self.plan, partial.reshape(self.tasks, -1, partial.shape[1]))
        total = (total if by_filter else total.T).reshape(self.filters.shape)
        return self._flipped(channels_first(total))


@emits(PooledConvolution)
def _emit(
    plan: CallPlan, node: theano.Apply, images: np.ndarray, filters: np.ndarray, *rest: np.ndarray
) -> list[np.ndarray]:
    layer = _Layer(plan, node.op, images, filters)
    if node.op.computes == "maps":
        biases = stretched(node.inputs[2], rest[0], (1, layer.n, 1, 1))[0, :, 0, 0]
        return [channels_first(array) for array in layer.maps(biases)]
    winners, gradient = (packed(plan, channels_last(array)) for array in rest)
    if winners.shape != gradient.shape or gradient.dtype != layer.dtype:
        raise Unsupported
    pooled = kernels.Pooled(gradient, winners, layer.n, gradient)  # it reads no biases
    of_images = node.op.computes == "image gradient"
    return [layer.image_gradient(pooled) if of_images else layer.filter_gradient(pooled)]
