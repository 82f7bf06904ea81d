"""Layers in which every input reaches every output."""

import numpy as np

from dlt.engine.device import Shared, Tensor
from dlt.errors import whole_number
from dlt.layers.activations import Activation, activate, checked, softmax
from dlt.layers.initial import Rng, glorot_uniform
from dlt.layers.layer import Layer, Shape, inferred, parameter, shape_of

import theano.tensor as T


class Affine(Layer):
    """What the two dense layers share. `W` has shape (n_in, n_out), and `b` starts at zero."""

    W: Shared
    b: Shared

    def __init__(self, W: np.ndarray) -> None:
        self.W = parameter(W, "W")
        self.b = parameter(np.zeros(W.shape[1]), "b")

    def scores(self, x: Tensor) -> Tensor:
        """xW + b, from (rows, ..., n_in) to (rows, ..., n_out)."""
        return affine(x, self.W, self.b)

    @inferred
    def input_shape(self) -> Shape:
        """(n_in,)"""
        return shape_of(self.W)[:1]

    @inferred
    def n_out(self) -> int:
        """The number of units."""
        return shape_of(self.W)[1]


class Dense(Affine):
    """activation(xW + b), with `W` drawn uniformly from ±√(6 / (n_in + n_out))."""

    activation: Activation

    def __init__(self, rng: Rng, n_in: int, n_out: int, activation: Activation = None) -> None:
        shape = whole_number("the number of inputs", n_in), whole_number("a layer's size", n_out)
        # The sigmoid's slope at zero is a quarter of tanh's.
        gain = 4 if activation in ("sigmoid", T.nnet.sigmoid) else 1
        super().__init__(gain * glorot_uniform(rng, shape, *shape))
        self.activation = checked(activation)

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        return activate(self.activation, self.scores(x))


class Softmax(Affine):
    """softmax(xW + b), the probability of each class. Its loss is convex, so `W` starts at zero.

    Given images, it classifies each pixel, and returns (rows, height, width, n_classes).
    """

    def __init__(self, n_in: int, n_classes: int) -> None:
        super().__init__(np.zeros(class_shape(n_in, n_classes)))

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        return softmax(self.scores(x.dimshuffle(0, 2, 3, 1) if x.ndim == 4 else x))


def affine(x: Tensor, W: Tensor, b: Tensor) -> Tensor:
    """xW + b. Sequences go as one matrix, whose product the kernels can fold into W's update."""
    if x.ndim != 3:
        return T.dot(x, W) + b
    rows, time, features = x.shape
    return (T.dot(x.reshape((rows * time, features)), W) + b).reshape((rows, time, W.shape[1]))


def class_shape(n_in: int, n_classes: int) -> tuple[int, int]:
    """(n_in, n_classes), provided that a classifier can have them."""
    n_in = whole_number("the number of inputs", n_in)
    return n_in, whole_number("the number of classes", n_classes, least=2)
