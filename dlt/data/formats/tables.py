"""A table's cells, from whatever file or frame. Nothing here knows their roles."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlt.data.formats.cells import read_numbers, to_numpy
from dlt.errors import DltError


@dataclass
class Table:
    """`names` is None without a header. `line` gives a row's number as its user counts."""

    what: str
    names: list[str] | None
    columns: list[pa.ChunkedArray]
    line: Callable[[int], int] = lambda row: row
    dialect: tuple[str, str] = (",", ".")  # the delimiter and the decimal mark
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

    def numbers(self, column: int) -> np.ndarray:
        """The column as numbers, with NaN for a gap and infinity for any other cell."""
        if self.dialect[1] == "." and column not in self._texts:
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # unless all are plain
                plain = self.columns[column].cast(pa.float64(), safe=False).combine_chunks()
                return to_numpy(plain.fill_null(np.nan) if plain.null_count else plain)
        texts, codes = self.texts(column)
        if len(texts) > 10_000:
            del self._texts[column]  # cheaper to find again than to keep
        return read_numbers(texts, self.dialect[1])[codes]
