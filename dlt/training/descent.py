"""Minibatch gradient descent."""

from typing import Protocol

import numpy as np

from dlt.compiler import compile_graph
from dlt.engine.device import Shared, Tensor, Updates, shared_floats, take
from dlt.engine.embeddings import is_gradient_of_rows
from dlt.errors import DltError
from dlt.objective import Objective
from dlt.training.augmentation import Augmented
from dlt.training.batching import Batching
from dlt.training.minibatches import Feed, Sweep
from dlt.training.updates import UpdateRule, clipped, sgd

import theano
import theano.tensor as T


class Descent(Protocol):
    """A way of taking steps downhill."""

    steps_per_epoch: int
    state: list[Shared]  # all that the steps change

    def take_steps(self, first: int, count: int, rate: float) -> tuple[float, int]:
        """Take `count` steps within one epoch. Return their mean logged cost and their rows."""


class MinibatchDescent:
    """One update for each minibatch that `batching` takes from `feed`."""

    def __init__(
        self,
        objective: Objective,
        feed: Feed,
        batching: Batching,
        rule: UpdateRule,
        clip: float | None = None,
    ) -> None:
        self._rate, self._sent_rate = shared_floats(0, "rate"), 0.0
        updates = _updates(objective, rule, self._rate, clip)
        logged = objective.cost if objective.logged is None else objective.logged
        self._sweep = Sweep(feed, objective, [logged], updates + objective.updates)
        self.state, self.steps_per_epoch = self._sweep.state, batching.steps
        self._feed, self._batching, self._projections = feed, batching, objective.projections

    def take_steps(self, first: int, count: int, rate: float) -> tuple[float, int]:
        if rate != self._sent_rate:
            self._rate.set_value(np.array(rate, self._rate.dtype))
            self._sent_rate = rate
        if first or not self._projections:
            return self._run(first, count)
        # A step may project only the rows that it changes, so the first is followed by the rest.
        cost, rows = self._run(0, 1)
        projected = [(W, _like(W, project(W))) for W, project in self._projections.items()]
        compile_graph([], [], projected)()
        later_cost, later_rows = self._run(1, count - 1) if count > 1 else (0, 0)
        return (cost * rows + later_cost * later_rows) / (rows + later_rows), rows + later_rows

    def _run(self, first: int, count: int) -> tuple[float, int]:
        if isinstance(self._feed, Augmented):
            self._feed.step = first
        sections = self._batching.sections(first, count)
        (cost,) = self._sweep.run(sections)
        return float(cost), sum(len(rows) for rows, _ in sections)


def _updates(objective: Objective, rule: UpdateRule, rate: Shared, clip: float | None) -> Updates:
    """What `rule` makes of the parameters, and then their projections."""
    params = list(objective.params)
    gradients = theano.grad(objective.cost, params)
    gradients = gradients if clip is None else clipped(gradients, clip)
    pairs = rule(params, gradients, rate)
    try:
        new = {old: _like(old, value) for old, value in dict(pairs).items()}
    except (TypeError, ValueError, AttributeError) as error:
        raise DltError("an update rule must return (shared variable, new value) pairs") from error
    for W, gradient in zip(params, gradients, strict=True):
        project = objective.projections.get(W)
        if rule is sgd and is_gradient_of_rows(gradient):  # unused words then cost nothing
            _, g, rows = gradient.owner.inputs
            new[W] = T.inc_subtensor(take(W, rows), (-rate * g).astype(W.dtype))
            if project:
                new[W] = T.set_subtensor(take(new[W], rows), project(take(new[W], rows)))
        elif project:
            new[W] = project(new.get(W, W))
    return [(old, _like(old, value)) for old, value in new.items()]


def _like(variable: Shared, new: Tensor) -> Tensor:
    """`new` in the very type of `variable`, which arithmetic with other types may have lost."""
    return T.patternbroadcast(T.cast(new, variable.dtype), variable.broadcastable)
