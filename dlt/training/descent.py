"""Minibatch gradient descent."""

import math
from typing import Protocol

import numpy as np

from dlt.data.split import Split
from dlt.engine.device import Shared, shared_floats
from dlt.objective import Objective
from dlt.training.minibatches import Sweep
from dlt.training.updates import UPDATE_RULES

import theano
import theano.tensor as T


class Descent(Protocol):
    """A way of taking steps downhill."""

    steps_per_epoch: int
    state: list[Shared]  # all that the steps change

    def take_steps(self, first: int, count: int) -> tuple[float, int]:
        """Take `count` steps within one epoch. Return their mean logged cost and their rows."""


class MinibatchDescent:
    """One update per minibatch of the first `n_rows`, or of as many rows drawn by `seed`."""

    def __init__(
        self,
        objective: Objective,
        split: Split,
        rule: str,
        learning_rate: float,
        batch_size: int,
        n_rows: int,
        seed: int | None,
    ) -> None:
        gradients = theano.grad(objective.cost, list(objective.params))
        updates = UPDATE_RULES[rule](objective.params, gradients, shared_floats(learning_rate))
        updates = [(variable, T.cast(new, variable.dtype)) for variable, new in updates]
        logged = objective.cost if objective.logged is None else objective.logged
        self._sweep = Sweep(split, objective.inputs, [logged], updates + objective.updates)
        self.state = self._sweep.state
        self.steps_per_epoch = math.ceil(n_rows / batch_size)
        self._split, self._batch_size, self._n_rows, self._seed = split, batch_size, n_rows, seed

    def take_steps(self, first: int, count: int) -> tuple[float, int]:
        epoch, batch = divmod(first, self.steps_per_epoch)
        order = np.arange(len(self._split))
        if self._seed is not None:
            # The order depends on the epoch alone, so a resumed run meets the same one.
            np.random.default_rng([self._seed, epoch]).shuffle(order)
        rows = order[: self._n_rows][batch * self._batch_size : (batch + count) * self._batch_size]
        (cost,) = self._sweep.run(rows, self._batch_size)
        return float(cost), len(rows)
