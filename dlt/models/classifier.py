"""What all classifiers share: layers that end in a softmax, and the losses on it."""

import numpy as np
from numpy.typing import ArrayLike

from dlt import losses
from dlt.data.split import Split
from dlt.engine.device import Shared, Tensor, shared_floats
from dlt.errors import DltError, real_number, whole_number
from dlt.layers import ConvPool, Dense, hidden_layer, softmax_layer
from dlt.models.model import Model
from dlt.objective import Objective

import theano.tensor as T


class SoftmaxClassifier(Model):
    """`layers` in sequence. Symbolic `x` has shape (rows, n_in) and `y` has shape (rows,)."""

    layers: list[Dense | ConvPool]

    @property
    def params(self) -> list[Shared]:
        return [param for layer in self.layers for param in (layer.W, layer.b)]

    @property
    def weights(self) -> list[Shared]:
        """The parameters that penalties apply to: all but the biases."""
        return [layer.W for layer in self.layers]

    @property
    def n_classes(self) -> int:
        return self.settings["n_classes"]

    def p_y_given_x(self, x: Tensor) -> Tensor:
        """Class probabilities, (rows, n_classes)."""
        for layer in self.layers:
            x = layer(x)
        return x

    def y_pred(self, x: Tensor) -> Tensor:
        """The most probable class of each row, (rows,)."""
        return T.argmax(self.p_y_given_x(x), axis=1)

    def negative_log_likelihood(self, x: Tensor, y: Tensor) -> Tensor:
        """The mean of −log P(Y = y | x), a scalar."""
        return losses.negative_log_likelihood(self.p_y_given_x(x), y)

    def errors(self, x: Tensor, y: Tensor) -> Tensor:
        """The fraction of rows classified wrongly, a scalar."""
        return losses.zero_one_loss(self.p_y_given_x(x), y)

    def objective(self, l1: float = 0, l2: float = 0) -> Objective:
        """Minimise NLL + l1 · Σ|W| + l2 · ΣW², and validate on the zero-one loss."""
        x, y = T.matrix("x"), T.ivector("y")
        cost = self.negative_log_likelihood(x, y)
        # As shared variables, the coefficients can change without a new compilation.
        if real_number("l1", l1):
            cost += shared_floats(l1, "l1") * losses.l1_norm(self.weights)
        if real_number("l2", l2):
            cost += shared_floats(l2, "l2") * losses.squared_l2_norm(self.weights)
        return Objective([x, y], cost, self.params, score=self.errors(x, y), accept=self.accept)

    def predict(self, x: ArrayLike) -> np.ndarray:
        """Labels, (rows,), for an array of shape (rows, n_in) or a stack of images."""
        return self._apply("y_pred", x)

    def predict_proba(self, x: ArrayLike) -> np.ndarray:
        """Class probabilities, (rows, n_classes), for an array of shape (rows, n_in)."""
        return self._apply("p_y_given_x", x)

    def accept(self, split: Split) -> None:
        super().accept(split)
        labels = split.labels()
        (strays,) = np.nonzero((labels < 0) | (labels >= self.n_classes))
        if len(strays):
            raise DltError(
                f"the model's classes are 0 to {self.n_classes - 1}, "
                f"but row {strays[0]} of {split.name} has the label {labels[strays[0]]}"
            )


def dense_layers(
    rng: np.random.RandomState, n_in: int, hidden: tuple[int, ...], n_classes: int, activation: str
) -> list[Dense]:
    """A hidden layer for each size in `hidden`, then a softmax."""
    sizes = (n_in, *hidden)
    layers = [hidden_layer(rng, *pair, activation) for pair in zip(sizes, hidden, strict=False)]
    return [*layers, softmax_layer(sizes[-1], class_count(n_classes))]


def class_count(n_classes: int) -> int:
    return whole_number("the number of classes", n_classes, least=2)
