"""Convolution fused with max-pooling, and its two gradients.

The full-size feature maps never reach memory. The forward pass keeps only each pooled value and
a bit for every position that attained it, which is all that the gradients need.
"""

import math
from typing import Any

import numpy as np

from dlt.engine.device import Tensor
from dlt.kernels import pooled_convolution_kernel as kernels
from dlt.kernels.formula import all_finite, copy, packed, stretched, sum_rows
from dlt.kernels.plan import WORTH_SHARING, CallPlan, Unsupported, emits
from dlt.kernels.product_plan import matrix as as_matrix
from dlt.kernels.product_plan import tile_for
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
    if isinstance(getattr(getattr(maps.owner, "op", None), "scalar_op", None), theano.scalar.Add):
        for plain, bias, *more in (maps.owner.inputs, maps.owner.inputs[::-1]):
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


def _channels_last(plan: CallPlan, images: np.ndarray) -> np.ndarray:
    return packed(plan, images.transpose(0, 2, 3, 1))


@emits(PooledConvolution)
def _emit(
    plan: CallPlan,
    node: theano.Apply,
    images: np.ndarray,
    filters: np.ndarray,
    *rest: np.ndarray,
) -> list[np.ndarray]:
    op, dtype = node.op, images.dtype
    (count, channels, height, width), (n_filters, _, *window) = images.shape, filters.shape
    pooled = [(s - w + 1) // p for s, w, p in zip((height, width), window, op.pool, strict=True)]
    if (
        filters.shape[1] != channels
        or filters.dtype != dtype
        or min(count, channels, n_filters, *window, *pooled) < 1
    ):
        raise Unsupported

    def as_stored(kernel: np.ndarray) -> np.ndarray:
        return kernel[:, :, ::-1, ::-1] if op.flip else kernel

    # Where each patch starts in an image. The patches of one pooling window are neighbours.
    corners = np.arange(height * width).reshape(height, width) * channels
    corners = corners[: pooled[0] * op.pool[0], : pooled[1] * op.pool[1]]
    corners = corners.reshape(pooled[0], op.pool[0], pooled[1], op.pool[1]).swapaxes(1, 2).ravel()
    area, patch = math.prod(op.pool), channels * math.prod(window)
    strip = min(len(corners), STRIP_POSITIONS // area * area)
    cycles = count * len(corners) * patch * math.ceil(n_filters / 16) / 2
    tasks = max(1, min(count, MOST_PARTS, int(cycles / WORTH_SHARING)))
    patches, maps = (plan.empty((tasks * strip, size), dtype) for size in (patch, n_filters))

    biases = plan.empty([n_filters], dtype)

    def run(step: int, tile: Tile, *arrays: np.ndarray) -> None:
        image_data, matrix, winners, pooled_data = arrays
        form = kernels.Form(step, area, window[0], window[1] * channels)
        row, across_rows = width * channels, step >= kernels.FILTER_GRADIENT
        finite = (all_finite(plan, images if across_rows else filters),)
        plan.call(
            (
                kernels.pooled_convolution_kernel,
                form,
                tile._replace(across_rows=across_rows, skips=True),
            ),
            tasks,
            cycles,
            tasks_in_all=tasks,
            images=kernels.Images(image_data, count, height * row, row, corners, len(corners)),
            filters=as_matrix(matrix)._replace(finite=finite),
            pooled=kernels.Pooled(pooled_data, winners, n_filters, biases),
            scratch=kernels.Scratch(
                strip, as_matrix(patches)._replace(finite=finite), as_matrix(maps)
            ),
        )

    def filter_view(matrix: np.ndarray) -> np.ndarray:
        """A matrix (n_filters, patch) in the shape and order of the filters."""
        return as_stored(matrix.reshape(n_filters, *window, channels).transpose(0, 3, 1, 2))

    if op.computes == "maps":
        matrix = plan.empty((patch, n_filters), dtype)
        copy(plan, filters, filter_view(matrix.T))
        copy(plan, stretched(node.inputs[2], rest[0], (1, n_filters, 1, 1))[0, :, 0, 0], biases)
        out, winners = (plan.empty((count, *pooled, n_filters), d) for d in (dtype, "int32"))
        tile = tile_for(strip, n_filters, dtype)
        run(kernels.POOLED_MAPS, tile, _channels_last(plan, images), matrix, winners, out)
        return [out.transpose(0, 3, 1, 2), winners.transpose(0, 3, 1, 2)]

    winners, gradient = (_channels_last(plan, array) for array in rest)
    if winners.shape != gradient.shape or gradient.dtype != dtype:
        raise Unsupported
    sparse_tile = tile_for(1, patch, dtype, widest=SHORT_PATCH)
    if op.computes == "image gradient":
        matrix = plan.empty((n_filters, patch), dtype)
        copy(plan, filters, filter_view(matrix))
        out = plan.empty((count, height, width, channels), dtype)
        run(kernels.IMAGE_GRADIENT, sparse_tile, out, matrix, winners, gradient)
        return [out.transpose(0, 3, 1, 2)]

    # Long patches are worth skipping the gradient's zeros for, one filter at a time.
    by_filter = patch > SHORT_PATCH
    rows, columns = (n_filters, patch) if by_filter else (patch, n_filters)
    partial = plan.empty((tasks * rows, columns), dtype)
    step = kernels.FILTER_GRADIENT if by_filter else kernels.TRANSPOSED_FILTER_GRADIENT
    tile = sparse_tile if by_filter else tile_for(rows, columns, dtype)
    run(step, tile, _channels_last(plan, images), partial, winners, gradient)
    total = sum_rows(plan, partial.reshape(tasks, rows, columns))
    return [filter_view(total if by_filter else total.T)]
