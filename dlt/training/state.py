"""Where the training loop stands between two steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dlt.engine.device import Shared, snapshot
from dlt.errors import DltError
from dlt.training.early_stopping import EarlyStopping
from dlt.training.history import History


@dataclass
class LoopState:
    """All that the loop needs in order to carry on exactly as if it had never stopped."""

    history: History
    stopping: EarlyStopping | None
    kept: list[Any]  # the parameters to end with: the best so far, or else the latest
    steps: int = 0
    # These three cover the steps since the last record.
    cost_sum: float = 0.0
    rows: int = 0
    seconds: float = 0.0
    # In a snapshot, the value of every shared variable that a step changes.
    values: list[Any] = field(default_factory=list)

    def snapshot(self, variables: Sequence[Shared]) -> "LoopState":
        """A copy that further training leaves alone."""
        return replace(
            self,
            history=replace(self.history, records=list(self.history.records)),
            stopping=self.stopping and replace(self.stopping),
            values=copy_values(variables),
        )


def copy_values(variables: Sequence[Shared]) -> list[Any]:
    """A copy of each variable's value. On a GPU, the copies stay there."""
    return [snapshot(variable) for variable in variables]


def set_values(variables: Sequence[Shared], values: Sequence[Any]) -> None:
    """Give each variable a copy of its entry in `values`, which must have the same shape."""
    shapes = [v.get_value(borrow=True, return_internal_type=True).shape for v in variables]
    if shapes != [value.shape for value in values]:
        raise DltError(f"the saved arrays do not have the shapes that are needed, {shapes}")
    for variable, value in zip(variables, values, strict=True):
        variable.set_value(value if value.dtype == variable.dtype else value.astype(variable.dtype))
