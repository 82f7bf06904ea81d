"""Kernels for C = Z + (alpha · AB + decay · Z), a tile of C at a time.

BLAS repacks B on every call, which for a minibatch costs as much as the arithmetic, and it
multiplies by zeros. These kernels read B where it lies, and skip the zeros of A.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from dlt.kernels.native import helper
from dlt.kernels.simd import (
    Lanes,
    Pointer,
    Register,
    address,
    constant,
    copy_run,
    each_vector,
    first_lanes,
    loop,
    ramp,
    shifted,
    stack_array,
    sum_each,
    traced,
    vector_length,
    when,
)

DEPTH_BLOCK = 1024  # terms of each sum taken in one pass, so that a panel of B stays in cache
TILES_PER_BLOCK = 32  # tiles that share each panel of B while it is there
LIST_LENGTH = DEPTH_BLOCK + 32  # a count, the indices, and room to store a whole vector
SMALL_OPERAND = 2**15  # numbers
SMALL_B = 12_000  # numbers; these fit the first-level cache
DENSE_STREAK = 15  # tiles to take as free of zeros after meeting one that is


_index_lists = stack_array(LIST_LENGTH * (TILES_PER_BLOCK + 1), "int32")


def _rows(a: Pointer, stride: Lanes, count: Lanes, most: int) -> list[Pointer]:
    """A tile at the edge repeats its last row, so that all tiles run the same code."""
    return [a + (count - 1).apply("smin", row) * stride for row in range(most)]


def _store_tile(
    totals: list[Lanes], rows: Lanes, mask: Lanes | None, alpha: Lanes,
    c: Pointer, c_row: Lanes, has_z: Lanes, z: Pointer, z_row: Lanes, decay: Lanes,
) -> None:  # fmt: skip
    alpha, decay = alpha.astype(c.dtype), decay.astype(c.dtype)
    results = [Register(total * alpha) for total in totals]
    z_rows = _rows(z, z_row, rows, len(totals))
    # All loads come before any store, which the processor would suspect of overlapping them.
    with when((has_z > 0) & decay.equals(0)):
        for result, row in zip(results, z_rows, strict=True):
            result.set(result.get() + row.load(totals[0].width, mask))
    with when((has_z > 0) & decay.differs(0)):
        for result, row in zip(results, z_rows, strict=True):
            old = row.load(totals[0].width, mask)
            # Added apart from Z, because 1 + decay would round most of a small decay away.
            result.set(old + old.times_plus(decay, result.get()))
    for i, result in enumerate(results):
        with when(rows > i):
            (c + i * c_row).store(result.get(), mask)


@functools.cache
def tiled_product(height: int, width: int, across_rows: bool) -> Any:
    """C = AB and so on for B with contiguous rows, in tiles of `height` × `width`.

    A is contiguous along its rows or, if `across_rows`, down its columns. `has_z` is 0 or 1.
    """

    @traced
    def list_terms(
        terms: Pointer, a: Pointer, a_row: Lanes, a_depth: Lanes, rows: Lanes, depth: Lanes
    ) -> None:
        """List the columns of A in which any of these rows is not zero."""
        count = Register(constant(0, "int64"))
        if across_rows:
            lanes = 1 << (height - 1).bit_length()
            mask = first_lanes(rows, lanes)
            with loop(0, depth) as k:
                (terms + 1 + count.get()).store(k)
                column = (a + k * a_depth).load(lanes, mask if height > 1 else None)
                count.set(count.get() + (column.differs(0).count() > 0).astype("int64"))
        else:
            lanes, pointers = vector_length(a.dtype), _rows(a, a_row, rows, height)
            for k, tail in each_vector(0, depth, lanes):
                flags = ((row + k).load(lanes, tail).differs(0) for row in pointers)
                used = functools.reduce(operator.or_, flags)
                (terms + 1 + count.get()).store((ramp(lanes) + k.astype("int32")).compressed(used))
                count.set(count.get() + used.count())
        terms.store(count.get())

    @traced
    def multiply_tile(
        terms: Pointer, rows: Lanes, columns: Lanes, alpha: Lanes,
        a: Pointer, a_row: Lanes, a_depth: Lanes, b: Pointer, b_row: Lanes,
        c: Pointer, c_row: Lanes, has_z: Lanes, z: Pointer, z_row: Lanes, decay: Lanes,
    ) -> None:  # fmt: skip
        pointers = _rows(a, a_row, rows, height)
        for j, mask in each_vector(0, columns, width):
            sums = [Register(constant(0, a.dtype, width)) for _ in pointers]
            with loop(0, terms.load().astype("int64")) as term:
                k = (terms + 1 + term).load().astype("int64")
                b_k = (b + j + k * b_row).load(width, mask)
                for total, row in zip(sums, pointers, strict=True):
                    a_k = (row + (k * a_depth if across_rows else k)).load()
                    total.set(b_k.times_plus(a_k, total.get()))
            totals = [total.get() for total in sums]
            _store_tile(totals, rows, mask, alpha, c + j, c_row, has_z, z + j, z_row, decay)

    @helper
    def multiply(
        m: int, n: int, depth: int, alpha: float,
        a: Any, a_row: int, a_depth: int, b: Any, b_row: int,
        c: Any, c_row: int, has_z: int, z: Any, z_row: int, decay: float,
    ) -> None:  # fmt: skip
        lists = _index_lists()
        # A small B stays in cache anyway, and then C is best written a row at a time.
        small = depth * n <= SMALL_B
        block, panel = (height, n) if small else (height * TILES_PER_BLOCK, width)
        for k in range(0, depth, DEPTH_BLOCK):
            terms, a_k, b_k = (
                min(DEPTH_BLOCK, depth - k),
                shifted(a, k * a_depth),
                shifted(b, k * b_row),
            )
            streak, full = 0, shifted(lists, LIST_LENGTH * TILES_PER_BLOCK)
            unchanged = has_z and decay == 0 and address(z) == address(c)
            for top in range(0, m, block):
                bottom = min(m, top + block)
                for j in range(0, n, panel):
                    own = lists
                    for i in range(top, bottom, height):
                        rows, a_i = min(height, m - i), shifted(a_k, i * a_row)
                        if j == 0 and streak:
                            streak, own[0] = streak - 1, terms
                        elif j == 0:
                            list_terms(own, a_i, a_row, a_depth, rows, terms)
                            if own[0] == terms:
                                streak = DENSE_STREAK
                                copy_run(full, own, terms + 1)
                        if own[0] or not unchanged:
                            multiply_tile(
                                full if own[0] == terms else own, rows, min(panel, n - j), alpha,
                                a_i, a_row, a_depth, shifted(b_k, j), b_row,
                                shifted(c, i * c_row + j), c_row,
                                has_z, shifted(z, i * z_row + j), z_row, decay,
                            )  # fmt: skip
                        own = shifted(own, LIST_LENGTH)
            has_z, z, z_row, decay = 1, c, c_row, 0.0

    return multiply


@functools.cache
def dotted_product(height: int, width: int) -> Any:
    """The same for B with contiguous columns, as dot products of A's rows with them."""

    @traced
    def multiply_tile(
        rows: Lanes, columns: Lanes, depth: Lanes, alpha: Lanes,
        a: Pointer, a_row: Lanes, b: Pointer, b_column: Lanes,
        c: Pointer, c_row: Lanes, has_z: Lanes, z: Pointer, z_row: Lanes, decay: Lanes,
    ) -> None:  # fmt: skip
        lanes = vector_length(a.dtype)
        a_rows, b_columns = _rows(a, a_row, rows, height), _rows(b, b_column, columns, width)
        sums = [[Register(constant(0, a.dtype, lanes)) for _ in b_columns] for _ in a_rows]
        for k, tail in each_vector(0, depth, lanes):
            b_k = [(column + k).load(lanes, tail) for column in b_columns]
            for row, row_sums in zip(a_rows, sums, strict=True):
                a_k = (row + k).load(lanes, tail)
                for factor, total in zip(b_k, row_sums, strict=True):
                    total.set(a_k.times_plus(factor, total.get()))
        totals = [sum_each([total.get() for total in row_sums]) for row_sums in sums]
        _store_tile(
            totals, rows, first_lanes(columns, width), alpha, c, c_row, has_z, z, z_row, decay
        )

    @helper
    def multiply(
        m: int, n: int, depth: int, alpha: float,
        a: Any, a_row: int, a_depth: int, b: Any, b_column: int,
        c: Any, c_row: int, has_z: int, z: Any, z_row: int, decay: float,
    ) -> None:  # fmt: skip
        for top in range(0, m, 16 * height):
            for j in range(0, n, width):
                for i in range(top, min(m, top + 16 * height), height):
                    multiply_tile(
                        min(height, m - i), min(width, n - j), depth, alpha,
                        shifted(a, i * a_row), a_row, shifted(b, j * b_column), b_column,
                        shifted(c, i * c_row + j), c_row,
                        has_z, shifted(z, i * z_row + j), z_row, decay,
                    )  # fmt: skip

    return multiply


@traced
def _prefetch(matrix: Pointer, rows: Lanes, stride: Lanes, columns: Lanes) -> None:
    """Ask for all of a small operand at once: it is often in another core's cache."""
    small, line = rows * columns <= SMALL_OPERAND, 64 // matrix.dtype.itemsize
    with when(small), loop(0, rows) as row, loop(0, columns, line) as column:
        (matrix + (row * stride + column)).prefetch()


def product_kernel(make_multiply: Callable[..., Any], *tile: int) -> Callable[..., None]:
    """A task takes `rows` × `columns` of C, and `terms` of each sum."""
    multiply, dotted = make_multiply(*tile), make_multiply is dotted_product

    def kernel(
        task: int, rows: int, down: int, columns: int, across: int, terms: int,
        m: int, n: int, depth: int, alpha: Any, a: Any, a_row: int, a_depth: int,
        b: Any, b_stride: int, c: Any, c_row: int, has_z: int, z: Any, z_row: int, decay: Any,
    ) -> None:  # fmt: skip
        part = task // (down * across)
        i, j, k = task % down * rows, task // down % across * columns, part * terms
        rows, columns, terms = min(rows, m - i), min(columns, n - j), min(terms, depth - k)
        a = shifted(a, i * a_row + k * a_depth)
        b = shifted(b, j * b_stride if dotted else k * b_stride + j)
        if down * across > 1 or terms < depth:
            if a_depth > 1:
                _prefetch(a, terms, a_depth, rows)
            else:
                _prefetch(a, rows, a_row, terms)
            if not dotted:
                _prefetch(b, terms, b_stride, columns)
        multiply(
            rows, columns, terms, alpha[0], a, a_row, a_depth, b, b_stride,
            shifted(c, (part * m + i) * c_row + j), c_row,
            has_z, shifted(z, i * z_row + j), z_row, decay[0],
        )  # fmt: skip

    return kernel
