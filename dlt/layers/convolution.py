"""Layers for images, (rows, channels, height, width). A size is one number, or (down, across)."""

import math
from collections.abc import Sequence

import numpy as np

from dlt.engine.device import Shared, Tensor
from dlt.errors import DltError, whole_number, whole_numbers
from dlt.layers.activations import Activation, activate, checked
from dlt.layers.initial import Initial, Rng, glorot_uniform
from dlt.layers.layer import Layer, Shape, inferred, parameter, shape_of

import theano.tensor as T
from theano.tensor.nnet.abstract_conv import conv2d_grad_wrt_inputs
from theano.tensor.signal.pool import pool_2d

Size = int | Sequence[int]


class Conv(Layer):
    """activation(x ∗ W + b), a true convolution. `W` has shape (filters, channels, *size).

    `padding` is the number of zeros around the image, or "same" to keep its size. `initial` draws
    `W`. Before a `BatchNorm`, which would subtract `b` again, `bias=False` saves the work.
    """

    W: Shared
    b: Shared | None
    activation: Activation
    padding: tuple[int, ...]
    stride: tuple[int, ...]

    def __init__(
        self,
        rng: Rng,
        channels: int,
        filters: int,
        size: Size,
        activation: Activation = None,
        padding: Size | str = 0,
        stride: Size = 1,
        bias: bool = True,
        initial: Initial = glorot_uniform,
    ) -> None:
        window = _pair("a filter's size", size)
        channels = whole_number("the number of channels", channels)
        filters = whole_number("the number of filters", filters)
        if padding == "same":
            if any(side % 2 == 0 for side in window):
                raise DltError(f'the padding "same" needs filters of an odd size, not {size}')
            padding = [side // 2 for side in window]
        area = math.prod(window)
        W = initial(rng, (filters, channels, *window), channels * area, filters * area)
        self.W, self.b = parameter(W, "W"), parameter(np.zeros(filters), "b") if bias else None
        self.activation = checked(activation)
        self.padding = _pair("the padding", padding, least=0)  # type: ignore[arg-type]
        self.stride = _pair("the stride", stride)

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        a = self.convolve(x)
        if self.b is not None:
            a += self.b.dimshuffle("x", 0, "x", "x")
        return activate(self.activation, a)

    def convolve(self, x: Tensor) -> Tensor:
        """x ∗ W. A side of n pixels becomes (n + 2·padding − size) // stride + 1."""
        return T.nnet.conv2d(_images(x), self.W, border_mode=self._border(), subsample=self.stride)

    def _border(self) -> str | tuple[int, ...]:
        return self.padding if any(self.padding) else "valid"

    @inferred
    def input_shape(self) -> Shape:
        """Images of any size."""
        return shape_of(self.W)[1], None, None


class TransposedConv(Conv):
    """The transpose of a convolution, which enlarges by `stride`. Its arguments are `Conv`'s."""

    def convolve(self, x: Tensor) -> Tensor:
        """A side of n pixels becomes (n − 1)·stride + size − 2·padding."""
        filters, _, *window = shape_of(self.W)
        sides = [
            (x.shape[2 + i] - 1) * self.stride[i] + window[i] - 2 * self.padding[i] for i in (0, 1)
        ]
        return conv2d_grad_wrt_inputs(
            _images(x),
            self.W.dimshuffle(1, 0, 2, 3),
            (None, None, *sides),
            border_mode=self._border(),
            subsample=self.stride,
        )


class MaxPool(Layer):
    """The greatest value in each window. By default the windows just touch."""

    size: tuple[int, ...]
    stride: tuple[int, ...]
    input_shape = (None, None, None)
    _mode = "max"

    def __init__(self, size: Size = 2, stride: Size | None = None) -> None:
        self.size = _pair("the size of the pool", size)
        self.stride = self.size if stride is None else _pair("the stride", stride)

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        return pool_2d(_images(x), self.size, True, self.stride, mode=self._mode)


class AveragePool(MaxPool):
    """The mean of each window. By default the windows just touch."""

    _mode = "average_inc_pad"


class Reshape(Layer):
    """Gives each row the `shape`, such as (1, 28, 28) for rows of 784 pixels."""

    shape: tuple[int, ...]

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = whole_numbers("each side of the shape", shape)

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        return _reshaped(x, self.shape)

    @inferred
    def input_shape(self) -> Shape:
        """Flat rows."""
        return (math.prod(self.shape),)


class Flatten(Layer):
    """Makes each row a vector. An image is read in (channel, row, column) order."""

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        return x.flatten(2)


class ConvPool(Layer):
    """LeNet's activation(maxpool(x ∗ W) + b), from images of `in_shape` to those of `out_shape`.

    The images come in any shape of that size, and leave flat. `W` has shape
    (filters, channels, 5, 5) and pooling is 2×2; both shrink to fit a smaller image.
    """

    W: Shared
    b: Shared
    in_shape: tuple[int, ...]
    activation: Activation

    def __init__(
        self, rng: Rng, in_shape: Sequence[int], filters: int, activation: Activation = None
    ) -> None:
        self.in_shape = whole_numbers("each side of the image", in_shape)
        if len(self.in_shape) != 3:
            raise DltError(f"the image shape must be (channels, height, width), not {in_shape}")
        filters = whole_number("the number of filters", filters)
        window, pool, _ = conv_pool_sizes(self.in_shape)
        channels, area = self.in_shape[0], math.prod(window)
        fan_in, fan_out = channels * area, filters * area // math.prod(pool)
        self.W = parameter(glorot_uniform(rng, (filters, channels, *window), fan_in, fan_out), "W")
        self.b = parameter(np.zeros(filters), "b")
        self.activation = checked(activation)

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        maps = T.nnet.conv2d(_reshaped(x, self.in_shape), self.W)
        pooled = pool_2d(maps, conv_pool_sizes(self.in_shape)[1], ignore_border=True)
        return activate(self.activation, pooled + self.b.dimshuffle("x", 0, "x", "x")).flatten(2)

    @inferred
    def input_shape(self) -> Shape:
        """Flat rows."""
        return (math.prod(self.in_shape),)

    @inferred
    def out_shape(self) -> tuple[int, ...]:
        """(filters, height, width)"""
        return shape_of(self.W)[0], *conv_pool_sizes(self.in_shape)[2]


def conv_pool_sizes(in_shape: Sequence[int]) -> tuple[tuple[int, ...], ...]:
    """The sides of `ConvPool`'s filters, of its pool and of its result."""
    sides = in_shape[1:]
    window = tuple(min(5, max(1, side - 1)) for side in sides)
    pool = tuple(min(2, side) for side in sides)
    return (
        window,
        pool,
        tuple((s - w + 1) // p for s, w, p in zip(sides, window, pool, strict=True)),
    )


def _pair(name: str, size: Size, least: int = 1) -> tuple[int, ...]:
    sides = whole_numbers(name, size, least)
    if len(sides) not in (1, 2):
        raise DltError(f"{name} must be one number or two, not {size}")
    return sides[0], sides[-1]


def _reshaped(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return T.unbroadcast(x.reshape((x.shape[0], *shape)), *range(1, len(shape) + 1))


def _images(x: Tensor) -> Tensor:
    if x.ndim != 4:
        raise DltError(
            f"a layer for images got {x.ndim} dimensions, not (rows, channels, height, width); "
            "put a Reshape before it, or set the model's input_shape"
        )
    return x
