"""The native entry to a plan: it points the calls at the arrays of the moment, then runs them.

In Python, looking at each array's shape and address would take longer than a small step. So this
reads the arrays' own records, whose layout is part of NumPy's and CPython's binary interfaces.
"""

from typing import Any, NamedTuple

import numpy as np

from dlt.kernels.layout import Memory, is_moved
from dlt.kernels.simd import Lanes, Pointer, Register, finish, loop, when
from dlt.kernels.team import Order, lead

REFUSED = -1

# Positions, in words, within a Python object, a tuple, an array and a dtype.
_TYPE = object.__basicsize__ // 8 - 1
_ITEMS = tuple.__basicsize__ // 8
_DATA, _NDIM, _SHAPE, _STRIDES, _BASE, _DTYPE, _FLAGS = range(_TYPE + 1, _TYPE + 8)
_DTYPE_LETTERS = _TYPE + 2
_ALIGNED, _WRITEABLE = 0x100, 0x400


class Guard(NamedTuple):
    """What a plan assumes about one array."""

    type: Any
    dtype: Any  # its three letters: kind, character and byte order
    flags: Any
    base: Any  # the type of its base, if that matters
    low: Any  # the bytes that it spans, from its address
    high: Any
    ndim: Any
    axes: Any  # where its shape and strides are listed


class Patch(NamedTuple):
    """The argument at `place` points `offset` bytes past the address in `slot`."""

    place: Any
    slot: Any
    offset: Any


class Rows(NamedTuple):
    """A list of named tuples of integers."""

    words: Any
    length: Any

    def row(self, kind: Any, number: Lanes | int) -> Any:
        return _record(kind, self.words + number * len(kind._fields))


def rows(records: list[Any]) -> Rows:
    return Rows(np.array(records, "int64"), len(records))


def _record(kind: Any, words: Pointer) -> Any:
    return kind(*(words[i] for i in range(len(kind._fields))))


def guards_for(arrays: list[np.ndarray], written: set[int]) -> tuple[Rows, np.ndarray]:
    """The guards, and the list of axes that they refer to."""
    guards: list[Guard] = []
    axes: list[int] = []
    for number, array in enumerate(arrays):
        dtype = array.dtype
        letters = int.from_bytes(f"{dtype.kind}{dtype.char}{dtype.byteorder}".encode(), "little")
        reach = [(n - 1) * step for n, step in zip(array.shape, array.strides, strict=True)]
        low = sum(bytes_ for bytes_ in reach if bytes_ < 0)
        span = (low, sum(reach) - low + array.itemsize) if array.size else (0, 0)
        flags = _ALIGNED | _WRITEABLE * (number in written)
        base = id(Memory) * is_moved(array)
        guards.append(Guard(id(type(array)), letters, flags, base, *span, array.ndim, len(axes)))
        axes += [*array.shape, *array.strides]
    return rows(guards), np.array(axes, "int64")


def apply_patches(patches: Rows, words: Pointer, slots: Pointer) -> None:
    with loop(0, patches.length) as number:
        patch = patches.row(Patch, number)
        words[patch.place] = slots[patch.slot] + patch.offset


def entry_kernel(
    arrays: Lanes,
    guards: Rows,
    axes: Pointer,
    slots: Pointer,
    patches: Rows,
    words: Pointer,
    calls: Pointer,
    order: Pointer,
) -> None:
    """`arrays` is the address of a tuple, and `slots` keeps the addresses of their data."""
    moved = Register(0)
    with loop(0, guards.length) as number:
        array = Pointer.at(Pointer.at(arrays, "int64")[_ITEMS + number], "int64")
        guard = guards.row(Guard, number)
        _check(array, guard, axes + guard.axes)
    with loop(0, guards.length) as number:
        data = _data(arrays, number)
        with when(data.differs(slots[number])):
            _check_overlap(arrays, guards, number)
            slots[number] = data
            moved.set(1)
    with when(moved.get() > 0):
        apply_patches(patches, words, slots)
    lead(calls, _record(Order, order))


def _data(arrays: Lanes, number: Lanes) -> Lanes:
    return Pointer.at(Pointer.at(arrays, "int64")[_ITEMS + number], "int64")[_DATA]


def _check(array: Pointer, guard: Guard, axes: Pointer) -> None:
    finish(array[_TYPE].differs(guard.type), REFUSED)
    letters = Pointer.at(array[_DTYPE], "int64")[_DTYPE_LETTERS] & 0xFFFFFF
    wrong = letters.differs(guard.dtype) | (array[_NDIM] & 0xFFFF).differs(guard.ndim)
    wrong |= (array[_FLAGS] & guard.flags).differs(guard.flags)
    finish(wrong, REFUSED)
    with when(guard.base.differs(0)):
        finish(array[_BASE].equals(0), REFUSED)
        finish(Pointer.at(array[_BASE], "int64")[_TYPE].differs(guard.base), REFUSED)
    shape, strides = (Pointer.at(array[field], "int64") for field in (_SHAPE, _STRIDES))
    with loop(0, guard.ndim) as axis:
        wrong = shape[axis].differs(axes[axis]) | strides[axis].differs(axes[guard.ndim + axis])
        finish(wrong, REFUSED)


def _check_overlap(arrays: Lanes, guards: Rows, number: Lanes) -> None:
    """An array that is written may share memory with no other."""
    own, data = guards.row(Guard, number), _data(arrays, number)
    with loop(0, guards.length) as other_number:
        other, gap = guards.row(Guard, other_number), _data(arrays, other_number) - data
        written = ((own.flags | other.flags) & _WRITEABLE).differs(0)
        meet = (gap + other.low < own.high) & (own.low < gap + other.high)
        filled = (own.high > 0) & (other.high > 0)
        finish(written & meet & filled & other_number.differs(number), REFUSED)
