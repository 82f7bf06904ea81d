"""The multilayer perceptron."""

from collections.abc import Sequence

import numpy as np

from dlt.errors import one_of, random_seed
from dlt.layers import HIDDEN_ACTIVATIONS
from dlt.models.classifier import SoftmaxClassifier, dense_layers
from dlt.models.model import layer_sizes


class MLP(SoftmaxClassifier):
    """h = activation(xW + b) for each size in `hidden`, then logistic regression on h.

    `MLP(784, [500], 10)` is the tutorial's. `activation` is "tanh", "sigmoid" or "relu".
    """

    def __init__(
        self,
        n_in: int,
        hidden: int | Sequence[int],
        n_classes: int,
        activation: str = "tanh",
        seed: int = 1234,
    ) -> None:
        hidden = layer_sizes("a hidden layer's size", hidden)
        activation = one_of("the activation", activation, HIDDEN_ACTIVATIONS)
        super().__init__(
            n_in, n_in=n_in, hidden=hidden, n_classes=n_classes, activation=activation, seed=seed
        )
        rng = np.random.RandomState(random_seed(seed))
        self.layers = [*dense_layers(rng, n_in, hidden, n_classes, activation)]
