"""Finds a table's label and reads it. Where two columns could be the label, the user must say."""

import math
import re

import numpy as np

from dlt.data.formats.cells import NO_LABEL, is_among, matches, read_numbers
from dlt.data.formats.dates import are_dates
from dlt.data.formats.tables import Table
from dlt.data.labels import CHOICE, is_one_hot, is_whole
from dlt.data.schema import column_key, find_columns, listing
from dlt.data.splitting import Rows
from dlt.errors import DltError

NAMES = {"label", "labels", "class", "target", "outcome", "digit"}
MAX_GUESSED_CLASSES = 30
MAX_CLASSES = 10_000  # unless the user insists
PIXELS = 256  # from this width up, a table may hold images
REMEDY = "name it with --label, adding --regression for a quantity, or give --label none"


def named(table: Table, label: str) -> list[int]:
    """The column of that name or number, or those named `label`_...; none for "none"."""
    key, names = column_key(label), [column_key(name) for name in table.names or []]
    if table.names and key in names:
        return find_columns([str(label)], table.names, table.what)
    if key == "none":
        return []
    if key.isdecimal() and 1 <= int(key) <= len(table.columns):
        return [int(key) - 1]
    if len(group := [c for c, name in enumerate(names) if name.startswith(key + "_")]) > 1:
        return group
    known = listing(table.names) if table.names else f"numbered 1 to {len(table.columns)}"
    raise DltError(f"{table.what} has no column {label!r}; its columns are {known}")


def guess(table: Table, values: np.ndarray, columns: list[int], regression: bool) -> list[int]:
    """By name; else whichever end of the `columns` holds classes, if nothing else could."""
    keys = {column: column_key(table.names[column]) if table.names else "" for column in columns}
    options = [[column] for column in columns if keys[column] in NAMES]
    y = [[column] for column in columns if keys[column] == "y"]
    if "x" not in keys.values() or (y and _classes_at(table, values, y[0] * 2)):  # or coordinates
        options = options or y
    if not options and regression:
        options = [] if table.names else [columns[-1:]]
    elif not options and len(columns) > 1:
        options = _by_values(table, values, columns)
    if len(options) > 1:
        titles = " or ".join(table.title(option[0]) for option in options[:5])
        raise DltError(f"the label in {table.what} could be {titles}; {REMEDY}")
    if not options:
        raise DltError(
            f"{table.what} has {len(columns)} column(s), and none is plainly a label; {REMEDY}"
        )
    return options[0]


def _by_values(table: Table, values: np.ndarray, columns: list[int]) -> list[list[int]]:
    first, last = (_classes_at(table, values, order) for order in (columns, columns[::-1]))
    texts = [[c] for c in columns if _is_text(table, c, values[:, c])]
    if len(texts) == 1 and texts[0] == columns[-1:]:
        return texts
    if len(columns) >= PIXELS and not texts:
        if math.isqrt(len(columns)) ** 2 == len(columns):  # every column is needed for the image
            return []
        # A corner pixel takes few values too, but mostly that of the pixel beside it.
        ends = (first, columns[:2]), (last[::-1], columns[-2:])
        return [end for end, (a, b) in ends if end and np.mean(values[:, a] == values[:, b]) < 0.8]
    options = [end for end in (first, last[::-1]) if end]
    if len(texts) == 1 and texts[0] not in options:
        options.append(texts[0])
    # Without a label at the end, a flag in front or a text in the middle is as likely a feature.
    if len(options) == 1 and not last:
        is_flag = len(first) == 1 and not texts and len(np.unique(values[:, first])) == 2
        if is_flag or not first or len(texts) > 1:
            options.append(columns[-1:])
    return options


def _is_text(table: Table, column: int, values: np.ndarray) -> bool:
    return (
        float(np.mean(np.isinf(values))) > 0.5 and not are_dates(table.texts(column)[0][:9]).any()
    )


def _classes_at(table: Table, values: np.ndarray, columns: list[int]) -> list[int]:
    """The leading `columns` that hold one-hot labels, or the first if it has a few classes."""
    total = values[:, columns[0]]
    if _is_text(table, columns[0], total):
        return columns[:1]
    known = total[np.isfinite(total)]
    most = min(MAX_GUESSED_CLASSES, max(2, len(total) // 2))
    if not is_whole(known).all() or not 2 <= len(np.unique(known)) <= most:
        return []
    for count, column in enumerate(columns[1:-1], start=2):
        total = total + values[:, column]
        if np.all(total == 1) and is_one_hot(values[:, columns[:count]]).all():
            return columns[:count]
        if not np.all(total <= 1):
            break
    return columns[:1]


def read(
    table: Table, columns: list[int], regression: bool | None, known: bool = False
) -> tuple[np.ndarray, Rows]:
    """The labels, and the rows that have one. If the classes are `known`, labels stay text."""
    if len(columns) > 1:
        return _one_hot(table, columns), slice(None)
    (column,) = columns
    if regression:
        y = table.numbers(column)
        if np.isinf(y).any():
            raise table.fault(np.isinf(y).argmax(), column, "{} is not a quantity to predict")
        missing = np.isnan(y)
    else:
        texts, codes = table.texts(column)
        if len(texts) > MAX_CLASSES and regression is None and not known:
            raise DltError(
                f"{table.what}, {table.title(column)} has {len(texts):,} different labels; {CHOICE}"
            )
        labels, missing = np.array(texts.to_pylist(), object), is_among(texts, NO_LABEL)[codes]
        y = (labels if known else _as_classes(table, column, labels, regression is False))[codes]
    if missing.all():
        raise DltError(f"{table.what} has no labels in {table.title(column)}")
    kept = np.flatnonzero(~missing) if missing.any() else slice(None)
    return y[kept], kept


def _as_classes(table: Table, column: int, labels: np.ndarray, certain: bool) -> np.ndarray:
    """The distinct `labels` as whole numbers, unless that would merge codes such as 01 and 1."""
    texts, codes = table.texts(column)
    values = read_numbers(texts, table.dialect[1])
    numerals = np.isfinite(values) & ~is_among(texts, {"true", "false"})
    if (words := ~numerals & ~is_among(texts, NO_LABEL)).any():
        if not certain:
            _check_lone(table, column, labels, words)
        return _spelt_alike(table, column, labels)
    distinct = len(np.unique(values[numerals])) == np.count_nonzero(numerals)
    if (strays := numerals & ~is_whole(values)).any():
        if not certain and (distinct or len(labels) > MAX_GUESSED_CLASSES):
            problem = f"the label {{}} is not a whole number; {CHOICE}"
            raise table.fault(strays[codes].argmax(), column, problem)
    elif distinct or not matches(texts, r"^0\d").any():
        return np.where(numerals, values, 0).astype("int64")
    return labels


def _spelt_alike(table: Table, column: int, labels: np.ndarray) -> np.ndarray:
    """The distinct `labels` with the commonest spacing. Another case is more likely a slip."""
    (texts, codes), spellings = table.texts(column), dict[str, str]()
    exempt = is_among(texts, NO_LABEL) | matches(texts, "^.$")  # a and A may well be two classes
    for code in np.argsort(-np.bincount(codes), kind="stable"):
        if not exempt[code]:
            label = labels[code]
            labels[code] = usual = spellings.setdefault(column_key(label), label)
            if usual != label and usual.casefold() == label.casefold():
                problem = f"{{}} is elsewhere spelt {usual!r}; spell them alike"
                raise table.fault(np.argmax(codes == code), column, problem)
    return labels


def _check_lone(table: Table, column: int, labels: np.ndarray, words: np.ndarray) -> None:
    """Raise for a class of its own in the first or last row, or for one word among numerals."""
    _, codes = table.texts(column)
    stems = np.array([column_key(label).removesuffix(".") for label in labels], object)
    suspects = [0, len(codes) - 1] if len(labels) <= len(codes) // 2 else []
    if len(rows := np.flatnonzero(words[codes])) == 1:
        suspects.append(int(rows[0]))
    for row in suspects:
        alone = np.count_nonzero((stems == stems[codes[row]])[codes]) == 1
        if alone and labels[codes[row]].lower() not in NO_LABEL:
            problem = "no other row has the class {}; if it is a heading, a total or a slip, "
            raise table.fault(row, column, problem + "remove it, or else give --no-regression")


def _one_hot(table: Table, columns: list[int]) -> np.ndarray:
    values = np.column_stack([table.numbers(column) for column in columns])
    if len(strays := np.flatnonzero(~is_one_hot(values))):
        raise table.fault(strays[0], columns[0], "the labels are not one-hot")
    if not table.names:
        return values.argmax(axis=1)
    names = [table.names[column] for column in columns]
    stems = (found.end() for found in re.finditer("^|_", names[0]))  # species_setosa, ...
    stem = max(end for end in stems if all(name[:end] == names[0][:end] for name in names))
    return np.array([name[stem:] for name in names], dtype=object)[values.argmax(axis=1)]
