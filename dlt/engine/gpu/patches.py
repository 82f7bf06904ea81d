"""Copies out the patches that a convolution's window covers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dlt.engine.gpu.elementwise import assign
from dlt.engine.gpu.libgpuarray import strided

import pygpu
import theano
from theano.gpuarray.basic_ops import as_gpuarray_variable
from theano.tensor.nnet.abstract_conv import border_mode_to_pad

_COLUMNS_AT_ONCE = 8  # that one thread copies, to share the cost of finding its place


@dataclass(frozen=True)
class Window:
    """How a filter moves over an image. Its `sides`, and the image's, may be symbolic."""

    border: Any  # conv2d's border_mode
    stride: tuple[int, int]
    dilation: tuple[int, int]
    flip: bool

    def reach(self, sides: Sequence[Any]) -> list[Any]:
        return [(side - 1) * gap + 1 for side, gap in zip(sides, self.dilation, strict=True)]

    def padding(self, sides: Sequence[Any]) -> Any:
        """((top, bottom), (left, right))"""
        return border_mode_to_pad(self.border, 2, self.reach(sides))

    def places(self, image: Sequence[Any], sides: Sequence[Any]) -> list[Any]:
        """How many there are down the image, and across it."""
        axes = zip(image, self.padding(sides), self.reach(sides), self.stride, strict=True)
        return [(size + sum(pads) - reach) // stride + 1 for size, pads, reach, stride in axes]


class Patches(theano.Op):
    """From (batch, channels, height, width) to (channels, *sides, batch, *places)."""

    __props__ = ("window",)

    def __init__(self, window: Window) -> None:
        self.window = window

    def __str__(self) -> str:
        return "Patches"

    def make_node(self, images: Any, rows: Any, columns: Any) -> Any:
        images = as_gpuarray_variable(images, None)
        patches = images.type.clone(broadcastable=[False] * 6)()
        return theano.Apply(self, [images, rows, columns], [patches])

    def infer_shape(self, node: Any, shapes: list[Any]) -> list[Any]:
        return [self._shape(shapes[0], node.inputs[1:])]

    def perform(self, node: Any, inputs: list[Any], outputs: list[Any]) -> None:
        images, sides = inputs[0], [int(side) for side in inputs[1:]]
        shape = self._shape(images.shape, sides)
        if min(shape[4:]) < 1:
            raise ValueError(f"Filters of {sides} do not fit in images of {images.shape[2:]}.")
        outputs[0][0] = patches = pygpu.empty(shape, images.dtype, context=images.context)
        if not patches.size:
            return
        images = _padded(images, self.window.padding(sides))
        image, channel, *pixel = images.strides
        within = [step * gap for step, gap in zip(pixel, self.window.dilation, strict=True)]
        between = [step * gap for step, gap in zip(pixel, self.window.stride, strict=True)]
        source = strided(images, shape, [channel, *within, image, *between])
        if self.window.flip:
            source = source[:, ::-1, ::-1]
        for first in range(0, sides[1], _COLUMNS_AT_ONCE):
            columns = range(first, min(first + _COLUMNS_AT_ONCE, sides[1]))
            reads = {f"i{j}": source[:, :, j] for j in columns}
            writes = {f"o{j}": patches[:, :, j] for j in columns}
            assign("; ".join(f"o{j} = i{j}" for j in columns), reads, writes)

    def _shape(self, images: Sequence[Any], sides: Sequence[Any]) -> list[Any]:
        batch, channels, *image = images
        return [channels, *sides, batch, *self.window.places(image, sides)]


def _padded(images: Any, padding: Any) -> Any:
    if not any(map(any, padding)):
        return images
    (top, bottom), (left, right) = padding
    batch, channels, height, width = images.shape
    shape = batch, channels, top + height + bottom, left + width + right
    padded = pygpu.zeros(shape, images.dtype, context=images.context)
    padded[:, :, top : top + height, left : left + width] = images
    return padded
