"""The tutorial's pickles of ATIS: three splits of numbered words, and the names of the numbers."""

from pathlib import Path
from typing import Any

import numpy as np

from dlt.data.formats import pickles
from dlt.data.splitting import SPLITS
from dlt.data.text.corpus import Corpus
from dlt.data.text.words import UNKNOWN, Texts
from dlt.errors import DltError

LAYOUT = "(train, valid, test, dictionaries), each split being (words, entities, labels)"


def read_atis(path: Path) -> Corpus:
    """Its sentences, with its own vocabulary and order of tags."""
    content, parts = pickles.load(path), {}
    try:
        *splits, dictionaries = content
        by_name = {_text(name): numbers for name, numbers in dictionaries.items()}
        words, tags = (_names(by_name[name]) for name in ("words2idx", "labels2idx"))
        for split, (x, _, y) in zip(SPLITS, splits, strict=True):
            x, y = ([pickles.as_array(row, path).astype("uint32") for row in v] for v in (x, y))
            if list(map(len, x)) != list(map(len, y)):
                raise ValueError(f"the {split} sentences do not have one label for each word")
            rows = ((f"{path}, {split} row {i}", words[row].tolist()) for i, row in enumerate(x))
            parts[split] = Texts.of(rows), tags[np.concatenate(y)]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DltError(f"{path} is not like the tutorial's ATIS, {LAYOUT}: {error}") from error
    facts = {"vocabulary": tuple(dict.fromkeys([*words, UNKNOWN])), "classes": tuple(tags)}
    return Corpus(parts, ["the tutorial's pickle"], facts)


def _names(numbers: dict[Any, int]) -> np.ndarray:
    by_number = {number: _text(name) for name, number in numbers.items()}
    return np.array([by_number[number] for number in range(len(numbers))], object)


def _text(name: str | bytes) -> str:
    return name.decode("latin1") if isinstance(name, bytes) else str(name)  # as Python 2 wrote it
