"""Kernels for C = Z + (alpha · AB + decay · Z), a tile of C at a time.

BLAS repacks B on every call, which for a minibatch costs as much as the arithmetic, and it
multiplies by zeros. These kernels read B where it lies, and skip the zeros of A, provided that
B is finite: 0 × ∞ is NaN.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from dlt.kernels.llvm import AVX512
from dlt.kernels.simd import (
    FirstLanes,
    Lanes,
    Pointer,
    Register,
    clear_unless_finite,
    constant,
    copy_run,
    each_vector,
    is_finite,
    least,
    loop,
    on_stack,
    sum_each,
    true_lanes,
    vector_length,
    when,
    where,
    word,
)

# Terms of each sum taken in one pass, so that a panel of B stays in cache. Processors with AVX-512
# can feed on their second level. The others need the panel packed, in their first.
DEPTH_BLOCK = 1024 if AVX512 else 256
WORTH_PACKING = 6  # tiles that share a panel of B, or panels that share a tile's part of A
LONG_SUM = 4096  # terms after which float32 sums move on to float64, so that they do not drift
TILES_PER_BLOCK = 32  # tiles that share each panel of B while it is there
LIST_LENGTH = DEPTH_BLOCK + 32  # a count, the indices, and room to store a whole vector
ROWS_AHEAD = 8
SHORT_SUM = 64  # terms
SMALL_OPERAND = 2**15  # numbers
SMALL_B = 12_000  # numbers; most of these stay in the first-level cache
DENSE_STREAK = 15  # tiles to take as free of zeros after meeting one that is


class Tile(NamedTuple):
    """The sums that are held in registers, and how the operands lie in memory."""

    height: int
    width: int
    across_rows: bool = False  # A is contiguous down its columns, not along its rows
    dotted: bool = False  # and so is B
    edge: int = 0  # vectors for the columns that are left after the whole tiles
    only_edge: bool = False  # there are no whole tiles, and so no code for them

    @property
    def packs(self) -> bool:
        """Whether operands that many tiles share are copied next to each other first."""
        return not (AVX512 or self.dotted) and self.height > 1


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


def _store_tile(totals: list[list[Lanes]], rows: Lanes, mask: Any, to: Target) -> None:
    """`totals` has the vectors of each row. `mask` is for a row's last."""
    lanes, vectors = totals[0][0].width, len(totals[0])
    places = [(v * lanes, mask if v == vectors - 1 else None) for v in range(vectors)]
    results = [[Register(total) for total in row] for row in totals]

    def update(new: Callable[[Lanes, Lanes], Lanes]) -> None:
        for row, z_row in zip(results, to.z.rows(rows, len(totals)), strict=True):
            for result, (at, mask) in zip(row, places, strict=True):
                result.set(new(result.get(), (z_row + at).load(lanes, mask)))

    # All loads come before any store, which the processor would suspect of overlapping them.
    with when(to.has_z.equals(0)):
        for result in itertools.chain(*results):
            result.set(result.get() * to.alpha)
    with when((to.has_z > 0) & to.decay.equals(0)):
        update(lambda total, z: total.times_plus(to.alpha, z))
    with when((to.has_z > 0) & to.decay.differs(0)):
        # Added apart from Z, because 1 + decay would round most of a small decay away.
        update(lambda total, z: z + z.times_plus(to.decay, total * to.alpha))
    for i, row in enumerate(results):
        with when(rows > i):
            for result, (at, mask) in zip(row, places, strict=True):
                to.c.below(i, at).start.store(result.get(), mask)
    sums = (functools.reduce(operator.add, map(Register.get, row)) for row in results)
    clear_unless_finite(to.c.finite, functools.reduce(operator.add, sums))


def _list_terms(tile: Tile, terms: Pointer, a: Matrix, rows: Lanes, depth: Lanes) -> None:
    """List the columns of A in which any of these rows is not zero, after their number."""
    count = Register(0)
    if tile.across_rows:
        lanes = 1 << (tile.height - 1).bit_length()
        mask = FirstLanes(rows, lanes)
        with loop(0, depth) as k:
            terms[1 + count.get()] = k
            column = a.below(0, k).start.load(lanes, mask if tile.height > 1 else None)
            count.set(count.get() + (column.differs(0).count() > 0).astype("int64"))
    else:
        lanes, pointers = vector_length(a.start.dtype), a.rows(rows, tile.height)
        for k, tail in each_vector(0, depth, lanes):
            flags = ((row + k).load(lanes, tail).differs(0) for row in pointers)
            used = functools.reduce(operator.or_, flags)
            (terms + 1 + count.get()).store(true_lanes(used) + k.astype("int32"))
            count.set(count.get() + used.count())
    terms[0] = count.get()


def _strips(tile: Tile, columns: Lanes, lanes: int) -> Iterator[tuple[Lanes, list[Any]]]:
    """Cover `columns` with whole tiles and the edge. Yields the start and each vector's mask."""
    whole = columns // tile.width * tile.width if tile.edge else columns
    if not tile.only_edge:
        with loop(0, whole, tile.width) as j:
            yield j, [None] * (tile.width // lanes)
    if tile.edge:
        with when(whole < columns):
            last = FirstLanes(columns - whole - (tile.edge - 1) * lanes, lanes)
            yield whole, [*[None] * (tile.edge - 1), last]


def _multiply_listed(
    tile: Tile, terms: Any, rows: Lanes, columns: Lanes, a: Matrix, b: Matrix, to: Target
) -> None:
    """A tile's rows of C, from the `terms` that are listed, or from that many."""
    listed = isinstance(terms, Pointer)
    pointers = a.rows(rows, tile.height)
    # In vectors of the processor's own length, the loads stay in order and nothing is spilled.
    lanes = vector_length(a.start.dtype)
    for j, masks in _strips(tile, columns, lanes):
        sums = [[Register(constant(0, a.start.dtype, lanes)) for _ in masks] for _ in pointers]
        with loop(0, terms[0].astype("int64") if listed else terms, rolled=True) as term:
            k = terms[1 + term].astype("int64") if listed else term
            b_row = b.below(k, j).start
            b_k = [(b_row + v * lanes).load(lanes, mask) for v, mask in enumerate(masks)]
            if listed and tile.packs:  # for when too few rows share B to repay packing it
                (b_row + ROWS_AHEAD * b.row).prefetch()
            for row_sums, row in zip(sums, pointers, strict=True):
                a_k = row[k * a.column]
                for factor, total in zip(b_k, row_sums, strict=True):
                    total.set(factor.times_plus(a_k, total.get()))
        totals = [[total.get() for total in row_sums] for row_sums in sums]
        _store_tile(totals, rows, masks[-1], to.below(0, j))


def _packed_panel(tile: Tile, b: Matrix, terms: Lanes, columns: Lanes, pays: Lanes) -> Matrix:
    """Where it `pays`, a copy of a tile's columns of B, whose rows follow each other."""
    if not tile.packs:
        return b
    lanes, panel = vector_length(b.start.dtype), on_stack(DEPTH_BLOCK * tile.width, b.start.dtype)
    pays &= columns <= tile.width
    with when(pays):
        for _, masks in _strips(tile, columns, lanes):
            with loop(0, terms, rolled=True) as k:
                row, copy = b.below(k).start, panel + k * tile.width
                for v, mask in enumerate(masks):
                    (copy + v * lanes).store((row + v * lanes).load(lanes, mask))
                (row + (2 * tile.width - 1)).prefetch()  # for the next panel
    return Matrix(where(pays, panel, b.start), where(pays, word(tile.width), b.row))


def _packed_rows(
    tile: Tile, a: Matrix, size: Size, number: Lanes, fresh: Lanes, pays: Lanes
) -> Matrix:
    """The same for the rows of a block's tile of that `number`, if A is contiguous across them."""
    if not (tile.packs and tile.across_rows) or tile.only_edge:
        return a
    length = DEPTH_BLOCK * tile.height + 16  # with room to store a whole vector
    own = on_stack(TILES_PER_BLOCK * length, a.start.dtype) + number * length
    mask = FirstLanes(size.m, 1 << (tile.height - 1).bit_length())
    with when(pays & fresh), loop(0, size.depth, rolled=True) as k:
        (own + k * tile.height).store(a.below(0, k).start.load(mask.width, mask))
    return Matrix(where(pays, own, a.start), 1, where(pays, word(tile.height), a.column))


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
    small = least(depth, DEPTH_BLOCK) * n <= SMALL_B
    if tile.packs:  # so it is for short sums, which are bound by the pass over C
        small |= (depth <= SHORT_SUM) & (depth * n <= 4 * SMALL_B)
    blocks = (m - 1) // (tile.height * TILES_PER_BLOCK) + 1
    block = where(small, word(1), (m - 1) // (tile.height * blocks) + 1) * tile.height
    panel = where(small, n, tile.width)
    with loop(0, depth, DEPTH_BLOCK) as k:
        terms, streak, first = least(depth - k, DEPTH_BLOCK), Register(0), k.equals(0)
        z = Matrix(where(first, to.z.start, to.c.start), where(first, word(to.z.row), to.c.row))
        to = Target(to.c, to.alpha, where(first, to.has_z, 1), z, where(first, to.decay, 0))
        checked = Register(0)
        unchanged = (to.has_z > 0) & (to.alpha * 0).equals(to.decay)
        unchanged &= z.start.address().equals(to.c.start.address())
        with loop(0, m, block) as top, loop(0, n, panel) as j:
            tiles, columns = (least(m - top, block) - 1) // tile.height + 1, least(panel, n - j)
            b_j = _packed_panel(tile, b.below(k, j), terms, columns, tiles >= WORTH_PACKING)
            with loop(0, tiles) as number:
                i, own = top + number * tile.height, lists + number * LIST_LENGTH
                i = _from_the_end(i, m, tile.height) if tile.across_rows else i
                rows, wide = least(m - i, tile.height), ~small & (n >= WORTH_PACKING * tile.width)
                a_i = _packed_rows(tile, a.below(i, k), Size(rows, n, terms), number, j < 1, wide)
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
                    listed = where(count.equals(terms), full, own)
                    _multiply_listed(tile, listed, rows, columns, a_i, b_j, to.below(i, j))


def _dot_products(tile: Tile, size: Size, a: Matrix, b: Matrix) -> list[Lanes]:
    dtype = a.start.dtype
    lanes = vector_length(dtype)
    a_rows, b_columns = a.rows(size.m, tile.height), b.transposed().rows(size.n, tile.width)
    sums = [[Register(constant(0, dtype, lanes)) for _ in b_columns] for _ in a_rows]
    for k, tail in each_vector(0, size.depth, lanes, rolled=tile.height > 1):
        a_k = [(row + k).load(lanes, tail) for row in a_rows]
        for column, column_sums in zip(b_columns, zip(*sums, strict=True), strict=True):
            b_k = (column + k).load(lanes, tail)
            for factor, total in zip(a_k, column_sums, strict=True):
                total.set(factor.times_plus(b_k, total.get()))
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
        _store_tile([[x] for x in totals], own.m, FirstLanes(own.n, tile.width), to.below(i, j))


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
