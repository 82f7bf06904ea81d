"""Finds a table's header, and the row at which its data begins."""

from collections import Counter
from collections.abc import Iterable

from dlt.data.formats.cells import MISSING, is_number
from dlt.data.formats.dates import is_date
from dlt.data.formats.label_column import NAMES
from dlt.data.schema import Schema, column_key
from dlt.errors import DltError

Cells = list[str]


def find(rows: list[Cells], schema: Schema | None) -> tuple[Cells | None, int]:
    """The columns' names, and how many of the first `rows` come before the data."""
    top, is_header = _by_schema(rows, schema) if schema else _by_contents(rows)
    return (_names(rows[top]), top + 1) if is_header else (None, top)


def suits(rows: list[Cells], schema: Schema) -> bool:
    """Whether `rows` have the names or the width of a model's table."""
    width = usual(map(len, rows))
    return _named_row(rows, schema) is not None or (width > 1 and width in _known_widths(schema))


def may_lose_last(width: int, names: Cells | None, schema: Schema | None) -> bool:
    """Whether the last of so many columns, if empty, is none at all, and not one full of gaps."""
    expected = any(names[width - 1 :]) if names else schema and width in _known_widths(schema)[:3]
    return width > 1 and not expected


def fitted(names: Cells, width: int, what: str) -> Cells:
    """`names`, with one for each of `width` columns."""
    if len(names) < width - 1 or any(names[width:]):
        raise DltError(f"{what} has {len(names)} names over {width} columns")
    return ["", *names] if len(names) < width else names[:width]  # R names no row numbers


def usual(counts: Iterable[int]) -> int:
    """The commonest of `counts`, or the greatest of several such."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)


def _by_contents(rows: list[Cells]) -> tuple[int, bool]:
    filled = [sum(map(bool, row)) for row in rows]
    # A title fills few cells. A header fills all, or all but the one above the row numbers.
    least = max(usual(filled) - 1, min(usual(filled), 2))
    top = next(i for i, count in enumerate(filled) if count >= least)
    if _stands_out(rows[top], rows[top + 1 :]):
        return top, True
    data = (i for i in range(top) if len(rows[i]) == len(rows[top]) and any(rows[i][1:]))
    return min([top, *data, *(i for i in range(top) if any(map(is_number, rows[i])))]), False


def _stands_out(first: Cells, body: list[Cells]) -> bool:
    pairs = [(cell, [row[i] for row in body if i < len(row)]) for i, cell in enumerate(first)]
    if any(column_key(cell) in NAMES and cell not in column for cell, column in pairs):
        return True
    over_numbers = [
        cell
        for cell, column in pairs
        if cell.lower() not in MISSING and 2 * sum(map(is_number, column[:9])) > len(column[:9])
    ]
    if not over_numbers:  # among categories, a name is the one that does not come again
        recurring = sum(cell in column for cell, column in pairs)
        return not any(map(is_number, first)) and 2 * recurring < len(first)
    return 2 * sum(map(is_number, over_numbers)) < len(over_numbers) or _named_by_pandas(first)


def _by_schema(rows: list[Cells], schema: Schema) -> tuple[int, bool]:
    """Each row is judged alone, whatever follows it."""
    if (top := _named_row(rows, schema)) is not None:
        return top, True
    width, numbers = len(schema.features), sum(c.kind != "text" for c in schema.features)
    for top, row in enumerate(rows):
        if len(row) >= width:
            values = any(is_number(c) or is_date(c) or c.lower() in {"true", "false"} for c in row)
            gaps = sum(cell.lower() in MISSING for cell in row[1:])
            if values or gaps >= numbers or row[0].lower() in MISSING - {""}:
                return top, width > 9 and _named_by_pandas(row)
            if sum(map(bool, row)) >= min(width, 2):  # or else it is a title
                return top, True
    return 0, not any(map(is_number, rows[0]))


def _named_row(rows: list[Cells], schema: Schema) -> int | None:
    wanted = set(map(column_key, schema.columns or ()))
    counts = (len(wanted.intersection(map(column_key, _names(row)))) for row in rows[:20])
    return next((top for top, count in enumerate(counts) if 2 * count > len(wanted)), None)


def _known_widths(schema: Schema) -> list[int]:
    """Those of a table without a header: as in training, less the label, the features alone."""
    n_labels = sum(column.kind == "label" for column in schema.layout)
    full = len(schema.layout) or len(schema.features)
    return [full, full - n_labels, len(schema.features), len(schema.features) + (n_labels or 1)]


def _named_by_pandas(row: Cells) -> bool:
    """It numbers columns 0, 1, 2, ..., and tells equal names apart as 0, 0.1, ..., 0.10."""
    numbers, names = [cell for cell in row if is_number(cell)], set(row)
    if len(numbers) > 2 and numbers == [str(i) for i in range(len(numbers))]:
        return True
    doubled = (cell[:-3] for cell in row if cell.endswith(".10"))
    return any(all(f"{name}.{i}" in names for i in range(1, 10)) for name in doubled)


def _names(row: Cells) -> Cells:
    return [row[0].removeprefix("# "), *row[1:]]  # as numpy.savetxt writes a header
