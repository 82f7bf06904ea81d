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
from dlt.kernels.formula import copy, fill, operands_of, packed, stretched, sum_rows
from dlt.kernels.plan import WORTH_SHARING, CallPlan, Unsupported, cut, emits
from dlt.kernels.product_plan import matrix
from dlt.kernels.tiles import Matrix, Tile
from dlt.kernels.winners_kernel import LISTED_POSITIONS, Form, Lists, winners_kernel

import theano
import theano.tensor as T
from theano.tensor.nnet.abstract_conv import (
    AbstractConv2d,
    AbstractConv2d_gradInputs,
    AbstractConv2d_gradWeights,
)
from theano.tensor.signal.pool import MaxPoolGrad, Pool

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
        self.strip = min(len(self.corners), kernels.STRIP_POSITIONS // self.area * self.area)
        self.cycles = count * len(self.corners) * self.patch * math.ceil(self.n / 16) / 2
        self.tasks = max(1, min(count, MOST_PARTS, int(self.cycles / WORTH_SHARING)))

    def _flipped(self, filters: np.ndarray) -> np.ndarray:
        return filters[:, :, ::-1, ::-1] if self.op.flip else filters

    def _in_whole_tiles(self, rows: int, tile: Tile) -> np.ndarray:
        """A matrix with a column for each filter, and zeros after them."""
        out = self.plan.empty((rows, math.ceil(self.n / tile.width) * tile.width), self.dtype)
        fill(self.plan, out[:, self.n :], 0)
        return out[:, : self.n]

    def _patches(self, images: np.ndarray) -> kernels.Images:
        (_, down, *run), row = self.filters.shape, images[0, 0].size
        taps = np.add.outer(np.arange(down) * row, np.arange(math.prod(run)))
        corners = self.corners, len(self.corners)
        return kernels.Images(images, len(images), images[0].size, row, *corners, taps, taps.size)

    def _densely(self, forwards: bool, tile: Tile, b: np.ndarray, pooled: kernels.Pooled) -> None:
        (_, down, across, channels), pool = self.filters.shape, self.op.pool
        maps = self._in_whole_tiles(self.tasks * self.strip, gathered_tile(1, self.n, self.dtype))
        self.plan.call(
            (kernels.pooled_convolution_kernel, forwards, self.area, tile),
            self.tasks,
            self.cycles,
            tasks_in_all=self.tasks,
            images=self._patches(packed(self.plan, self.images)),
            filters=matrix(b),
            pooled=pooled,
            strip=self.strip,
            field=(down + pool[0] - 1, (across + pool[1] - 1) * channels),
            maps=matrix(maps),
        )

    def _by_winners(
        self, of_filters: bool, images: np.ndarray, runs: np.ndarray, pooled: kernels.Pooled
    ) -> None:
        plan, down = self.plan, self.filters.shape[1]
        count, room = (self.n, LISTED_POSITIONS)[:: 1 if of_filters else -1]
        offsets, factors = (
            plan.empty([self.tasks * count * room], t) for t in ("int64", self.dtype)
        )
        plan.call(
            (winners_kernel, Form(of_filters, self.area, down, self.patch // down)),
            self.tasks,
            self.cycles,
            tasks_in_all=self.tasks,
            images=self._patches(images),
            filters=Matrix(runs, runs.strides[0] // runs.itemsize),
            pooled=pooled,
            lists=Lists(offsets, factors, plan.empty([self.tasks * count], "int64"), room),
        )

    def _runs(self, copies: int) -> np.ndarray:
        """Room for the filters, with a row for each of theirs."""
        down = self.filters.shape[1]
        return self.plan.empty((copies * self.n * down, self.patch // down), self.dtype)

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
            whole = kernels.Images(maps, count, maps[0].size, 0, places, len(places))
            kernel = kernels.pooling_kernel, self.area
            plan.call(kernel, tasks, cycles, share=share, maps=whole, pooled=results)
        else:
            tile = gathered_tile(self.strip, n, self.dtype)
            b = self._in_whole_tiles(self.patch, tile)
            copy(plan, filters, b.reshape(filters.shape))
            self._densely(True, tile, b, results)
        return [out, winners]

    def image_gradient(self, pooled: kernels.Pooled) -> np.ndarray:
        runs, out = self._runs(1), self.plan.empty(self.images.shape, self.dtype)
        copy(self.plan, self.filters, runs.reshape(self.filters.shape))
        self._by_winners(False, out, runs, pooled)
        return channels_first(out)

    def filter_gradient(self, pooled: kernels.Pooled) -> np.ndarray:
        # Only long patches repay listing the winners.
        if by_winners := self.patch > SHORT_PATCH:
            partial = self._runs(self.tasks)
            self._by_winners(True, packed(self.plan, self.images), partial, pooled)
        else:
            tile = gathered_tile(self.patch, self.n, self.dtype)
            partial = self._in_whole_tiles(self.tasks * self.patch, tile)
            self._densely(False, tile, partial, pooled)
        total = sum_rows(self.plan, partial.reshape(self.tasks, -1, partial.shape[1]))
        total = packed(self.plan, total) if by_winners else total.T
        return self._flipped(channels_first(total.reshape(self.filters.shape)))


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
