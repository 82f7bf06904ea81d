"""How arrays lie in memory, and when a shared variable's array may be moved to a better place.

Padded, aligned rows make the products faster. Nobody may notice them: an array is moved only if
nothing but its variable refers to it, and it is unpadded before `get_value` lends it out.

Only the kernels write to a moved matrix, so they can keep track of whether it is finite. Without
that, a product would have to read all of its weights before it could skip a zero.
"""

import math
import sys
from typing import Any

import numpy as np

LINE_BYTES = 64
HUGE_PAGE = 2**21


class Memory:
    """`size` bytes that start on a cache line. Arrays made by `array` have this as their base."""

    def __init__(self, size: int) -> None:
        # Huge pages spread evenly over the cache. NumPy asks for them from 4 MiB up.
        alignment = LINE_BYTES if size < HUGE_PAGE // 4 else HUGE_PAGE
        self._bytes = np.empty(size + 2 * alignment, "u1")
        self.size, start = size, self._bytes.ctypes.data
        self.address = start + -start % alignment
        self.lent = False
        self.finite = self._bytes[self.address - start + size :][:1].view(bool)  # as far as we know
        self.finite[0] = False

    def array(self, shape: tuple[int, ...], dtype: np.dtype, padded: bool = True) -> np.ndarray:
        self.__array_interface__ = interface(self.address, shape, dtype, padded)
        return np.asarray(self)


def interface(address: int, shape: tuple[int, ...], dtype: np.dtype, padded: bool) -> Any:
    """What tells NumPy to make such an array."""
    row = padded_shape(shape, dtype.itemsize)[-1:] if padded else shape[-1:]
    steps = (row[0] * dtype.itemsize, dtype.itemsize) if len(shape) == 2 else None
    data = (address, False)
    return {"version": 3, "data": data, "shape": shape, "typestr": dtype.str, "strides": steps}


def padded_shape(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    """A matrix's rows start on cache lines, and avoid strides that map to few cache sets."""
    if len(shape) != 2 or 2 * shape[1] * itemsize <= LINE_BYTES:
        return shape
    lines = math.ceil(shape[1] * itemsize / LINE_BYTES)
    return shape[0], (lines + (lines % 16 == 0)) * LINE_BYTES // itemsize


def is_padded(array: np.ndarray) -> bool:
    """Whether its rows have gaps between them, and just those that `padded_shape` leaves."""
    pitch = padded_shape(array.shape[-2:], array.itemsize)[1]
    return pitch > array.shape[-1] and array.strides[-2] == pitch * array.itemsize


def has_good_rows(array: np.ndarray) -> bool:
    """Whether a copy would hardly be better: its rows are contiguous, and spread over the cache."""
    return array[:1].flags.c_contiguous and bool(array.strides[0] % (16 * LINE_BYTES))


def bytes_for(shape: tuple[int, ...], dtype: np.dtype) -> int:
    return math.prod(padded_shape(shape, dtype.itemsize)) * dtype.itemsize


def moved(array: np.ndarray, padded: bool = True) -> np.ndarray:
    """A copy of `array`, laid out as the kernels like it."""
    home = Memory(bytes_for(array.shape, array.dtype)).array(array.shape, array.dtype, padded)
    home[...] = array
    return home


def is_moved(array: Any) -> bool:
    return isinstance(getattr(array, "base", None), Memory)


def is_float_matrix(array: np.ndarray) -> bool:
    return array.ndim == 2 and array.dtype.kind == "f"


def settle(cell: list[Any], insist: bool) -> None:
    """Move the array in a shared variable's `cell`, if nobody can tell.

    One that was lent out may be lent again soon, so it stays unless we `insist`.
    """
    if is_moved(cell[0]) and not (insist and cell[0].base.lent):
        return
    if type(cell[0]) is np.ndarray and _is_private(cell):
        cell[0] = moved(cell[0])
        home: Any = cell[0].base
        if is_float_matrix(cell[0]):
            with np.errstate(all="ignore"):
                home.finite[0] = np.isfinite(cell[0].sum())


def _is_private(cell: list[Any]) -> bool:
    # Each count includes the reference that asking for it takes.
    if sys.getrefcount(cell[0]) > 2:
        return False
    if cell[0].base is None:
        return bool(cell[0].flags.owndata)
    owned = is_moved(cell[0]) or type(cell[0].base) is np.ndarray and cell[0].base.flags.owndata
    return bool(owned) and sys.getrefcount(cell[0].base) == 2


def lend(cell: list[Any]) -> None:
    """Leave the array in `cell` in C order, as Theano would have it, for anyone to write to."""
    if is_moved(cell[0]) and not cell[0].flags.c_contiguous:
        cell[0] = moved(cell[0], padded=False)
    expose(cell[0])


def expose(array: Any) -> None:
    """Note that others than the kernels may write to `array`."""
    if is_moved(array):
        array.base.lent, array.base.finite[0] = True, False
