"""Asks for memory a little at a time between the tiles of a product, so that it comes meanwhile.

A processor may drop most of a long burst of requests, and a tile's inner loop has no room for them.
"""

from typing import Any, NamedTuple

import numpy as np

from dlt.kernels.layout import LINE_BYTES
from dlt.kernels.simd import Lanes, Pointer, least, loop, when, where, word
from dlt.kernels.tiles import Matrix

LONGEST_BURST = 32  # lines


def fetch(start: Pointer, length: Lanes | int) -> None:
    line = LINE_BYTES // start.dtype.itemsize
    with loop(0, length, line, rolled=isinstance(length, Lanes)) as at:
        (start + at).prefetch(level=2)


def following_panel(b: Matrix, k: Lanes, j: Lanes, terms: Lanes, width: Lanes, n: Lanes) -> Matrix:
    """The one after that at (k, j): to its right, or at the start of the next `terms`."""
    last = j + width >= n
    return b.below(where(last, k + terms, k), where(last, word(0), j + width))


class Block:
    """So many `rows` of a matrix, each of that `length`, to be fetched evenly over some `turns`."""

    def __init__(self, matrix: Matrix, rows: Lanes, length: Lanes | int, turns: Lanes) -> None:
        self._matrix, self._rows, self._length = matrix, rows, length
        # The pattern is regular, so that the processor can foresee the branches.
        self._each = (rows - 1) // turns + 1
        self._pause = sum((turns >= rows << power).astype("int64") for power in (1, 2))

    def take_turn(self, number: Lanes) -> None:
        with when(self._rows > 0), when((number & (word(1) << self._pause) - 1).equals(0)):
            first = (number >> self._pause) * self._each
            with loop(first, least(first + self._each, self._rows), rolled=True) as row:
                fetch(self._matrix.below(row).start, self._length)


class Run(NamedTuple):
    """So many bytes, of which a turn fetches a `burst`."""

    start: Any
    length: Any
    burst: Any

    def take_turn(self, number: Lanes) -> None:
        done = number * self.burst
        with when(done < self.length):
            fetch(self.start + done, self.burst)


def runs(arrays: list[np.ndarray], turns: int) -> tuple[Run, ...]:
    """For `arrays` of bytes. With too few `turns`, only their beginnings are fetched."""
    lines = [-(-len(array) // LINE_BYTES) for array in arrays]
    turns = max(turns, sum(lines) // LONGEST_BURST)
    pairs = zip(arrays, lines, strict=True)
    return tuple(Run(array, len(array), -(-count // turns) * LINE_BYTES) for array, count in pairs)
