"""Decides, for training, what each column of a table is: the label, a feature, or ignored."""

import re

import numpy as np

from dlt.data.encoding import DATE_ORDERS, Column
from dlt.data.formats import label_column
from dlt.data.formats.cells import are_dates, read_dates
from dlt.data.formats.matching import ROW_NAMES, category_key, chosen_columns, read_column
from dlt.data.formats.source import Request, Source
from dlt.data.formats.tables import Table
from dlt.data.labels import is_whole
from dlt.data.schema import column_key, find_columns
from dlt.errors import DltError

MAX_CATEGORIES = 1000  # in one column
MAX_ONE_HOT_CELLS = 2**28  # rows × categories, in all columns
LEAVE_OUT = "leave the column out with --ignore"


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
    if not features:
        raise DltError(
            f"{table.what} has no feature columns; is its delimiter a comma, semicolon or tab?"
        )

    layout = [Column("label" if c in label else "ignored") for c in range(len(table.columns))]
    for column in features:
        layout[column] = _feature(table, column, values[:, column])
        if layout[column].kind != "number":
            values[:, column] = read_column(table, column, layout[column])
    widest = max(features, key=lambda column: layout[column].width)
    if len(table) * sum(len(column.categories) for column in layout) > MAX_ONE_HOT_CELLS:
        raise DltError(
            f"{table.what} has too many categories for {len(table):,} rows, "
            f"{layout[widest].width:,} of them in {table.title(widest)}; {LEAVE_OUT}"
        )
    for place, column in enumerate(features):  # in place, since a copy would double the memory
        values[:, place] = values[:, column]
    x = values[kept, : len(features)]

    notes = [table.note]
    for why in dict.fromkeys(ignored.values()):
        notes.append(f"ignoring {_titles(table, [c for c in ignored if ignored[c] == why])}, {why}")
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
    if np.isinf(values).any():
        texts, _ = table.texts(column)
        n_words, n_cells = len(texts) - _n_numbers(values), int(np.sum(~np.isnan(values)))
        if n_words > max(5, n_cells // 10) and len(texts) > 0.7 * n_cells:
            dates = np.mean(are_dates(texts[:1000])) > 0.5
            return None if dates else "whose text differs from row to row"
    return None


def _numbers_rows(name: str | None, column: int, values: np.ndarray) -> bool:
    if name is not None and re.fullmatch(r"|id|unnamed: \d+", column_key(name)):
        return column == 0 or name != ""
    head = values[:300]
    if not is_whole(head).all() or len(np.unique(head)) < len(head):
        return False
    if not is_whole(values).all() or len(np.unique(values)) < len(values):
        return False
    if name and ROW_NAMES.fullmatch(name):
        return True
    # A saved index keeps its gaps when rows were filtered, and its range when they were shuffled.
    span = np.ptp(values) + 1
    rising = not name and bool(np.all(np.diff(values) > 0))
    filled = span == len(values) or (column == 0 and (rising or span <= 2 * len(values)))
    return filled and len(values) >= 10


def _n_numbers(values: np.ndarray) -> int:
    return len(np.unique(values[np.isfinite(values)]))


def _feature(table: Table, column: int, values: np.ndarray) -> Column:
    """Numbers, dates or categories. A slip among numbers or dates does not make them categories."""
    is_word = np.isinf(values)
    if not is_word.any():
        if (huge := np.abs(values) > np.finfo("float32").max).any():
            raise table.fault(huge.argmax(), column, "{} is too large to learn from")
        return Column("number")
    texts, codes = table.texts(column)
    n_cells, words = np.count_nonzero(~np.isnan(values)), np.unique(codes[is_word])
    if np.count_nonzero(are_dates(texts)[codes]) > n_cells / 2:
        return Column(_date_order(table, column))
    n_words, n_numbers = np.count_nonzero(is_word), _n_numbers(values)
    # Doors may be 2, 3, 4 or "more", but not "more" just once, nor beside dozens of numbers.
    rare = n_words < n_cells / 10 or (n_words == len(words) <= 2 and n_words < n_cells / 2)
    if rare or n_numbers > max(10, len(words)):
        remedy = f"correct it, empty the cell to have it filled in, or {LEAVE_OUT}"
        raise table.fault(is_word.argmax(), column, f"{{}} is not a number; {remedy}")
    if len(texts) > MAX_CATEGORIES:
        raise DltError(
            f"{table.what}, {table.title(column)} has {len(texts):,} different texts, and the "
            f"limit is {MAX_CATEGORIES:,} categories; {LEAVE_OUT}"
        )
    return Column("text", categories=tuple(sorted(set(map(category_key, texts.to_pylist())))))


def _date_order(table: Table, column: int) -> str:
    texts, _ = table.texts(column)
    readings = {order: read_dates(texts, order) for order in DATE_ORDERS}
    best = min(readings, key=lambda order: np.isinf(readings[order]).sum())
    day_first, month_first = readings["dmy"], readings["mdy"]
    tied = best == "dmy" and np.isinf(day_first).sum() == np.isinf(month_first).sum()
    if tied and not np.array_equal(day_first, month_first, equal_nan=True):
        raise DltError(
            f"{table.what}, {table.title(column)}: the dates could have the day or the month "
            f"first; write them as 2024-03-31, or {LEAVE_OUT}"
        )
    return best
