"""Scores a graph on a split. Scoring changes nothing, not even a random stream."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, Protocol

import numpy as np

from dlt import metrics
from dlt.data.arrays import block_rows
from dlt.data.masks.tiles import Tiles
from dlt.data.sequences import Sequences
from dlt.data.split import Split
from dlt.engine.device import Shared
from dlt.errors import DltError, whole_number
from dlt.metrics import Metric
from dlt.objective import Objective
from dlt.training.checks import check_splits
from dlt.training.minibatches import Sweep, usable_rows
from dlt.training.predictions import Predictions
from dlt.training.state import copy_values, set_values


class HasObjective(Protocol):
    def objective(self) -> Objective: ...


class Scorer:
    """Call it for the objective's loss and its score, or its `metric`, on `rows` of `split`."""

    def __init__(
        self, objective: Objective, split: Split, rows: np.ndarray, metric: Metric | None
    ) -> None:
        self._objective, self._split, self._metric = objective, split, metric
        # A model that labels pixels keeps many maps at the full size of its input.
        self._sections = [(rows, block_rows(split.n_features * (16 if objective.segment else 1)))]
        if split.has_mask:
            self._sections = list(split.arrays[0].of_like_length(rows))
        loss, score = objective.loss, objective.score
        if loss is None and (score is None or not objective.state):
            loss = objective.cost
        self._losses = [] if loss is None else [loss]
        self._scores = [] if metric or score is None else [score]

    def __call__(self) -> tuple[float | None, float]:
        if self._metric:
            loss, true, guesses = self.predictions()
            score = self._metric(true, guesses)
        else:
            means = self._means()
            loss, score = self._loss(means), means[-1]
        # Equal numbers of mistakes must compare equal, whichever minibatches they fell in.
        return loss, float(f"{score:.13g}")

    def predictions(self) -> tuple[float | None, Any, Any]:
        """The loss; then labels and predictions, as two arrays of one shape or two `Sequences`."""
        segment, split = self._objective.segment, self._split
        if segment and isinstance(split, Tiles) and len(self._sections[0][0]) == len(split):
            return self._loss(self._means()), *split.pairs(segment)
        with _unchanged(self._predictions.state):
            batches, *losses = zip(*self._predictions.run(self._sections), strict=True)
        loss = self._loss([np.average(each, weights=list(map(len, batches))) for each in losses])
        y, rows = self._split.arrays[1], np.concatenate([rows for rows, _ in self._sections])
        if isinstance(y, Sequences):
            pairs = zip(y.lengths[rows], chain.from_iterable(batches), strict=True)
            steps = np.concatenate([guess[:length] for length, guess in pairs])
            return loss, y.take(rows), Sequences.cut(steps, y.lengths[rows])
        true, guesses = y[rows], np.concatenate(batches)
        if true.size != guesses.size:
            raise DltError(
                f"the labels of {self._split.name} have shape {true.shape}, "
                f"but the predictions have {guesses.shape}"
            )
        return loss, true, guesses.reshape(true.shape)

    def _means(self) -> list[Any]:
        with _unchanged(self._sweep.state):
            return self._sweep.run(self._sections)

    def _loss(self, means: list[Any]) -> float | None:
        return float(means[0]) if self._losses and np.isfinite(means[0]) else None

    @cached_property
    def _sweep(self) -> Sweep:
        return Sweep(self._split, self._objective, self._losses + self._scores, [])

    @cached_property
    def _predictions(self) -> Predictions:
        outputs = [self._objective.prediction, *self._losses]
        return Predictions(self._split, self._objective, outputs)


def choose_metric(
    objective: Objective, metric: str | Metric | None, split: Split | None = None
) -> Metric | None:
    """The metric to score `objective` by on `split`, or None if its own score will do."""
    chosen = objective.metric if metric is None else metrics.find(metric)
    if chosen and objective.prediction is None:
        raise DltError(f"the metric {chosen.name} needs an objective with a prediction")
    if chosen and chosen in metrics.METRICS.values() and chosen not in _applicable(objective):
        names = ", ".join(metric.name for metric in _applicable(objective))
        raise DltError(f"the metric {chosen.name} does not suit these labels; use one of {names}")
    return chosen and _suited(chosen, split)


def evaluate(
    model: HasObjective | Objective,
    split: Split,
    whole_batches_of: int = 1,
    metric: str | Metric | None = None,
) -> float:
    """The fraction of `split` that a classifier gets wrong; for anything else, its score.

    Every row counts. To ignore an incomplete last minibatch, as the original tutorial does,
    give the batch size as `whole_batches_of`. `metric` is a `Metric`, or a name such as "f1".
    """
    objective = _checked(model, split)
    batch_size = whole_number("whole_batches_of", whole_batches_of)
    rows = np.arange(usable_rows(split, batch_size, drop_last=True))
    return Scorer(objective, split, rows, choose_metric(objective, metric, split))()[1]


def measure(model: HasObjective | Objective, split: Split) -> dict[str, float]:
    """Each of dlt's metrics that applies to the model's predictions for `split`, by name."""
    return examine(model, split)[0]


def examine(model: HasObjective | Objective, split: Split) -> tuple[dict[str, float], Any, Any]:
    """What `measure` gives, and from the same pass the labels and the predictions, if any."""
    objective = _checked(model, split)
    if objective.log_likelihood is not None:
        scored_so = replace(objective, score=objective.log_likelihood)
        return {"log_likelihood": evaluate(scored_so, split)}, None, None
    if objective.prediction is None:
        return {}, None, None
    scorer = Scorer(objective, split, np.arange(len(split)), objective.metric)
    loss, true, guesses = scorer.predictions()
    found = {
        metric.name: _suited(metric, split)(true, guesses) for metric in _applicable(objective)
    }
    if objective.expects and objective.expects.classifies and loss is not None:
        found["log_likelihood"] = -loss
    return found, true, guesses


def balanced_weights(split: Split) -> np.ndarray:
    """A `class_weight` under which every class in `split` counts as much as any other."""
    classes = len(split.schema.classes) if split.schema else 0
    labels = split.whole_labels().ravel()
    if labels.min() < 0:
        raise DltError(f"classes count from 0, but {split.name} has the label {labels.min()}")
    counts = np.bincount(labels, minlength=classes)
    return np.where(counts, len(labels) / np.count_nonzero(counts) / np.maximum(counts, 1), 1)


def _applicable(objective: Objective) -> tuple[Metric, ...]:
    prediction: Any = objective.prediction
    return metrics.OF_QUANTITIES if prediction.dtype.startswith("float") else metrics.OF_CLASSES


def _suited(metric: Metric, split: Split | None) -> Metric:
    """Where the labels are tags that mark chunks of words, F1 counts those chunks."""
    if metric is metrics.f1 and split and split.schema and isinstance(split.arrays[-1], Sequences):
        tags = split.schema.class_names
        return metrics.chunk_f1(tags) if metrics.mark_chunks(tags) else metric
    return metric


def _checked(model: HasObjective | Objective, split: Split) -> Objective:
    objective = model if isinstance(model, Objective) else model.objective()
    check_splits(objective, split)
    return objective


@contextmanager
def _unchanged(variables: list[Shared]) -> Iterator[None]:
    values = copy_values(variables)
    try:
        yield
    finally:
        set_values(variables, values)
