"""Recognises a plain copy of a split's rows, which has lost the type that says they are scaled.

Such a copy is refused. Nothing here changes how a row is read.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from dlt.data.arrays import checksum
from dlt.data.scaling import Scaling
from dlt.data.schema import Schema

import theano

ROWS_EXAMINED = 100
HEAD = 5  # rows in a checksum; one row alone could be found from it by trying every value
BY_CHANCE = 1e-3  # how often any number passes for a short decimal
_FLOATX = np.dtype(theano.config.floatX)


def with_first_rows(schema: Schema, splits: Iterable[np.ndarray]) -> Schema:
    """`schema`, with a checksum of each split's first rows if scaling them again harms them."""
    if schema.takes_own_rows or not schema.all_numbers:
        return schema
    known = schema.scaling.first_rows
    for head in (np.asarray(rows[:HEAD]) for rows in splits if len(rows) >= HEAD):
        again = schema.squeezed(schema.scaling.apply(head, head.dtype))
        if np.any(again != head) and np.any(head % 0.25):  # round rows may well be raw ones too
            known += (checksum(head),)
    return replace(schema, scaling=replace(schema.scaling, first_rows=known))


def is_scaled_copy(x: np.ndarray, scaling: Scaling) -> bool:
    """Whether the rows `x` have been through `scaling` already."""
    if x.dtype.kind != "f" or len(x) == 0:
        return False
    first = x.item(0)
    is_floatx = float(_FLOATX.type(first)) == first  # as a copy's numbers are, in any type
    if is_floatx and len(x) >= HEAD and checksum(x[:HEAD]) in scaling.first_rows:
        return True
    if scaling.kind != "standard":
        return False
    low, high = scaling.scaled_range
    if not (low[0] < first < high[0] or low[0] < x.item(-1, 0) < high[0]):  # as with most raw rows
        return False
    x = x[:ROWS_EXAMINED]
    return _unlike_raw_rows(x, scaling) or (is_floatx and _once_written(x, scaling))


def _unlike_raw_rows(x: np.ndarray, scaling: Scaling) -> bool:
    """Whether some row lies well outside the raw training rows, and among the scaled ones."""
    low, high = scaling.raw_range
    if 2 * np.count_nonzero(beyond := (x < low) | (x > high)) <= x.shape[1]:
        return False
    (low, high), outside, x = scaling.scaled_range, beyond.sum(axis=1), x.astype("float64")
    far = (outside >= 4) | (np.mean(scaling.apply(x, None) ** 2, axis=1) > 5**2)
    fits = np.all((x > low) & (x < high), axis=1) & np.any(x.round(4) != x, axis=1)
    return bool(np.any((2 * outside > x.shape[1]) & far & fits))


def _once_written(x: np.ndarray, scaling: Scaling) -> bool:
    """Whether undoing the scaling turns long numbers into short ones, such as 5.1 or 4200."""
    if not scaling.has_short_numbers or np.any(x.astype(_FLOATX) != x):
        return False
    (mean, std), x = scaling.moments, x.astype("float64")
    rounding = np.abs(x) * np.finfo(_FLOATX).eps / 2
    if not (long := ~_is_short(x, rounding)).any():
        return False
    undone = _is_short(x * std + mean, rounding * std + 1e-15 * (np.abs(mean) + std))
    n_long, n_undone = len(np.unique(x[long])), len(np.unique(x[long & undone]))
    return n_undone >= 2 + max(0, n_long - 2) / 20  # by chance, about once in a million


def _is_short(values: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Which `values`, known to within `error`, end in zeros well before their precision does."""
    step = 10 ** np.ceil(np.log10(error / BY_CHANCE + 1e-30))
    return np.abs(values - np.rint(values / step) * step) <= error
