"""Rows of unequal length."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dlt.data.arrays import as_numbers
from dlt.errors import DltError


class Sequences:
    """Each of `rows` is one sequence, (time,) or (time, features), of its own length.

    They are stored end to end in `values`, and padded only a minibatch at a time.
    """

    def __init__(self, rows: Iterable[ArrayLike]) -> None:
        arrays = [as_numbers(row, f"sequence {i}") for i, row in enumerate(rows)]
        if not arrays:
            raise DltError("there are no sequences")
        for i, array in enumerate(arrays):
            if array.ndim == 0 or array.size == 0:
                raise DltError(f"sequence {i} must hold at least one step, not {array.tolist()}")
            if array.shape[1:] != arrays[0].shape[1:]:
                raise DltError(
                    f"the steps of sequence {i} have shape {array.shape[1:]}, "
                    f"but those of sequence 0 have {arrays[0].shape[1:]}"
                )
        self.values = np.concatenate(arrays)
        self.lengths = np.array([len(array) for array in arrays])
        self._starts = np.cumsum(self.lengths) - self.lengths

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that all the rows would have, padded."""
        return len(self), int(self.lengths.max()), *self.values.shape[1:]

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self._starts[row] : self._starts[row] + self.lengths[row]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[row] for row in range(len(self)))

    def __array__(self, dtype: Any = None) -> np.ndarray:
        return np.asarray(self.values, dtype)

    def __repr__(self) -> str:
        return f"Sequences({len(self):,} rows of {self.lengths.min()} to {self.shape[1]} steps)"

    def mask(self, rows: np.ndarray) -> np.ndarray:
        """Where `padded(rows)` holds values and not padding, (rows, time)."""
        return np.arange(self.lengths[rows].max()) < self.lengths[rows, None]

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """`rows`, each filled up with zeros to the length of the longest."""
        mask = self.mask(rows)
        padded = np.zeros((*mask.shape, *self.values.shape[1:]), self.values.dtype)
        padded[mask] = self.values[(self._starts[rows, None] + np.arange(mask.shape[1]))[mask]]
        return padded
