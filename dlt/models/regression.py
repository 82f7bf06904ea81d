"""The first two chapters with a quantity as the label.

ŷ    = xW + b, or hW + b after hidden layers h = s(xW + b)
cost = mean((ŷ − y)²) + l1 · Σ|W| + l2 · ΣW², from losses.py
"""

from collections.abc import Sequence

import numpy as np

from dlt.engine.device import Shared, Tensor
from dlt.errors import whole_number
from dlt.layers import Dense, parameter
from dlt.layers.activations import Activation
from dlt.layers.initial import generator
from dlt.model import RegressionModel
from dlt.models.mlp import hidden_layers

import theano.tensor as T


class LinearRegression(RegressionModel):
    """ŷ = xW + b, with `W` of shape (n_in, n_out) and `b` of (n_out,)."""

    W: Shared
    b: Shared
    input_shape: tuple[int]

    def __init__(self, n_in: int, n_out: int = 1) -> None:
        self.input_shape = (whole_number("the number of inputs", n_in),)
        self.W = parameter(np.zeros((n_in, whole_number("the number of outputs", n_out))), "W")
        self.b = parameter(np.zeros(n_out), "b")

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        return T.dot(x, self.W) + self.b


class MLPRegression(RegressionModel):
    """h = activation(xW + b) for each size in `hidden`, then linear regression on h."""

    def __init__(
        self,
        n_in: int,
        hidden: int | Sequence[int],
        n_out: int = 1,
        activation: Activation = "tanh",
        seed: int = 1234,
        dropout: float = 0,
    ) -> None:
        rng = generator(seed)
        self.layers, n_top = hidden_layers(rng, n_in, hidden, activation, dropout)  # h = s(xW + b)
        self.layers.append(Dense(rng, n_top, n_out))  # ŷ = hW + b
