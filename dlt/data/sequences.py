"""Rows of unequal length."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dlt.data.arrays import as_numbers
from dlt.errors import DltError

# Where the size of a minibatch is ours to choose, it has at most so many rows and padded steps.
ROWS_AT_ONCE, STEPS_AT_ONCE = 64, 2**16

Section = tuple[np.ndarray, int]  # rows, and how many of them make a minibatch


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

    @classmethod
    def cut(cls, values: np.ndarray, lengths: ArrayLike) -> "Sequences":
        """The sequences of these `lengths` that lie end to end in `values`, numbers or not."""
        sequences = cls.__new__(cls)
        sequences.values, sequences.lengths = values, np.asarray(lengths, "int64")
        return sequences

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each row begins in `values`."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def longest(self) -> int:
        """The greatest length."""
        return int(self.lengths.max())

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that all the rows would have, padded."""
        return len(self), self.longest, *self.values.shape[1:]

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.starts[row] : self.starts[row] + self.lengths[row]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[row] for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def __repr__(self) -> str:
        return f"Sequences({len(self):,} rows of {self.lengths.min()} to {self.shape[1]} steps)"

    def take(self, rows: np.ndarray) -> "Sequences":
        """The sequences numbered `rows`."""
        lengths = self.lengths[rows]
        shifts = self.starts[rows] - (np.cumsum(lengths) - lengths)
        return self.cut(self.values[np.repeat(shifts, lengths) + np.arange(lengths.sum())], lengths)

    def padded_lengths(self, rows: np.ndarray, batch_size: int) -> np.ndarray:
        """The length to which each minibatch of `rows` is padded. A row alone keeps its own."""
        longest = np.maximum.reduceat(self.lengths[rows], np.arange(0, len(rows), batch_size))
        alone = min(batch_size, len(rows)) == 1
        return longest if alone else np.minimum(rounded_up(longest), self.longest)

    def mask(self, rows: np.ndarray) -> np.ndarray:
        """Where `padded(rows)` holds values and not padding, (rows, time)."""
        return np.arange(self.padded_lengths(rows, len(rows))[0]) < self.lengths[rows, None]

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """`rows` as one minibatch, each filled up with zeros."""
        mask = self.mask(rows)
        padded = np.zeros((*mask.shape, *self.values.shape[1:]), self.values.dtype)
        padded[mask] = self.take(rows).values
        return padded

    def of_like_length(self, rows: np.ndarray) -> Iterator[Section]:
        """`rows` from the longest down, in minibatches that are smaller the longer they are."""
        rows = rows[np.argsort(-self.lengths[rows], kind="stable")]
        while len(rows):
            steps = int(self.lengths[rows[0]]) * math.ceil(self.values[0].size / 256)
            size = max(1, min(ROWS_AT_ONCE, STEPS_AT_ONCE // steps))
            count = len(rows) if size == ROWS_AT_ONCE else size
            yield rows[:count], size
            rows = rows[count:]


def rounded_up(lengths: np.ndarray) -> np.ndarray:
    """`lengths` raised by less than an eighth, to few values, since each new shape takes time."""
    unit = 2 ** np.maximum(np.frexp(lengths)[1] - 4, 0)
    return -(-lengths // unit) * unit
