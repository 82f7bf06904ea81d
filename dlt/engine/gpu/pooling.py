"""Max-pooling over small tiles, with a thread for each tile and images in any layout.

Theano's kernels first copy the images into order, and its gradient has a thread for each pixel.
"""

from functools import reduce
from typing import Any

import numpy as np

from dlt.engine.gpu.elementwise import assign

import pygpu
import theano
from theano.gof import Constant, local_optimizer
from theano.gpuarray.basic_ops import as_gpuarray_variable
from theano.tensor.signal.pool import MaxPoolGrad, Pool

_LARGEST_TILE = 16


class _OnTiles(theano.Op):
    __props__ = ("tile",)

    def __init__(self, tile: tuple[int, ...]) -> None:
        self.tile = tile

    def make_node(self, *inputs: Any) -> Any:
        on_device = [as_gpuarray_variable(x, None) for x in inputs]
        result = on_device[0].type.clone(broadcastable=[False] * 4)()
        return theano.Apply(self, on_device, [result])

    def pooled_shape(self, images: Any) -> list[Any]:
        return [
            *images[:2],
            *(size // side for size, side in zip(images[2:], self.tile, strict=True)),
        ]

    def pixels(self, images: Any, name: str) -> dict[str, Any]:
        """For each place in a tile, a named view of that pixel of every tile."""
        (down, across), (*_, rows, columns) = self.tile, self.pooled_shape(images.shape)
        whole_tiles = images[:, :, : rows * down, : columns * across]
        places = enumerate(np.ndindex(*self.tile))
        return {f"{name}{n}": whole_tiles[:, :, i::down, j::across] for n, (i, j) in places}


class TileMaxima(_OnTiles):
    def infer_shape(self, node: Any, shapes: list[Any]) -> list[Any]:
        return [self.pooled_shape(shapes[0])]

    def perform(self, node: Any, inputs: list[Any], outputs: list[Any]) -> None:
        (images,) = inputs
        maxima = pygpu.empty(self.pooled_shape(images.shape), images.dtype, context=images.context)
        if maxima.size:
            pixels = self.pixels(images, "x")
            assign(f"top = {reduce('max({}, {})'.format, pixels)}", pixels, {"top": maxima})
        outputs[0][0] = maxima


class TileMaximaGradient(_OnTiles):
    """As in Theano, every pixel that equals its tile's maximum gets the gradient."""

    def infer_shape(self, node: Any, shapes: list[Any]) -> list[Any]:
        return shapes[:1]

    def perform(self, node: Any, inputs: list[Any], outputs: list[Any]) -> None:
        images, maxima, gradient = inputs
        batch, channels, height, width = images.shape
        make = pygpu.zeros if height % self.tile[0] or width % self.tile[1] else pygpu.empty
        # Channels come first in memory, which is how a convolution's gradients take them.
        result = make((channels, batch, height, width), images.dtype, context=images.context)
        outputs[0][0] = result = result.transpose(1, 0, 2, 3)
        if maxima.size:
            pixels = self.pixels(images, "x")
            expression = "; ".join(f"d{x} = {x} == top ? g : 0" for x in pixels)
            assign(expression, {**pixels, "top": maxima, "g": gradient}, self.pixels(result, "dx"))


@local_optimizer([Pool, MaxPoolGrad])
def pool_by_tiles(node: Any) -> list[Any] | None:
    op = node.op
    if not isinstance(op, Pool | MaxPoolGrad) or (op.mode, op.ndim, op.ignore_border) != (
        "max",
        2,
        True,
    ):
        return None
    *arrays, tile, stride, padding = node.inputs
    if arrays[0].ndim != 4 or not all(isinstance(x, Constant) for x in (tile, stride, padding)):
        return None
    if padding.data.any() or (tile.data != stride.data).any() or tile.data.prod() > _LARGEST_TILE:
        return None
    on_tiles = (TileMaxima if isinstance(op, Pool) else TileMaximaGradient)(
        tuple(tile.data.tolist())
    )
    result = on_tiles(*arrays).transfer("cpu")
    return [theano.tensor.patternbroadcast(result, node.outputs[0].broadcastable)]
