"""The matrix product a row at a time, for an A with many zeros, as after `relu` or dropout.

A tile can skip only the terms in which all its rows are zero. One row skips all of its own, and
keeps pace with a tile as long as the panel of B that it reads is in the first-level cache.
"""

from typing import Any, NamedTuple

from dlt.kernels.fetching import Block, following_panel
from dlt.kernels.processor import CPU
from dlt.kernels.shuffles import compressed, transposed
from dlt.kernels.simd import (
    FirstLanes,
    Lanes,
    Register,
    constant,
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
    SMALL_OPERAND,
    Matrix,
    Operands,
    Size,
    Target,
    Tile,
    store_tile,
    whole_vectors,
)

PANEL_BYTES = 28 * 1024
LIST_BYTES = 2**18  # for the numbers of a block of rows, and their columns
WORTH_PACKING = 32  # rows that share a panel


class Sparse(NamedTuple):
    """How a product goes row by row. A panel of B has `vectors` to a row."""

    vectors: int
    across_rows: bool  # as in `Tile`
    dotted: bool
    turned: bool  # it is B that has the zeros, so that Cᵀ = BᵀAᵀ is worked out

    @property
    def layout(self) -> Tile:
        return Tile(1, 1, self.across_rows, self.dotted)

    def depth_block(self, dtype: Any) -> int:
        """The rows of a panel."""
        lanes = vector_length(dtype)
        return PANEL_BYTES // (self.vectors * CPU.vector_bytes) // lanes * lanes

    def oriented(self, size: Size, a: Matrix, b: Matrix) -> tuple[Size, Matrix, Matrix]:
        """With the operand that has the zeros first."""
        turned = Size(size.n, size.m, size.depth), b.transposed(), a.transposed()
        return turned if self.turned else (size, a, b)


def _evenly(length: Lanes, most: int, unit: int) -> Lanes:
    """A step of at most `most` that leaves no short end. Both are multiples of `unit`."""
    return ((length - 1) // (((length - 1) // most + 1) * unit) + 1) * unit


def _turned_square(source: Matrix, rows: Lanes, columns: Lanes) -> list[Lanes]:
    """The first rows of `source`, whose columns are contiguous. Beyond `rows` they are zero."""
    lanes = vector_length(source.start.dtype)
    mask, pointers = FirstLanes(rows, lanes), source.transposed().rows(columns, lanes)
    return transposed([column.load(lanes, mask) for column in pointers])


class _Rows:
    """Those numbers that are not zero in a block of A's rows, each with its column."""

    def __init__(self, form: Sparse, dtype: Any) -> None:
        self._form, self._lanes = form, vector_length(dtype)
        self._depth = form.depth_block(dtype)
        # Fewer terms to a panel mean more passes over the block of C, so it has to be smaller.
        most = min(4 * self._depth, LIST_BYTES // (self._depth * (dtype.itemsize + 1)))
        self.most = most // self._lanes * self._lanes
        room = self.most * self._depth + self._lanes
        self.numbers, self.columns = on_stack(room, dtype), on_stack(room, "uint8")
        self.starts = on_stack(self.most + 1, "int64")

    def read(self, a: Matrix, rows: Lanes, depth: Lanes) -> None:
        lanes, count = self._lanes, Register(0)
        self.starts[0] = 0
        with loop(0, rows, lanes) as top:
            group = a.below(top)
            if self._form.across_rows:
                copy = Matrix(on_stack(lanes * self._depth, a.start.dtype), self._depth)
                with loop(0, depth, lanes, rolled=True) as k:
                    square = _turned_square(group.below(0, k), rows - top, depth - k)
                    for lane, row in enumerate(square):
                        copy.below(lane, k).start.store(row)
                group = copy
            with loop(0, least(rows - top, lanes), rolled=True) as i:
                for k, mask in each_vector(0, depth, lanes, rolled=True):
                    numbers = group.below(i, k).start.load(lanes, mask)
                    columns, kept = compressed(numbers, used := numbers.differs(0))
                    (self.numbers + count.get()).store(kept)
                    (self.columns + count.get()).store(columns.astype("uint8") + k.astype("uint8"))
                    count.set(count.get() + used.count())
                self.starts[top + i + 1] = count.get()

    def times(self, row: Lanes, b: Matrix) -> list[Lanes]:
        lanes, zeros = self._lanes, constant(0, b.start.dtype, self._lanes)
        sums = [Register(zeros) for _ in range(self._form.vectors)]
        with loop(self.starts[row], self.starts[row + 1], rolled=True) as term:
            factor = self.numbers[term].spread(lanes)
            b_row = b.below(self.columns[term].astype("int64")).start
            for v, total in enumerate(sums):
                total.set((b_row + v * lanes).load(lanes).times_plus(factor, total.get()))
        return [total.get() for total in sums]


def _packed(form: Sparse, b: Matrix, size: Size, pitch: Lanes, pays: Lanes) -> Matrix:
    """Where it `pays`, a copy of B with rows `pitch` apart. Beyond its columns it has zeros."""
    lanes = vector_length(b.start.dtype)
    panel = Matrix(on_stack(PANEL_BYTES // b.start.dtype.itemsize, b.start.dtype), pitch)
    with when(pays):
        if form.dotted:
            with loop(0, size.n, lanes) as j, loop(0, size.depth, lanes, rolled=True) as k:
                square = _turned_square(b.below(k, j), size.depth - k, size.n - j)
                for i, row in enumerate(square):
                    panel.below(k + i, j).start.store(row)
        with loop(0, size.depth) as k:
            row, copy = b.below(k).start, panel.below(k).start
            for j, mask in () if form.dotted else each_vector(0, size.n, lanes):
                (copy + j).store((row + j).load(lanes, mask))
            # Whatever lay there might be subnormal, and slow.
            with loop((size.n + lanes - 1) & -lanes, pitch, lanes, rolled=True) as j:
                (copy + j).store(constant(0, copy.dtype, lanes))
    return Matrix(where(pays, panel.start, b.start), where(pays, pitch, word(b.row)))


def _next_panel(form: Sparse, b: Matrix, size: Size, large: Lanes) -> Block:
    """What to fetch while the rows go over the present one, if they are enough and B is `large`."""
    width, enough = form.vectors * vector_length(b.start.dtype), (size.m >= WORTH_PACKING) & large
    if form.dotted:
        rows, length, b = word(width), form.depth_block(b.start.dtype), b.transposed()
    else:
        rows, length = size.depth, width
    return Block(b, where(enough, rows, 0), length, size.m)


def _rows_of_c(form: Sparse, rows: _Rows, size: Size, b: Matrix, to: Target, next_b: Block) -> None:
    lanes = vector_length(b.start.dtype)
    width, must_store = form.vectors * lanes, ~to.ignores_zeros()
    with (
        loop(0, size.m) as i,
        when((rows.starts[i] < rows.starts[i + 1]) | must_store),
        loop(0, size.n, width) as j,
    ):
        to.c.below(i, j).start.claim(width)
        next_b.take_turn(i)
        totals, left = rows.times(i, b.below(0, j)), size.n - j
        with when(left >= width):
            store_tile([totals], word(1), whole_vectors(width, lanes), to.below(i, j))
        with when(left < width):
            sums = on_stack(width, b.start.dtype)
            for v, total in enumerate(totals):
                (sums + v * lanes).store(total)
            for at, mask in each_vector(0, left, lanes, rolled=True):
                store_tile([[(sums + at).load(lanes)]], word(1), [(0, mask)], to.below(i, j + at))


def _columns_of_c(
    form: Sparse, rows: _Rows, size: Size, b: Matrix, to: Target, next_b: Block
) -> None:
    lanes = vector_length(b.start.dtype)
    width = form.vectors * lanes
    sums = Matrix(on_stack(lanes * width, b.start.dtype), width)
    with loop(0, size.n, width) as j, loop(0, size.m, lanes) as top:
        count = least(size.m - top, lanes)
        with loop(0, count, rolled=True) as i:
            for v in range(form.vectors):
                to.c.below(j + i * form.vectors + v, top + lanes).start.claim(1)
            next_b.take_turn(top + i)
            for v, total in enumerate(rows.times(top + i, b.below(0, j))):
                sums.below(i, v * lanes).start.store(total)
        with loop(0, least(size.n - j, width), lanes, rolled=True) as at:
            square = transposed([row.load(lanes) for row in sums.below(0, at).rows(count, lanes)])
            tile, left, target = [[row] for row in square], size.n - j - at, to.below(j + at, top)
            whole = count.equals(lanes) & (left >= lanes)
            with when(whole):
                store_tile(tile, word(lanes), [(0, None)], target)
            with when(~whole):
                for lane, row in enumerate(square):
                    sums.below(lane, at).start.store(row)
                with loop(0, least(left, lanes), rolled=True) as i:
                    row, mask = sums.below(i, at).start.load(lanes), FirstLanes(count, lanes)
                    store_tile([[row]], word(1), [(0, mask)], target.below(i, 0))


def sparse_product(form: Sparse, size: Size, a: Matrix, b: Matrix, to: Target) -> None:
    """The product, for a finite B. If `form.turned`, `to` takes its transpose."""
    dtype, (m, n, depth) = a.start.dtype, map(word, size)
    lanes, rows = vector_length(dtype), _Rows(form, dtype)
    width = form.vectors * lanes
    block, stretch = _evenly(m, rows.most, lanes), _evenly(depth, form.depth_block(dtype), lanes)
    # Short sums leave room for several panels, so that C is written in longer runs.
    span = word(PANEL_BYTES // (width * dtype.itemsize)) // stretch * width
    with loop(0, m, block) as top, loop(0, depth, stretch) as k:
        count, terms = least(m - top, block), least(depth - k, stretch)
        rows.read(a.below(top, k), count, terms)
        with loop(0, n, span) as j:
            own = Size(count, least(n - j, span), terms)
            pitch = ((own.n - 1) // width + 1) * width
            pays = (count >= WORTH_PACKING) | (own.n < pitch) | form.dotted
            panel, rest = _packed(form, b.below(k, j), own, pitch, pays), to.continued(k.equals(0))
            following = following_panel(b, k, j, terms, span, n)
            next_b = _next_panel(form, following, own, depth * n > SMALL_OPERAND)
            if form.turned:
                _columns_of_c(form, rows, own, panel, rest.below(j, top), next_b)
            else:
                _rows_of_c(form, rows, own, panel, rest.below(top, j), next_b)


def sparse_kernel(form: Sparse, task: Lanes, operands: Operands) -> None:
    for size, a, b, to in operands.of_task(form.layout, task):
        sparse_product(form, *form.oriented(size, a, b), to)
