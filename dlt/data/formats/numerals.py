"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 or 1 234,5, with % or a currency sign."""

import math
import re
from collections.abc import Iterable

from dlt.errors import DltError

TRUTH = {"true": 1.0, "false": 0.0}
_PLAIN = str.maketrans("−–", "--", "$€£¥")
_GROUPING = " '’\u00a0\u202f\u2009"


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    group = f"[{thousands}{_GROUPING}]"
    whole = rf"(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+)"
    number = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"([-+]?)\s*({number}(?:[eE][-+]?\d+)?)\s*(%?)", re.ASCII)


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def read_number(cell: str, decimal: str) -> float:
    """The number in `cell`, whose decimal mark is `decimal`, or NaN if there is none."""
    text = cell.translate(_PLAIN).replace("\u00a0", " ").strip()
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + text[1:-1]
    match = _NUMBER[decimal].fullmatch(text)
    if not match:
        return math.nan
    digits = re.sub(f"[^-+0-9eE{decimal}]", "", match[2]).replace(",", ".")
    return float(match[1] + digits) / (100 if match[3] else 1)


def is_number(cell: str) -> bool:
    """Whether `cell` is a number with either decimal mark."""
    return not all(math.isnan(read_number(cell, decimal)) for decimal in _NUMBER)


def decimal_mark(rows: Iterable[tuple[int, list[str]]], delimiter: str, what: str) -> str:
    """The decimal mark of numbered `rows`, from the first cell that can be read only one way."""
    doubt = None
    for line, cells in rows:
        joined = "".join(cells)
        if "," not in joined and "." not in joined:
            continue
        for cell in cells:
            if "," not in cell and "." not in cell:
                continue
            marks = [mark for mark in _NUMBER if not math.isnan(read_number(cell, mark))]
            if len(marks) == 1:
                return marks[0]
            if marks and ("," in cell or delimiter == ";"):
                doubt = doubt or (line, cell)
    if doubt and delimiter != ",":
        raise DltError(
            f"{what}, row {doubt[0]}: {doubt[1]!r} could have a decimal mark or a thousands "
            "separator; save the table without thousands separators, with commas between columns"
        )
    return "."
