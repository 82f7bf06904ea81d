"""Whether a table's column holds numbers, dates, categories or names, and how each is read."""

import re
import unicodedata

import numpy as np

from dlt.data.encoding import DATE_ORDERS, Column
from dlt.data.formats.cells import MISSING, matches
from dlt.data.formats.dates import are_dates, read_dates
from dlt.data.formats.tables import Table
from dlt.data.schema import column_key
from dlt.errors import DltError

MAX_CATEGORIES = 1000  # in one column
MAX_ONE_HOT_CELLS = 2**28  # rows × categories, in all columns
LEAVE_OUT = "leave the column out with --ignore"
# A number, perhaps with a mark or a unit beside it: 0.07-, <5, ~3, 12 kg, 5.1*, USD 20.
ROUGHLY_A_NUMBER = r"^(?:[^\pL\d]{0,3}|\pL{1,3}\.? )\d[\d.,]*(?:[eE][-+]?\d+)?\D{0,12}$"
MOST_ROUGH_CATEGORIES = 24  # such as 1st, 2nd, ... or 1 pm, 2 pm, ...


def describe(table: Table, column: int, values: np.ndarray) -> Column:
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
    n_words, n_numbers = np.count_nonzero(is_word), len(np.unique(values[np.isfinite(values)]))
    # Doors may be 2, 3, 4 or "more", but not "more" just once, nor beside dozens of numbers.
    rare = n_words < n_cells / 10 or (n_words == len(words) <= 2 and n_words < n_cells / 2)
    measures = len(texts) > MOST_ROUGH_CATEGORIES and _roughly_numbers(table, column, values)
    if rare or measures or n_numbers > max(10, len(words)):
        remedy = f"correct it, empty the cell to have it filled in, or {LEAVE_OUT}"
        raise table.fault(is_word.argmax(), column, f"{{}} is not a number; {remedy}")
    if len(texts) > MAX_CATEGORIES:
        raise DltError(
            f"{table.what}, {table.title(column)} has {len(texts):,} different texts, and the "
            f"limit is {MAX_CATEGORIES:,} categories; {LEAVE_OUT}"
        )
    return Column("text", categories=tuple(sorted(set(map(category_key, texts.to_pylist())))))


def names_rows(table: Table, column: int, values: np.ndarray) -> bool:
    """Whether `column` differs from row to row, and holds neither dates nor numbers."""
    if not (is_word := np.isinf(values)).any():
        return False
    texts, codes = table.texts(column)
    n_words, n_cells = len(np.unique(codes[is_word])), int(np.sum(~np.isnan(values)))
    if n_words <= max(5, n_cells // 10) or len(texts) <= 0.7 * n_cells:
        return False
    return not (np.mean(are_dates(texts[:1000])) > 0.5 or _roughly_numbers(table, column, values))


def check_width(table: Table, layout: list[Column]) -> None:
    """Raise if an input for each category would make too large a matrix."""
    if len(table) * sum(len(column.categories) for column in layout) > MAX_ONE_HOT_CELLS:
        widest = max(range(len(layout)), key=lambda column: layout[column].width)
        raise DltError(
            f"{table.what} has too many categories for {len(table):,} rows, "
            f"{layout[widest].width:,} of them in {table.title(widest)}; {LEAVE_OUT}"
        )


def read_column(table: Table, index: int, column: Column) -> np.ndarray:
    """One column of raw rows, as `dlt.data.encoding` describes them."""
    if column.kind == "number":
        values, wanted = table.numbers(index), "a number"
    else:
        texts, codes = table.texts(index)
        if column.kind == "text":
            place = {category: i for i, category in enumerate(column.categories)}
            return np.array([place.get(category_key(t), -1) for t in texts.to_pylist()], int)[codes]
        values, wanted = read_dates(texts, column.kind)[codes], f"a date ({'-'.join(column.kind)})"
    if (strays := np.isinf(values)).any():
        raise table.fault(strays.argmax(), index, f"{{}} is not {wanted}; correct the row")
    return values


def category_key(text: str) -> str:
    """A category without the differences that people do not mean. A gap is the empty one."""
    key = column_key(text)
    if key in MISSING:
        return ""
    # A data frame turns the code 2 into 2.0 as soon as its column has a gap.
    return (
        unicodedata.normalize("NFC", text) if len(key) == 1 else re.sub(r"^(\d+)\.0$", r"\1", key)
    )


def _roughly_numbers(table: Table, column: int, values: np.ndarray) -> bool:
    texts, codes = table.texts(column)
    numbers = np.isfinite(values) | matches(texts, ROUGHLY_A_NUMBER)[codes]
    return bool(np.mean(numbers[~np.isnan(values)]) > 0.9)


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
