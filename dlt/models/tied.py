"""What autoencoders and the RBM share: one weight matrix, used upwards and downwards."""

import numpy as np
from numpy.typing import ArrayLike

from dlt.data.split import Split
from dlt.engine.device import Shared, Tensor
from dlt.errors import whole_number
from dlt.layers import Dense, parameter
from dlt.layers.initial import generator
from dlt.model import Model

import theano.tensor as T
from theano.tensor.nnet import sigmoid


class TiedWeights(Model):
    """`n_visible` and `n_hidden` sigmoid units, joined by `W` of shape (n_visible, n_hidden).

    A stack passes its own `layer`, so that pre-training changes the classifier's weights.
    """

    W: Shared
    b_hidden: Shared
    b_visible: Shared
    input_shape: tuple[int]
    seed: int  # of the sampling
    input_range = (0, 1)  # the inputs are read as probabilities

    def __init__(
        self, n_visible: int, n_hidden: int, seed: int = 123, *, layer: Dense | None = None
    ) -> None:
        rng = generator(seed)
        self.seed = rng.randint(2**30)
        n_hidden = whole_number("the number of hidden units", n_hidden)
        layer = layer or Dense(rng, n_visible, n_hidden, "sigmoid")
        self.W, self.b_hidden = layer.W, layer.b
        self.b_visible = parameter(np.zeros(n_visible), "b_visible")
        self.input_shape = (int(n_visible),)

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        return self.hidden_means(x)

    def hidden_scores(self, v: Tensor) -> Tensor:
        """vW + b_hidden, from (rows, n_visible) to (rows, n_hidden)."""
        return T.dot(v, self.W) + self.b_hidden

    def hidden_means(self, v: Tensor) -> Tensor:
        """sigmoid(vW + b_hidden), from (rows, n_visible) to (rows, n_hidden)."""
        return sigmoid(self.hidden_scores(v))

    def visible_scores(self, h: Tensor) -> Tensor:
        """hWᵀ + b_visible, from (rows, n_hidden) to (rows, n_visible)."""
        return T.dot(h, self.W.T) + self.b_visible

    def reconstruction(self, v: Tensor) -> Tensor:
        """The visible means after one pass up and down, (rows, n_visible)."""
        return sigmoid(self.visible_scores(self.hidden_means(v)))

    def encode(self, x: ArrayLike | Split) -> np.ndarray:
        """Hidden activations, (rows, n_hidden), for an array of shape (rows, n_visible)."""
        return self.run(self.hidden_means, x)

    def reconstruct(self, x: ArrayLike | Split) -> np.ndarray:
        """The model's copy, (rows, n_visible), of an array of that shape."""
        return self.run(self.reconstruction, x)
