"""Finds the delimiter and the decimal mark of a text table, which Arrow then parses."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow

from dlt.data.formats import header
from dlt.data.formats.cells import NUMBER, is_number, matches
from dlt.data.formats.files import reading
from dlt.data.formats.header import Cells, usual
from dlt.data.formats.tables import Table
from dlt.data.schema import Schema
from dlt.errors import DltError

DELIMITERS = "\t;,| "  # by preference, where two fit equally well
SAMPLE_ROWS = 50
BLANK = " \t\u00a0\x1a"

csv.field_size_limit(2**30)  # a cell may hold a whole document


def read_delimited(
    load: Callable[[], bytes], what: str, schema: Schema | None, delimiters: str = DELIMITERS
) -> Table:
    """The table in the UTF-8 text that `load` returns. It is loaded again to place a message."""
    text = load()
    with reading(Path(what), csv.Error, pa.ArrowInvalid):
        delimiter = max(delimiters, key=lambda delimiter: _fit(text, delimiter, schema))
        quoted = _quotes_pair_up(text, delimiter)
        sample = dict(islice(_rows(text, delimiter, quoted), SAMPLE_ROWS))
        names, top = header.find([*sample.values()], schema) if sample else (None, 0)
        if not (body := [*sample.values()][top:]):
            raise DltError(f"{what} has no rows of data")
        first, columns = [*sample][top], None
        # Arrow is quick, but takes neither uneven rows nor spaces before a quote.
        if f'{delimiter} "'.encode() not in text and b'  "' not in text:
            with suppress(pa.ArrowInvalid):
                columns = _parse(text, usual(map(len, body)), delimiter, quoted, skip=first - 1)
        if columns is None:
            width = max(usual(map(_filled_width, body)), _filled_width(names or []))
            text = as_csv(_evened(islice(_rows(text, delimiter, quoted), top, None), width, what))
            columns = _parse(text, width, ",", True, skip=0)

    def line(row: int) -> int:
        return next(islice(_rows(load(), delimiter, quoted), top + row, None))[0]

    while header.may_lose_last(len(columns), names, schema) and not _has_text(columns[-1]):
        columns.pop()  # each row ends in a delimiter
    names = names and header.fitted(names, len(columns), what)
    table = Table(what, names, columns, line, (delimiter, "."))
    if schema and schema.dialect and schema.dialect[0] == delimiter and len(delimiters) > 1:
        table.dialect = schema.dialect
    elif delimiter == ";" or (b'"' if delimiter == "," else b",") in text:
        # A model's answer must not hang on whether another row happens to settle the mark.
        table.dialect = delimiter, _decimal(table, delimiter, delimiter != "," or bool(schema))
    table.note = f"a table {'with' if names else 'without'} a header, data from row {first}"
    table.note += ", decimal commas" if table.dialect[1] == "," else ""
    return table


def as_csv(rows: Iterable[Iterable]) -> bytes:
    """`rows` as plain CSV."""
    with io.TextIOWrapper(content := io.BytesIO(), "utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
        file.flush()
        return content.getvalue()


def _lines(text: bytes, delimiter: str) -> Iterator[str]:
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", "replace", newline="")
    return (line.strip().replace("\t", " ") for line in lines) if delimiter == " " else lines


def _rows(text: bytes, delimiter: str, quoted: bool = True) -> Iterator[tuple[int, Cells]]:
    """The number and the cells of each row that is not blank."""
    lines, quote = _lines(text, delimiter), '"' if quoted else None
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    for number, cells in enumerate(reader, start=1):
        if any(cells := [cell.strip(BLANK) for cell in cells]):
            yield number, cells


def _quotes_pair_up(text: bytes, delimiter: str) -> bool:
    """If not, as in prose, they are part of the text: a lone one would swallow the next rows."""
    lines = _lines(text if b'"' in text else b"", delimiter)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        before = reader.line_num
        try:
            if next(reader, None) is None:
                return True
        except csv.Error:
            if reader.line_num > before + 1:
                return False


def _evened(rows: Iterator[tuple[int, Cells]], width: int, what: str) -> Iterator[Cells]:
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            raise DltError(f"{what}, row {line} has {len(cells)} cells, where others have {width}")
        yield cells[:width]


def _parse(text: bytes, width: int, delimiter: str, quoted: bool, skip: int) -> list:
    """Every column as text, so that no cell's meaning hangs on its neighbours."""
    names, size = [str(column) for column in range(width)], 2**21 + width * 2**14
    table = arrow.read_csv(
        pa.BufferReader(text),
        arrow.ReadOptions(
            use_threads=False, block_size=size, column_names=names, skip_rows_after_names=skip
        ),
        arrow.ParseOptions(
            delimiter=delimiter, quote_char=quoted and '"', newlines_in_values=b'"' in text
        ),
        arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if not pc.all(_filled(table.columns[0])).as_py():
        table = table.filter(reduce(pc.or_, map(_filled, table.columns)))
    return table.columns


def _filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_length(pc.utf8_trim(column, BLANK)).cast(pa.bool_())


def _has_text(column: pa.ChunkedArray) -> bool:
    return pc.any(_filled(column)).as_py()


def _filled_width(row: Cells) -> int:
    return max((i + 1 for i, cell in enumerate(row) if cell), default=0)


def _fit(text: bytes, delimiter: str, schema: Schema | None) -> tuple[float, ...]:
    """How well `delimiter` suits: by the rows of one width, then by the cells that are numbers."""
    rows = [cells for _, cells in islice(_rows(text[: 2**20], delimiter), SAMPLE_ROWS)]
    width = usual(map(len, rows))
    if schema and schema.dialect and schema.dialect[0] == delimiter and header.suits(rows, schema):
        return (9,)
    if width < 2:
        return (0.5 * (delimiter == ","),)
    even = [row for row in rows if len(row) == width]
    cells = [cell for row in even[-10:] for cell in row[:50]]
    share = len(even) / len(rows)
    # A comma cuts "5,1;3,5" or "5,1 3,5" evenly too, but leaves the true delimiter in the cells.
    others = {";", "\t", *(",|" if delimiter == " " else "")} - {delimiter}
    cut_wrongly = sum(not (others.isdisjoint(cell) or is_number(cell)) for cell in cells)
    spaced = any(" " in c and all(map(is_number, c.split())) and not is_number(c) for c in even[0])
    clean = cut_wrongly < max(1, len(cells) / width / 2) and not spaced
    # Spaces come last, as they would close up the empty cells between tabs.
    return (share >= 0.5) + clean, share, delimiter != " ", sum(map(is_number, cells)) / len(cells)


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
