"""From the user's labels to classes counted from 0, or to quantities."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from dlt.data.arrays import as_numbers, finite_range
from dlt.data.schema import Label, column_key, listing
from dlt.errors import DltError

CHOICE = "give --regression if the label is a quantity, or --no-regression if these are classes"


def plain_labels(y: np.ndarray, n_rows: int, what: str, regression: bool = False) -> np.ndarray:
    """Whole numbers, text or quantities, (n_rows,), from a vector, a column or one-hot rows."""
    y = np.atleast_1d(np.asarray(y))
    if y.shape == (1, n_rows):
        y = y[0]
    if len(y) != n_rows:
        raise DltError(f"{what} has {n_rows} rows but {len(y)} labels")
    if regression:
        if y.size != n_rows:
            raise DltError(f"regression takes one number a row, but {what} has labels {y.shape}")
        y = as_numbers(y.reshape(-1), f"the labels of {what}").astype("float64")
        finite_range(y, f"the labels of {what}", "float32")
        return y
    if y.size != n_rows:
        return _from_one_hot(y, what)
    y = y.reshape(-1)
    if y.dtype.kind in "OSU":
        items = y.tolist()
        if any(isinstance(item, str | bytes) for item in items):
            return _texts(items, what)
        y = np.array(items)
    if y.dtype.kind not in "biuf":
        raise DltError(f"the labels of {what} must be whole numbers or text, not {y.dtype}")
    if y.dtype.kind == "f" and len(strays := np.flatnonzero(~is_whole(y))):
        raise DltError(
            f"labels must be whole numbers or text, but row {strays[0]} of {what} "
            f"has {y[strays[0]]}; give --regression if the label is a quantity"
        )
    return y.astype("int64")


def is_whole(values: np.ndarray) -> np.ndarray:
    """Which `values` are whole numbers that a float holds exactly."""
    return (values == np.rint(values)) & (np.abs(values.astype("float64")) < 2**53)


def find_classes(
    training: np.ndarray, others: Sequence[np.ndarray], what: str, certain: bool
) -> tuple[Label, ...]:
    """The distinct labels of all splits, in order. Unless `certain`, they may be a quantity."""
    counts = Counter(training.tolist())
    if len({_unstopped(str(label)) or label for label in counts}) == 1:
        raise DltError(f"{what} has the single class {[*counts][0]!r} to learn; two are needed")
    known = set(map(_key, counts))
    for part in others:  # another file may spell the same class in another way
        counts.update({k: n for k, n in Counter(part.tolist()).items() if _key(k) not in known})
    if len(set(map(type, counts))) > 1:
        numerals = training.dtype.kind == "i" and all(
            re.fullmatch(r"-?\d+", str(k)) for k in counts
        )
        counts = Counter({int(k) if numerals else str(k): n for k, n in counts.items()})
    # "yes." is "yes", as in files that end each row with a full stop.
    classes = sorted(c for c in counts if not (isinstance(c, str) and _unstopped(c) in counts))
    numbers, many = isinstance(classes[0], int), len(classes) > max(10, counts.total() // 2)
    if many or (numbers and not certain and _like_a_quantity(classes, min(counts.values()))):
        remedy = "give --regression if the label is a quantity" if many else CHOICE
        raise DltError(
            f"{what} has {len(classes):,} different labels in {counts.total():,} rows, so they "
            f"{'are not' if many else 'may not be'} classes: {listing(classes, 5)}"
            + (f"; {remedy}" if numbers else "")
        )
    return tuple(classes)


def _like_a_quantity(values: Sequence[int], rarest: int) -> bool:
    """Classes are few, are numbered from 0 or 1 without gaps, and recur. A quantity fails two."""
    numbered = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    return len(values) > 10 and (len(values) > 30) + (not numbered) + (rarest == 1) >= 2


def class_indices(labels: np.ndarray, classes: Sequence[Label], what: str) -> np.ndarray:
    """The position of each of `labels` in `classes`, (rows,)."""
    exact = {str(label): index for index, label in enumerate(classes)}
    keys = Counter(map(_key, classes))
    loose = {_key(label): i for i, label in enumerate(classes) if keys[_key(label)] == 1}
    items = labels.tolist()
    position = dict.fromkeys(items, -1)
    for label in position:
        position[label] = exact.get(
            str(label), exact.get(_unstopped(str(label)), loose.get(_key(label), -1))
        )
        if position[label] < 0:
            raise DltError(
                f"{what} has the label {label!r}, but the model's classes are {listing(classes)}"
            )
    return np.fromiter(map(position.__getitem__, items), "int32", len(items))


def _key(label: Label) -> str:
    """`label` as another file may spell it: in another case, in quotes, or 1 as 01 or 1.0."""
    key = column_key(label).strip("'").removesuffix(".")
    number = re.fullmatch(r"[-+]?\d{1,15}([.,]0*)?(e\+\d\d)?|-?\d\.\d*e\+\d\d", key)
    return repr(float(key.replace(",", "."))) if number else key


def _unstopped(label: str) -> str:
    return label[:-1] if label.endswith(".") else ""


def _texts(items: list, what: str) -> np.ndarray:
    texts = dict.fromkeys(items, "")
    for item in texts:
        text = item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)
        if item != item or not text.strip():
            raise DltError(f"row {items.index(item)} of {what} has no label")
        texts[item] = unicodedata.normalize("NFC", text.strip())
    # Fixed-width text would pad all to the longest.
    return np.fromiter(map(texts.__getitem__, items), object, len(items))


def _from_one_hot(y: np.ndarray, what: str) -> np.ndarray:
    if y.ndim != 2 or y.dtype.kind not in "biuf":
        raise DltError(f"the labels of {what} must be a vector or one-hot rows, not {y.shape}")
    if len(strays := np.flatnonzero(~is_one_hot(y))):
        raise DltError(
            f"the labels of {what} have {y.shape[1]} columns, but row {strays[0]} is not one-hot"
        )
    return y.argmax(axis=1)


def is_one_hot(y: np.ndarray) -> np.ndarray:
    """Which rows of `y` hold a single 1 among zeros."""
    return (np.sum(y == 1, axis=1) == 1) & (np.count_nonzero(y, axis=1) == 1)
