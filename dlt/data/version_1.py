"""Data as runs in format 1 read it: `yes.` was not `yes`, nor `'1'` 1, but 01 was 1."""

from pathlib import Path

import numpy as np

from dlt.data.dataset import Dataset
from dlt.data.formats.readers import read_source, read_table
from dlt.data.formats.source import Request
from dlt.data.labels import plain_labels
from dlt.data.loading import make_dataset


def load_as_in_format_1(name: str, label: str | None, seed: int, chunk_rows: int | None) -> Dataset:
    """As `load_dataset`, with the classes that such a run has."""
    path = Path(name).expanduser()
    source = read_source(path, Request(label, regression=False, mapped=chunk_rows is not None))
    columns = [i for i, c in enumerate(source.facts.get("layout", ())) if c.kind == "label"]
    if len(columns) == 1:
        source.parts["training"] = source.parts["training"][0], _as_written(path, *columns)
    labels = [plain_labels(y, len(x), name) for x, y in source.parts.values() if y is not None]
    classes = tuple(np.unique(np.concatenate(labels)).tolist()) if labels else None
    return make_dataset(source, str(path), seed, chunk_rows, False, classes)


def _as_written(path: Path, column: int) -> np.ndarray:
    from dlt.data.formats.cells import is_number

    table = read_table(path, None)
    cells, values = [str(cell).strip() for cell in table.columns[column]], table.numbers(column)
    if all(map(is_number, set(cells))):
        return values
    pairs = zip(cells, values, strict=True)
    return np.array([f"{value:.15g}" if is_number(cell) else cell for cell, value in pairs], object)
