"""Numbers and dates as people write them, read a column at a time."""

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
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
DATE = (
    r"^(?P<a>\d{4}|\d\d?)[-/.](?P<b>\d\d?)[-/.](?P<c>\d{4}|\d\d?)"
    r"(?:[ T]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?"
    r" ?(?P<half>[AaPp][Mm])?(?:Z|[-+]\d\d:?\d\d)?)?$"
)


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


def are_dates(texts: pa.Array) -> np.ndarray:
    """Which `texts` have the form of a date."""
    return matches(_in_figures(texts), DATE)


def _in_figures(texts: pa.Array) -> pa.Array:
    """With the year first where the order is plain: 31.3.2024, 31 March 2024, Mar 31, 2024."""
    texts = pc.replace_substring_regex(texts, r"^(\d\d?)\.(\d\d?)\.(\d{4})\b", r"\3-\2-\1")
    if matches(texts, f"(?i)({'|'.join(MONTHS)}).*\\d{{4}}").any():
        for number, month in enumerate(MONTHS, start=1):
            pattern = rf"(?i)^(?:(\d\d?)[- ]{month}\w*|{month}\w* (\d\d?),?)[- ](\d{{4}})\b"
            texts = pc.replace_substring_regex(texts, pattern, rf"\3-{number}-\1\2")
    return texts


def read_dates(texts: pa.Array, order: str) -> np.ndarray:
    """As `read_numbers`, for days since 1970. A year of four digits in front overrules `order`."""
    values = np.where(is_among(texts, MISSING), np.nan, np.inf)
    texts = _in_figures(texts)
    found = pc.extract_regex(texts, DATE).drop_null()
    a, b, c, hour, minute, second = (
        to_numpy(pc.utf8_lpad(found.field(i), 1, "0").cast(pa.int64())) for i in range(6)
    )
    year, month, day = np.where(
        a > 999, (a, b, c), {"ymd": (0 * a, b, c), "dmy": (c, b, a), "mdy": (c, a, b)}[order]
    )
    if order != "ymd":
        year = year + np.where(year < 69, 2000, np.where(year < 100, 1900, 0))
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = (year > 999) & (month >= 1) & (month <= 12) & (days.astype(months.dtype) == months)
    half = found.field("half")
    hour = np.where(matches(half, "."), hour % 12 + 12 * matches(half, "[Pp]"), hour)
    moments = days.astype("int64") + ((hour * 60 + minute) * 60 + second) / 86400
    values[matches(texts, DATE)] = np.where(valid, moments, np.inf)
    return values
