"""Finds the delimiter, header and decimal mark of a text table, which Arrow then parses."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow

from dlt.data.formats.cells import DATE, MISSING, NUMBER, is_number, matches, to_numpy
from dlt.data.formats.files import reading
from dlt.data.formats.tables import Table
from dlt.data.schema import Schema, column_key
from dlt.errors import DltError

DELIMITERS = ["\t", ";", ",", "|", " "]  # by preference, where two fit equally well
LABEL_NAMES = {"label", "labels", "class", "target", "outcome", "digit"}
SAMPLE_ROWS = 50
BLANK = " \t\u00a0\x1a"

Cells = list[str]


def read_delimited(
    load: Callable[[], bytes],
    what: str,
    schema: Schema | None,
    own: bool = False,
    prose: bool = False,
) -> Table:
    """The table in the UTF-8 text that `load` returns. If that is our `own` work, it has commas.

    The cells of `prose` have spaces in them, so those do not part its columns.
    """
    text = load()
    saved = schema.dialect if schema else None
    try:
        options = [d for d in DELIMITERS if not (prose and d == " ")]
        delimiter = "," if own else max(options, key=lambda d: _fit(text, d, schema))
        text = _tidy(text, delimiter)
        sample = list(islice(_rows(text, delimiter), SAMPLE_ROWS))
    except csv.Error as error:
        raise DltError(f"{what} is not a table that dlt can read: {error}") from error
    rows = [cells for _, _, cells in sample]
    names, top = (_known_heading(rows, schema) if schema else _heading(rows)) if rows else (None, 0)
    if top >= len(rows):
        raise DltError(f"{what} has no rows of data")
    first_line, start, _ = sample[top]

    def line(row: int) -> int:
        return next(islice(_rows(_tidy(load(), delimiter), delimiter), top + row, None))[0]

    try:
        columns = _parse(text, start, delimiter, _usual([*map(len, rows[top:])]))
    except pa.ArrowInvalid:
        width = max(_usual([*map(_filled_width, rows[top:])]), _filled_width(names or []))
        with reading(Path(what), csv.Error, pa.ArrowInvalid):
            columns = _parse(_evened(text, delimiter, top, width, what), 0, delimiter, width)
    while len(columns) > 1 and _blank(columns[-1]).all() and _is_spare(len(columns), names, schema):
        columns.pop()  # each row ends in a delimiter
    if names:
        while len(names) > len(columns) and not names[-1]:
            names.pop()
        if len(names) == len(columns) - 1:  # R writes no cell above its row names
            names.insert(0, "")
        if len(names) != len(columns):
            raise DltError(f"{what} has {len(names)} names over {len(columns)} columns")
    table = Table(what, names, columns, line)
    if saved and saved[0] == delimiter and not own:
        table.dialect = saved
    else:
        commas = text.find(b'"' if delimiter == "," else b",", start) >= 0
        # A model's answer must not hang on whether another row happens to settle the mark.
        strict = delimiter != "," or schema is not None
        open_question = commas or delimiter == ";"
        table.dialect = delimiter, _decimal(table, delimiter, strict) if open_question else "."
    table.note = f"a table {'with' if names else 'without'} a header, data from row {first_line}"
    table.note += ", decimal commas" if table.dialect[1] == "," else ""
    return table


def _tidy(text: bytes, delimiter: str) -> bytes:
    """Without the padding that Arrow would take for cells, or for part of a quoted one."""
    if delimiter == " ":
        text = re.sub(rb"  +", b" ", text.replace(b"\t", b" ")).strip(b" ")
        for end in (b"\r", b"\n"):
            text = text.replace(b" " + end, end).replace(end + b" ", end)
    elif b' "' in text:
        text = re.sub(re.escape(delimiter.encode()) + b' +"', delimiter.encode() + b'"', text)
    return text


def _rows(text: bytes, delimiter: str) -> Iterator[tuple[int, int, Cells]]:
    """The rows that are not blank: the number of each, its offset in `text`, and its cells."""
    start = end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for match in re.finditer(rb"[^\r\n]*(?:\r\n?|\n|$)", text):
            end = match.end()
            yield match[0].decode(errors="replace")

    for number, cells in enumerate(csv.reader(lines(), delimiter=delimiter), start=1):
        if any(cells := [cell.strip(BLANK) for cell in cells]):
            yield number, start, cells
        start = end


def _evened(text: bytes, delimiter: str, top: int, width: int, what: str) -> bytes:
    """The rows from `top` on, cut to `width` if only delimiters follow. This is the slow way."""
    even = io.StringIO()
    writer = csv.writer(even, delimiter=delimiter)
    for line, _, cells in islice(_rows(text, delimiter), top, None):
        if len(cells) < width or any(cells[width:]):
            raise DltError(f"{what}, row {line} has {len(cells)} cells, where others have {width}")
        writer.writerow(cells[:width])
    return even.getvalue().encode()


def _parse(text: bytes, start: int, delimiter: str, width: int) -> list[pa.ChunkedArray]:
    """Every column as text, so that no cell's meaning hangs on its neighbours."""
    names = [str(column) for column in range(width)]
    table = arrow.read_csv(
        pa.BufferReader(pa.py_buffer(text)[start:]),
        arrow.ReadOptions(use_threads=False, block_size=2**20 + width * 2**14, column_names=names),
        arrow.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in text),
        arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    blank = np.ones(table.num_rows, bool)
    for column in table.columns:
        if not (blank := blank & _blank(column)).any():
            return table.columns
    return table.filter(pa.array(~blank)).columns


def _blank(column: pa.ChunkedArray) -> np.ndarray:
    return to_numpy(pc.binary_length(pc.utf8_trim(column, BLANK)).combine_chunks()) == 0


def _is_spare(width: int, names: Cells | None, schema: Schema | None) -> bool:
    """Whether an empty last column is none at all, and not one whose cells are all missing."""
    if names:
        return not any(names[width - 1 :])
    return schema is None or width not in _known_widths(schema)[:3]


def _known_widths(schema: Schema) -> list[int]:
    """Those of a table without a header: as in training, less the label, the features alone."""
    n_labels = sum(column.kind == "label" for column in schema.layout)
    full = len(schema.layout) or len(schema.features)
    return [full, full - n_labels, len(schema.features), len(schema.features) + (n_labels or 1)]


def _fit(text: bytes, delimiter: str, schema: Schema | None) -> tuple[float, ...]:
    """How well `delimiter` suits: the rows of one width, then the cells that are numbers."""
    try:
        found = _rows(_tidy(text[: 2**20], delimiter), delimiter)
        rows = [cells for _, _, cells in islice(found, SAMPLE_ROWS)]
    except csv.Error:
        return (0,)
    width = _usual([*map(len, rows)])
    if schema and schema.dialect and schema.dialect[0] == delimiter:
        named = schema.columns and _header_row(rows, schema.columns) is not None
        if named or (width in _known_widths(schema) and width > 1):
            return (9,)
    if width < 2:
        return (0.5 * (delimiter == ","),)
    cells = [cell for row in rows[-10:] if len(row) == width for cell in row[:50]]
    share = sum(len(row) == width for row in rows) / len(rows)
    # A comma cuts "5,1;3,5" evenly too, but leaves the true delimiter inside the cells.
    others = {";", "\t", *("," if delimiter == " " else "")} - {delimiter}
    cut_wrongly = sum(any(o in cell for o in others) and not is_number(cell) for cell in cells)
    clean = cut_wrongly < max(1, len(cells) / width / 2)
    return (share >= 0.5) + clean, sum(map(is_number, cells)) / max(1, len(cells)), share


def _filled_width(row: Cells) -> int:
    return max((i + 1 for i, cell in enumerate(row) if cell), default=0)


def _usual(counts: list[int]) -> int:
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)


def _heading(rows: list[Cells]) -> tuple[Cells | None, int]:
    """The columns' names, and how many `rows` come before the data."""
    filled = [sum(map(bool, row)) for row in rows]
    # A title fills few cells. A header fills all, or all but the one above the row numbers.
    least = max(_usual(filled) - 1, min(_usual(filled), 2))
    top = next(i for i, count in enumerate(filled) if count >= least)
    if _is_header(rows[top], rows[top + 1 :]):
        return _names(rows[top]), top + 1
    data = (i for i in range(top) if len(rows[i]) == len(rows[top]) and any(rows[i][1:]))
    return None, min([top, *data, *(i for i in range(top) if any(map(is_number, rows[i])))])


def _is_header(first: Cells, body: list[Cells]) -> bool:
    columns = [[row[i] for row in body if i < len(row)] for i in range(len(first))]
    pairs = list(zip(first, columns, strict=True))
    if any(column_key(cell) in LABEL_NAMES and cell not in column for cell, column in pairs):
        return True
    over_numbers = [
        cell
        for cell, column in pairs
        if cell.lower() not in MISSING and 2 * sum(map(is_number, column[:9])) > len(column[:9])
    ]
    if not over_numbers:  # among categories, a name is the one that does not come again
        recurring = sum(cell in column for cell, column in pairs)
        return not any(map(is_number, first)) and 2 * recurring < len(first)
    return 2 * sum(not is_number(cell) for cell in over_numbers) > len(over_numbers) or (
        _named_by_pandas(first)
    )


def _named_by_pandas(row: Cells) -> bool:
    """It numbers columns 0, 1, 2, ..., and tells equal names apart as 0, 0.1, ..., 0.10."""
    numbers, names = [cell for cell in row if is_number(cell)], set(row)
    if len(numbers) > 2 and numbers == [str(i) for i in range(len(numbers))]:
        return True
    doubled = (cell[:-3] for cell in row if cell.endswith(".10"))
    return any(all(f"{name}.{i}" in names for i in range(1, 10)) for name in doubled)


def _known_heading(rows: list[Cells], schema: Schema) -> tuple[Cells | None, int]:
    """As `_heading`, by the model's columns. Each row is judged alone, whatever follows it."""
    if schema.columns and (top := _header_row(rows, schema.columns)) is not None:
        return _names(rows[top]), top + 1
    width = len(schema.features)
    numbers = sum(column.kind != "text" for column in schema.features)
    top = next((i for i, row in enumerate(rows) if len(row) >= width), 0)
    row = rows[top]
    is_value = [is_number(c) or re.match(DATE, c) or c.lower() in {"true", "false"} for c in row]
    gaps = sum(cell.lower() in MISSING for cell in row[1:])
    if not any(is_value) and gaps < numbers and row[0].lower() not in MISSING - {""}:
        if sum(map(bool, row)) < min(width, 2) and top + 1 < len(rows):  # a padded title
            names, below = _known_heading(rows[top + 1 :], schema)
            return names, top + 1 + below
        return _names(row), top + 1
    return (_names(row), top + 1) if width > 9 and _named_by_pandas(row) else (None, top)


def _header_row(rows: list[Cells], columns: tuple[str, ...]) -> int | None:
    wanted = set(map(column_key, columns))
    for top, row in enumerate(rows[:20]):
        if 2 * len(wanted & set(map(column_key, _names(row)))) > len(wanted):
            return top
    return None


def _names(row: Cells) -> Cells:
    return [row[0].removeprefix("# "), *row[1:]]  # as numpy.savetxt writes a header


def _decimal(table: Table, delimiter: str, strict: bool) -> str:
    """The decimal mark that more cells need. If `strict`, none may be left in doubt."""
    votes, doubt = Counter({".": 0, ",": 0}), None
    for index, column in enumerate(table.columns):
        (rows,) = np.nonzero(matches(cells := column.combine_chunks(), "[.,]"))
        cells = cells.filter(pc.match_substring_regex(cells, "[.,]"))[:10_000]
        point, comma = (matches(pc.utf8_trim(cells, BLANK), NUMBER[mark]) for mark in ".,")
        votes.update({".": np.sum(point & ~comma), ",": np.sum(comma & ~point)})
        both = point & comma & (delimiter == ";" or matches(cells, ","))
        doubt = doubt or (both.any() and (rows[both.argmax()], index))
    if doubt and strict and not votes.total():
        raise table.fault(
            *doubt,
            "{} could have a decimal mark or a thousands separator; "
            "save the table without thousands separators, with commas between columns",
        )
    return votes.most_common(1)[0][0]
