"""The record of a training run."""

from collections.abc import Iterator
from dataclasses import dataclass, field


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
    """The `records` of a run, in order. `interrupted` is set if Ctrl-C cut it short."""

    records: list[Record] = field(default_factory=list)
    epochs_run: int = 0
    interrupted: bool = False

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Record]:
        return iter(self.records)

    @property
    def best(self) -> Record | None:
        """The first record with the lowest validation error, whose parameters were kept."""
        validated = [record for record in self.records if record.valid_error is not None]
        return min(validated, key=lambda record: record.valid_error or 0, default=None)

    @property
    def best_epoch(self) -> int | None:
        return self.best.epoch if self.best else None

    @property
    def valid_error(self) -> float | None:
        """The lowest validation error."""
        return self.best.valid_error if self.best else None
