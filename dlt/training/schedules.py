"""Learning rates. A schedule is any function of the epoch, counted from 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from dlt.errors import real_number, whole_number

Schedule = Callable[[int], float]

DEFAULT_RATES = {
    "sgd": 0.1,
    "momentum": 0.01,
    "adam": 0.001,
    "cg": 1.0,  # which it ignores
    "adadelta": 1.0,
    "rmsprop": 0.001,
}


def cosine(rate: float, epochs: int) -> Schedule:
    """Half a cosine, from `rate` in the first epoch to zero after the last of `epochs`."""
    rate = real_number("the learning rate", rate, positive=True)
    epochs = whole_number("the number of epochs", epochs)
    return lambda epoch: rate * (1 + math.cos(math.pi * min(1, (epoch - 1) / epochs))) / 2


def cooled(rate: float | Schedule, epochs: int, more: int) -> Schedule:
    """`rate` for `epochs`, and then for `more`, from 0.3 of it down to 0.0001.

    At a constant rate an RBM's weights keep swinging, and wherever they stop favours one mode.
    """
    epochs = whole_number("the number of epochs", epochs)
    more = whole_number("the number of cooling epochs", more)
    if not callable(rate):
        real_number("the learning rate", rate, positive=True)

    def schedule(epoch: int) -> float:
        full = rate(min(epoch, epochs)) if callable(rate) else rate
        progress = (epoch - epochs - 1) / max(1, more - 1)
        return full if epoch <= epochs else full * 0.3 * (0.0001 / 0.3) ** progress

    return schedule


@dataclass(frozen=True)
class Plateau:
    """Multiply the rate by `factor` each time that `patience` validations bring no new best.

    With `back_to_best`, training then returns to the best model, and does both again after every
    further validation until one brings a new best.
    """

    patience: int = 5
    factor: float = 0.5
    back_to_best: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        whole_number("the length of a plateau", self.patience)
        real_number("the plateau's factor", self.factor, positive=True, below=1)
