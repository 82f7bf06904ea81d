"""Decides, for training, what each column of a table is: the label, a feature, or ignored."""

import re

import numpy as np

from dlt.data.encoding import Column
from dlt.data.formats import label_column
from dlt.data.formats.features import check_width, describe, names_rows, read_column
from dlt.data.formats.matching import ROW_NAMES, chosen_columns
from dlt.data.formats.source import Request, Source
from dlt.data.formats.tables import Table
from dlt.data.labels import is_whole
from dlt.data.schema import column_key, find_columns
from dlt.errors import DltError


def read_training_table(table: Table, request: Request) -> Source:
    """The raw rows and labels in `table`, and notes on all that was decided."""
    if len(table) == 0:
        raise DltError(f"{table.what} has no rows of data")
    ignored = {c: "as asked" for name in request.ignore for c in chosen_columns(table, name)}
    label = label_column.named(table, request.label) if request.label is not None else None
    values = np.empty((len(table), len(table.columns)), order="F")
    for column in range(len(table.columns)):
        if column not in ignored:
            values[:, column] = table.numbers(column)
            if column not in (label or ()) and (why := _useless(table, column, values[:, column])):
                ignored[column] = why
    columns = [column for column in range(len(table.columns)) if column not in ignored]
    if label is None:
        label = label_column.guess(table, values, columns, bool(request.regression))
    if set(label) & set(ignored):
        raise DltError(f"{table.title(label[0])} cannot be both the label and ignored")
    y, kept = label_column.read(table, label, request.regression) if label else (None, slice(None))
    features = [column for column in columns if column not in label]
    reasons = {why: [c for c in ignored if ignored[c] == why] for why in ignored.values()}
    notes = [table.note, *(f"ignoring {_titles(table, c)}, {why}" for why, c in reasons.items())]
    if not features:
        cause = "; ".join(notes[1:]) or "is its delimiter a comma, semicolon or tab?"
        raise DltError(f"{table.what} has no feature columns; {cause}")

    layout = [Column("label" if c in label else "ignored") for c in range(len(table.columns))]
    for column in features:
        layout[column] = describe(table, column, values[:, column])
        if layout[column].kind != "number":
            values[:, column] = read_column(table, column, layout[column])
    check_width(table, layout)
    for place, column in enumerate(features):  # in place, since a copy would double the memory
        values[:, place] = values[:, column]
    x = values[kept, : len(features)]

    if label:
        notes.append(f"the label is {_titles(table, label)}")
    if len(x) < len(table):
        notes.append(f"leaving out {len(table) - len(x):,} row(s) without a label")
    facts: dict = {"layout": tuple(layout), "dialect": table.dialect}
    if table.names:
        facts["columns"] = tuple(table.names[column] for column in features)
        facts["label_columns"] = tuple(table.names[column] for column in label)
        find_columns(facts["columns"] + facts["label_columns"], table.names, table.what)  # doubles
    return Source({"training": (x, y)}, notes, "table", facts)


def _titles(table: Table, columns: list[int]) -> str:
    return ", ".join(map(table.title, columns[:10])) + (", ..." if len(columns) > 10 else "")


def _useless(table: Table, column: int, values: np.ndarray) -> str | None:
    """Why `column` can teach nothing. In sorted data, row numbers would give the class away."""
    name = table.names[column] if table.names else None
    if column_key(name) in {*label_column.NAMES, "y"}:
        return None
    if np.isnan(values[0]) and np.isnan(values).all():
        return "which is empty"
    if _numbers_rows(name, column, values):
        return "which only numbers the rows"
    return "whose text differs from row to row" if names_rows(table, column, values) else None


def _numbers_rows(name: str | None, column: int, values: np.ndarray) -> bool:
    if name is not None and re.fullmatch(r"|id|unnamed: \d+", column_key(name)):
        return column == 0 or name != ""
    values = values[~np.isnan(values)]
    for some in (values[:300], values):  # the first few settle most columns, and quickly
        if not is_whole(some).all() or len(np.unique(some)) < len(some):
            return False
    if name and ROW_NAMES.fullmatch(name):
        return True
    # A saved index keeps its gaps when rows were filtered, and its range when they were shuffled.
    span = np.ptp(values) + 1
    rising = not name and bool(np.all(np.diff(values) > 0))
    filled = span == len(values) or (column == 0 and (rising or span <= 2 * len(values)))
    return filled and len(values) >= 10
