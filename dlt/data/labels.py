"""From the user's labels to classes counted from 0."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from dlt.data.schema import Label, column_key, listing
from dlt.errors import DltError


def plain_labels(y: np.ndarray, n_rows: int, what: str) -> np.ndarray:
    """Whole numbers or text, (n_rows,), from labels in a vector, a column or one-hot rows."""
    y = np.atleast_1d(np.asarray(y))
    if y.shape == (1, n_rows):
        y = y[0]
    if len(y) != n_rows:
        raise DltError(f"{what} has {n_rows} rows but {len(y)} labels")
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
            f"has {y[strays[0]]}"
        )
    return y.astype("int64")


def is_whole(values: np.ndarray) -> np.ndarray:
    """Which `values` are whole numbers that a float holds exactly."""
    return (values == np.rint(values)) & (np.abs(values.astype("float64")) < 2**53)


def find_classes(labels: Sequence[np.ndarray], what: str) -> tuple[Label, ...]:
    """The distinct `labels` of all splits, in order."""
    if len({part.dtype.hasobject for part in labels}) > 1:
        labels = [part.astype(str).astype(object) for part in labels]
    joined = np.concatenate(labels)
    classes = np.unique(joined).tolist()
    if len(classes) == 1:
        raise DltError(f"{what} has the single class {classes[0]!r}; at least two are needed")
    if len(classes) > max(10, len(joined) // 2):
        raise DltError(
            f"{what} has {len(classes):,} different labels in {len(joined):,} rows, "
            f"so they are not classes: {listing(classes, 5)}"
        )
    return tuple(classes)


def class_indices(labels: np.ndarray, classes: Sequence[Label], what: str) -> np.ndarray:
    """The position of each of `labels` in `classes`, (rows,)."""
    # Compared as text, since a file in which every label is a numeral is read as numbers.
    position = {column_key(label): index for index, label in enumerate(classes)}
    position |= {str(label): index for index, label in enumerate(classes)}
    distinct, inverse = np.unique(labels, return_inverse=True)
    names = distinct.tolist()
    indices = [position.get(str(name), position.get(column_key(name), -1)) for name in names]
    if -1 in indices:
        raise DltError(
            f"{what} has the label {names[indices.index(-1)]!r}, "
            f"but the model's classes are {listing(classes)}"
        )
    return np.array(indices, "int32")[inverse]


def _texts(items: list, what: str) -> np.ndarray:
    texts = []
    for row, item in enumerate(items):
        text = item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)
        if item != item or not text.strip():
            raise DltError(f"row {row} of {what} has no label")
        texts.append(unicodedata.normalize("NFC", text.strip()))
    return np.array(texts, dtype=object)  # fixed-width text would pad all to the longest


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
