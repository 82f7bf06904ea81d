"""Dates as people write them, read a column at a time."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlt.data.formats.cells import MISSING, is_among, matches, to_numpy

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
DATE = (
    r"^(?P<a>\d{4}|\d\d?)[-/.](?P<b>\d\d?)[-/.](?P<c>\d{4}|\d\d?)"
    r"(?:[ T]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?"
    r" ?(?P<half>[AaPp][Mm])?(?:Z|[-+]\d\d:?\d\d)?)?$"
)


def is_date(cell: str) -> bool:
    """Whether `cell` is a date in figures."""
    return bool(re.match(DATE, cell))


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
    """As `cells.read_numbers`: days since 1970. A leading year overrules `order`."""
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
