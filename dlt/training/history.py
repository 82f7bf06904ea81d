"""The record of a training run."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, fields
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


@dataclass(frozen=True)
class Record:
    """One validation, or one epoch where nothing is validated.

    `iteration` counts the steps so far. `cost`, the mean logged cost, and `seconds`, the time
    spent training, cover the steps since the previous record.
    """

    stage: str
    epoch: int
    iteration: int
    cost: float
    valid_error: float | None
    seconds: float


@dataclass
class History:
    """The `records` of a run, in order. `interrupted` is set if Ctrl-C cut it short.

    Without `early_stopping`, a run keeps its last parameters however well they validate.
    """

    records: list[Record] = field(default_factory=list)
    epochs_run: int = 0
    interrupted: bool = False
    early_stopping: bool = True

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Record]:
        return iter(self.records)

    def __repr__(self) -> str:
        facts = [f"{self.epochs_run} epoch{'' if self.epochs_run == 1 else 's'}"]
        if best := self.best:
            facts.append(f"kept epoch {best.epoch} with validation error {best.valid_error:.6g}")
        elif self.records:
            facts.append(f"last cost {self.records[-1].cost:.6g}")
        facts.append(f"{sum(record.seconds for record in self):.3g} s of training")
        return f"History({', '.join(facts)}{', interrupted' if self.interrupted else ''})"

    @property
    def best(self) -> Record | None:
        """The validation whose parameters were kept: the first with the lowest error."""
        validated = [record for record in self.records if record.valid_error is not None]
        candidates = validated if self.early_stopping else validated[-1:]
        return min(candidates, key=lambda record: record.valid_error or 0, default=None)

    @property
    def best_epoch(self) -> int | None:
        """The epoch of the kept parameters, counted from 1."""
        return self.best.epoch if self.best else None

    @property
    def valid_error(self) -> float | None:
        """The validation error of the kept parameters."""
        return self.best.valid_error if self.best else None

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the learning curve on `ax`, or on a new figure, and return the axes."""
        from dlt import plots

        return plots.learning_curve(self, ax)

    def to_frame(self) -> "DataFrame":
        """A pandas DataFrame with a row per record and a column per field."""
        import pandas

        columns = [column.name for column in fields(Record)]
        frame = pandas.DataFrame(map(astuple, self), columns=columns)
        return frame.astype({"valid_error": float})
