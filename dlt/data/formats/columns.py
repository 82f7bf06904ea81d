"""Decides which columns of a table are row numbers, which the label, and which features."""

import os
import re
from collections import Counter
from pathlib import Path

import numpy as np

from dlt.data.formats.numerals import TRUTH
from dlt.data.formats.source import Source
from dlt.data.formats.tables import LABEL_NAMES, Table, read_table
from dlt.data.labels import class_indices, is_one_hot, is_whole
from dlt.data.schema import Schema, column_key, find_columns, listing
from dlt.errors import DltError

ROW_NAMES = re.compile(r"|#|id|idx|index|row|no\.?|nr\.?|unnamed: \d+(\.\d+)?|.*[ _.]id|row.?n.*")
MISSING = {"", "na", "n/a", "nan", "null", "#n/a", "?"}
MAX_GUESSED_CLASSES = 30
REMEDY = "name the label column with --label, or give --label none"


def read_labelled_table(path: Path, label: str | None, schema: Schema | None = None) -> Source:
    """The features and labels in the table at `path`; with a `schema`, those that it names."""
    table = read_table(path)
    if schema:
        features, spare = _match(table, schema)
        if label is None and table.names and schema.label_columns:
            spare = find_columns(schema.label_columns, table.names, str(path))
        elif label is not None or (len(spare) > 1 and schema.classes):
            spare = _label_columns(table, spare, label)
        y = _labels(table, spare) if spare and schema.classes else None
        return Source({"training": (_numbers(table, features), y)})

    named = [] if label is None else _label_columns(table, [], label)
    columns = [c for c in range(table.values.shape[1]) if c in named or not _numbers_rows(table, c)]
    chosen = _label_columns(table, columns, label)
    features = [column for column in columns if column not in chosen]
    if not features:
        raise DltError(
            f"{path} has no feature columns; is its delimiter a comma, semicolon or tab?"
        )
    x, y = _numbers(table, features), _labels(table, chosen) if chosen else None
    source = Source({"training": (x, y)}, table.notes)
    if ignored := sorted(set(range(table.values.shape[1])) - set(columns)):
        titles = ", ".join(map(table.title, ignored))
        source.notes.append(f"ignoring {titles}, which only numbers the rows")
    if y is not None:
        _check_text_labels(table, chosen[0], y)
        source.notes.append(f"the label is {', '.join(map(table.title, chosen))}")
        source.label_position = sum(column < chosen[0] for column in features)
    if table.names:
        source.columns = tuple(table.names[column] for column in features)
        source.label_columns = tuple(table.names[column] for column in chosen)
        find_columns(source.columns + source.label_columns, table.names, str(path))  # no doubles
    return source


def read_features(path: Path, schema: Schema) -> np.ndarray:
    """The features that `schema` names, (rows, features), from a table with or without labels."""
    table = read_table(path)
    return _numbers(table, _match(table, schema)[0])


def _match(table: Table, schema: Schema) -> tuple[list[int], list[int]]:
    """The columns that hold the schema's features, by name or else by place, and the others."""
    columns, width = list(range(table.values.shape[1])), schema.n_features
    if table.names and schema.columns:
        features = find_columns(schema.columns, table.names, str(table.path))
        return features, sorted(set(columns) - set(features))
    if len(columns) > width or table.names:
        columns = [column for column in columns if not _numbers_rows(table, column)]
    spare: list[int] = []
    if len(columns) > width:
        if schema.label_position is None or table.names or len(columns) > width + 1:
            spare = _guess_label(table, columns, "give the table a header or remove the label")
        else:
            spare = [columns[schema.label_position]]
            what = (
                f"{table.path} has one column more than the model takes, and {table.title(*spare)}"
            )
            class_indices(_labels(table, spare), schema.classes, what)  # raises if it is no label
    features = [column for column in columns if column not in spare]
    if len(features) != width:
        raise DltError(
            f"the model takes {width} features a row, but {table.path} has {len(features)}"
        )
    return features, spare


def _numbers_rows(table: Table, column: int) -> bool:
    """Whether `column` counts or names the rows, which in sorted data gives the class away."""
    name = table.names[column] if table.names else None
    values = table.values[:, column]
    if name is not None and re.fullmatch(r"|id|unnamed: \d+", column_key(name)):
        return column == 0 or name != "" or bool(np.isnan(values).all())
    if not is_whole(values[:9]).all() or not is_whole(values).all():
        return False
    distinct = len(np.unique(values)) == len(values)
    if name and (ROW_NAMES.fullmatch(column_key(name)) or name.endswith(("Id", "ID"))):
        return distinct
    if len(values) < 10 or not distinct:
        return False
    # A saved index keeps its gaps when rows were filtered, and its range when they were shuffled.
    span = np.ptp(values) + 1
    rising = not name and bool(np.all(np.diff(values) > 0))
    return span == len(values) or (column == 0 and (rising or span <= 2 * len(values)))


def _label_columns(table: Table, columns: list[int], label: str | None) -> list[int]:
    if label is None:
        return _guess_label(table, columns, REMEDY)
    key, names = column_key(label), [column_key(name) for name in table.names or []]
    if table.names and key in names:
        return find_columns([str(label)], table.names, str(table.path))
    if key == "none":
        return []
    if key.isdecimal() and 1 <= int(key) <= table.values.shape[1]:
        return [int(key) - 1]
    if len(group := [c for c, name in enumerate(names) if name.startswith(key + "_")]) > 1:
        return group
    known = listing(table.names) if table.names else f"numbered 1 to {table.values.shape[1]}"
    raise DltError(f"{table.path} has no column {label!r}; its columns are {known}")


def _guess_label(table: Table, columns: list[int], remedy: str) -> list[int]:
    """By name; else the one column of text; else whichever end of the table holds classes."""
    keys = {column: column_key(table.names[column]) if table.names else "" for column in columns}
    words = {c: [text for text in table.texts.get(c, {}).values() if text] for c in columns}
    text = [
        c for c in columns if 2 * sum(w.lower() not in TRUTH for w in words[c]) > len(table.lines)
    ]
    named = [column for column in columns if keys[column] in LABEL_NAMES]
    ends = [_classes_at(table, columns), _classes_at(table, columns[::-1])[::-1]]
    if len(columns) > 256 and all(ends):  # a corner pixel takes few values too, but is mostly 0
        ends = [max(ends, key=lambda end: np.count_nonzero(table.values[:, end]))]
    y = [end for end in ends if len(end) == 1 and keys[end[0]] == "y"]
    for options in ([[c] for c in named], [[c] for c in text], y, [end for end in ends if end]):
        if len(options) > 1 and options[0] != options[1]:
            titles = " or ".join(table.title(option[0]) for option in options[:5])
            raise DltError(f"the label in {table.path} could be {titles}; {remedy}")
        if options:
            return options[0]
    _numbers(table, columns)  # a bad cell may be what hides the label
    raise DltError(
        f"{table.path} has {len(columns)} columns, and none is plainly a label; {remedy}"
    )


def _classes_at(table: Table, columns: list[int]) -> list[int]:
    """The leading `columns` that hold one-hot labels, or the first if it has a few whole values."""
    if len(columns) < 2:
        return []
    values = table.values[:, columns[0]]
    most = min(MAX_GUESSED_CLASSES, max(2, len(values) // 2))
    if not is_whole(values).all() or not 2 <= len(np.unique(values)) <= most:
        return []
    total = values
    for count, column in enumerate(columns[1:-1], start=2):
        total = total + table.values[:, column]
        if np.all(total == 1) and is_one_hot(table.values[:, columns[:count]]).all():
            return columns[:count]
        if not np.all(total <= 1):
            break
    return columns[:1]


def _numbers(table: Table, columns: list[int]) -> np.ndarray:
    values = table.values.take(columns, axis=1)
    if len(strays := np.argwhere(~np.isfinite(values))):
        row, column = strays[0][0], columns[strays[0][1]]
        text = table.texts.get(column, {}).get(row, "infinity")
        problem = f"{text!r} is not a number" if text else "the cell is empty"
        whole_column = len(values) > 1 and np.isnan(table.values[:, column]).all()
        remedy = "remove the column or encode it as numbers" if whole_column else "correct the row"
        raise DltError(f"{table.place(row, column)}: {problem}; {remedy}")
    return values


def _labels(table: Table, columns: list[int]) -> np.ndarray:
    if len(columns) > 1:
        return _one_hot_labels(table, columns)
    (column,) = columns
    values, texts = table.values[:, column], table.texts.get(column, {})
    for row, text in texts.items():
        if text.lower() in MISSING:
            raise DltError(f"{table.place(row, column)}: the label is missing ({text!r})")
    if texts:
        cells = [texts.get(row, f"{value:.15g}") for row, value in enumerate(values)]
        return np.array(cells, dtype=object)
    if len(strays := np.flatnonzero(~is_whole(values))):
        raise DltError(
            f"{table.place(strays[0], column)}: labels must be whole numbers or text, "
            f"not {values[strays[0]]:g}"
        )
    return values.astype("int64")


def _one_hot_labels(table: Table, columns: list[int]) -> np.ndarray:
    values = _numbers(table, columns)
    if len(strays := np.flatnonzero(~is_one_hot(values))):
        raise DltError(f"{table.place(strays[0], columns[0])}: the labels are not one-hot")
    if not table.names:
        return values.argmax(axis=1)
    names = [table.names[column] for column in columns]
    stem = os.path.commonprefix(names).rfind("_") + 1  # species_setosa, species_virginica
    return np.array([name[stem:] for name in names], dtype=object)[values.argmax(axis=1)]


def _check_text_labels(table: Table, column: int, labels: np.ndarray) -> None:
    """Refuse the slips that would otherwise be learnt as classes of their own."""
    if not labels.dtype.hasobject:
        return
    counts, spellings = Counter(labels), dict[str, str]()
    for label, _ in counts.most_common():
        if (usual := spellings.setdefault(column_key(label), label)) != label:
            place = table.place(labels.tolist().index(label), column)
            raise DltError(f"{place}: {label!r} is elsewhere spelt {usual!r}; spell them alike")
    texts = table.texts.get(column, {})
    lone = [row for row in (0, len(labels) - 1) if len(counts) <= len(labels) // 2]
    lone += texts if len(texts) == 1 else []
    for row in lone:
        if counts[labels[row]] == 1:
            raise DltError(
                f"{table.place(row, column)}: no other row has the class {labels[row]!r}; "
                "if it is a heading, a total or a slip, remove it"
            )
