"""Scores a graph on a split."""

from typing import Protocol

import numpy as np

from dlt.data.arrays import block_rows
from dlt.data.split import Split
from dlt.errors import DltError, whole_number
from dlt.objective import Objective
from dlt.training.minibatches import Sweep, usable_rows


class HasObjective(Protocol):
    def objective(self) -> Objective: ...


class Scorer:
    """Call it for the objective's score, averaged over the first `n_rows` of `split`."""

    def __init__(self, objective: Objective, split: Split, n_rows: int) -> None:
        score = objective.cost if objective.score is None else objective.score
        self._sweep = Sweep(split, objective.inputs, [score], updates=[])
        self.state = self._sweep.state
        self._rows, self._batch_size = np.arange(n_rows), block_rows(split.n_features)

    def __call__(self) -> float:
        (score,) = self._sweep.run(self._rows, self._batch_size)
        # Equal numbers of mistakes must compare equal, whichever minibatches they fell in.
        return float(f"{score:.13g}")


def evaluate(model: HasObjective | Objective, split: Split, whole_batches_of: int = 1) -> float:
    """The fraction of `split` that a classifier gets wrong; for anything else, its score.

    Every row counts. To ignore an incomplete last minibatch, as the original tutorial does,
    give the batch size as `whole_batches_of`.
    """
    objective = model if isinstance(model, Objective) else model.objective()
    check_split(objective, split)
    batch_size = whole_number("whole_batches_of", whole_batches_of)
    return Scorer(objective, split, usable_rows(split, batch_size, drop_last=True))()


def check_split(objective: Objective, split: Split) -> None:
    """Raise unless `split` is one that `objective` can work on."""
    if not isinstance(split, Split):
        raise DltError(
            f"expected a split such as mnist.train, not a {type(split).__name__}; "
            "dlt.shared_dataset((x, y)) makes one from arrays"
        )
    if objective.accept:
        objective.accept(split)
