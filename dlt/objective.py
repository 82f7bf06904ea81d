"""What a model hands to the training loop."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

from dlt.engine.device import Shared, Tensor, Updates
from dlt.errors import DltError
from dlt.expectations import Expectations
from dlt.layers import updates_of
from dlt.metrics import Metric

import theano


@dataclass(frozen=True)
class Objective:
    """A cost to minimise, as a Theano graph. It is all that `dlt.train` needs.

    inputs:     the symbolic minibatch, in the order of the split's variables: `[x]`, `[x, y]`,
                `[x, mask, y]` for sequences, and then any further arrays.
    cost:       a scalar, the mean over the minibatch.
    params:     the shared variables to adjust.
    score:      a scalar to validate on, lower being better. The default is the loss.
    logged:     a scalar to record in the history in place of the cost.
    updates:    further (shared variable, new value) pairs to apply at each step.
    loss:       the cost without penalties or noise, to record for both splits.
    prediction: what a `Metric` compares with the labels.
    metric:     a `Metric` to validate on in place of the score.
    segment:    gives the `prediction` for a whole picture, so that one in tiles counts as one.
    log_likelihood: an estimate of it, for `dlt.measure` to report where there are no labels.
    expects:    the data that the graph can work on, so that any other is refused.
    projections: for some parameters, a function that puts each of their rows back where it is
                allowed to be, after every update. A row that is there already must stay.
    """

    inputs: Sequence[Tensor]
    cost: Tensor
    params: Sequence[Shared]
    score: Tensor | None = None
    logged: Tensor | None = None
    updates: Updates = field(default_factory=list)
    _: KW_ONLY
    loss: Tensor | None = None
    prediction: Tensor | None = None
    metric: Metric | None = None
    segment: Callable | None = None
    log_likelihood: Tensor | None = None
    expects: Expectations | None = None
    projections: Mapping[Shared, Callable[[Tensor], Tensor]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.inputs, Sequence) or not self.inputs:
            raise DltError(f"an objective's inputs are a list such as [x, y], not {self.inputs!r}")
        for name in ("cost", "score", "logged", "loss", "log_likelihood"):
            value = getattr(self, name)
            scalar = isinstance(value, theano.Variable) and value.ndim == 0
            if not scalar and (value is not None or name == "cost"):
                raise DltError(f"an objective's {name} must be a symbolic scalar; take its mean")
        if not isinstance(self.params, Sequence) or not self.params:
            raise DltError("an objective's params must be a list of at least one shared variable")
        for param in self.params:
            if not isinstance(param, theano.compile.SharedVariable):
                raise DltError(f"the parameter {param} is not a shared variable")
            if param not in self.variables:
                raise DltError(f"the cost does not depend on the parameter {param}")
        for param in self.projections:
            if param not in self.params:
                raise DltError(f"{param} has a projection, but is not among the objective's params")
        # theano.scan returns its updates as a dictionary.
        updates = dict(updates_of(self.cost)) | dict(self.updates)
        object.__setattr__(self, "updates", list(updates.items()))

    @cached_property
    def variables(self) -> list[Shared]:
        """Every shared variable that the cost reads."""
        used = theano.gof.graph.inputs([self.cost])
        return [
            variable for variable in used if isinstance(variable, theano.compile.SharedVariable)
        ]

    @cached_property
    def state(self) -> list[Shared]:
        """What a step changes besides the parameters: running averages and random streams."""
        changing = [variable for variable, _ in self.updates]
        changing += [variable for variable in self.variables if hasattr(variable, "default_update")]
        return [variable for variable in dict.fromkeys(changing) if variable not in self.params]
