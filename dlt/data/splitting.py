"""Chooses the rows of the splits that the data does not bring."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

Rows = np.ndarray | slice  # a slice where possible, so that nothing is copied
SPLITS = ("training", "validation", "test")
HELD_OUT = 6  # one row in so many, as the tutorial takes 10,000 of MNIST's 60,000


@dataclass(frozen=True)
class Division:
    """`rows` maps splits to rows of the training data; `note` tells the user."""

    rows: dict[str, Rows]
    note: str


def plan_splits(n_rows: int, y: np.ndarray | None, given: Collection[str], seed: int) -> Division:
    """Divide the `n_rows` of training data among training and the splits not `given`."""
    missing = [name for name in ("test", "validation") if name not in given]
    if "test" in given and not grouped(y):
        if not missing:
            return Division({"training": slice(None)}, "its own three splits")
        cut = n_rows - max(1, n_rows // HELD_OUT)
        rows: dict[str, Rows] = {"training": slice(cut), "validation": slice(cut, None)}
        return Division(
            rows, "its own test split; validation is the last sixth of the training rows"
        )

    order, rows = np.random.RandomState(seed).permutation(n_rows), {}
    for name in missing:
        held = _hold_out(np.zeros(len(order), int) if y is None else y[order])
        rows[name], order = order[held], order[~held]
    note = f"shuffled with seed {seed}"
    if "test" in given:
        note = f"its own test split; the training rows were sorted by class, so are {note}"
    if missing:
        note += f"; a sixth{'' if y is None else ' of each class'} held out for "
        note += ", then for ".join(missing)
    return Division({"training": order, **rows}, note)


def grouped(y: np.ndarray | None) -> bool:
    """Whether neighbouring rows differ in class far less often than they would by chance."""
    if y is None or len(y) < 2:
        return False
    by_chance = 1 - np.sum((np.bincount(y) / len(y)) ** 2)
    return bool(np.mean(y[1:] != y[:-1]) < by_chance / 2)


def _hold_out(y: np.ndarray) -> np.ndarray:
    """A mask of the first sixth of each class: at least one row, but never its only one."""
    held = np.zeros(len(y), bool)
    for rows in np.split(np.argsort(y, kind="stable"), np.cumsum(np.bincount(y))):
        if len(rows) > 1:
            held[rows[: max(1, round(len(rows) / HELD_OUT))]] = True
    return held
