"""What all classifiers share: layers that end in a softmax, and the losses on it."""

import numpy as np
from numpy.typing import ArrayLike

from dlt import losses
from dlt.data.inputs import check_width
from dlt.data.schema import listing
from dlt.data.split import Split
from dlt.engine.device import Shared, Tensor, shared_floats
from dlt.errors import DltError, real_number, whole_number
from dlt.layers import ConvPool, Dense, hidden_layer, softmax_layer, through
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
        """How many outputs the softmax has."""
        return self.settings["n_classes"]

    @property
    def classes(self) -> np.ndarray:
        """The user's label for each output, (n_classes,)."""
        labels = None if self._schema is None else self._schema.labels
        return np.arange(self.n_classes) if labels is None else labels

    def p_y_given_x(self, x: Tensor) -> Tensor:
        """Class probabilities, (rows, n_classes)."""
        return through(self.layers, x)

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

    def predict(self, x: ArrayLike | Split) -> np.ndarray:
        """The user's own labels, (rows,), for raw rows, images, a data frame or a split.

        Rows have shape (rows, n_in). They are scaled as the training data was.
        """
        indices = self._apply("y_pred", x)
        labels = None if self._schema is None else self._schema.labels
        return indices if labels is None else labels[indices]

    def predict_proba(self, x: ArrayLike | Split) -> np.ndarray:
        """Probabilities, (rows, n_classes), in the order of `classes`. `x` is as for `predict`."""
        return self._apply("p_y_given_x", x)

    def accept(self, split: Split) -> None:
        check_width(split.n_features, self.n_in, split.name)
        labels = split.labels()
        self._check_classes(split)
        (strays,) = np.nonzero((labels < 0) | (labels >= self.n_classes))
        if len(strays):
            raise DltError(
                f"the model's classes are 0 to {self.n_classes - 1}, "
                f"but row {strays[0]} of {split.name} has the label {labels[strays[0]]}"
            )
        super().accept(split)

    def _check_classes(self, split: Split) -> None:
        theirs = split.schema.class_names if split.schema else []
        ours = self._schema.class_names if self._schema else []
        if split.schema and split.schema.labels is not None and len(theirs) != self.n_classes:
            raise DltError(
                f"the model has {self.n_classes} classes, but {split.name} has {len(theirs)}"
            )
        if any(a != b for a, b in zip(ours, theirs, strict=False)):
            raise DltError(
                f"the model's classes are {listing(ours)}, but {split.name} has {listing(theirs)}"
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
