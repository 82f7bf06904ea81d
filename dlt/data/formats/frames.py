"""Tables whose columns have types: data frames, rows given in Python, and Parquet files."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dlt.data.formats.files import check_size, reading
from dlt.data.formats.tables import Table
from dlt.errors import DltError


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
