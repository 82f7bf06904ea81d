"""One split of a data set, held in shared variables."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dlt.data.arrays import as_numbers, finite_range
from dlt.data.prepared import Prepared, mark
from dlt.data.schema import Schema
from dlt.data.sequences import Sequences
from dlt.engine.device import Shared, free_memory, shared
from dlt.errors import DltError, whole_number

import theano

CHUNK_BYTES = 64 * 2**20

Rows = ArrayLike | Sequences


class Split:
    """The inputs `x`, the labels `y` if there are any, and any `more` arrays of as many rows.

    `arrays` holds them on the host, and `variables` on the device. Each keeps its rank, and
    integers stay integers. `Sequences` lie end to end, and each row's start and length follow `x`.
    If `chunk_rows` is set, the data stays where it is and the variables hold one chunk at a time;
    for `Sequences` that is one padded minibatch, and its mask follows `x`.
    """

    schema: Schema | None = None  # how a loader made these rows from the user's files

    def __init__(
        self,
        x: Rows,
        y: Rows | None = None,
        *more: Rows,
        chunk_rows: int | None = None,
        name: str = "the data",
    ) -> None:
        self.name = name
        rows: Any = x if isinstance(x, Sequences) else as_numbers(x, name)
        if len(rows.shape) < 2:
            raise DltError(f"{name} must have shape (rows, features), not {rows.shape}")
        if math.prod(rows.shape) == 0:
            raise DltError(f"{name} is empty: its shape is {rows.shape}")
        if y is None and more:
            raise DltError(f"the second array of {name} is None, but there is a third")
        self.n_features = math.prod(rows.shape[1:])
        self.value_range = finite_range(np.asarray(rows), name, theano.config.floatX)
        self.has_mask = isinstance(rows, Sequences)
        self.arrays: list[Any] = [rows]
        if y is not None:
            self.arrays.append(_as_labels(self._beside(y, f"the labels of {name}", "labels")))
        for number, array in enumerate(more, start=3):
            self.arrays.append(self._beside(array, f"array {number} of {name}", "in another array"))
        self.chunk_rows = _chunk_rows(self.arrays, chunk_rows, mapped=isinstance(x, np.memmap))
        if self.chunk_rows is None:
            self.arrays = list(map(storable, self.arrays))
            first = [a.values if isinstance(a, Sequences) else a for a in self.arrays]
            if self.has_mask:
                first.insert(1, np.column_stack([rows.starts, rows.lengths]))
        else:
            first = self.minibatch(np.arange(min(self.chunk_rows, len(self))))
        self.variables: list[Shared] = [shared(array, "data") for array in first]
        if isinstance(x, Prepared):
            self.arrays = [mark(self.arrays[0], x.schema), *self.arrays[1:]]

    @cached_property
    def x(self) -> Shared:
        """The inputs as a shared variable. Flat rows are `floatX` here, ready for xW + b."""
        x = self.variables[0]
        if not (x.ndim > 2 or x.dtype == theano.config.floatX or self.chunk_rows or self.has_mask):
            x = shared(np.asarray(self.arrays[0], theano.config.floatX), "x")
        if isinstance(self.arrays[0], Prepared):  # the tutorial predicts on `x.get_value()`
            x.get_value = partial(_marked_value, x, self.arrays[0].schema)
        return x

    @cached_property
    def y(self) -> Shared:
        """The labels as a shared variable, or None. Whole numbers are int32 here, to index by."""
        if len(self.arrays) == 1:
            return None
        y = self.variables[1 + self.has_mask]
        if y.dtype == "int32" or self.chunk_rows or not _fits_int32(self.arrays[1]).all():
            return y
        return shared(self.whole_labels(), "y")

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __repr__(self) -> str:
        if self.has_mask:
            return f"Split({self.arrays[0]})"
        return f"Split({len(self):,} rows × {self.n_features:,} features)"

    def labels(self) -> np.ndarray:
        """The class of every row, with shape (rows,). Raises if `y` holds anything else."""
        y = self.whole_labels()
        if y.size != len(self) or isinstance(self.arrays[1], Sequences):
            shape = self.arrays[1].shape
            raise DltError(f"the labels of {self.name} must have shape (rows,), not {shape}")
        return y.reshape(-1)

    def whole_labels(self) -> np.ndarray:
        """The classes of the rows, or of their pixels or tokens. Raises if they are not whole."""
        if len(self.arrays) == 1:
            raise DltError(f"{self.name} has no labels")
        y = np.asarray(self.arrays[1])
        if y.dtype != "int32" and not (fits := _fits_int32(y)).all():
            where = tuple(np.argwhere(~fits)[0])
            raise DltError(
                f"labels must be whole numbers, but row {where[0]} of {self.name} has {y[where]}"
            )
        return y.astype("int32", copy=False)

    def minibatch(self, rows: np.ndarray) -> list[np.ndarray]:
        """What each of `variables` holds for `rows`, on the host."""
        batch = [a.padded(rows) if isinstance(a, Sequences) else a[rows] for a in self.arrays]
        if self.has_mask:
            batch.insert(1, self.arrays[0].mask(rows).astype(theano.config.floatX))
        return list(map(storable, batch))

    def chunks(self, rows: np.ndarray, batch_size: int) -> Iterator[np.ndarray]:
        """Bring `rows` into the variables in whole minibatches, and yield where they now are."""
        if self.chunk_rows is None:
            yield rows
            return
        size = max(1, self.chunk_rows // batch_size) * batch_size
        for start in range(0, len(rows), size):
            batch = self.minibatch(rows[start : start + size])
            for variable, array in zip(self.variables, batch, strict=True):
                variable.set_value(array, borrow=True)
            yield np.arange(len(batch[0]))

    def _beside(self, values: Rows, what: str, counted: str) -> Any:
        """`values`, provided that they are finite and go with the inputs row by row."""
        x = self.arrays[0]
        array = values if isinstance(values, Sequences) else np.atleast_1d(as_numbers(values, what))
        if len(array) != len(x):
            raise DltError(f"{self.name} has {len(x)} rows but {len(array)} {counted}")
        if isinstance(array, Sequences):
            if not self.has_mask:
                raise DltError(f"{what} are Sequences, so its inputs must be Sequences too")
            for row in np.flatnonzero(array.lengths != x.lengths)[:1]:
                raise DltError(
                    f"row {row} of {self.name} has {x.lengths[row]} steps "
                    f"but {array.lengths[row]} {counted}"
                )
        finite_range(np.asarray(array), what, theano.config.floatX)
        return array


def shared_dataset(data: tuple[Rows | None, ...] | Rows, chunk_rows: int | None = None) -> Split:
    """Put `(x, y)`, `(x, y, *more)` or `x` alone into shared variables on the device.

    `x` holds rows, images or `Sequences`. `y` holds the class, counted from 0, of each row, pixel
    or token, or real targets. Data too large for the device passes through it in chunks, as does
    any data if `chunk_rows` is given.
    """
    several = isinstance(data, tuple) or (isinstance(data, list) and len(data) == 2)
    arrays: Any = data if several else [data]
    return Split(*arrays, chunk_rows=chunk_rows)


def storable(array: Any) -> Any:
    """`array` in a layout and a type that a graph can read: `floatX`, or an integer type."""
    if isinstance(array, Sequences):
        return Sequences.cut(storable(array.values), array.lengths)
    kinds = {"f": theano.config.floatX, "b": "uint8"}
    dtype = kinds.get(array.dtype.kind, array.dtype.newbyteorder("="))
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])


def _marked_value(
    x: Shared, schema: Schema | None, borrow: bool = False, return_internal_type: bool = False
) -> Any:
    value = type(x).get_value(x, borrow, return_internal_type)
    return value if return_internal_type else mark(value, schema)


def _fits_int32(y: np.ndarray) -> np.ndarray:
    return (y == np.round(y)) & (np.abs(y) < 2**31)


def _as_labels(y: Any) -> Any:
    """`y` as int32 if it is of an integer type and fits, else as `floatX`."""
    if isinstance(y, Sequences):
        return Sequences.cut(_as_labels(y.values), y.lengths)
    whole = y.dtype.kind != "f" and -(2**31) <= int(y.min()) <= int(y.max()) < 2**31
    return y.astype("int32" if whole else theano.config.floatX)


def _chunk_rows(arrays: list[Any], asked: int | None, mapped: bool) -> int | None:
    if asked is not None:
        whole_number("chunk_rows", asked)
    room = (free_memory() or math.inf) / 2  # the rest is for the model and its step
    if isinstance(arrays[0], Sequences):  # of which a chunk is one minibatch, padded on the host
        return 1 if asked or sum(np.asarray(array).nbytes for array in arrays) > room else None
    if asked is not None:
        return int(asked)
    row_bytes = sum(storable(array[:1]).nbytes for array in arrays)
    if len(arrays[0]) * row_bytes <= room and not mapped:
        return None
    # While one chunk replaces another, the device holds both.
    return max(1, int(min(CHUNK_BYTES, room / 2)) // row_bytes)
