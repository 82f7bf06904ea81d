"""What every reader returns: the data as the files hold it."""

from dataclasses import dataclass, field

import numpy as np

Pair = tuple[np.ndarray, np.ndarray | None]  # rows or images, and their labels

SPLIT_NAMES = {
    "train": "training",
    "training": "training",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "dev": "validation",
    "test": "test",
    "testing": "test",
    "t10k": "test",
}


@dataclass
class Source:
    """`parts` maps "training", "validation" and "test" to pairs. Unsplit data is "training".

    A table also gives the names of its features and of its label columns, where it has a
    header, and the number of features that stand before the label.
    """

    parts: dict[str, Pair]
    notes: list[str] = field(default_factory=list)
    columns: tuple[str, ...] | None = None
    label_columns: tuple[str, ...] = ()
    label_position: int | None = None
