"""The convolutional network, after LeCun's LeNet-5."""

import math
from collections.abc import Sequence

import numpy as np

from dlt.errors import DltError, one_of, random_seed
from dlt.layers import HIDDEN_ACTIVATIONS, ConvPool
from dlt.models.classifier import SoftmaxClassifier, dense_layers
from dlt.models.model import layer_sizes


class LeNet(SoftmaxClassifier):
    """A convolution and max-pooling for each count in `filters`, then a multilayer perceptron.

    `image_shape` is (channels, height, width) or (height, width). Each row of the data is one
    image, flattened in that order.
    """

    def __init__(
        self,
        image_shape: Sequence[int] = (1, 28, 28),
        n_classes: int = 10,
        filters: int | Sequence[int] = (20, 50),
        hidden: int | Sequence[int] = (500,),
        activation: str = "tanh",
        seed: int = 23455,
    ) -> None:
        shape = layer_sizes("each side of the image", image_shape)
        if len(shape) not in (2, 3):
            raise DltError(f"the image shape must be (channels, height, width), not {shape}")
        shape = (1, *shape)[-3:]
        filters = layer_sizes("the number of filters", filters)
        hidden = layer_sizes("a hidden layer's size", hidden)
        super().__init__(
            math.prod(shape),
            image_shape=shape,
            n_classes=n_classes,
            filters=filters,
            hidden=hidden,
            activation=one_of("the activation", activation, HIDDEN_ACTIVATIONS),
            seed=seed,
        )
        rng = np.random.RandomState(random_seed(seed))
        self.layers = []
        for n_filters in filters:
            layer = ConvPool(rng, shape, n_filters, activation)
            self.layers.append(layer)
            shape = layer.out_shape
        self.layers += dense_layers(rng, math.prod(shape), hidden, n_classes, activation)
