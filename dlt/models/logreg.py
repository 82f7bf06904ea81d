"""Logistic regression.

P(Y = k | x) = softmax(xW + b)ₖ
y_pred       = argmaxₖ P(Y = k | x)
cost         = −mean(log P(Y = y | x)), the negative log-likelihood of losses.py
"""

import numpy as np

from dlt.engine.device import Shared, Tensor
from dlt.layers import parameter
from dlt.layers.dense import class_shape
from dlt.model import ClassificationModel

import theano.tensor as T


class LogisticRegression(ClassificationModel):
    """P(Y | x) = softmax(xW + b), with `W` of shape (n_in, n_classes) and `b` of (n_classes,)."""

    W: Shared
    b: Shared
    input_shape: tuple[int]
    n_classes: int

    def __init__(self, n_in: int, n_classes: int) -> None:
        n_in, self.n_classes = class_shape(n_in, n_classes)
        self.input_shape = (n_in,)
        self.W = parameter(np.zeros((n_in, n_classes)), "W")
        self.b = parameter(np.zeros(n_classes), "b")

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        return T.nnet.softmax(T.dot(x, self.W) + self.b)

    def y_pred(self, x: Tensor, mask: Tensor = None) -> Tensor:
        """The most probable class of each row, (rows,)."""
        return T.argmax(self(x), axis=1)
