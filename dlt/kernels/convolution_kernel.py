"""A matrix product whose left operand is gathered from images as it goes.

A[i, k] is the number at `rows[i] + columns[k]` in the images. With positions for rows and the taps
of a filter for columns, AB is a convolution. The other way round, it is the filters' gradient.
"""

import math
from typing import Any, NamedTuple

from dlt.kernels.balance import number_of, share_of
from dlt.kernels.processor import CPU
from dlt.kernels.product_kernels import TILES_PER_BLOCK
from dlt.kernels.simd import (
    Lanes,
    Pointer,
    Register,
    constant,
    least,
    loop,
    vector_length,
    when,
)
from dlt.kernels.tiles import Matrix, Place, Size, Tile, strips

TALLEST = 8  # rows of a tile, each of which takes one of the few general registers
PANEL_BYTES = 24 * 1024  # of B, which stay in the first-level cache
LONGEST_RUN = 512  # offsets that are read from one place on


class Offsets(NamedTuple):
    """After each `period` the offsets repeat, `stride` further on. `table` has a run to spare."""

    table: Any
    period: Any
    stride: Any

    def run(self, origin: Pointer, first: Lanes) -> tuple[Pointer, Pointer]:
        """What the offsets from `first` on count from, and where they are listed."""
        return origin + first // self.period * self.stride, self.table + first % self.period


def gathered_tile(m: int, n: int, dtype: Any) -> Tile:
    lanes = vector_length(dtype)
    needed = math.ceil(n / lanes)
    widths = range(min(needed, CPU.registers // 8 + 1), 0, -1)
    vectors = min(widths, key=lambda width: math.ceil(needed / width) * max(width + 0.25, 2))
    tallest = min(TALLEST, 3 * CPU.registers // 4 // vectors)
    height = min(tallest, tallest - 1, key=lambda h: math.ceil(m / h) * (h + 0.5))
    width = vectors * lanes
    return Tile(height, width, edge=math.ceil(n % width / lanes), only_edge=n < width)


def gathered_sums(
    rows: list[Pointer], offsets: Pointer, terms: Lanes | int, b: Matrix, places: list[Place]
) -> list[list[Register]]:
    """For each of A's `rows`, a vector for each of `places`."""
    lanes = vector_length(b.start.dtype)
    sums = [[Register(constant(0, b.start.dtype, lanes)) for _ in places] for _ in rows]
    with loop(0, terms, rolled=True) as term:
        offset = offsets[term]
        b_k = [b.below(term, at).start.load(lanes, mask) for at, mask in places]
        for row, row_sums in zip(rows, sums, strict=True):
            a_k = row[offset]
            for factor, total in zip(b_k, row_sums, strict=True):
                total.set(factor.times_plus(a_k, total.get()))
    return sums


def gathered_product_kernel(
    tile: Tile,
    longest: int,
    task: Lanes,
    share: Size,
    down: Lanes,
    size: Size,
    images: Pointer,
    rows: Offsets,
    columns: Offsets,
    b: Matrix,
    out: Pointer,
    out_rows: Offsets,
) -> None:
    """It takes `down` tasks to cover the rows. Each part of the sums goes to rows of its own."""
    lanes = vector_length(out.dtype)
    run = min(longest, PANEL_BYTES // (tile.width * out.dtype.itemsize))
    block = tile.height * TILES_PER_BLOCK
    part = number_of(task) // down
    (top, bottom), start = share_of(task - part * down, share.m, size.m), part * share.depth
    stop = least(start + share.depth, size.depth)
    with loop(top, bottom, block) as first, loop(start, stop, run) as k:
        shifted, terms = columns.run(images, k)
        origin, a_offsets = rows.run(shifted, first)
        target, c_offsets = out_rows.run(out, part * size.m + first)
        for j, places in strips(tile, size.n, lanes):
            with loop(0, least(block, bottom - first), tile.height) as i:
                # A tile at the edge repeats its last row, so that all tiles run the same code.
                numbers = [least(i + row, bottom - first - 1) for row in range(tile.height)]
                a_rows, b_k = (
                    [origin + a_offsets[row] for row in numbers],
                    b.with_rows().below(k, j),
                )
                sums = gathered_sums(a_rows, terms, least(run, stop - k), b_k, places)
                results = [
                    (target + c_offsets[row] + j + at, mask, total)
                    for row, row_sums in zip(numbers, sums, strict=True)
                    for (at, mask), total in zip(places, row_sums, strict=True)
                ]
                with when(k > start):
                    for c, mask, total in results:
                        total.set(total.get() + c.load(lanes, mask))
                for c, mask, total in results:
                    c.store(total.get(), mask)
