"""From texts to words, and from words to their numbers in a vocabulary.

Saved models rely on these rules, so characters are named by range and not by Unicode's classes,
which change from one Python to the next.
"""

import re
import string
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from dlt.data.schema import Schema
from dlt.data.sequences import Sequences
from dlt.errors import DltError

MOST_WORDS = 500_000  # in one text, since memory grows with its length
UNKNOWN, UNKNOWN_NAME = "<UNK>", "<Unk>"  # the second for a word that begins with a capital

# Punctuation, symbols, emoji, and the scripts that are written without spaces.
_ALONE = (
    r"!-/:-@\[-`{-\u00bf\u060c\u061f\u0964\u0e00-\u0eff\u2010-\u2bff\u3001-\u30ff\u3400-\u9fff"
    r"\U0001f000-\U0001faff"
)
_WORD = re.compile(rf"[^\s{_ALONE}]+(?:'[^\s{_ALONE}]+)*|\S")
_HTML_BREAK = re.compile(r"<br ?/?>")


def words_of(text: str) -> list[str]:
    """The words of a text that is to be labelled, in lower case. A mark is a word too."""
    text = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
    return _WORD.findall(_HTML_BREAK.sub(" ", text))


def spelling(word: str) -> str:
    """A word that is to be tagged, as a vocabulary holds it: "B52" is "BDIGITDIGIT"."""
    return re.sub("[0-9]", "DIGIT", unicodedata.normalize("NFKC", word))


@dataclass(frozen=True)
class Texts:
    """The distinct `words` of some texts, and each text as `places` in that list."""

    words: list[str]
    places: Sequences

    @classmethod
    def of(cls, texts: Iterable[tuple[object, Sequence[str]]]) -> "Texts":
        """From pairs of where a text stands, for messages, and its words."""
        place_of: dict[str, int] = defaultdict(count().__next__)
        places, lengths = array("i"), []
        for where, words in texts:
            if not words:
                raise DltError(f"{where} is an empty text; fill it in or remove it")
            if len(words) > MOST_WORDS:
                raise DltError(f"{where} has {len(words):,} words, and the limit is {MOST_WORDS:,}")
            places.extend(map(place_of.__getitem__, words))
            lengths.append(len(words))
        if not lengths:
            raise DltError("there are no texts")
        return cls(list(place_of), Sequences.cut(np.asarray(places), lengths))

    def __len__(self) -> int:
        return len(self.places)

    def counts(self, rows: np.ndarray) -> dict[str, int]:
        """How often each word occurs in the texts numbered `rows`."""
        counts = np.bincount(self.places.take(rows).values).tolist()
        return {word: n for word, n in zip(self.words, counts, strict=False) if n}

    def encoded(self, schema: Schema) -> Sequences:
        """Each word's number in the vocabulary of `schema`."""
        known = schema.word_numbers
        if schema.medium == "tagged":
            numbers = [known[_nearest(word, known)] for word in self.words]
        else:
            numbers = [known.get(word, known[UNKNOWN]) for word in self.words]
        return Sequences.cut(np.array(numbers, "int32")[self.places.values], self.places.lengths)


def _nearest(word: str, known: dict[str, int]) -> str:
    """What `known` has for a word as people type it, with capitals or a comma after it."""
    forms = word, word.strip(string.punctuation + "“”‘’")
    options = [spelling(form) for form in (*forms, *map(str.lower, forms))]
    options += [UNKNOWN_NAME, UNKNOWN] if word[0].isupper() else [UNKNOWN]
    return next(option for option in options if option in known)


def encode(x: Any, schema: Schema | None) -> Any:
    """`x` as the numbers of its words, if it is a text or holds texts. Anything else passes.

    A text is a string, or a list of its words.
    """
    if hasattr(x, "columns") and schema and schema.vocabulary:
        raise DltError("give the column of texts, as in frame['text'], and not the whole table")
    rows = [x] if isinstance(x, str) else list(x)
    firsts = (row[0] if isinstance(row, list | tuple) and row else row for row in rows)
    if not any(isinstance(first, str) for first in firsts):
        return rows
    if not (schema and schema.vocabulary):
        raise DltError("the model has no vocabulary; train it on dlt.load_texts or dlt.load_tagged")

    def words(number: int, row: Any) -> tuple[str, list[str]]:
        pieces = row if isinstance(row, list | tuple) else [row]
        if not all(isinstance(piece, str) and piece.strip() for piece in pieces):
            raise DltError(f"row {number} of the input is an empty text, or none: {row!r:.40}")
        if schema.medium == "tagged":
            return f"row {number} of the input", row.split() if isinstance(row, str) else row
        return f"row {number} of the input", words_of(" ".join(pieces))

    return Texts.of(words(*pair) for pair in enumerate(rows)).encoded(schema)
