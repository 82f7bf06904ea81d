"""The record of a training run."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, fields
from typing import TYPE_CHECKING, Any

from dlt.errors import DltError, one_of
from dlt.training.record import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


@dataclass
class History:
    """The `records` of a run, in order. Ctrl-C sets `interrupted`, and a callback `stopped`.

    `metric` names what the records' `valid_error` and `train_error` measure.
    Without `early_stopping`, a run keeps its last parameters however well they validate.
    """

    records: list[Record] = field(default_factory=list)
    epochs_run: int = 0
    interrupted: bool = False
    early_stopping: bool = True
    metric: str = "error"
    higher_is_better: bool = False
    stopped: bool = False

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Record]:
        return iter(self.records)

    def __repr__(self) -> str:
        facts = [f"{self.epochs_run} epoch{'' if self.epochs_run == 1 else 's'}"]
        if best := self.best:
            score = f"validation {self.metric} {best.valid_error:.6g}"
            facts.append(f"kept epoch {best.epoch} with {score}")
        elif self.records:
            facts.append(f"last cost {self.records[-1].cost:.6g}")
        facts.append(f"{sum(record.seconds for record in self):.3g} s of training")
        return f"History({', '.join(facts)}{', interrupted' if self.interrupted else ''})"

    def badness(self, score: Any) -> float:
        """`score` turned so that lower is better: an F1 of 0.97 is an error of 0.03."""
        return 1 - score if self.higher_is_better else score

    @property
    def best(self) -> Record | None:
        """The validation whose parameters were kept: the first with the best score."""
        validated = [record for record in self.records if record.valid_error is not None]
        candidates = validated if self.early_stopping else validated[-1:]
        return min(candidates, key=lambda record: self.badness(record.valid_error), default=None)

    @property
    def best_epoch(self) -> int | None:
        """The epoch of the kept parameters, counted from 1."""
        return self.best.epoch if self.best else None

    @property
    def valid_error(self) -> float | None:
        """The validation error, or other `metric`, of the kept parameters."""
        return self.best.valid_error if self.best else None

    def plot(self, ax: "Axes | None" = None, show: str = "metric") -> "Axes":
        """Draw the "metric" or the "loss" on both splits; without validation, each stage's cost."""
        from dlt.training import curves  # Matplotlib is slow to load

        best, loss = self.best, one_of("show", show, ["metric", "loss"]) == "loss"
        if not self.records:
            raise DltError("the history has no records to plot")
        if best is None or (loss and best.valid_loss is None):
            return curves.draw_costs(self.records, ax)
        field, name = ("loss", "loss") if loss else ("error", self.metric)
        return curves.draw_validation(self.records, best, field, name, ax)

    def to_frame(self) -> "DataFrame":
        """A pandas DataFrame with a row per record and a column per field."""
        import pandas

        columns = [column.name for column in fields(Record)]
        frame = pandas.DataFrame(map(astuple, self), columns=columns)
        return frame.astype(dict.fromkeys(columns[columns.index("cost") :], float))
