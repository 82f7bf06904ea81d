"""dlt's models as scikit-learn estimators."""

import copy
import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dlt.chapters.settings import table_optimizer
from dlt.data.split import Split
from dlt.errors import DltError, one_of, real_number, whole_number
from dlt.model import ClassificationModel, RegressionModel
from dlt.models.dbn import DBN
from dlt.models.lenet import LeNet
from dlt.models.logreg import LogisticRegression
from dlt.models.mlp import MLP
from dlt.models.regression import LinearRegression, MLPRegression
from dlt.models.sda import SdA
from dlt.training.loop import train
from dlt.training.settings import check_settings, default_rate

import theano

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
except ImportError as error:
    raise ImportError(
        "dlt.Classifier and dlt.Regressor need scikit-learn: pip install scikit-learn"
    ) from error
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

LEAST_EPOCHS, LEAST_STEPS = 15, 1000
TABLE_STEPS, TABLE_RATE = 3000, 0.003  # for an mlp on rows that are not images


class _Estimator(BaseEstimator):
    """The part of `fit` that does not depend on the kind of label."""

    def _seed(self) -> int:
        seed = self.random_state
        return int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**30))

    def _splits(
        self, x: np.ndarray, y: np.ndarray, seed: int, strata: np.ndarray | None
    ) -> tuple[Split, Split | None]:
        if not real_number("validation_fraction", self.validation_fraction, below=1):
            return Split(x, y, name="X"), None
        x, x_valid, y, y_valid = train_test_split(
            x, y, test_size=self.validation_fraction, stratify=strata, random_state=seed
        )
        return Split(x, y, name="X"), Split(x_valid, y_valid, name="X")

    def _settings(self, n_rows: int, seed: int, table: bool) -> dict[str, Any]:
        rate, epochs, optimizer = self.learning_rate, self.epochs, self.optimizer
        if optimizer is None:
            optimizer = table_optimizer(rate) if table else "sgd"
            rate = TABLE_RATE if table and rate is None else rate
        if rate is None:
            rate = default_rate(optimizer)
        if epochs is None:
            steps = math.ceil(n_rows / whole_number("the batch size", self.batch_size))
            wanted = min(200, TABLE_STEPS // steps) if table and optimizer == "adam" else 0
            epochs = max(LEAST_EPOCHS, wanted or LEAST_STEPS // steps)
        settings = {
            "optimizer": optimizer,
            "batch_size": self.batch_size,
            "patience": self.patience,
        }
        settings |= {"learning_rate": rate, "epochs": epochs, "seed": seed}
        check_settings(**settings)  # now, and not after hours of pre-training
        return settings | {"shuffle": self.shuffle, "progress": False}

    def _keep(self, model: Any, history: Any) -> None:
        self.model_, self.history_ = model, history
        if history.interrupted:
            raise KeyboardInterrupt  # or a search would score a half-trained model and carry on

    def _rows(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "model_")
        return validate_data(self, X, reset=False, dtype=theano.config.floatX)


class Classifier(ClassifierMixin, _Estimator):
    """A dlt model and `dlt.train`, for `Pipeline`, `GridSearchCV` and `cross_val_score`.

    `X` has shape (rows, features) and is used unscaled. `y`, (rows,), holds labels of any kind.
    Settings that are not listed here are those of `dlt.train` and `model.objective`.

    model:               "logreg", "mlp", "lenet", "sda" or "dbn"; a model of your own, of which
                         each fit trains a copy; or a function `(n_in, n_classes)` that builds one.
    hidden:              the size of each hidden layer; logreg has none.
    activation:          a name in `dlt.layers.ACTIVATIONS`, or a function, for mlp and lenet.
                         By default "tanh", or "relu" for an mlp that Adam trains on a table.
    optimizer:           by default "sgd"; for an mlp on rows that are not images "adam",
                         unless the learning rate is above 0.01.
    class_weight:        "balanced", or a dictionary of factors by label.
    filters:             the number of filters in each of lenet's convolutions.
    image_shape:         lenet's (channels, height, width); by default a grey square.
    epochs:              by default 15, or enough for 1,000 steps where the data is small;
                         with Adam on a table, for 3,000 steps but at most 200.
    pretrain_epochs:     epochs for each layer of sda and dbn, at `pretrain_rate`.
    validation_fraction: the share of the rows to hold out for early stopping; 0 for none.
    random_state:        seeds the weights, the shuffling and the held-out rows.

    After `fit`, `model_` is the dlt model, whose class i is `classes_[i]`, and `history_` is the
    `History` of its supervised training.
    """

    def __init__(
        self,
        model: str | ClassificationModel | Callable[[int, int], ClassificationModel] = "mlp",
        *,
        hidden: int | Sequence[int] = (100,),
        activation: str | None = None,
        filters: int | Sequence[int] = (20, 50),
        image_shape: Sequence[int] | None = None,
        l1: float = 0.0,
        l2: float = 0.0,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        batch_size: int = 100,
        epochs: int | None = None,
        shuffle: bool = True,
        pretrain_epochs: int = 15,
        pretrain_rate: float = 0.01,
        validation_fraction: float = 0.0,
        patience: int | None = 5000,
        class_weight: str | dict | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.model = model
        self.class_weight = class_weight
        self.hidden = hidden
        self.activation = activation
        self.filters = filters
        self.image_shape = image_shape
        self.l1 = l1
        self.l2 = l2
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs
        self.shuffle = shuffle
        self.pretrain_epochs = pretrain_epochs
        self.pretrain_rate = pretrain_rate
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> "Classifier":
        """Train a new model on `X`, (rows, features), and the labels `y`, (rows,)."""
        x, y = validate_data(self, X, y, dtype=theano.config.floatX)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise DltError(f"y holds only one class, {classes[0]}; a classifier needs two")
        seed, table, weights = self._seed(), self._is_table(x), None
        if self.class_weight is not None:
            weights = compute_class_weight(self.class_weight, classes=classes, y=y)

        adam = (self.optimizer or table_optimizer(self.learning_rate)) == "adam"
        activation = self.activation or ("relu" if table and adam else "tanh")
        model = self._build(x.shape[1], len(classes), seed, activation)
        rows, held_out = self._splits(x, labels, seed, labels)
        objective = model.objective(self.l1, self.l2, *([] if weights is None else [weights]))
        settings = self._settings(len(rows), seed, table)
        if isinstance(model, SdA | DBN) and self.pretrain_epochs:
            plain = settings.copy()
            plain.update(
                optimizer="sgd", learning_rate=self.pretrain_rate, epochs=self.pretrain_epochs
            )
            for layer in model.pretraining_objectives():
                if train(layer, rows, **plain).interrupted:
                    raise KeyboardInterrupt
        metric = "balanced_error" if held_out and self.class_weight == "balanced" else None
        history = train(objective, rows, held_out, **settings, metric=metric)
        self.classes_ = classes
        self._keep(model, history)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Probabilities, (rows, classes), in the order of `classes_`."""
        x = self._rows(X)
        return self.model_.predict_proba(x)[:, : len(self.classes_)]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable of `classes_` for each row, (rows,)."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def _build(self, n_in: int, n_classes: int, seed: int, activation: str) -> ClassificationModel:
        if isinstance(self.model, ClassificationModel):
            return copy.deepcopy(self.model)
        if callable(self.model):
            return self.model(n_in, n_classes)
        match one_of("the model", self.model, ["logreg", "mlp", "lenet", "sda", "dbn"]):
            case "logreg":
                return LogisticRegression(n_in, n_classes)
            case "mlp":
                return MLP(n_in, self.hidden, n_classes, activation, seed)
            case "lenet":
                shape = self.image_shape or (math.isqrt(n_in), math.isqrt(n_in))
                if math.prod(shape) != n_in:
                    raise DltError(f"lenet needs an image_shape that holds {n_in} features")
                return LeNet(shape, n_classes, self.filters, self.hidden, activation, seed)
            case stack:
                return (SdA if stack == "sda" else DBN)(n_in, self.hidden, n_classes, seed)

    def _is_table(self, x: np.ndarray) -> bool:
        """Whether an mlp's rows are not images, which keep the tutorial's tanh and SGD."""
        side = math.isqrt(x.shape[1])
        square = side >= 16 and side**2 == x.shape[1] and 0 <= x.min() <= x.max() <= 1
        return self.model == "mlp" and not (self.image_shape or square)


class Regressor(RegressorMixin, _Estimator):
    """As `Classifier`, where `y`, (rows,), is a quantity in any units.

    model: "mlp"; "linear" or "logreg" for linear regression; a `RegressionModel` of your own, of
           which each fit trains a copy; or a function `(n_in)` that builds one.
    """

    def __init__(
        self,
        model: str | RegressionModel | Callable[[int], RegressionModel] = "mlp",
        *,
        hidden: int | Sequence[int] = (100,),
        activation: str = "relu",
        l1: float = 0.0,
        l2: float = 0.0,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        batch_size: int = 100,
        epochs: int | None = None,
        shuffle: bool = True,
        validation_fraction: float = 0.0,
        patience: int | None = 5000,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.model = model
        self.hidden = hidden
        self.activation = activation
        self.l1 = l1
        self.l2 = l2
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs
        self.shuffle = shuffle
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> "Regressor":
        """Train a new model on `X`, (rows, features), and the quantities `y`, (rows,)."""
        x, targets = validate_data(self, X, y, dtype=theano.config.floatX, y_numeric=True)
        seed = self._seed()
        model = self._build(x.shape[1], seed)
        rows, held_out = self._splits(x, targets.astype("float64"), seed, None)
        model.standardise(rows.arrays[1])
        settings = self._settings(len(rows), seed, table=True)
        if isinstance(model, LinearRegression) and self.optimizer is self.learning_rate is None:
            # The cost is convex, so go to its minimum.
            settings |= {"optimizer": "cg", "epochs": self.epochs or 200}
        self._keep(model, train(model.objective(self.l1, self.l2), rows, held_out, **settings))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The quantity for each row, (rows,)."""
        rows = self._rows(X)
        return self.model_.predict(rows)

    def _build(self, n_in: int, seed: int) -> RegressionModel:
        if isinstance(self.model, RegressionModel):
            return copy.deepcopy(self.model)
        if callable(self.model):
            return self.model(n_in)
        if one_of("the model", self.model, ["linear", "logreg", "mlp"]) == "mlp":
            return MLPRegression(n_in, self.hidden, 1, self.activation, seed)
        return LinearRegression(n_in)
