"""Where the training loop stands between two steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dlt.engine.device import Shared, all_finite, snapshot
from dlt.errors import DltError
from dlt.training.early_stopping import EarlyStopping
from dlt.training.history import History


@dataclass
class LoopState:
    """All that the loop needs in order to carry on exactly as if it had never stopped."""

    history: History
    stopping: EarlyStopping | None
    kept: list[Any]  # the parameters, then the state, to end with: the best or else the latest
    steps: int = 0
    # These three cover the steps since the last record.
    cost_sum: float = 0.0
    rows: int = 0
    seconds: float = 0.0
    # These two cover the steps since the last callback.
    unreported_cost: float = 0.0
    unreported_rows: int = 0
    decay: float = 1.0  # what plateaus have made of the rate
    stalled: int = 0  # validations since the last best or the last decay
    settings: dict[str, Any] = field(default_factory=dict)  # those that a resumed run must share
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

    def restore_kept(self, model: Sequence[Shared]) -> None:
        """Give `model`, an objective's parameters and then its state, the values that were kept."""
        # A checkpoint of format 1 kept the parameters alone.
        for variable, value in zip(model, self.kept, strict=False):
            _set_value(variable, value)


def copy_values(variables: Sequence[Shared]) -> list[Any]:
    """A copy of each variable's value, as an array. On a GPU, the copies stay there."""
    return [_as_array(snapshot(variable)) for variable in variables]


def set_values(variables: Sequence[Shared], values: Sequence[Any]) -> None:
    """Give each variable a copy of its entry in `values`, which must have the same shape."""
    held = (variable.get_value(borrow=True, return_internal_type=True) for variable in variables)
    shapes = [_as_array(value).shape for value in held]
    if shapes != [value.shape for value in values]:
        raise DltError(f"the saved arrays do not have the shapes that are needed, {shapes}")
    for variable, value in zip(variables, values, strict=True):
        _set_value(variable, value)


def are_finite(values: Sequence[Any]) -> bool:
    """Whether `copy_values` found no NaN or infinity."""
    return all(all_finite(value) for value in values if value.dtype.kind == "f")


def _as_array(value: Any) -> Any:
    if isinstance(value, np.random.RandomState):  # that of Theano's RandomStreams
        return np.hstack(value.get_state()[1:]).astype("float64")  # type: ignore[index]
    return value


def _set_value(variable: Shared, value: Any) -> None:
    if hasattr(variable, "dtype"):
        variable.set_value(value if value.dtype == variable.dtype else value.astype(variable.dtype))
        return
    *key, position, has_gaussian, gaussian = value
    rng = np.random.RandomState()
    rng.set_state(("MT19937", np.array(key, "uint32"), int(position), int(has_gaussian), gaussian))
    variable.set_value(rng, borrow=True)
