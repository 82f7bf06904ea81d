"""The multilayer perceptron.

h        = s(xW⁽¹⁾ + b⁽¹⁾), where s is tanh in the tutorial
P(Y | x) = softmax(hW⁽²⁾ + b⁽²⁾)
cost     = −mean(log P(Y = y | x)) + l1 · Σ|W| + l2 · ΣW², from losses.py
"""

from collections.abc import Sequence

from dlt.errors import whole_numbers
from dlt.layers import Dense, Dropout, Softmax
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
        rng = generator(seed)
        self.layers = []
        for n_out in whole_numbers("a hidden layer's size", hidden):
            self.layers.append(Dense(rng, n_in, n_out, activation))  # h = s(xW + b)
            if dropout:
                self.layers.append(Dropout(rng, dropout))
            n_in = n_out
        self.layers.append(Softmax(n_in, n_classes))  # P(Y | x) = softmax(hW + b)
