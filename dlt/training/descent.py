"""Minibatch gradient descent."""

import math
from typing import Protocol

import numpy as np

from dlt.data.split import Split
from dlt.engine.device import Shared, Tensor, shared_floats
from dlt.errors import DltError
from dlt.objective import Objective
from dlt.training.augmentation import Augmented
from dlt.training.minibatches import Sweep
from dlt.training.updates import UpdateRule, clipped

import theano
import theano.tensor as T


class Descent(Protocol):
    """A way of taking steps downhill."""

    steps_per_epoch: int
    state: list[Shared]  # all that the steps change

    def take_steps(self, first: int, count: int, rate: float) -> tuple[float, int]:
        """Take `count` steps within one epoch. Return their mean logged cost and their rows."""


class MinibatchDescent:
    """One update per minibatch of the first `n_rows`, or of as many rows drawn by `seed`."""

    def __init__(
        self,
        objective: Objective,
        split: Split,
        rule: UpdateRule,
        batch_size: int,
        n_rows: int,
        seed: int | None = None,
        clip: float | None = None,
        augmented: Augmented | None = None,
    ) -> None:
        params = list(objective.params)
        gradients = theano.grad(objective.cost, params)
        self._rate, self._sent_rate = shared_floats(0, "rate"), 0.0
        pairs = rule(params, gradients if clip is None else clipped(gradients, clip), self._rate)
        try:
            updates = [(old, _like(old, new)) for old, new in dict(pairs).items()]
        except (TypeError, ValueError, AttributeError) as error:
            raise DltError(
                "an update rule must return (shared variable, new value) pairs"
            ) from error
        logged = objective.cost if objective.logged is None else objective.logged
        self._sweep = Sweep(augmented or split, objective, [logged], updates + objective.updates)
        self.state = self._sweep.state
        self.steps_per_epoch = math.ceil(n_rows / batch_size)
        self._batch_size, self._n_rows, self._seed = batch_size, n_rows, seed
        self._augmented, self._order, self._shuffled_for = augmented, np.arange(len(split)), -1

    def take_steps(self, first: int, count: int, rate: float) -> tuple[float, int]:
        epoch, batch = divmod(first, self.steps_per_epoch)
        if self._seed is not None and epoch != self._shuffled_for:
            # The order depends on the epoch alone, so a resumed run meets the same one.
            self._order = np.random.default_rng([self._seed, epoch]).permutation(len(self._order))
            self._shuffled_for = epoch
        if rate != self._sent_rate:
            self._rate.set_value(np.array(rate, self._rate.dtype))
            self._sent_rate = rate
        if self._augmented:
            self._augmented.step = first
        size = self._batch_size
        rows = self._order[: self._n_rows][batch * size : (batch + count) * size]
        (cost,) = self._sweep.run(rows, size)
        return float(cost), len(rows)


def _like(variable: Shared, new: Tensor) -> Tensor:
    """`new` in the very type of `variable`, which arithmetic with other types may have lost."""
    return T.patternbroadcast(T.cast(new, variable.dtype), variable.broadcastable)
