"""The convolutional network, after LeCun's LeNet-5.

hᵏ       = s(maxpool(x ∗ Wᵏ) + bₖ), a feature map for each filter k; the tutorial does this twice
h        = s(hW + b), on all the maps as one vector
P(Y | x) = softmax(hW + b)
cost     = −mean(log P(Y = y | x)), the negative log-likelihood of losses.py
"""

import math
from collections.abc import Sequence

from dlt.errors import whole_numbers
from dlt.layers import ConvPool, Softmax
from dlt.layers.activations import Activation
from dlt.layers.initial import generator
from dlt.model import ClassificationModel
from dlt.models.mlp import hidden_layers


class LeNet(ClassificationModel):
    """A convolution and max-pooling for each count in `filters`, then a multilayer perceptron.

    `image_shape` is (channels, height, width) or (height, width). Each row of the data is one
    image, as it is or flattened in that order. `dropout` applies to the dense hidden layers.
    """

    def __init__(
        self,
        image_shape: Sequence[int] = (1, 28, 28),
        n_classes: int = 10,
        filters: int | Sequence[int] = (20, 50),
        hidden: int | Sequence[int] = (500,),
        activation: Activation = "tanh",
        seed: int = 23455,
        dropout: float = 0,
    ) -> None:
        rng = generator(seed)
        shape = (1, *image_shape) if len(image_shape) == 2 else image_shape
        self.layers = []
        for n_maps in whole_numbers("the number of filters", filters):
            self.layers.append(ConvPool(rng, shape, n_maps, activation))  # s(maxpool(x ∗ W) + b)
            shape = self.layers[-1].out_shape
        dense, n_top = hidden_layers(rng, math.prod(shape), hidden, activation, dropout)
        self.layers += dense  # h = s(hW + b)
        self.layers.append(Softmax(n_top, n_classes))  # P(Y | x) = softmax(hW + b)
