"""dlt's classifiers as a scikit-learn estimator."""

import copy
import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dlt.data.split import Split
from dlt.errors import DltError, one_of, real_number, whole_number
from dlt.model import ClassificationModel
from dlt.models.dbn import DBN
from dlt.models.lenet import LeNet
from dlt.models.logreg import LogisticRegression
from dlt.models.mlp import MLP
from dlt.models.sda import SdA
from dlt.training.loop import train
from dlt.training.settings import check_settings, default_rate

import theano

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
except ImportError as error:
    raise ImportError("dlt.Classifier needs scikit-learn: pip install scikit-learn") from error
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

LEAST_EPOCHS, LEAST_STEPS = 15, 1000


class Classifier(ClassifierMixin, BaseEstimator):
    """A dlt model and `dlt.train`, for `Pipeline`, `GridSearchCV` and `cross_val_score`.

    `X` has shape (rows, features) and is used unscaled. `y`, (rows,), holds labels of any kind.
    Settings that are not listed here are those of `dlt.train` and `model.objective`.

    model:               "logreg", "mlp", "lenet", "sda" or "dbn"; a model of your own, of which
                         each fit trains a copy; or a function `(n_in, n_classes)` that builds one.
    hidden:              the size of each hidden layer; logreg has none.
    activation:          a name in `dlt.layers.ACTIVATIONS`, or a function, for mlp and lenet.
    filters:             the number of filters in each of lenet's convolutions.
    image_shape:         lenet's (channels, height, width); by default a grey square.
    epochs:              by default 15, or enough for 1,000 steps where the data is small.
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
        activation: str = "tanh",
        filters: int | Sequence[int] = (20, 50),
        image_shape: Sequence[int] | None = None,
        l1: float = 0.0,
        l2: float = 0.0,
        optimizer: str = "sgd",
        learning_rate: float | None = None,
        batch_size: int = 100,
        epochs: int | None = None,
        shuffle: bool = True,
        pretrain_epochs: int = 15,
        pretrain_rate: float = 0.01,
        validation_fraction: float = 0.0,
        patience: int | None = 5000,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.model = model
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
        seed: Any = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**30)

        model = self._build(x.shape[1], len(classes), seed)
        rows, held_out = self._splits(x, labels, seed)
        objective, settings = model.objective(self.l1, self.l2), self._settings(len(rows), seed)
        settings |= {"shuffle": self.shuffle, "progress": False}
        if isinstance(model, SdA | DBN) and self.pretrain_epochs:
            plain = settings.copy()
            plain.update(
                optimizer="sgd", learning_rate=self.pretrain_rate, epochs=self.pretrain_epochs
            )
            for layer in model.pretraining_objectives():
                if train(layer, rows, **plain).interrupted:
                    raise KeyboardInterrupt
        history = train(objective, rows, held_out, **settings)
        self.classes_, self.model_, self.history_ = classes, model, history
        if history.interrupted:
            raise KeyboardInterrupt  # or a search would score a half-trained model and carry on
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Probabilities, (rows, classes), in the order of `classes_`."""
        check_is_fitted(self, "model_")
        x = validate_data(self, X, reset=False, dtype=theano.config.floatX)
        return self.model_.predict_proba(x)[:, : len(self.classes_)]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable of `classes_` for each row, (rows,)."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def _build(self, n_in: int, n_classes: int, seed: int) -> ClassificationModel:
        if isinstance(self.model, ClassificationModel):
            return copy.deepcopy(self.model)
        if callable(self.model):
            return self.model(n_in, n_classes)
        match one_of("the model", self.model, ["logreg", "mlp", "lenet", "sda", "dbn"]):
            case "logreg":
                return LogisticRegression(n_in, n_classes)
            case "mlp":
                return MLP(n_in, self.hidden, n_classes, self.activation, seed)
            case "lenet":
                shape = self.image_shape or (math.isqrt(n_in), math.isqrt(n_in))
                if math.prod(shape) != n_in:
                    raise DltError(f"lenet needs an image_shape that holds {n_in} features")
                return LeNet(shape, n_classes, self.filters, self.hidden, self.activation, seed)
            case stack:
                return (SdA if stack == "sda" else DBN)(n_in, self.hidden, n_classes, seed)

    def _settings(self, n_rows: int, seed: int) -> dict[str, Any]:
        rate, epochs = self.learning_rate, self.epochs
        if rate is None:
            rate = default_rate(self.optimizer)
        if epochs is None:
            steps = math.ceil(n_rows / whole_number("the batch size", self.batch_size))
            epochs = max(LEAST_EPOCHS, LEAST_STEPS // steps)
        settings = {name: getattr(self, name) for name in ("optimizer", "batch_size", "patience")}
        settings |= {"learning_rate": rate, "epochs": epochs, "seed": seed}
        check_settings(**settings)  # now, and not after hours of pre-training
        return settings

    def _splits(self, x: np.ndarray, labels: np.ndarray, seed: int) -> tuple[Split, Split | None]:
        if not real_number("validation_fraction", self.validation_fraction, below=1):
            return Split(x, labels, name="X"), None
        x, x_valid, labels, valid_labels = train_test_split(
            x, labels, test_size=self.validation_fraction, stratify=labels, random_state=seed
        )
        return Split(x, labels, name="X"), Split(x_valid, valid_labels, name="X")
