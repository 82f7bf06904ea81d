"""Reads a table as a model's schema says: by the columns' names, or else by their number."""

import re

import numpy as np

from dlt.data.encoding import FEATURES
from dlt.data.formats import label_column
from dlt.data.formats.cells import MISSING
from dlt.data.formats.features import read_column
from dlt.data.formats.source import Pair, Request
from dlt.data.formats.tables import Table
from dlt.data.labels import class_indices
from dlt.data.schema import Schema, column_key, find_columns
from dlt.errors import DltError

ROW_NAMES = re.compile(
    r"(?i:|#|id|idx|index|row|no\.?|nr\.?|unnamed: \d+(\.\d+)?|.*[ _.]id|row.?n.*)|.*(Id|ID)"
)


def read_features(table: Table, schema: Schema, request: Request | None = None) -> np.ndarray:
    """The raw rows of `table`, which may or may not have labels."""
    return _raw_rows(table, _match(table, schema, request or Request())[0], schema)


def read_pair(table: Table, schema: Schema, request: Request) -> Pair:
    """The raw rows of `table` that have a label, and their labels; or all, if it has none."""
    features, label = _match(table, schema, request)
    x = _raw_rows(table, features, schema)
    labelled = schema.classes or schema.regression or any(c.kind == "label" for c in schema.layout)
    if not label or not labelled:
        return x, None
    if np.isnan(table.numbers(label[0])).all():  # a competition's test table
        return x, None
    y, kept = label_column.read(table, label, schema.regression, known=True)
    return x[kept], y


def chosen_columns(table: Table, name: str) -> list[int]:
    """The columns that the user means by `name`, which may also be a list with commas."""
    known = table.names and column_key(name) in map(column_key, table.names)
    parts = [name] if known else str(name).split(",")
    return [column for part in parts for column in label_column.named(table, part)]


def _raw_rows(table: Table, features: list[int], schema: Schema) -> np.ndarray:
    x = np.empty((len(table), len(features)), order="F")
    for place, (index, column) in enumerate(zip(features, schema.features, strict=True)):
        x[:, place] = read_column(table, index, column)
        if column.fill is None and (gaps := np.isnan(x[:, place])).any():
            problem = "the value is missing ({}), and the model did not learn how to fill it in"
            raise table.fault(gaps.argmax(), index, problem)
    return x


def _match(table: Table, schema: Schema, request: Request) -> tuple[list[int], list[int]]:
    """The columns that hold the schema's features, and those that hold its label."""
    label = None if request.label is None else label_column.named(table, request.label)
    keys = [column_key(name) for name in table.names or ()]
    if table.names and schema.columns:
        if label is None and set(map(column_key, schema.label_columns)) <= set(keys):
            label = find_columns(schema.label_columns, table.names, table.what)
        return find_columns(schema.columns, table.names, table.what), label or []

    ignored = {column for name in request.ignore for column in chosen_columns(table, name)}
    kinds, width = [column.kind for column in schema.layout], len(schema.features)
    if schema.layout and schema.features[0].fill is None and not (ignored or label):
        # Format 1 did not record the row numbers that it ignored, which stand in front.
        ignored = set(range(len(table.columns) - len(kinds))[:2])
    if not schema.layout:  # only names can tell what is more than the model's features
        ignored |= {c for c, name in enumerate(table.names or ()) if ROW_NAMES.fullmatch(name)}
        by_name = [c for c, key in enumerate(keys) if key in {*label_column.NAMES, "y"}]
        if label is None and len(table.columns) - len(ignored) == width + 1:
            label = by_name[:1] or _beside_pixels(table, schema, ignored)
    columns = [c for c in range(len(table.columns)) if c not in {*ignored, *(label or ())}]
    # As in training; without the label; with the features alone; without the ignored columns.
    for absent in ((), ("label",), ("label", "ignored"), ("ignored",)):
        present = [kind for kind in kinds if kind not in absent] or ["number"] * width
        if len(present) == len(columns) and not (label and "label" in present):
            roles = list(zip(columns, present, strict=True))
            if found := [column for column, kind in roles if kind == "label"]:
                _check_label(table, found, schema)
            return [column for column, kind in roles if kind in FEATURES], label or found
    hint = "; name the others with --label and --ignore" if len(columns) > width else ""
    raise DltError(
        f"the model takes {width} features a row, but {table.what} has {len(columns)}{hint}"
    )


def _beside_pixels(table: Table, schema: Schema, ignored: set[int]) -> list[int] | None:
    """The label of a row of pixels comes first, as such tables are published."""
    if not schema.image_shape:
        return None
    first, *_, last = (column for column in range(len(table.columns)) if column not in ignored)
    if not table.numbers(first).any() and table.numbers(last).any():
        raise DltError(f"the label in {table.what} seems to come last; name it with --label")
    _check_label(table, [first], schema)
    return [first]


def _check_label(table: Table, columns: list[int], schema: Schema) -> None:
    """Raise if what stands in the label's place cannot be one, so that the others are shifted."""
    if schema.classes and len(columns) == 1:
        texts = [t for t in table.texts(columns[0])[0].to_pylist() if t.lower() not in MISSING]
        what = (
            f"{table.what} has one column more than the model takes, and {table.title(columns[0])}"
        )
        class_indices(np.array(texts, dtype=object), schema.classes, what)
