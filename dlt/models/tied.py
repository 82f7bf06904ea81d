"""What autoencoders and the RBM share: one weight matrix, used upwards and downwards."""

import numpy as np
from numpy.typing import ArrayLike

from dlt.data.arrays import finite_range
from dlt.data.split import Split
from dlt.engine.device import Shared, Tensor, shared_floats
from dlt.errors import random_seed, whole_number
from dlt.layers import Dense, hidden_layer
from dlt.models.model import Model

import theano
import theano.tensor as T


class TiedWeights(Model):
    """`n_visible` and `n_hidden` sigmoid units, joined by `W` of shape (n_visible, n_hidden).

    A stack passes its own `layer`, so that pre-training changes the classifier's weights.
    """

    binary_inputs = True

    def __init__(
        self, n_visible: int, n_hidden: int, seed: int = 123, *, layer: Dense | None = None
    ) -> None:
        super().__init__(n_visible, n_visible=n_visible, n_hidden=n_hidden, seed=seed)
        whole_number("the number of hidden units", n_hidden)
        rng = np.random.RandomState(random_seed(seed))
        self.sampler_seed = rng.randint(2**30)
        self.layer = layer or hidden_layer(rng, n_visible, n_hidden, "sigmoid")
        self.W, self.b_hidden = self.layer.W, self.layer.b
        self.b_visible = shared_floats(np.zeros(n_visible), "b_visible")

    @property
    def params(self) -> list[Shared]:
        return [self.W, self.b_hidden, self.b_visible]

    def hidden_means(self, v: Tensor) -> Tensor:
        """sigmoid(vW + b_hidden), from (rows, n_visible) to (rows, n_hidden)."""
        return self.layer(v)

    def visible_scores(self, h: Tensor) -> Tensor:
        """hWᵀ + b_visible, from (rows, n_hidden) to (rows, n_visible)."""
        return T.dot(h, self.W.T) + self.b_visible

    def reconstruction(self, v: Tensor) -> Tensor:
        """The visible means after one pass up and down, (rows, n_visible)."""
        return T.nnet.sigmoid(self.visible_scores(self.hidden_means(v)))

    def encode(self, x: ArrayLike | Split) -> np.ndarray:
        """Hidden activations, (rows, n_hidden), for an array of shape (rows, n_visible)."""
        return self._apply("hidden_means", x)

    def reconstruct(self, x: ArrayLike | Split) -> np.ndarray:
        """The model's copy, (rows, n_visible), of an array of that shape."""
        return self._apply("reconstruction", x)

    def _rows(self, x: ArrayLike | Split) -> np.ndarray:
        rows = super()._rows(x)
        if len(rows):
            self._check_range(*finite_range(rows, "the input", theano.config.floatX), "the input")
        return rows
