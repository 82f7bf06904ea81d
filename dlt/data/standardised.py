"""Recognises rows taken out of a standardised split, so that they are not scaled again.

Unlike pixels, such rows do not show by their values whether they have been scaled.
"""

from weakref import WeakKeyDictionary

import numpy as np

from dlt.data.scaling import Scaling
from dlt.data.split import Split

import theano

_hashes: WeakKeyDictionary[Split, np.ndarray] = WeakKeyDictionary()


def remember(split: Split) -> None:
    """Note the rows of `split`, for as long as it lives."""
    _hashes[split] = np.sort(np.fromiter(map(_hash, split.arrays[0]), "int64", len(split)))


def already_scaled(rows: np.ndarray, scaling: Scaling) -> bool:
    """Whether `rows`, (rows, features), came out of a split, and `scaling` would spoil them."""
    if len(rows) == 0 or rows.dtype.kind != "f":
        return False
    key = _hash(rows[0])
    if not any(key == keys[keys.searchsorted(key) % len(keys)] for keys in _hashes.values()):
        return False
    # Raw rows can coincide with scaled ones: if all are round numbers, or were standard anyway.
    round_numbers = np.all(rows[0] % 0.25 == 0)
    return not (round_numbers or np.allclose(scaling.apply(rows[0]), rows[0], atol=1e-4))


def _hash(row: np.ndarray) -> int:
    return hash(row.astype(theano.config.floatX, copy=False).tobytes())
