"""Measures of a whole split's predictions, in NumPy. None of them need be a mean over rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dlt.errors import DltError, one_of


@dataclass(frozen=True)
class Metric:
    """`function(y_true, y_pred)`, such as one of scikit-learn's, to validate on or to report."""

    name: str
    function: Callable[[Any, Any], Any]
    higher_is_better: bool = False

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike) -> float:
        return float(self.function(y_true, y_pred))


def confusion(y_true: ArrayLike, y_pred: ArrayLike, n_classes: int | None = None) -> np.ndarray:
    """How many labels of each class (down) get each prediction (across). Classes count from 0."""
    true, guess = (np.ravel(y).astype("int64") for y in (y_true, y_pred))
    n = n_classes or int(max(true.max(), guess.max())) + 1
    return np.bincount(true * n + guess, minlength=n * n).reshape(n, n)


def _counts(y_true: ArrayLike, y_pred: ArrayLike) -> tuple[np.ndarray, ...]:
    """For each class that occurs: the hits, the labels and the predictions."""
    classes, both = np.unique([np.ravel(y_true), np.ravel(y_pred)], return_inverse=True)
    true, guess = both.reshape(2, -1)
    return tuple(np.bincount(y, minlength=len(classes)) for y in (true[true == guess], true, guess))


def _error(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """The fraction of labels that are wrong."""
    return np.mean(np.ravel(y_true) != np.ravel(y_pred))


def _balanced_error(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """The mean over the true classes of the fraction of their labels that are missed."""
    hits, labels, _ = _counts(y_true, y_pred)
    return 1 - np.mean(hits[labels > 0] / labels[labels > 0])


def _f1(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """The mean over classes of the harmonic mean of precision and recall."""
    hits, labels, predictions = _counts(y_true, y_pred)
    return np.mean(2 * hits / (labels + predictions))


def _jaccard(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """The mean over classes of the intersection over the union."""
    hits, labels, predictions = _counts(y_true, y_pred)
    return np.mean(hits / (labels + predictions - hits))


def _rmse(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """The root of the mean squared error."""
    return np.sqrt(np.mean((np.ravel(y_true).astype("float64") - np.ravel(y_pred)) ** 2))


def _r2(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """The share of the variance that is explained, averaged over the targets."""
    true = np.asarray(y_true, "float64")
    true = true.reshape(len(true), -1)
    left, variance = np.mean((true - np.reshape(y_pred, true.shape)) ** 2, axis=0), true.var(axis=0)
    # A constant target is either met exactly, or not explained at all.
    return np.mean(1 - np.divide(left, variance, out=np.sign(left), where=variance > 0))


error = Metric("error", _error)
balanced_error = Metric("balanced_error", _balanced_error)
f1 = Metric("f1", _f1, higher_is_better=True)
jaccard = Metric("jaccard", _jaccard, higher_is_better=True)
rmse = Metric("rmse", _rmse)
r2 = Metric("r2", _r2, higher_is_better=True)

OF_CLASSES = (error, balanced_error, f1, jaccard)
OF_QUANTITIES = (rmse, r2)
METRICS = {metric.name: metric for metric in (*OF_CLASSES, *OF_QUANTITIES)}


def find(metric: str | Metric) -> Metric:
    """`metric` itself, or the one of that name."""
    if callable(metric) and not isinstance(metric, Metric):
        raise DltError("say which way is better: dlt.Metric(name, function, higher_is_better)")
    return metric if isinstance(metric, Metric) else METRICS[one_of("the metric", metric, METRICS)]
