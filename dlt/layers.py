"""Layers: small callables from one Theano expression to another, with their initial weights."""

from collections.abc import Callable, Sequence

import numpy as np

from dlt.engine.device import Tensor, shared_floats

import theano.tensor as T
from theano.tensor.signal.pool import pool_2d

HIDDEN_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": T.tanh,
    "sigmoid": T.nnet.sigmoid,
    "relu": lambda a: T.maximum(a, 0),
}
ACTIVATIONS = {**HIDDEN_ACTIVATIONS, "softmax": T.nnet.softmax}


def glorot_uniform(
    rng: np.random.RandomState, shape: tuple[int, ...], fan_in: int, fan_out: int
) -> np.ndarray:
    """Weights that keep activations and gradients at one scale (Glorot and Bengio, 2010)."""
    bound = np.sqrt(6 / (fan_in + fan_out))
    return rng.uniform(-bound, bound, shape)


class Dense:
    """activation(xW + b), from (rows, n_in) to (rows, n_out). `W` has shape (n_in, n_out)."""

    def __init__(self, W: np.ndarray, activation: str) -> None:
        self.W = shared_floats(W, "W")
        self.b = shared_floats(np.zeros(W.shape[1]), "b")
        self.n_in, self.n_out = W.shape
        self.activation = activation

    def scores(self, x: Tensor) -> Tensor:
        return T.dot(x, self.W) + self.b

    def __call__(self, x: Tensor) -> Tensor:
        return ACTIVATIONS[self.activation](self.scores(x))


def hidden_layer(rng: np.random.RandomState, n_in: int, n_out: int, activation: str) -> Dense:
    """A dense layer with random weights."""
    # The sigmoid's slope at zero is a quarter of tanh's.
    gain = 4 if activation == "sigmoid" else 1
    return Dense(gain * glorot_uniform(rng, (n_in, n_out), n_in, n_out), activation)


def softmax_layer(n_in: int, n_classes: int) -> Dense:
    """A dense layer of class probabilities. Its loss is convex, so it can start at zero."""
    return Dense(np.zeros((n_in, n_classes)), "softmax")


class ConvPool:
    """activation(maxpool(x ∗ W) + b), from images of `in_shape` to images of `out_shape`.

    Images come and go flattened in (channel, row, column) order. `W` has shape
    (filters, channels, 5, 5) and pooling is 2×2; both shrink to fit a smaller image.
    """

    def __init__(
        self,
        rng: np.random.RandomState,
        in_shape: tuple[int, ...],
        n_filters: int,
        activation: str,
    ) -> None:
        channels, *sides = in_shape
        self.pool = tuple(min(2, side) for side in sides)
        window = [min(5, max(1, side - 1)) for side in sides]
        pooled = [(s - w + 1) // p for s, w, p in zip(sides, window, self.pool, strict=True)]
        area = window[0] * window[1]
        fan_in, fan_out = channels * area, n_filters * area // (self.pool[0] * self.pool[1])
        W = glorot_uniform(rng, (n_filters, channels, *window), fan_in, fan_out)
        self.W = shared_floats(W, "W")
        self.b = shared_floats(np.zeros(n_filters), "b")
        self.in_shape, self.out_shape = in_shape, (n_filters, *pooled)
        self.activation = activation

    def __call__(self, x: Tensor) -> Tensor:
        images = T.unbroadcast(x.reshape((x.shape[0], *self.in_shape)), 1, 2, 3)
        pooled = pool_2d(T.nnet.conv2d(images, self.W), self.pool, ignore_border=True)
        return ACTIVATIONS[self.activation](pooled + self.b.dimshuffle("x", 0, "x", "x")).flatten(2)


Layer = Callable[[Tensor], Tensor]


def through(layers: Sequence[Layer], x: Tensor) -> Tensor:
    """`x` after each of `layers` in turn."""
    for layer in layers:
        x = layer(x)
    return x
