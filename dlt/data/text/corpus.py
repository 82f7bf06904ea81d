"""What a reader of texts returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dlt.data.encoding import Column
from dlt.data.text.words import Texts

Part = tuple[Texts, np.ndarray]  # and the label of each text, or the tag of each word


@dataclass
class Corpus:
    """`parts` maps "training", "validation" and "test" to texts. Unsplit data is "training".

    `facts` are the fields of the schema that the files settle.
    """

    parts: dict[str, Part]
    notes: list[str]
    facts: dict[str, Any] = field(default_factory=dict)


def layout(width: int, words: int, label: int) -> tuple[Column, ...]:
    """The schema's record of which among `width` columns hold the `words` and the `label`."""
    kinds = {words: Column(), label: Column("label")}
    return tuple(kinds.get(column, Column("ignored")) for column in range(width))


def columns_in(layout: tuple[Column, ...]) -> tuple[int, int]:
    """The inverse of `layout`."""
    return layout.index(Column()), layout.index(Column("label"))
