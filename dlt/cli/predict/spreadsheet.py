"""Writes results as CSV that a spreadsheet shows as they are."""

import csv
import io
import sys
from collections.abc import Iterable
from pathlib import Path

from dlt.storage.archive import replacing

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(out: Path, lines: Iterable[str], users_text: object) -> None:
    """Write `lines` to `out`, or to standard output if -. They may quote `users_text`."""
    if str(out) == "-":
        sys.stdout.writelines(lines)
        return
    with replacing(out) as file:
        if not str(users_text).isascii():
            file.write("\ufeff".encode())  # Excel needs the byte-order mark to read UTF-8
        file.writelines(text.encode(errors="replace") for text in lines)


def cells(*values: object) -> str:
    """`values` as a line of CSV, without its end."""
    text = io.StringIO()
    csv.writer(text).writerow(values)
    return text.getvalue()[:-2]


def inert(value: int | str) -> int | str:
    """`value`, with an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
