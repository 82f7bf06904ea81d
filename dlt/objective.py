"""What a model hands to the training loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dlt.engine.device import Shared, Tensor, Updates
from dlt.errors import DltError

import theano


@dataclass(frozen=True)
class Objective:
    """A cost to minimise, as a Theano graph. It is all that `dlt.train` needs.

    inputs:  `[x]` or `[x, y]`, the symbolic minibatch. `x` has shape (rows, features).
    cost:    a scalar, the mean over the minibatch.
    params:  the shared variables to adjust.
    score:   a scalar to validate on, lower being better. The default is the cost.
    logged:  a scalar to record in the history in place of the cost.
    updates: further (shared variable, new value) pairs to apply at each step.
    accept:  called with each split before training, to refuse data that does not fit.
    """

    inputs: Sequence[Tensor]
    cost: Tensor
    params: Sequence[Shared]
    score: Tensor | None = None
    logged: Tensor | None = None
    updates: Updates = field(default_factory=list)
    accept: Callable[[Any], None] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.inputs, Sequence) or len(self.inputs) not in (1, 2):
            raise DltError(f"an objective's inputs are [x] or [x, y], not {self.inputs!r}")
        for name, value in [("cost", self.cost), ("score", self.score), ("logged", self.logged)]:
            scalar = isinstance(value, theano.Variable) and value.ndim == 0
            if not scalar and (value is not None or name == "cost"):
                raise DltError(f"an objective's {name} must be a symbolic scalar; take its mean")
        if not isinstance(self.params, Sequence) or not self.params:
            raise DltError("an objective's params must be a list of at least one shared variable")
        used = theano.gof.graph.inputs([self.cost])
        for param in self.params:
            if not isinstance(param, theano.compile.SharedVariable):
                raise DltError(f"the parameter {param} is not a shared variable")
            if param not in used:
                raise DltError(f"the cost does not depend on the parameter {param}")
        # theano.scan returns its updates as a dictionary.
        object.__setattr__(self, "updates", list(dict(self.updates).items()))
