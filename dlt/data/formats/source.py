"""What every reader is asked, and what it returns: the data as the files hold it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dlt.data.schema import Schema

Pair = tuple[np.ndarray, np.ndarray | None]  # rows or images, and their labels

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training", "trainset", "trn"], "training"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev"], "validation"),
    **dict.fromkeys(["test", "testing", "testset", "tst", "t10k"], "test"),
}


@dataclass(frozen=True)
class Request:
    """The user's options, and the `schema` to follow if a model has settled the meaning already."""

    label: str | None = None
    ignore: Sequence[str] = ()
    regression: bool | None = None
    schema: Schema | None = None
    mapped: bool = False  # leave large arrays on disk


@dataclass
class Source:
    """`parts` maps "training", "validation" and "test" to pairs. Unsplit data is "training".

    `kind` is "arrays", "pictures" or "table". A table gives raw rows as `encoding` describes
    them, and in `facts` the fields of the schema that concern its columns.
    """

    parts: dict[str, Pair]
    notes: list[str] = field(default_factory=list)
    kind: str = "arrays"
    facts: dict[str, Any] = field(default_factory=dict)


def words(name: str) -> list[str]:
    """The words in the name of a file or an array, such as x_train, trainX or train-images."""
    return re.findall(r"t10k|[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def split_named(name: str) -> str | None:
    """The split that a word of `name` mentions."""
    return next((SPLIT_NAMES[word] for word in words(name)[::-1] if word in SPLIT_NAMES), None)
