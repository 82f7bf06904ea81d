"""A table's cells, from a data frame or any file that holds one. Nothing here knows their roles."""

import csv
import io
import re
import zipfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlt.data.formats.cells import read_dates, read_numbers, to_numpy
from dlt.data.formats.files import (
    check_size,
    checked_size,
    decoded,
    open_bytes,
    reading,
    zipped_files,
)
from dlt.errors import DltError

MAX_TABLE_BYTES = 2**30


@dataclass
class Table:
    """`names` is None without a header. `line` gives a row's number as its user counts."""

    what: str
    names: list[str] | None
    columns: list[pa.ChunkedArray]
    line: Callable[[int], int] = lambda row: row
    dialect: tuple[str, str] | None = None
    note: str = "a table"
    _texts: dict[int, tuple[pa.Array, np.ndarray]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0])

    def release(self) -> None:
        """Give the cells' memory back to the system, which Arrow would not do soon."""
        self.columns.clear()
        self._texts.clear()
        pa.default_memory_pool().release_unused()

    def title(self, column: int) -> str:
        """How to call `column` in a message."""
        named = self.names and self.names[column]
        return f"column {named!r}" if named else f"column {column + 1}"

    def fault(self, row: int | np.integer, column: int, problem: str) -> DltError:
        """An error that says where a cell is. `problem` has {} for what it holds."""
        texts, codes = self.texts(column)
        problem = problem.replace("{}", repr(texts[codes[row]].as_py()[:80]), 1)
        return DltError(f"{self.what}, row {self.line(int(row))}, {self.title(column)}: {problem}")

    def texts(self, column: int) -> tuple[pa.Array, np.ndarray]:
        """The column's distinct cells without spaces or quotes around them, and which each is."""
        if column not in self._texts:
            cells = self.columns[column].cast(pa.string()).combine_chunks()
            cells = pc.utf8_trim_whitespace(cells.fill_null("") if cells.null_count else cells)
            found = cells.dictionary_encode()
            texts = pc.replace_substring_regex(found.dictionary, "^'(.+)'$", r"\1")
            self._texts[column] = texts, to_numpy(found.indices)
        return self._texts[column]

    def numbers(self, column: int, kind: str = "number") -> np.ndarray:
        """The column as numbers or dates, with NaN for a gap and infinity for any other cell."""
        cells, decimal = self.columns[column], self.dialect[1] if self.dialect else "."
        if kind == "number" and decimal == "." and column not in self._texts:
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # unless all are plain
                plain = cells.cast(pa.float64(), safe=False).combine_chunks()
                return to_numpy(plain.fill_null(np.nan) if plain.null_count else plain)
        texts, codes = self.texts(column)
        values = read_numbers(texts, decimal) if kind == "number" else read_dates(texts, kind)
        if len(texts) > 10_000:
            del self._texts[column]  # cheaper to find again than to keep
        return values[codes]


def from_python(rows: Any, what: str) -> Table:
    """A data frame, a dictionary of columns, or rows in a list or an array."""
    if hasattr(rows, "iloc"):
        names = [str(name) for name in rows.columns]
        columns = [column for _, column in rows.items()]
        plain = [c if c.dtype.kind in "iuf" else c.astype("string") for c in columns]
        table = pa.table([pa.array(column) for column in plain], names)
        return _from_arrow(table, what, named=list(rows.columns) != list(range(len(names))))
    if isinstance(rows, dict):
        rows = pa.table({str(name): np.atleast_1d(cells) for name, cells in rows.items()})
    if hasattr(rows, "columns"):
        return _from_arrow(pa.table(rows), what)
    cells = np.array(rows, dtype=object, ndmin=2)
    if cells.ndim != 2:
        raise DltError(f"{what} must have shape (rows, columns), not {cells.shape}")
    return Table(what, None, [pa.chunked_array([[*map(str, c)]], pa.string()) for c in cells.T])


def read_parquet(path: Path) -> Table:
    """The table in a Parquet file, without an index that pandas saved in it."""
    from pyarrow import parquet

    with reading(path, pa.ArrowException):
        file = parquet.ParquetFile(path)
        check_size(path, 8 * file.metadata.num_rows * file.metadata.num_columns)
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        table = file.read([name for name in file.schema_arrow.names if name not in index])
    result = _from_arrow(table, str(path))
    result.line, result.note = lambda row: row + 1, "a Parquet table"
    return result


def _from_arrow(table: pa.Table, what: str, named: bool = True) -> Table:
    if table.num_columns == 0:
        raise DltError(f"{what} has no columns")
    columns = table.columns
    for i, column in enumerate(columns):
        if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
            columns[i] = pa.chunked_array([[*map(str, column.to_pylist())]], pa.string())
    return Table(what, table.column_names if named else None, columns)


def sheet_as_csv(path: Path) -> bytes:
    """The largest sheet of an Excel or OpenDocument workbook. The others are often notes."""
    from python_calamine import CalamineError, CalamineWorkbook

    with reading(path, CalamineError), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        sheets = (book.get_sheet_by_name(name) for name in book.sheet_names)
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        rows = sheet.to_python(skip_empty_area=False) if sheet.height else []
    text = io.StringIO()
    csv.writer(text).writerows(
        [repr(cell).removesuffix(".0") if type(cell) is float else cell for cell in row]
        for row in rows
    )
    return text.getvalue().encode()


def text_as_csv(path: Path, zipped: bool) -> bytes:
    """The text of a table, in UTF-8."""
    with reading(path, RuntimeError), ExitStack() as stack:
        if zipped:
            archive = stack.enter_context(zipfile.ZipFile(path))
            (member,) = zipped_files(archive)
            size, file = member.file_size, stack.enter_context(archive.open(member))
        else:
            size, file = checked_size(path), stack.enter_context(open_bytes(path))
        if size > MAX_TABLE_BYTES:
            raise DltError(f"{path} is larger than the limit of 1 GiB for a table; use .npz")
        text = file.read()
    if not text.isascii():
        text = decoded(text, path).encode()
    is_arff = re.search(rb"(?im)^\s*@attribute\s", text[: 2**16])
    return _arff_as_csv(text, str(path)) if is_arff else text


def _arff_as_csv(text: bytes, what: str) -> bytes:
    """An ARFF file with a header in the place of its declarations, and each row on its own line."""
    head, _, body = [*re.split(rb"(?im)^(\s*@data)\b", text, maxsplit=1), b"", b""][:3]
    if re.search(rb"(?m)^\s*\{", body):
        raise DltError(f"{what} is a sparse ARFF file; save it as a dense one")
    found = re.findall(rb"""(?im)^\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))""", head)
    header = b",".join(b'"%s"' % b"".join(name).replace(b'"', b'""') for name in found)

    def requoted(match: re.Match) -> bytes:
        cell = re.sub(rb"\\(.)", rb"\1", match[0][1:-1]).replace(b'"', b'""')
        return b"" if match[0].startswith(b"%") else b'"%s"' % cell

    body = re.sub(rb"""(?m)^%.*|(?<![^,\s])(["'])(?:(?!\1)[^\\\n]|\\.)*\1""", requoted, body)
    return b"\n" * head.count(b"\n") + header + body
