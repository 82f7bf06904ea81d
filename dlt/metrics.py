"""Measures of a whole split's predictions, in NumPy. None of them need be a mean over rows."""

import re
from collections.abc import Callable, Sequence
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
    both = np.array([np.ravel(y_true), np.ravel(y_pred)])
    if both.dtype.kind != "i" or not 0 <= both.min() <= both.max() < both.size:
        both = np.unique(both, return_inverse=True)[1]  # which sorts, and is slow on pixels
    (true, guess), n = both.reshape(2, -1), both.max() + 1
    counts = np.array([np.bincount(y, minlength=n) for y in (true[true == guess], true, guess)])
    return tuple(counts[:, counts.any(axis=0)])


def _error(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """The fraction of labels that are wrong."""
    return np.mean(np.ravel(y_true) != np.ravel(y_pred))


def _balanced_error(y_true: ArrayLike, y_pred: ArrayLike) -> Any:
    """The mean over the true classes of the fraction of their labels that are missed."""
    hits, labels, _ = _counts(y_true, y_pred)
    present = labels > 0
    recalls = hits[present] / labels[present]
    return 1 - recalls.mean()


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


def mark_chunks(tags: Sequence[str]) -> bool:
    """Whether `tags` are those of IOB or IOBES, such as B-city, I-city and O."""
    return all(re.fullmatch(r"(?i)O|[BIESLU]([-_].+)?", tag) for tag in tags)


def chunks(y: Any, tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """The first step, last step and kind of each chunk in `y`, `Sequences` of indices of `tags`.

    As in CoNLL's shared tasks, an I that continues nothing of its kind begins a chunk.
    """
    places = np.array([tag[0].upper() for tag in tags])[y.values]
    kinds = np.array([tag[2:] for tag in tags])[y.values]
    goes_on = np.isin(places[:-1], ["B", "I"]) & np.isin(places[1:], ["I", "E", "L"])
    goes_on &= kinds[:-1] == kinds[1:]
    goes_on[y.starts[1:] - 1] = False  # into the next sentence
    (firsts,) = np.nonzero((places != "O") & ~np.append(False, goes_on))
    (lasts,) = np.nonzero((places != "O") & ~np.append(goes_on, False))
    return set(zip(firsts.tolist(), lasts.tolist(), kinds[firsts].tolist(), strict=True))


def chunk_f1(tags: Sequence[str]) -> Metric:
    """F1 over chunks of words, each of which is right only if its kind and both its ends are."""

    def score(y_true: Any, y_pred: Any) -> float:
        true, guessed = chunks(y_true, tags), chunks(y_pred, tags)
        return 2 * len(true & guessed) / (len(true) + len(guessed) or 1)

    return Metric("f1", score, higher_is_better=True)


def find(metric: str | Metric) -> Metric:
    """`metric` itself, or the one of that name."""
    if callable(metric) and not isinstance(metric, Metric):
        raise DltError("say which way is better: dlt.Metric(name, function, higher_is_better)")
    return metric if isinstance(metric, Metric) else METRICS[one_of("the metric", metric, METRICS)]
