"""One line of a run's history."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Record:
    """One validation, or one epoch where nothing is validated.

    `iteration` counts the steps so far. `cost`, the mean logged cost, and `seconds`, the time
    spent training, cover the steps since the previous record. The two errors are values of the
    history's metric. They and the two losses are taken in inference, and only with validation.
    """

    stage: str
    epoch: int
    iteration: int
    cost: float
    valid_error: float | None
    seconds: float
    train_error: float | None = None
    valid_loss: float | None = None
    train_loss: float | None = None
    learning_rate: float | None = None
