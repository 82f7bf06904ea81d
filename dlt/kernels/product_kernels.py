"""Kernels for C = Z + (alpha · AB + decay · Z), a tile of C at a time.

BLAS repacks B on every call, which for a minibatch costs as much as the arithmetic, and it
multiplies by zeros. These kernels read B where it lies, and skip the zeros of A, provided that
B is finite: 0 × ∞ is NaN.
"""

import functools
import operator
from typing import Any, NamedTuple

from dlt.kernels.simd import (
    Lanes,
    Pointer,
    Register,
    clear_unless_finite,
    constant,
    copy_run,
    each_vector,
    end_to_end,
    first_lanes,
    is_finite,
    least,
    loop,
    on_stack,
    ramp,
    sum_each,
    vector_length,
    when,
    where,
    word,
)

DEPTH_BLOCK = 1024  # terms of each sum taken in one pass, so that a panel of B stays in cache
LONG_SUM = 4096  # terms after which float32 sums move on to float64, so that they do not drift
TILES_PER_BLOCK = 32  # tiles that share each panel of B while it is there
LIST_LENGTH = DEPTH_BLOCK + 32  # a count, the indices, and room to store a whole vector
SMALL_OPERAND = 2**15  # numbers
SMALL_B = 12_000  # numbers; these fit the first-level cache
DENSE_STREAK = 15  # tiles to take as free of zeros after meeting one that is


class Tile(NamedTuple):
    """The sums that are held in registers, and how the operands lie in memory."""

    height: int
    width: int
    across_rows: bool = False  # A is contiguous down its columns, not along its rows
    dotted: bool = False  # and so is B


class Size(NamedTuple):
    """C has `m` rows and `n` columns, and each of its sums has `depth` terms."""

    m: Any
    n: Any
    depth: Any


class Matrix(NamedTuple):
    start: Any
    row: Any  # strides
    column: Any = 1
    finite: tuple[Any, ...] = ()  # see `plan.finite_flag`

    def with_rows(self) -> "Matrix":
        """Its rows are contiguous, and a stride that is known to be one costs nothing."""
        return self._replace(column=1)

    def below(self, rows: Any, columns: Any = 0) -> "Matrix":
        """The part that begins at that row and column."""
        return self._replace(start=self.start + rows * self.row + columns * self.column)

    def rows(self, count: Lanes, most: int) -> list[Pointer]:
        """A tile at the edge repeats its last row, so that all tiles run the same code."""
        return [self.start + least(count - 1, row) * self.row for row in range(most)]

    def transposed(self) -> "Matrix":
        return self._replace(row=self.column, column=self.row)


class Target(NamedTuple):
    """C, and what goes into it beside AB. `has_z` is 0 or 1."""

    c: Matrix
    alpha: Any
    has_z: Any
    z: Matrix
    decay: Any

    def below(self, rows: Any, columns: Any) -> "Target":
        return self._replace(c=self.c.below(rows, columns), z=self.z.below(rows, columns))


def plainly(c: Matrix, accumulate: Lanes | int = 0) -> Target:
    """C = AB, or C += AB."""
    return Target(c, constant(1, c.start.dtype), word(accumulate), c, constant(0, c.start.dtype))


def _store_tile(totals: list[Lanes], rows: Lanes, mask: Lanes | None, to: Target) -> None:
    results = [Register(total * to.alpha) for total in totals]
    z_rows = to.z.rows(rows, len(totals))
    # All loads come before any store, which the processor would suspect of overlapping them.
    with when((to.has_z > 0) & to.decay.equals(0)):
        for result, row in zip(results, z_rows, strict=True):
            result.set(result.get() + row.load(totals[0].width, mask))
    with when((to.has_z > 0) & to.decay.differs(0)):
        for result, row in zip(results, z_rows, strict=True):
            old = row.load(totals[0].width, mask)
            # Added apart from Z, because 1 + decay would round most of a small decay away.
            result.set(old + old.times_plus(to.decay, result.get()))
    for i, result in enumerate(results):
        with when(rows > i):
            to.c.below(i).start.store(result.get(), mask)
    clear_unless_finite(to.c.finite, functools.reduce(operator.add, map(Register.get, results)))


def _list_terms(tile: Tile, terms: Pointer, a: Matrix, rows: Lanes, depth: Lanes) -> None:
    """List the columns of A in which any of these rows is not zero, after their number."""
    count = Register(0)
    if tile.across_rows:
        lanes = 1 << (tile.height - 1).bit_length()
        mask = first_lanes(rows, lanes)
        with loop(0, depth) as k:
            terms[1 + count.get()] = k
            column = a.below(0, k).start.load(lanes, mask if tile.height > 1 else None)
            count.set(count.get() + (column.differs(0).count() > 0).astype("int64"))
    else:
        lanes, pointers = vector_length(a.start.dtype), a.rows(rows, tile.height)
        for k, tail in each_vector(0, depth, lanes):
            flags = ((row + k).load(lanes, tail).differs(0) for row in pointers)
            used = functools.reduce(operator.or_, flags)
            (terms + 1 + count.get()).store((ramp(lanes) + k.astype("int32")).compressed(used))
            count.set(count.get() + used.count())
    terms[0] = count.get()


def _multiply_listed(
    tile: Tile, terms: Any, rows: Lanes, columns: Lanes, a: Matrix, b: Matrix, to: Target
) -> None:
    """A tile's rows of C, from the `terms` that are listed, or from that many."""
    listed = isinstance(terms, Pointer)
    pointers = a.rows(rows, tile.height)
    # In vectors of the processor's own length, the loads stay in order and nothing is spilled.
    lanes = vector_length(a.start.dtype)
    starts = range(0, tile.width, lanes)
    for j, mask in each_vector(0, columns, tile.width):
        masks = [mask and first_lanes(columns - j - at, lanes) for at in starts]
        sums = [[Register(constant(0, a.start.dtype, lanes)) for _ in starts] for _ in pointers]
        with loop(0, terms[0].astype("int64") if listed else terms, rolled=True) as term:
            k = terms[1 + term].astype("int64") if listed else term
            b_row = b.below(k, j).start
            b_k = [(b_row + at).load(lanes, m) for at, m in zip(starts, masks, strict=True)]
            for row_sums, row in zip(sums, pointers, strict=True):
                a_k = row[k * a.column]
                for factor, total in zip(b_k, row_sums, strict=True):
                    total.set(factor.times_plus(a_k, total.get()))
        totals = [end_to_end([total.get() for total in row_sums]) for row_sums in sums]
        _store_tile(totals, rows, mask, to.below(0, j))


def dense_product(tile: Tile, size: Size, a: Matrix, b: Matrix, to: Target) -> None:
    """The product, for small operands with no zeros to speak of."""
    with loop(0, size.n, tile.width) as j, loop(0, size.m, tile.height) as i:
        rows, columns = least(size.m - i, tile.height), least(size.n - j, tile.width)
        _multiply_listed(tile, size.depth, rows, columns, a.below(i), b.below(0, j), to.below(i, j))


def _is_finite(b: Matrix, rows: Lanes, columns: Lanes) -> Lanes:
    width = 4 * vector_length(b.start.dtype)
    zeros = Register(constant(0, b.start.dtype, width))
    with loop(0, where(b.finite[0][0], word(0), rows) if b.finite else rows) as k:
        for j, mask in each_vector(0, columns, width):
            zeros.set(b.below(k, j).start.load(width, mask).times_plus(0, zeros.get()))
    return is_finite(zeros.get())


def _from_the_end(place: Lanes, length: Lanes, step: int) -> Lanes:
    """The backward pass starts on the weights that the forward pass has left in the cache."""
    return (length - 1) // step * step - place


def tiled_product(tile: Tile, size: Size, a: Matrix, b: Matrix, to: Target) -> None:
    """The product, for B with contiguous rows."""
    m, n, depth = map(word, size)
    lists = on_stack(LIST_LENGTH * (TILES_PER_BLOCK + 1), "int32")
    full = lists + LIST_LENGTH * TILES_PER_BLOCK
    # A small B stays in cache anyway, and then C is best written a row at a time.
    small = depth * n <= SMALL_B
    block = where(small, word(tile.height), tile.height * TILES_PER_BLOCK)
    panel = where(small, n, tile.width)
    with loop(0, depth, DEPTH_BLOCK) as k:
        terms, streak, first = least(depth - k, DEPTH_BLOCK), Register(0), k.equals(0)
        z = Matrix(where(first, to.z.start, to.c.start), where(first, word(to.z.row), to.c.row))
        to = Target(to.c, to.alpha, where(first, to.has_z, 1), z, where(first, to.decay, 0))
        checked = Register(0)
        unchanged = (to.has_z > 0) & (to.alpha * 0).equals(to.decay)
        unchanged &= z.start.address().equals(to.c.start.address())
        with (
            loop(0, m, block) as top,
            loop(0, n, panel) as j,
            loop(0, (least(m - top, block) + (tile.height - 1)) // tile.height) as number,
        ):
            i, own = top + number * tile.height, lists + number * LIST_LENGTH
            i = _from_the_end(i, m, tile.height) if tile.across_rows else i
            rows, a_i = least(m - i, tile.height), a.below(i, k)
            with when(j.equals(0)):
                own[0] = terms
                streak.set(streak.get() - 1)
                with when(streak.get() < 0):
                    _list_terms(tile, own, a_i, rows, terms)
                    with when((own[0].astype("int64") < terms) & checked.get().equals(0)):
                        checked.set(1)
                        with when(~_is_finite(b.below(k), terms, n)):
                            own[0] = terms
                            streak.set(m)
                            with loop(0, terms, rolled=True) as term:
                                full[1 + term] = term
                            full[0] = terms
                    with when(own[0].astype("int64").equals(terms) & (streak.get() < 0)):
                        streak.set(DENSE_STREAK)
                        copy_run(full, own, terms + 1)
            count = own[0].astype("int64")
            with when((count > 0) | ~unchanged):
                listed, columns = where(count.equals(terms), full, own), least(panel, n - j)
                _multiply_listed(tile, listed, rows, columns, a_i, b.below(k, j), to.below(i, j))


def _dot_products(tile: Tile, size: Size, a: Matrix, b: Matrix) -> list[Lanes]:
    dtype = a.start.dtype
    lanes = vector_length(dtype)
    a_rows, b_columns = a.rows(size.m, tile.height), b.transposed().rows(size.n, tile.width)
    sums = [[Register(constant(0, dtype, lanes)) for _ in b_columns] for _ in a_rows]
    for k, tail in each_vector(0, size.depth, lanes):
        b_k = [(column + k).load(lanes, tail) for column in b_columns]
        for row, row_sums in zip(a_rows, sums, strict=True):
            a_k = (row + k).load(lanes, tail)
            for factor, total in zip(b_k, row_sums, strict=True):
                total.set(a_k.times_plus(factor, total.get()))
    return [sum_each([total.get() for total in row_sums]) for row_sums in sums]


def dotted_product(tile: Tile, long: bool, size: Size, a: Matrix, b: Matrix, to: Target) -> None:
    """The product, for B with contiguous columns, as dot products of A's rows with them."""
    block = 16 * tile.height
    with (
        loop(0, size.m, block) as top,
        loop(0, size.n, tile.width) as j,
        loop(top, least(size.m, top + block), tile.height) as i,
    ):
        j = _from_the_end(j, size.n, tile.width)
        own = Size(least(size.m - i, tile.height), least(size.n - j, tile.width), size.depth)
        if long:
            exact = [Register(constant(0, "float64", tile.width)) for _ in range(tile.height)]
            with loop(0, size.depth, LONG_SUM) as k:
                stretch = own._replace(depth=least(size.depth - k, LONG_SUM))
                parts = _dot_products(tile, stretch, a.below(i, k), b.below(k, j))
                for total, part in zip(exact, parts, strict=True):
                    total.set(total.get() + part.astype("float64"))
            totals = [total.get().astype(a.start.dtype) for total in exact]
        else:
            totals = _dot_products(tile, own, a.below(i), b.below(0, j))
        _store_tile(totals, own.m, first_lanes(own.n, tile.width), to.below(i, j))


def _prefetch(matrix: Matrix, rows: Lanes, columns: Lanes) -> None:
    """Ask for all of a small operand at once: it is often in another core's cache."""
    small, line = rows * columns <= SMALL_OPERAND, 64 // matrix.start.dtype.itemsize
    with when(small), loop(0, rows) as row, loop(0, columns, line) as column:
        matrix.below(row, column).start.prefetch()


class Cuts(NamedTuple):
    """A task takes a `share` of each size. `down` × `across` tasks cover C, `parts` times over."""

    share: Size
    down: Any
    across: Any
    parts: Any


class Stack(NamedTuple):
    """A task does `share` of `count` products, whose operands are `a`, `b` and `c` apart."""

    count: Any
    share: Any
    a: Any
    b: Any
    c: Any


def product_kernel(
    tile: Tile,
    long: bool,
    task: Lanes,
    cuts: Cuts,
    size: Size,
    a: Matrix,
    b: Matrix,
    to: Target,
    stack: Stack,
) -> None:
    """Each part of the sums goes to rows of its own in C. `alpha` and `decay` come as pointers."""
    # Strides that are known to be one cost nothing.
    a = a._replace(row=1) if tile.across_rows else a._replace(column=1)
    b = b._replace(row=1) if tile.dotted else b._replace(column=1)
    to = Target(to.c.with_rows(), to.alpha[0], to.has_z, to.z.with_rows(), to.decay[0])

    per_part = cuts.down * cuts.across
    per_product = per_part * cuts.parts
    first, task = task // per_product * stack.share, task % per_product
    part = task // per_part
    i, j = task % cuts.down * cuts.share.m, task // cuts.down % cuts.across * cuts.share.n
    k = part * cuts.share.depth
    own = Size(*map(least, cuts.share, (size.m - i, size.n - j, size.depth - k)))
    a, b, to = a.below(i, k), b.below(k, j), to.below(i, j)
    with when(per_product > 1):
        if tile.across_rows:
            _prefetch(a.transposed(), own.depth, own.m)
        else:
            _prefetch(a, own.m, own.depth)
        if not tile.dotted:
            _prefetch(b, own.depth, own.n)
    with loop(first, least(first + stack.share, stack.count)) as number:
        a, b, c = (
            matrix._replace(start=matrix.start + number * stride)
            for matrix, stride in zip((a, b, to.c.below(part * size.m)), stack[2:], strict=True)
        )
        if tile.dotted:
            dotted_product(tile, long, own, a, b, to._replace(c=c))
        else:
            tiled_product(tile, own, a, b, to._replace(c=c))
