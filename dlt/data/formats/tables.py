"""CSV and TSV files, parsed into columns. Rows are counted from 1, as a spreadsheet counts them."""

import csv
import math
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from bs4 import UnicodeDammit

from dlt.data.formats.files import checked_size, open_bytes, reading
from dlt.data.formats.numerals import TRUTH, decimal_mark, is_number, read_number
from dlt.data.schema import column_key
from dlt.errors import DltError

MAX_TABLE_BYTES = 2**30
ENCODINGS = ["utf-8", "windows-1252"]  # for a file without a byte-order mark
DELIMITERS = ["\t", ";", ",", "|", " "]  # by preference, where two fit equally well
LABEL_NAMES = {"label", "labels", "class", "target", "outcome", "digit"}
SAMPLE_ROWS = 50

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    """`values` is (rows, columns), NaN where a cell is no number; `texts[column][row]` has those.

    `names` is None without a header, and `lines` gives each row's number in the file.
    """

    path: Path
    names: list[str] | None
    values: np.ndarray
    texts: dict[int, dict[int, str]]
    lines: list[int]
    notes: list[str]

    def title(self, column: int) -> str:
        """How to call `column` in a message."""
        named = self.names and self.names[column]
        return f"column {named!r}" if named else f"column {column + 1}"

    def place(self, row: int, column: int) -> str:
        """Where a cell is, for a message."""
        return f"{self.path}, row {self.lines[row]}, {self.title(column)}"


def read_table(path: Path) -> Table:
    """Parse the table at `path`, finding its delimiter, decimal mark and header."""
    text = _read_text(path)
    try:
        delimiter = max(DELIMITERS, key=lambda delimiter: _fit(text, delimiter))
        sample = list(islice(_rows(text, delimiter), SAMPLE_ROWS))
        names, skipped, width = _heading([cells for _, cells in sample])
        if skipped >= len(sample):
            raise DltError(f"{path} has no rows of data")
        decimal = "."
        if delimiter != "," or '"' in text:  # else no cell can hold a comma
            body = islice(_rows(text, delimiter), skipped, None)
            decimal = decimal_mark(body, delimiter, str(path))
        body = islice(_rows(text, delimiter), skipped, None)
        values, texts, lines = _parse(body, width, decimal, path)
    except csv.Error as error:
        raise DltError(f"{path} is not a table that dlt can read: {error}") from error
    note = f"a table {'with' if names else 'without'} a header, data from row {lines[0]}"
    note += ", decimal commas" if decimal == "," else ""
    return Table(path, names, values, texts, lines, [note])


def _read_text(path: Path) -> str:
    with reading(path), open_bytes(path) as file:
        if checked_size(path) > MAX_TABLE_BYTES:
            raise DltError(f"{path} is larger than the limit of 1 GiB for a table; use .npz")
        text = UnicodeDammit(file.read(), user_encodings=ENCODINGS).unicode_markup or ""
    return unicodedata.normalize("NFC", text)


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    """The rows that are not blank, with their numbers."""
    lines = (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n|$)", text))
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for line, cells in enumerate(reader, start=1):
        if any(cell.strip(" \t\u00a0\x1a") for cell in cells):
            yield line, cells


def _fit(text: str, delimiter: str) -> tuple[float, float]:
    """How well `delimiter` suits: the rows of one width, then the cells that are numbers."""
    try:
        rows = [cells for _, cells in islice(_rows(text[: 2**20], delimiter), SAMPLE_ROWS)]
    except csv.Error:
        return 0, 0
    width = _usual([len(cells) for cells in rows])
    cells = [cell for row in rows[-10:] if len(row) == width for cell in row[:50]]
    numbers = sum(map(is_number, cells))
    if width < 2 or not numbers:
        return 0, 0
    share = sum(len(row) == width for row in rows) / len(rows)
    # A comma cuts "5,1;3,5" evenly too, but leaves the true delimiter inside the cells.
    split_wrongly = any(other in cell for cell in cells for other in ";\t" if other != delimiter)
    return (share >= 0.5) + (not split_wrongly), numbers / len(cells)


def _usual(counts: list[int]) -> int:
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)


def _heading(rows: list[list[str]]) -> tuple[list[str] | None, int, int]:
    """The columns' names, how many `rows` come before the data, and the number of columns."""
    if not rows:
        return None, 0, 0
    rows = [[cell.strip() for cell in row] for row in rows]
    filled = [sum(map(bool, row)) for row in rows]
    # A title fills few cells. A header fills all, or all but the one above the row numbers.
    least = max(_usual(filled) - 1, min(_usual(filled), 2))
    top = next(i for i, count in enumerate(filled) if count >= least)
    first, body = rows[top], rows[top + 1 :]
    ends = [max((i + 1 for i, cell in enumerate(row) if cell), default=0) for row in rows[top:]]
    width = max(_usual(ends), ends[0])
    if not _is_header(first, body):
        titles = next((i for i in range(top) if any(map(is_number, rows[i]))), top)
        return None, titles, width
    if len(first) == width - 1:  # R writes no cell above its row names
        first = ["", *first]
    first[0] = first[0].removeprefix("# ")  # as numpy.savetxt writes it
    return (first + [""] * width)[:width], top + 1, width


def _is_header(first: list[str], body: list[list[str]]) -> bool:
    columns = [[row[i] for row in body if i < len(row)] for i in range(len(first))]
    pairs = list(zip(first, columns, strict=True))
    if any(column_key(cell) in LABEL_NAMES and cell not in column for cell, column in pairs):
        return True
    over_numbers = [
        cell
        for cell, column in pairs
        if cell and 2 * sum(map(is_number, column[:9])) > len(column[:9])
    ]
    if not over_numbers:
        return not any(map(is_number, first))
    if 2 * sum(not is_number(cell) for cell in over_numbers) > len(over_numbers):
        return True
    # pandas names columns 0, 1, 2, ... by default.
    numbers = [cell for cell in first if is_number(cell)]
    return len(numbers) > 2 and numbers == [str(i) for i in range(len(numbers))]


def _parse(
    rows: Iterator[Row], width: int, decimal: str, path: Path
) -> tuple[np.ndarray, dict[int, dict[int, str]], list[int]]:
    values, lines = array("d"), []
    texts: dict[int, dict[int, str]] = {}
    for row, (line, cells) in enumerate(rows):
        if len(cells) < width or "".join(cells[width:]).strip():
            raise DltError(f"{path}, row {line} has {len(cells)} cells, where others have {width}")
        del cells[width:]
        lines.append(line)
        numbers = _plain_numbers(cells, texts) if decimal == "." else None
        slow = range(width) if numbers is None else list(texts)
        numbers = numbers or [math.nan] * width
        for column in slow:
            numbers[column] = read_number(cells[column], decimal)
            if math.isnan(numbers[column]):
                text = texts.setdefault(column, {})[row] = cells[column].strip()
                numbers[column] = TRUTH.get(text.lower(), math.nan)
        values.extend(numbers)
    return np.frombuffer(values).reshape(len(lines), width), texts, lines


def _plain_numbers(cells: list[str], text_columns: dict[int, dict[int, str]]) -> list[float] | None:
    """The quick way, for a row that has plain numbers outside the known `text_columns`."""
    cells = cells.copy()
    for column in text_columns:
        cells[column] = "0"
    try:
        numbers = list(map(float, cells))
    except ValueError:
        return None
    # Python also takes "nan", "inf" and "1_2" for numbers.
    return numbers if math.isfinite(sum(numbers)) and "_" not in "".join(cells) else None
