"""Kernels for C = Z + (alpha · AB + decay · Z), a tile of C at a time.

BLAS repacks B on every call, which for a minibatch costs as much as the arithmetic. These kernels
read B where it lies, unless many tiles share it.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from dlt.kernels.fetching import Block, Run, fetch, following_panel
from dlt.kernels.layout import LINE_BYTES
from dlt.kernels.shuffles import sum_each, true_lanes
from dlt.kernels.simd import (
    FirstLanes,
    Lanes,
    Pointer,
    Register,
    constant,
    copy_run,
    each_vector,
    least,
    loop,
    on_stack,
    vector_length,
    when,
    where,
    word,
)
from dlt.kernels.tiles import (
    Matrix,
    Operands,
    Size,
    Target,
    Tile,
    has_only_finite,
    store_tile,
    strips,
)

WORTH_PACKING = 6  # tiles that share a panel of B, or panels that share a tile's part of A
LONG_SUM = 4096  # terms after which float32 sums move on to float64, so that they do not drift
TILES_PER_BLOCK = 32  # tiles that share each panel of B while it is there
ROWS_AHEAD = 8
SHORT_SUM = 64  # terms
SMALL_B = 12_000  # numbers; most of these stay in the first-level cache
DENSE_STREAK = 15  # tiles to take as free of zeros after meeting one that is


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


def _multiply_tile(
    tile: Tile,
    terms: Any,
    rows: Lanes,
    columns: Lanes,
    a: Matrix,
    b: Matrix,
    to: Target,
    ahead: Callable[[Lanes, Pointer], None] | None = None,
) -> None:
    """A tile's rows of C, from the `terms` that are listed, or from that many.

    Operands that may not be in the cache come with a function that asks `ahead` for B.
    """
    listed = isinstance(terms, Pointer)
    count, pointers = terms[0].astype("int64") if listed else terms, a.rows(rows, tile.height)
    # In vectors of the processor's own length, the loads stay in order and nothing is spilled.
    lanes = vector_length(a.start.dtype)
    for j, places in strips(tile, columns, lanes):
        for row in to.c.below(0, j).rows(rows, tile.height) if ahead else ():
            row.claim(len(places) * lanes)
        sums = [[Register(constant(0, a.start.dtype, lanes)) for _ in places] for _ in pointers]
        with loop(0, count, rolled=True) as term:
            k = terms[1 + term].astype("int64") if listed else term
            b_row = b.below(k, j).start
            b_k = [(b_row + at).load(lanes, mask) for at, mask in places]
            if ahead:
                ahead(term, b_row)
            for row_sums, row in zip(sums, pointers, strict=True):
                a_k = row[k * a.column]
                for factor, total in zip(b_k, row_sums, strict=True):
                    total.set(factor.times_plus(a_k, total.get()))
        totals = [[total.get() for total in row_sums] for row_sums in sums]
        store_tile(totals, rows, places, to.below(0, j))


def _packed_panel(tile: Tile, b: Matrix, terms: Lanes, columns: Lanes, pays: Lanes) -> Matrix:
    """Where it `pays`, a copy of a tile's columns of B, whose rows follow each other."""
    if not tile.packs:
        return b
    lanes = vector_length(b.start.dtype)
    panel = on_stack(tile.depth_block * tile.width, b.start.dtype)
    pays &= columns <= tile.width
    with when(pays):
        for _, places in strips(tile, columns, lanes):
            with loop(0, terms, rolled=True) as k:
                row, copy = b.below(k).start, panel + k * tile.width
                for at, mask in places:
                    (copy + at).store((row + at).load(lanes, mask))
    return Matrix(where(pays, panel, b.start), where(pays, word(tile.width), b.row))


def _packed_rows(
    tile: Tile, a: Matrix, size: Size, number: Lanes, fresh: Lanes, pays: Lanes
) -> Matrix:
    """The same for the rows of a block's tile of that `number`, if A is contiguous across them."""
    if not (tile.packs and tile.across_rows) or tile.only_edge:
        return a
    length = tile.depth_block * tile.height + 16  # with room to store a whole vector
    own = on_stack(TILES_PER_BLOCK * length, a.start.dtype) + number * length
    mask = FirstLanes(size.m, 1 << (tile.height - 1).bit_length())
    with when(pays & fresh), loop(0, size.depth, rolled=True) as k:
        (own + k * tile.height).store(a.below(0, k).start.load(mask.width, mask))
    return Matrix(where(pays, own, a.start), 1, where(pays, word(tile.height), a.column))


def _asking(
    tile: Tile, b: Matrix, following: Matrix, number: Lanes, tiles: Lanes
) -> Callable[[Lanes, Pointer], None]:
    """What the tile of that `number` prefetches at each term. Tiles share the `following` panel."""
    halvings = sum((tiles >= 2**power).astype("int64") for power in range(1, 6))
    own = following.below(number * (word(tile.depth_block) >> halvings) % tile.depth_block)

    def ask(term: Lanes, b_row: Pointer) -> None:
        if tile.streams:
            for at in range(0, tile.width, LINE_BYTES // b_row.dtype.itemsize):
                own.below(term >> halvings, at).start.prefetch(level=2)
        elif tile.packs:  # for when too few rows share B to repay packing it
            (b_row + ROWS_AHEAD * b.row).prefetch()

    return ask


def _fetching(
    tile: Tile, next_a: Matrix, next_b: Matrix, terms: Lanes, tiles: Lanes, column: Lanes
) -> Callable[[Lanes], None]:
    """What is fetched before each tile, of the operands that will be packed next."""
    panel = Block(next_b, terms, tile.width, tiles)

    def fetch_before(number: Lanes) -> None:
        with when(tiles >= WORTH_PACKING):
            panel.take_turn(number)
            if tile.across_rows:  # it lasts for all panels, so a term for each tile will do
                term = column // tile.width * tiles + number
                with when(term < terms):
                    fetch(next_a.below(0, term).start, tiles * tile.height)

    return fetch_before if tile.packs and not tile.streams else lambda number: None


def dense_product(tile: Tile, size: Size, a: Matrix, b: Matrix, to: Target) -> None:
    """The product, for small operands with no zeros to speak of."""
    with loop(0, size.n, tile.width) as j, loop(0, size.m, tile.height) as i:
        rows, columns = least(size.m - i, tile.height), least(size.n - j, tile.width)
        a_i, b_j = a.below(i), b.below(0, j)
        _multiply_tile(tile, size.depth, rows, columns, a_i, b_j, to.below(i, j))


def _from_the_end(place: Lanes, length: Lanes, step: int) -> Lanes:
    """The backward pass starts on the weights that the forward pass has left in the cache."""
    return (length - 1) // step * step - place


class _Lists:
    """The terms that each tile of a block needs, of one stretch of the sums."""

    def __init__(self, tile: Tile, size: Size, b: Matrix) -> None:
        self._tile, self._size, self._b = tile, size, b
        self._length = tile.depth_block + 32  # with a count, and room to store a whole vector
        self._lists = on_stack(self._length * (TILES_PER_BLOCK + 1), "int32")
        self._full = self._lists + self._length * TILES_PER_BLOCK
        self._streak, self._checked = Register(0), Register(0)

    def draw_up(self, number: Lanes, a: Matrix, rows: Lanes) -> None:
        (m, n, terms), streak, own = self._size, self._streak, self._lists + number * self._length
        own[0] = terms
        streak.set(streak.get() - 1)
        with when(streak.get() < 0):
            _list_terms(self._tile, own, a, rows, terms)
            with when((own[0].astype("int64") < terms) & self._checked.get().equals(0)):
                self._checked.set(1)
                with when(~has_only_finite(self._b, terms, n)):
                    own[0] = self._full[0] = terms
                    streak.set(m)
                    with loop(0, terms, rolled=True) as term:
                        self._full[1 + term] = term
            with when(own[0].astype("int64").equals(terms) & (streak.get() < 0)):
                streak.set(DENSE_STREAK)
                copy_run(self._full, own, terms + 1)

    def of(self, number: Lanes) -> Pointer:
        own = self._lists + number * self._length
        return where(own[0].astype("int64").equals(self._size.depth), self._full, own)


def tiled_product(
    tile: Tile, size: Size, a: Matrix, b: Matrix, to: Target, upcoming: tuple[Run, ...]
) -> None:
    """The product, for B with contiguous rows. Meanwhile it fetches what is `upcoming`."""
    m, n, depth = map(word, size)
    # A small B stays in cache anyway, and then C is best written a row at a time.
    small = least(depth, tile.depth_block) * n <= SMALL_B
    if tile.packs:  # so it is for short sums, which are bound by the pass over C
        small |= (depth <= SHORT_SUM) & (depth * n <= 4 * SMALL_B)
    blocks = (m - 1) // (tile.height * TILES_PER_BLOCK) + 1
    block = where(small, word(1), (m - 1) // (tile.height * blocks) + 1) * tile.height
    panel, turn = where(small, n, tile.width), Register(0)
    with loop(0, depth, tile.depth_block) as k:
        terms, to = least(depth - k, tile.depth_block), to.continued(k.equals(0))
        lists = _Lists(tile, Size(m, n, terms), b.below(k)) if tile.skips else None
        with loop(0, m, block) as top, loop(0, n, panel) as j:
            tiles, columns = (least(m - top, block) - 1) // tile.height + 1, least(panel, n - j)
            b_j = _packed_panel(tile, b.below(k, j), terms, columns, tiles >= WORTH_PACKING)
            following = following_panel(b, k, j, terms, panel, n)
            fetch_next = _fetching(tile, a.below(top, k + terms), following, terms, tiles, j)
            with loop(0, tiles) as number:
                fetch_next(number)
                for run in upcoming:
                    run.take_turn(turn.get())
                turn.set(turn.get() + 1)
                i = top + number * tile.height
                i = _from_the_end(i, m, tile.height) if tile.across_rows else i
                rows, wide = least(m - i, tile.height), ~small & (n >= WORTH_PACKING * tile.width)
                a_i = _packed_rows(tile, a.below(i, k), Size(rows, n, terms), number, j < 1, wide)
                ahead = _asking(tile, b_j, following, number, tiles)
                if lists:
                    with when(j.equals(0)):
                        lists.draw_up(number, a_i, rows)
                    listed = lists.of(number)
                    with when((listed[0] > 0) | ~to.ignores_zeros()):
                        _multiply_tile(tile, listed, rows, columns, a_i, b_j, to.below(i, j), ahead)
                else:
                    _multiply_tile(tile, terms, rows, columns, a_i, b_j, to.below(i, j), ahead)


def _dot_products(tile: Tile, size: Size, a: Matrix, b: Matrix, ahead: Matrix) -> list[Lanes]:
    dtype = a.start.dtype
    lanes = vector_length(dtype)
    a_rows, b_columns = a.rows(size.m, tile.height), b.transposed().rows(size.n, tile.width)
    sums = [[Register(constant(0, dtype, lanes)) for _ in b_columns] for _ in a_rows]
    for k, tail in each_vector(0, size.depth, lanes, rolled=tile.height > 1):
        a_k = [(row + k).load(lanes, tail) for row in a_rows]
        for row in range(tile.rows_ahead):
            ahead.below(row, k).start.prefetch(level=2)
        for column, column_sums in zip(b_columns, zip(*sums, strict=True), strict=True):
            b_k = (column + k).load(lanes, tail)
            for factor, total in zip(a_k, column_sums, strict=True):
                total.set(factor.times_plus(b_k, total.get()))
    filler = [constant(0, dtype, lanes)] * (tile.lanes - tile.width)
    return [sum_each([total.get() for total in row_sums] + filler) for row_sums in sums]


def dotted_product(tile: Tile, long: bool, size: Size, a: Matrix, b: Matrix, to: Target) -> None:
    """The product, for B with contiguous columns, as dot products of A's rows with them."""
    tiles = 4 if tile.rows_ahead else 16  # that share a panel of B while it is in the cache
    block = tiles * tile.height
    with (
        loop(0, size.m, block) as top,
        loop(0, size.n, tile.width) as j,
        loop(top, least(size.m, top + block), tile.height) as i,
    ):
        # Each tile asks for some of the next block, so that memory is never left idle.
        turn = j // tile.width * tiles + (i - top) // tile.height
        ahead = a.below(top + block + turn * tile.rows_ahead)
        j = _from_the_end(j, size.n, tile.width)
        own = Size(least(size.m - i, tile.height), least(size.n - j, tile.width), size.depth)
        if long:
            exact = [Register(constant(0, "float64", tile.lanes)) for _ in range(tile.height)]
            with loop(0, size.depth, LONG_SUM) as k:
                stretch = own._replace(depth=least(size.depth - k, LONG_SUM))
                parts = _dot_products(
                    tile, stretch, a.below(i, k), b.below(k, j), ahead.below(0, k)
                )
                for total, part in zip(exact, parts, strict=True):
                    total.set(total.get() + part.astype("float64"))
            totals = [total.get().astype(a.start.dtype) for total in exact]
        else:
            totals = _dot_products(tile, own, a.below(i), b.below(0, j), ahead)
        store_tile(
            [[x] for x in totals], own.m, [(0, FirstLanes(own.n, tile.lanes))], to.below(i, j)
        )


def product_kernel(
    tile: Tile, long: bool, task: Lanes, operands: Operands, upcoming: tuple[Run, ...] = ()
) -> None:
    for part in operands.of_task(tile, task):
        if tile.dotted:
            dotted_product(tile, long, *part)
        else:
            tiled_product(tile, *part, upcoming)
