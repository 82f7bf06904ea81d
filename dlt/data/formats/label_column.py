"""Finds a table's label and reads it. Where two columns could be the label, the user must say."""

import math
from itertools import takewhile

import numpy as np

from dlt.data.formats.cells import NO_LABEL, are_dates, is_among, matches, read_numbers
from dlt.data.formats.delimited import LABEL_NAMES as NAMES
from dlt.data.formats.tables import Table
from dlt.data.labels import CHOICE, is_one_hot, is_whole
from dlt.data.schema import column_key, find_columns, listing
from dlt.data.splitting import Rows
from dlt.errors import DltError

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
        gaps = is_among(texts, NO_LABEL)
        labels, missing = np.array(texts.to_pylist(), dtype=object), gaps[codes]
        if not known:
            labels = _as_classes(table, column, labels, gaps, regression is False)
        y = labels[codes]
    if missing.all():
        raise DltError(f"{table.what} has no labels in {table.title(column)}")
    kept = np.flatnonzero(~missing) if missing.any() else slice(None)
    return y[kept], kept


def _as_classes(
    table: Table, column: int, labels: np.ndarray, gaps: np.ndarray, certain: bool
) -> np.ndarray:
    """The distinct `labels` as whole numbers, unless that would merge codes such as 01 and 1."""
    texts, codes = table.texts(column)
    values = read_numbers(texts, table.dialect[1] if table.dialect else ".")
    values[is_among(texts, {"true", "false"})] = np.inf
    numerals = np.isfinite(values)
    if np.all(numerals | gaps):
        distinct = len(np.unique(values[numerals])) == np.count_nonzero(numerals)
        if len(strays := np.flatnonzero(numerals & ~is_whole(values))):
            if not certain and (distinct or len(labels) > MAX_GUESSED_CLASSES):
                row = int(np.argmax(codes == strays[0]))
                raise table.fault(row, column, f"the label {{}} is not a whole number; {CHOICE}")
        elif distinct or not matches(texts, r"^0\d").any():
            return np.where(numerals, values, 0).astype("int64")
        return labels
    return _without_slips(table, column, labels, gaps, numerals, certain)


def _without_slips(
    table: Table,
    column: int,
    labels: np.ndarray,
    gaps: np.ndarray,
    numerals: np.ndarray,
    certain: bool,
) -> np.ndarray:
    """The distinct text `labels`, provided that no slip would be learnt as a class of its own."""
    _, codes = table.texts(column)
    counts, spellings = np.bincount(codes), dict[str, str]()
    for code in np.argsort(-counts, kind="stable"):
        label = labels[code]
        if gaps[code] or len(label) == 1:  # a and A may well be two classes
            continue
        labels[code] = usual = spellings.setdefault(column_key(label), label)
        if usual != label and usual.casefold() == label.casefold():
            problem = f"{{}} is elsewhere spelt {usual!r}; spell them alike"
            raise table.fault(np.argmax(codes == code), column, problem)

    suspects = [0, len(codes) - 1] if len(labels) <= len(codes) // 2 else []
    if len(words := np.flatnonzero(~(numerals | gaps)[codes])) == 1:
        suspects.append(int(words[0]))
    stems = np.array([label.removesuffix(".") for label in labels], dtype=object)
    for row in [] if certain else suspects:
        if counts[stems == stems[codes[row]]].sum() == 1 and not gaps[codes[row]]:
            problem = "no other row has the class {}; if it is a heading, a total or a slip, "
            raise table.fault(row, column, problem + "remove it, or else give --no-regression")
    return labels


def _one_hot(table: Table, columns: list[int]) -> np.ndarray:
    values = np.column_stack([table.numbers(column) for column in columns])
    if len(strays := np.flatnonzero(~is_one_hot(values))):
        raise table.fault(strays[0], columns[0], "the labels are not one-hot")
    if not table.names:
        return values.argmax(axis=1)
    names = [table.names[column] for column in columns]
    common = sum(
        1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    )
    stem = names[0].rfind("_", 0, common) + 1  # species_setosa, species_virginica
    return np.array([name[stem:] for name in names], dtype=object)[values.argmax(axis=1)]
