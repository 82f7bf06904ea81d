"""The multilayer perceptron.

h        = s(xW⁽¹⁾ + b⁽¹⁾), where s is tanh in the tutorial
P(Y | x) = softmax(hW⁽²⁾ + b⁽²⁾)
cost     = −mean(log P(Y = y | x)) + l1 · Σ|W| + l2 · ΣW², from losses.py
"""

from collections.abc import Sequence

from numpy.random import RandomState

from dlt.errors import whole_numbers
from dlt.layers import Dense, Dropout, Layer, Softmax
from dlt.layers.activations import Activation
from dlt.layers.initial import generator
from dlt.model import ClassificationModel


class MLP(ClassificationModel):
    """h = activation(xW + b) for each size in `hidden`, then logistic regression on h.

    `MLP(784, [500], 10)` is the tutorial's. `dropout` is the share of each h to drop in training.
    """

    def __init__(
        self,
        n_in: int,
        hidden: int | Sequence[int],
        n_classes: int,
        activation: Activation = "tanh",
        seed: int = 1234,
        dropout: float = 0,
    ) -> None:
        self.layers, n_top = hidden_layers(generator(seed), n_in, hidden, activation, dropout)
        self.layers.append(Softmax(n_top, n_classes))  # P(Y | x) = softmax(hW + b)


def hidden_layers(
    rng: RandomState, n_in: int, sizes: int | Sequence[int], activation: Activation, dropout: float
) -> tuple[list[Layer], int]:
    """A dense layer for each of `sizes`, and the width of the last."""
    layers: list[Layer] = []
    for n_out in whole_numbers("a hidden layer's size", sizes):
        layers.append(Dense(rng, n_in, n_out, activation))  # h = s(xW + b)
        if dropout:
            layers.append(Dropout(rng, dropout))
        n_in = n_out
    return layers, n_in
