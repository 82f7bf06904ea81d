"""The classes to build a model from. A model states graphs, and never trains itself."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dlt import losses, metrics
from dlt.data.arrays import as_numbers, finite_range
from dlt.data.inputs import check_width
from dlt.data.schema import Schema
from dlt.data.sequences import Sequences
from dlt.data.split import Rows, Split
from dlt.engine.device import Shared, Tensor, shared_floats
from dlt.errors import DltError
from dlt.expectations import Expectations, check_class_count
from dlt.fitting import Fitted, fitted_to, input_of, note_fitted
from dlt.inference import Predictor
from dlt.layers.layer import Layer, Sequential, apply, inferred, parts, role_of, state, updates_of
from dlt.objective import Objective

import theano
import theano.tensor as T


class Model(Sequential):
    """A layer that also has an objective, and runs on arrays.

    Give it a list of layers, or subclass it and write `__call__(self, x, training=False)`.
    A subclass that does not take flat rows sets `input_shape`, such as (1, 28, 28).
    """

    def objective(self) -> Objective:
        """The graph to hand to `dlt.train`."""
        raise DltError(
            f"{type(self).__name__} has no objective; define one, "
            "or build on dlt.ClassificationModel or dlt.RegressionModel"
        )

    def inputs(self) -> list[Tensor]:
        """New symbols for a minibatch: `[x]`, or `[x, mask]` for sequences."""
        dtype = self.input_dtype or theano.config.floatX
        x = T.TensorType(dtype, [False] * (1 + len(self.input_shape)))("x")
        return [x, T.matrix("mask")] if self.takes_mask else [x]

    def output(self, x: Tensor, mask: Tensor = None) -> Tensor:
        """What the model makes of `x` in inference."""
        return apply(self, x, False, mask)

    def predict(self, x: Rows | Split) -> np.ndarray:
        """The output for raw input, scaled as the training data was, or for a split."""
        return self.run(self.output, x)

    def run(self, method: Callable[..., Tensor], x: Rows | Split) -> np.ndarray:
        """The value of one of the model's symbolic methods, for raw input or a split."""
        return self._current().run(method, x)

    def prepare(self, x: Rows | Split) -> np.ndarray:
        """Raw input, or a split, as the array that the model's graph takes."""
        return self._current().rows(x)

    @inferred
    def expects(self) -> Expectations:
        """The data that the model can work on, for its `Objective`."""
        shape = tuple(self.input_shape)
        return Expectations(type(self).__name__, shape, self.input_range, self.takes_mask)

    @inferred
    def n_in(self) -> int | None:
        """The number of values in a row of input, if that is fixed."""
        return self.expects.width

    @property
    def schema(self) -> Schema | None:
        """How raw input becomes the model's rows, and its classes the user's labels.

        It is that of the first `Dataset` that the model learnt from, and None for plain arrays.
        """
        return self._current().schema

    @schema.setter
    def schema(self, schema: Schema | None) -> None:
        expects = self.expects
        if schema and expects.width:
            check_width(schema.n_features, expects.width, "its schema")
        if expects.n_classes:
            check_class_count(schema, expects.n_classes, "its schema")
        note_fitted(self.params, replace(fitted_to(self.params) or Fitted(), schema=schema))
        if schema and input_of(self).schema is None:  # a part of another model now stands alone
            for first in self.variables[:1]:
                first.tag.reads_data = True

    def _current(self) -> Predictor:
        """The compiled functions, made afresh if the model has been edited or has met its data."""
        predictor = self.__dict__.get("_predictor")
        if predictor is None or not predictor.is_current():
            predictor = self._predictor = Predictor(self, self.inputs(), self.expects)
            predictor.watch(self)
        return predictor

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_predictor"}


class ClassificationModel(Model):
    """A model whose output is P(Y | x), with the classes along its last axis."""

    def p_y_given_x(self, x: Tensor, mask: Tensor = None) -> Tensor:
        """Class probabilities, (rows, n_classes)."""
        return self.output(x, mask)

    def y_pred(self, x: Tensor, mask: Tensor = None) -> Tensor:
        """The most probable class of each row, (rows,)."""
        return T.argmax(self.p_y_given_x(x, mask), axis=-1)

    def negative_log_likelihood(self, x: Tensor, y: Tensor) -> Tensor:
        """The mean of −log P(Y = y | x), a scalar."""
        return losses.negative_log_likelihood(self.p_y_given_x(x), y)

    def errors(self, x: Tensor, y: Tensor) -> Tensor:
        """The fraction of rows classified wrongly, a scalar."""
        return losses.zero_one_loss(self.p_y_given_x(x), y)

    def cost(self, p: Tensor, y: Tensor, weights: Tensor = None) -> Tensor:
        """What training minimises, penalties aside, given its probabilities `p` of the classes."""
        return losses.negative_log_likelihood(p, y, weights)

    def objective(
        self, l1: float = 0, l2: float = 0, class_weight: ArrayLike | None = None
    ) -> Objective:
        """Minimise NLL + l1 · Σ|W| + l2 · ΣW², and validate on the fraction of wrong labels.

        `class_weight` has a factor for each class, for the NLL of the labels of that class.
        """
        inputs = self.inputs()
        if type(self).p_y_given_x is not ClassificationModel.p_y_given_x:
            raise DltError("training uses __call__(self, x, training); put P(Y | x) there")
        p, (p_in_training, params) = self.p_y_given_x(*inputs), _in_training(self, *inputs)
        if p.ndim < 2:
            raise DltError("a classifier's output must have a probability for each class")
        y = T.TensorType("int32", [False] * (p.ndim - 1))("y")
        weights = _step_weights(inputs) if self.takes_mask and y.ndim == 2 else None
        # With a label for each token, the share of wrong ones is not a mean over rows.
        metric = None if weights is None else metrics.error
        if class_weight is not None:
            of_classes = self._class_weights(class_weight)[y.flatten()].reshape(y.shape, y.ndim)
            weights = of_classes if weights is None else weights * of_classes
        cost = self.cost(p_in_training, y, weights)
        return Objective(
            [*inputs, y],
            losses.penalised(cost, [W for W in self.weights if W in params], l1, l2),
            params,
            score=losses.zero_one_loss(p, y),
            loss=losses.negative_log_likelihood(p, y, weights),
            prediction=self.y_pred(*inputs),
            metric=metric,
            expects=self.expects,
        )

    def predict(self, x: Rows | Split) -> Any:
        """The user's own labels, (rows,), for raw rows, images, texts, a data frame or a split.

        Raw input is scaled as the training data was. Tags for each word come as `Sequences`.
        """
        predictor = self._current()
        indices = predictor.run(self.y_pred, x)
        labels = predictor.schema.labels if predictor.schema else None
        if labels is not None and isinstance(indices, Sequences):
            return Sequences.cut(labels[indices.values], indices.lengths)
        return indices if labels is None else labels[indices]

    def predict_proba(self, x: Rows | Split) -> np.ndarray:
        """Probabilities, (rows, n_classes), in the order of `classes`. `x` is as for `predict`."""
        return self.run(self.p_y_given_x, x)

    @inferred
    def n_classes(self) -> int | None:
        """How many outputs the softmax has, if the last layer tells."""
        last = (getattr(self, "layers", None) or [None])[-1]
        return getattr(last, "n_out", None)

    @inferred
    def classes(self) -> np.ndarray:
        """The user's label for each output, (n_classes,)."""
        schema = self.schema
        if schema and schema.labels is not None:
            return schema.labels
        return np.arange(self.n_classes or len(schema.classes if schema else ()))

    @inferred
    def expects(self) -> Expectations:
        """The data that the model can work on, for its `Objective`."""
        return replace(super().expects, classifies=True, n_classes=self.n_classes)

    def _class_weights(self, class_weight: ArrayLike) -> Shared:
        if isinstance(class_weight, str):
            raise DltError("class_weight takes numbers, such as dlt.balanced_weights(data.train)")
        weights = as_numbers(class_weight, "the class weights")
        fits = weights.ndim == 1 and len(weights) == (self.n_classes or len(weights))
        if not (fits and np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise DltError(f"each class needs a weight of zero or more, unlike {weights.tolist()}")
        return shared_floats(weights, "class weights")


class RegressionModel(Model):
    """A model whose output, (rows, n_out), is a quantity: centre + spread · output."""

    centre: Shared
    spread: Shared

    def __new__(cls, *arguments: Any, **keywords: Any) -> "RegressionModel":
        model = super().__new__(cls)  # so that a subclass need not call this class's constructor
        model.centre, model.spread = state([0], "centre"), state([1], "spread")
        return model

    def standardise(self, y: ArrayLike) -> None:
        """Let the layers work in units in which the targets `y` have mean 0 and variance 1."""
        y = as_numbers(y, "the targets").astype("float64")
        finite_range(y, "the targets", theano.config.floatX)
        y = y.reshape(-1, y.shape[-1] if y.ndim > 1 else 1)
        spread = np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1)
        self.centre.set_value(y.mean(axis=0).astype(self.centre.dtype))
        self.spread.set_value(spread.astype(self.spread.dtype))

    def y_pred(self, x: Tensor, mask: Tensor = None) -> Tensor:
        """The quantity, in the units of the targets."""
        output = self.output(x, mask)
        centre, spread = self._units(output)
        return centre + spread * output

    def objective(self, l1: float = 0, l2: float = 0) -> Objective:
        """Minimise the mean squared error + l1 · Σ|W| + l2 · ΣW², and validate on its root."""
        inputs = self.inputs()
        output, (in_training, params) = self.output(*inputs), _in_training(self, *inputs)
        y = T.TensorType(theano.config.floatX, [False] * output.ndim)("y")
        centre, spread = self._units(output)
        weights = _step_weights(inputs)[:, :, None] if self.takes_mask and y.ndim == 3 else None
        error = losses.squared_error(in_training, (y - centre) / spread, weights)
        return Objective(
            [*inputs, y],
            losses.penalised(error, [W for W in self.weights if W in params], l1, l2),
            params,
            loss=losses.squared_error(output, (y - centre) / spread, weights),
            prediction=self.y_pred(*inputs),
            metric=metrics.rmse,
            expects=self.expects,
        )

    def predict(self, x: Rows | Split) -> np.ndarray:
        """The quantity, (rows,), or (rows, n_out) for several, given raw input or a split."""
        values = self.run(self.y_pred, x)
        return (
            values[:, 0] if isinstance(values, np.ndarray) and values.shape[1:] == (1,) else values
        )

    def _units(self, output: Tensor) -> tuple[Tensor, Tensor]:
        """The centre and the spread, which may be one number each or one for each output."""
        if len(self.centre.get_value()) > 1 and output.ndim > 1:
            return self.centre, self.spread
        return self.centre[0], self.spread[0]


def _in_training(model: Model, x: Tensor, mask: Tensor = None) -> tuple[Tensor, list[Shared]]:
    """The output in training, and the parameters behind it. Raises if it would go wrong unseen."""
    output, name = apply(model, x, True, mask), type(model).__name__
    used, owned = theano.gof.graph.inputs([output]), model.variables
    if strays := [v for v in used if role_of(v) and v not in owned]:
        raise DltError(
            f"{name} uses the variable {strays[0]}, which would be neither trained nor saved; "
            "keep its layer in an attribute, a list or a dictionary of the model"
        )
    layers = [part for part in parts(model) if isinstance(part, Layer)]
    frozen = [part for layer in layers if vars(layer).get("params") == [] for part in parts(layer)]
    two_ways = [layer for layer in layers if getattr(layer, "acts_in_training", False)]
    acted = updates_of(output) or any(hasattr(variable, "default_update") for variable in used)
    if not acted and (idle := [layer for layer in two_ways if all(layer is not f for f in frozen)]):
        raise DltError(
            f"the {type(idle[0]).__name__} of {name} is never told that it is training; "
            "call it as layer(x, training), or freeze it with layer.params = []"
        )
    return output, [param for param in model.params if param in used]


def _step_weights(inputs: list[Tensor]) -> Tensor:
    """Weights that turn a mean over padded steps into the mean of each row's mean."""
    _, mask = inputs
    return mask / T.mean(mask, axis=1, keepdims=True)
