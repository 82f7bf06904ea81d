"""One split of a data set, held in shared variables."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from dlt.data.arrays import as_numbers, as_rows, finite_range
from dlt.data.schema import Schema
from dlt.engine.device import Shared, free_memory, shared
from dlt.errors import DltError, whole_number

import theano

CHUNK_BYTES = 64 * 2**20


class Split:
    """Rows in the shared variables `x`, (rows, features), and `y`, (rows,) or None.

    If `chunk_rows` is set, the data stays where it is and `x` and `y` hold one chunk at a time.
    `arrays` is always the whole of it, on the host.
    """

    schema: Schema | None = None  # how a loader made these rows from the user's files

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike | None = None,
        *,
        chunk_rows: int | None = None,
        name: str = "the data",
    ) -> None:
        self.name = name
        rows = as_rows(x, name)
        if rows.size == 0:
            raise DltError(f"{name} is empty: its shape is {rows.shape}")
        self.n_features = rows.shape[1]
        self.value_range = finite_range(rows, name, theano.config.floatX)
        self.chunk_rows = _chunk_rows(rows, chunk_rows, mapped=isinstance(x, np.memmap))
        if self.chunk_rows is None:
            rows = _floats(rows)
        self.arrays = [rows] if y is None else [rows, _targets(y, len(rows), name)]
        self.x: Shared = shared(_floats(rows[: self.chunk_rows]), "x")
        self.y: Shared = None if y is None else shared(self.arrays[1][: self.chunk_rows], "y")

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __repr__(self) -> str:
        return f"Split({len(self):,} rows × {self.n_features:,} features)"

    def labels(self) -> np.ndarray:
        """The class of every row, with shape (rows,). Raises if `y` holds anything else."""
        if self.y is None:
            raise DltError(f"{self.name} has no labels")
        y = self.arrays[1]
        if y.dtype.kind == "f":
            row = np.argwhere(~_fits_int32(y))[0][0]
            raise DltError(
                f"labels must be whole numbers, but row {row} of {self.name} has {y[row]}"
            )
        if y.size != len(y):
            raise DltError(f"the labels of {self.name} must have shape (rows,), not {y.shape}")
        return y.reshape(-1)

    def chunks(self, rows: np.ndarray, batch_size: int) -> Iterator[np.ndarray]:
        """Bring `rows` into `x` and `y` in whole minibatches, and yield where they now are."""
        if self.chunk_rows is None:
            yield rows
            return
        size = max(1, self.chunk_rows // batch_size) * batch_size
        for start in range(0, len(rows), size):
            chunk = rows[start : start + size]
            for variable, array in zip((self.x, self.y), self.arrays, strict=False):
                variable.set_value(array[chunk].astype(variable.dtype, copy=False), borrow=True)
            yield np.arange(len(chunk))


def shared_dataset(
    data: tuple[ArrayLike, ArrayLike | None] | np.ndarray, chunk_rows: int | None = None
) -> Split:
    """Put `(x, y)`, or `x` alone, into shared variables on the device.

    `x` has shape (rows, features); images are flattened. `y` holds each row's class, counted
    from 0, or real targets for a cost of your own. Data too large for the device passes
    through it in chunks, as does any data if `chunk_rows` is given.
    """
    x, y = data if isinstance(data, tuple | list) and len(data) == 2 else (data, None)
    return Split(x, y, chunk_rows=chunk_rows)


def _floats(array: np.ndarray) -> np.ndarray:
    return np.require(array, theano.config.floatX, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])


def _fits_int32(y: np.ndarray) -> np.ndarray:
    return (y == np.round(y)) & (np.abs(y) < 2**31)


def _targets(values: ArrayLike, n_rows: int, name: str) -> np.ndarray:
    y = np.atleast_1d(as_numbers(values, f"the labels of {name}"))
    if len(y) != n_rows:
        raise DltError(f"{name} has {n_rows} rows but {len(y)} labels")
    finite_range(y, f"the labels of {name}", theano.config.floatX)
    return y.astype("int32") if _fits_int32(y.astype("float64")).all() else _floats(y)


def _chunk_rows(rows: np.ndarray, asked: int | None, mapped: bool) -> int | None:
    if asked is not None:
        return whole_number("chunk_rows", asked)
    row_bytes = rows.shape[1] * np.dtype(theano.config.floatX).itemsize
    room = (free_memory() or math.inf) / 2  # the rest is for the model and its step
    if len(rows) * row_bytes <= room and not mapped:
        return None
    # While one chunk replaces another, the device holds both.
    return max(1, int(min(CHUNK_BYTES, room / 2)) // row_bytes)
