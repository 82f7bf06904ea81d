"""Nonlinear conjugate gradient (Polak–Ribière) on the whole training set."""

import warnings

import numpy as np
from scipy.optimize import line_search

from dlt.data.split import Split
from dlt.engine.device import shared
from dlt.errors import DltError
from dlt.objective import Objective
from dlt.training.batching import Batching
from dlt.training.minibatches import Sweep

import theano


class ConjugateGradient:
    """Each step, and so each epoch, is one line search on the mean cost of all minibatches."""

    steps_per_epoch = 1

    def __init__(self, objective: Objective, split: Split, batching: Batching) -> None:
        self._params = list(objective.params)
        self._shapes = [param.get_value(borrow=True).shape for param in self._params]
        quantities = [objective.cost, *theano.grad(objective.cost, self._params)]
        self._sweep = Sweep(split, objective, quantities, objective.updates, [(), *self._shapes])
        if self._sweep.state or objective.projections:
            raise DltError(
                "the cg optimizer needs a cost without sampling or state, and cannot project; "
                "use sgd, momentum or adam"
            )
        self._sections, self._n_rows = batching.sections(0, batching.steps), batching.n_rows
        self._latest: tuple[np.ndarray, float, np.ndarray] | None = None
        size = sum(int(np.prod(shape)) for shape in self._shapes)
        self._direction = shared(np.zeros(size), "direction")
        self._previous_cost = shared(np.zeros(()), "previous cost")
        self.state = [*self._params, self._direction, self._previous_cost]

    def take_steps(self, first: int, count: int, rate: float) -> tuple[float, int]:
        theta = np.concatenate([param.get_value().ravel() for param in self._params])
        cost, gradient = self._evaluate(theta)
        direction, previous_cost = self._direction.get_value(), self._previous_cost.get_value()
        if direction @ gradient >= 0:  # the first step, or the old direction now leads uphill
            direction, previous_cost = -gradient, cost + np.linalg.norm(gradient) / 2

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # a failed search returns None
            distance, *_ = line_search(
                lambda at: self._evaluate(at)[0],
                lambda at: self._evaluate(at)[1],
                theta,
                direction,
                old_old_fval=float(previous_cost),
                c2=0.4,
            )
        new_cost, new_gradient = self._evaluate(theta + (distance or 0) * direction)
        beta = new_gradient @ (new_gradient - gradient) / (gradient @ gradient or 1)
        # After a failed search, a direction of zero makes the next step start afresh.
        self._direction.set_value((max(0, beta) * direction - new_gradient) * bool(distance))
        self._previous_cost.set_value(cost)
        return new_cost, self._n_rows

    def _evaluate(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """Move the parameters to the flat vector `theta`; return the cost and gradient there."""
        theta = theta.astype(self._params[0].dtype)
        if self._latest is None or not np.array_equal(theta, self._latest[0]):
            ends = np.cumsum([np.prod(shape, dtype=int) for shape in self._shapes])
            pieces = np.split(theta, ends[:-1])
            for param, shape, piece in zip(self._params, self._shapes, pieces, strict=True):
                param.set_value(piece.reshape(shape).astype(param.dtype))
            cost, *gradients = self._sweep.run(self._sections)
            self._latest = theta, float(cost), np.concatenate([g.ravel() for g in gradients])
        return self._latest[1:]
