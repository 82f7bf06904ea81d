"""Numbers as people write them, read a column at a time."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NO_LABEL = {"", "?", "na", "n/a", "nan", "null", "#n/a", "<na>"}
MISSING = NO_LABEL | {"none", "nat", "-", "–", "—", ".", "--"}


def _number(decimal: str, thousands: str) -> str:
    """1234.5, 1,234.5, 1.234,5 or 1 234,5, with %, a currency sign or an accountant's brackets."""
    group = f"[{thousands} '’\u00a0\u202f\u2009]"
    whole = rf"(?:[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[0-9]+)"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    money = r"[$€£¥ \xa0]*"
    return rf"^(?:{money}[-+−–]?{money}{digits}{money}%?|\({money}{digits}{money}\))$"


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}


def is_number(cell: str) -> bool:
    """Whether `cell` is a number with either decimal mark."""
    return any(re.match(pattern, cell) for pattern in NUMBER.values())


def to_numpy(array: pa.Array) -> np.ndarray:
    """A read-only view of numbers without nulls. Arrow's own method would import pandas."""
    return np.from_dlpack(array) if len(array) else np.empty(0, int)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which `texts` hold `pattern`."""
    return to_numpy(pc.match_substring_regex(texts, pattern).cast(pa.uint8())).astype(bool)


def is_among(texts: pa.Array, spellings: set[str]) -> np.ndarray:
    """Which `texts` are one of `spellings`, in any case."""
    return matches(texts, f"(?i)^(?:{'|'.join(map(re.escape, spellings))})$")


def read_numbers(texts: pa.Array, decimal: str) -> np.ndarray:
    """The numbers that `texts` spell, with NaN for a gap and infinity for anything else."""
    values = np.where(is_among(texts, MISSING), np.nan, np.inf)
    values[is_among(texts, {"true"})], values[is_among(texts, {"false"})] = 1, 0
    numbers = texts.filter(pc.match_substring_regex(texts, NUMBER[decimal]))
    plain = pc.replace_substring_regex(numbers, "[−–(]", "-")
    plain = pc.replace_substring_regex(plain, f"[^-+0-9eE{decimal}]", "")
    plain = to_numpy(pc.replace_substring(plain, ",", ".").cast(pa.float64()))
    values[matches(texts, NUMBER[decimal])] = plain / np.where(matches(numbers, "%"), 100, 1)
    return values
