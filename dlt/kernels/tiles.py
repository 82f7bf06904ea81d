"""What all matrix products share: their operands, a task's part of them, and storing a tile."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from dlt.kernels.balance import WHOLE, span
from dlt.kernels.layout import LINE_BYTES
from dlt.kernels.processor import CPU
from dlt.kernels.simd import (
    FirstLanes,
    Lanes,
    Pointer,
    Register,
    constant,
    each_vector,
    is_finite,
    least,
    loop,
    vector_length,
    watching,
    when,
    where,
    word,
)

PACKED_DEPTH = 256
SMALL_OPERAND = 2**15  # numbers
# What is added to alpha · AB: nothing, Z + decay · Z, or decay · Z.
NO_Z, KEPT_Z, SCALED_Z = range(3)


Place = tuple[Any, FirstLanes | None]  # of a vector in a tile's row: its start and its mask


class Tile(NamedTuple):
    """The sums that are held in registers, and how the operands lie in memory."""

    height: int
    width: int
    across_rows: bool = False  # A is contiguous down its columns, not along its rows
    dotted: bool = False  # and so is B
    edge: int = 0  # vectors for the columns that are left after the whole tiles
    only_edge: bool = False  # there are no whole tiles, and so no code for them
    skips: bool = False  # the columns of A in which all of a tile's rows are zero
    streams: bool = False  # B is too large for the cache, and asked for ahead
    rows_ahead: int = 0  # so is A, of which a `dotted` tile asks for that many rows

    @property
    def lanes(self) -> int:
        """Of a vector that holds a row."""
        return 1 << (self.width - 1).bit_length()

    @property
    def packs(self) -> bool:
        """Whether operands that many tiles share are copied next to each other first."""
        return (CPU.packs or self.streams) and not self.dotted and self.height > 1

    @property
    def depth_block(self) -> int:
        """The terms of each sum that are taken in one pass, so that a panel of B stays in cache."""
        return PACKED_DEPTH if self.packs else CPU.depth_block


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
    """C, and what goes into it beside AB. `has_z` is one of the three kinds."""

    c: Matrix
    alpha: Any
    has_z: Any
    z: Matrix
    decay: Any

    def below(self, rows: Any, columns: Any) -> "Target":
        return self._replace(c=self.c.below(rows, columns), z=self.z.below(rows, columns))

    def continued(self, first: Lanes) -> "Target":
        """Itself for the `first` terms of the sums. Later terms are added to C."""
        c, z = self.c, self.z
        z = Matrix(where(first, z.start, c.start), where(first, word(z.row), c.row))
        return Target(
            c, self.alpha, where(first, self.has_z, KEPT_Z), z, where(first, self.decay, 0)
        )

    def ignores_zeros(self) -> Lanes:
        """Whether a sum of zero leaves C as it is."""
        in_place = self.z.start.address().equals(self.c.start.address())
        return in_place & self.has_z.equals(KEPT_Z) & (self.alpha * 0).equals(self.decay)


def plainly(c: Matrix, accumulate: Lanes | int = 0) -> Target:
    """C = AB, or C += AB."""
    return Target(c, constant(1, c.start.dtype), word(accumulate), c, constant(0, c.start.dtype))


def additions(to: Target) -> list[tuple[Lanes, Callable[[Lanes, Callable[[], Lanes]], Lanes]]]:
    """The ways to make C from a sum and a function that reads Z, each after its condition."""
    kept, alpha, decay = to.has_z.equals(KEPT_Z), to.alpha, to.decay

    def decayed(total: Lanes, read: Callable[[], Lanes]) -> Lanes:
        # Added apart from Z, because 1 + decay would round most of a small decay away.
        return (z := read()) + z.times_plus(decay, total * alpha)

    return [
        (to.has_z.equals(NO_Z), lambda total, read: total * alpha),
        (kept & decay.equals(0), lambda total, read: total.times_plus(alpha, read())),
        (kept & decay.differs(0), decayed),
        (to.has_z.equals(SCALED_Z), lambda total, read: read().times_plus(decay, total * alpha)),
    ]


def whole_vectors(width: int, lanes: int) -> list[Place]:
    return [(at, None) for at in range(0, width, lanes)]


def strips(tile: Tile, columns: Lanes, lanes: int) -> Iterator[tuple[Lanes, list[Place]]]:
    """Cover `columns` with whole tiles and the edge. Yields the start and the vectors' places."""
    whole = columns // tile.width * tile.width if tile.edge else columns
    if not tile.only_edge:
        with loop(0, whole, tile.width) as j:
            yield j, whole_vectors(tile.width, lanes)
    if tile.edge:
        with when(whole < columns):
            left, full = columns - whole, (tile.edge - 1) * lanes
            # A mask may cost a register and slow stores. A vector can overlap its neighbour.
            overlaps = tile.edge > 1 and not CPU.has_masks
            last = (left - lanes, None) if overlaps else (full, FirstLanes(left - full, lanes))
            yield whole, [*whole_vectors(full, lanes), last]


def store_tile(totals: list[list[Lanes]], rows: Lanes, places: list[Place], to: Target) -> None:
    """`totals` has the vectors of each row."""
    lanes = totals[0][0].width
    results = [[Register(total) for total in row] for row in totals]

    # All loads come before any store, which the processor would suspect of overlapping them.
    for applies, add in additions(to):
        with when(applies):
            for row, z_row in zip(results, to.z.rows(rows, len(totals)), strict=True):
                for result, (at, mask) in zip(row, places, strict=True):
                    result.set(add(result.get(), functools.partial((z_row + at).load, lanes, mask)))
    for i, row in enumerate(results):
        with when(rows > i):
            for result, (at, mask) in zip(row, places, strict=True):
                to.c.below(i, at).start.store(result.get(), mask)
    with watching(to.c.finite, totals[0][0].dtype, lanes) as watch:
        sums = (functools.reduce(operator.add, map(Register.get, row)) for row in results)
        watch(functools.reduce(operator.add, sums))


def has_only_finite(b: Matrix, rows: Lanes, columns: Lanes) -> Lanes:
    """A zero may be skipped only if this holds of the other operand: 0 × ∞ is NaN."""
    width = 4 * vector_length(b.start.dtype)
    zeros = Register(constant(0, b.start.dtype, width))
    with loop(0, where(b.finite[0][0], word(0), rows) if b.finite else rows) as k:
        for j, mask in each_vector(0, columns, width):
            zeros.set(b.below(k, j).start.load(width, mask).times_plus(0, zeros.get()))
    return is_finite(zeros.get())


def _prefetch(matrix: Matrix, rows: Lanes, columns: Lanes) -> None:
    """Ask for all of a small operand at once: it is often in another core's cache."""
    small, line = rows * columns <= SMALL_OPERAND, LINE_BYTES // matrix.start.dtype.itemsize
    with when(small), loop(0, rows) as row, loop(0, columns, line) as column:
        matrix.below(row, column).start.prefetch()


class Cuts(NamedTuple):
    """Tasks take a `share` each of C's rows or columns, and it takes `pieces` of them to cover C.

    They do so `parts` times over, each time for so many `terms` of the sums.
    """

    share: Any
    unit: Any  # of which any other share has to be a multiple
    by_columns: Any
    pieces: Any
    parts: Any
    terms: Any


class Stack(NamedTuple):
    """A task does `share` of `count` products, whose operands are `a`, `b` and `c` apart."""

    count: Any
    share: Any
    a: Any
    b: Any
    c: Any


class Operands(NamedTuple):
    """The arguments of a product's kernel. `alpha` and `decay` come as pointers."""

    cuts: Cuts
    size: Size
    a: Matrix
    b: Matrix
    to: Target
    stack: Stack

    def laid_out(self, tile: Tile) -> "Operands":
        """Strides that are known to be one cost nothing."""
        _, _, a, b, to, _ = self
        return self._replace(
            a=a._replace(row=1) if tile.across_rows else a._replace(column=1),
            b=b._replace(row=1) if tile.dotted else b._replace(column=1),
            to=Target(to.c.with_rows(), to.alpha[0], to.has_z, to.z.with_rows(), to.decay[0]),
        )

    def pieces(self, task: Lanes) -> Iterator["Operands"]:
        """Loop over those of one `task`. Each part of the sums goes to rows of its own in C."""
        cuts, size, a, b, to, stack = self
        by_columns, each = cuts.by_columns > 0, cuts.pieces * WHOLE
        length, (first, last) = where(by_columns, size.n, size.m), span(task)

        def place(position: Lanes) -> Lanes:
            near = (position * cuts.share // WHOLE + cuts.unit // 2) // cuts.unit * cuts.unit
            return where(position >= each, length, where(position > 0, least(near, length), 0))

        with loop(first // each, (last - 1) // each + 1, rolled=True) as number:
            start, stop = (place(end - number * each) for end in (first, last))
            i, j = where(by_columns, word(0), start), where(by_columns, start, 0)
            part, taken = number % cuts.parts, number // cuts.parts * stack.share
            k = part * cuts.terms
            m, n = where(by_columns, size.m, stop - start), where(by_columns, stop - start, size.n)
            own = Size(m, n, least(cuts.terms, size.depth - k))
            target = to.below(i, j)._replace(c=to.c.below(part * size.m + i, j))
            piece = Operands(cuts, own, a.below(i, k), b.below(k, j), target, stack)
            with when(start < stop):
                yield piece._from_product(taken)

    def _from_product(self, number: Lanes) -> "Operands":
        """The rest of the stack, from the product of that `number` on."""
        _, _, a, b, to, stack = self
        a, b, c = (
            matrix._replace(start=matrix.start + number * stride)
            for matrix, stride in zip((a, b, to.c), stack[2:], strict=True)
        )
        return self._replace(
            a=a, b=b, to=to._replace(c=c), stack=stack._replace(count=stack.count - number)
        )

    def of_task(self, tile: Tile, task: Lanes) -> Iterator[tuple[Size, Matrix, Matrix, Target]]:
        """Loop over the task's part of each of its products."""
        for piece in self.laid_out(tile).pieces(task):
            cuts, size, a, b, _, stack = piece
            with when(cuts.pieces * cuts.parts > 1):
                if tile.across_rows:
                    _prefetch(a.transposed(), size.depth, size.m)
                else:
                    _prefetch(a, size.m, size.depth)
                if not tile.dotted:
                    _prefetch(b, size.depth, size.n)
            with loop(0, least(stack.share, stack.count)) as number:
                _, _, a, b, to, _ = piece._from_product(number)
                yield size, a, b, to
