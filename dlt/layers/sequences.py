"""Layers for sequences, (rows, time, features).

The `mask`, (rows, time), is 1 where a row has a value and 0 in the padding after its end.
"""

from collections.abc import Callable

import numpy as np

from dlt.engine.device import Shared, Tensor
from dlt.errors import DltError, whole_number
from dlt.layers.activations import Activation, activate, checked
from dlt.layers.dense import affine
from dlt.layers.initial import Rng, generator, glorot_uniform, orthogonal
from dlt.layers.layer import Layer, Shape, inferred, parameter, shape_of

import theano
import theano.tensor as T
from theano.tensor.nnet import sigmoid


class Embedding(Layer):
    """Row i of `W` for the token i: from whole numbers, (rows, time), to (rows, time, size)."""

    W: Shared
    takes_mask = True
    input_dtype = "int32"

    def __init__(self, rng: Rng, n_tokens: int, size: int) -> None:
        shape = whole_number("the number of tokens", n_tokens), whole_number("the size", size)
        self.W = parameter(generator(rng).uniform(-0.2, 0.2, shape), "W")

    def __call__(self, x: Tensor, training: bool = False, mask: Tensor = None) -> Tensor:
        shape = [x.shape[axis] for axis in range(x.ndim)]
        return self.W[x.flatten()].reshape((*shape, self.W.shape[1]))

    @inferred
    def input_range(self) -> tuple[int, int]:
        """The first and the last token."""
        return 0, shape_of(self.W)[0] - 1


class WindowEmbedding(Embedding):
    """The embeddings of the `window` tokens around each, side by side: (rows, time, window · size).

    An extra last row of `W` stands for what lies beyond either end of a sequence.
    """

    window: int

    def __init__(self, rng: Rng, n_tokens: int, size: int, window: int) -> None:
        super().__init__(rng, whole_number("the number of tokens", n_tokens) + 1, size)
        self.window = whole_number("the window", window)
        if window % 2 == 0:
            raise DltError(f"a window has a word in its middle, so its size is odd, not {window}")

    def __call__(self, x: Tensor, training: bool = False, mask: Tensor = None) -> Tensor:
        (rows, time), beyond = x.shape, np.array(shape_of(self.W)[0] - 1, x.dtype)
        ends = T.alloc(beyond, rows, self.window // 2)
        tokens = T.concatenate([ends, T.switch(_or_ones(mask, x), x, beyond), ends], axis=1)
        windows = T.stack([tokens[:, i : i + time] for i in range(self.window)], axis=2)
        return self.W[windows.flatten()].reshape((rows, time, self.window * self.W.shape[1]))

    @inferred
    def input_range(self) -> tuple[int, int]:
        """The first and the last token."""
        return 0, shape_of(self.W)[0] - 2


class Recurrence(Layer):
    """What the recurrent layers share. `W` weighs the input, and `U` the previous output."""

    W: Shared
    U: Shared
    b: Shared
    takes_mask = True

    def __init__(self, rng: Rng, n_in: int, n_out: int, blocks: int) -> None:
        rng = generator(rng)
        shape = whole_number("the number of inputs", n_in), whole_number("a layer's size", n_out)
        W = [glorot_uniform(rng, shape, *shape) for _ in range(blocks)]
        U = [orthogonal(rng, n_out) for _ in range(blocks)]
        self.W, self.U = parameter(np.hstack(W), "W"), parameter(np.hstack(U), "U")
        self.b = parameter(np.zeros(blocks * n_out), "b")

    @inferred
    def input_shape(self) -> Shape:
        """Sequences of any length."""
        return None, shape_of(self.W)[0]

    def _recur(
        self, step: Callable[..., list[Tensor]], x: Tensor, mask: Tensor, first: list[Tensor]
    ) -> Tensor:
        """The first state after each `step(xₜW + b, *states)`. In the padding the states stay."""

        def masked(a: Tensor, real: Tensor, *states: Tensor) -> list[Tensor]:
            pairs = zip(step(a, *states), states, strict=True)
            return [T.switch(real[:, None], new, old) for new, old in pairs]

        inputs = affine(x.dimshuffle(1, 0, 2), self.W, self.b)
        first = [T.unbroadcast(T.alloc(s, x.shape[0], self.U.shape[0]), 0, 1) for s in first]
        states, _ = theano.scan(masked, [inputs, _or_ones(mask, x).T], first, return_list=True)
        return states[0].dimshuffle(1, 0, 2)


class Elman(Recurrence):
    """hₜ = activation(xₜW + hₜ₋₁U + b), from a learnt `h0`. It returns every hₜ."""

    h0: Shared
    activation: Activation

    def __init__(self, rng: Rng, n_in: int, n_out: int, activation: Activation = "tanh") -> None:
        super().__init__(rng, n_in, n_out, blocks=1)
        self.h0 = parameter(np.zeros(n_out), "h0")
        self.activation = checked(activation)

    def __call__(self, x: Tensor, training: bool = False, mask: Tensor = None) -> Tensor:
        def step(a: Tensor, h: Tensor) -> list[Tensor]:
            return [activate(self.activation, a + T.dot(h, self.U))]

        return self._recur(step, x, mask, [self.h0])


class LSTM(Recurrence):
    """Long short-term memory without peepholes (Gers and others, 2000). It returns every hₜ.

    `W`, `U` and `b` each hold four blocks: the input, forget and output gates, and the candidate.
    """

    def __init__(self, rng: Rng, n_in: int, n_out: int) -> None:
        super().__init__(rng, n_in, n_out, blocks=4)

    def __call__(self, x: Tensor, training: bool = False, mask: Tensor = None) -> Tensor:
        n, zero = shape_of(self.U)[0], np.zeros((), theano.config.floatX)

        def step(a: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
            a = a + T.dot(h, self.U)
            i, f, o, candidate = (a[:, block * n : (block + 1) * n] for block in range(4))
            c = sigmoid(f) * c + sigmoid(i) * T.tanh(candidate)
            h = sigmoid(o) * T.tanh(c)
            return [h, c]

        return self._recur(step, x, mask, [zero, zero])


class MeanOverTime(Layer):
    """The mean of each sequence, from (rows, time, features) to (rows, features)."""

    takes_mask = True
    input_shape = (None, None)

    def __call__(self, x: Tensor, training: bool = False, mask: Tensor = None) -> Tensor:
        real = _or_ones(mask, x)[:, :, None]
        return T.sum(real * x, axis=1) / T.sum(real, axis=1)


class LastStep(Layer):
    """The last value of each sequence, from (rows, time, features) to (rows, features)."""

    takes_mask = True
    input_shape = (None, None)

    def __call__(self, x: Tensor, training: bool = False, mask: Tensor = None) -> Tensor:
        lengths = T.sum(_or_ones(mask, x), axis=1)
        last = T.eq(T.arange(1, x.shape[1] + 1), lengths[:, None])
        return T.sum(last[:, :, None] * x, axis=1)


def _or_ones(mask: Tensor, x: Tensor) -> Tensor:
    return T.ones((x.shape[0], x.shape[1]), theano.config.floatX) if mask is None else mask
