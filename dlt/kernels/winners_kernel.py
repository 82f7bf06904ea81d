"""The gradients of a pooled convolution, from the positions that won the pooling alone.

Each winner ties a patch of an image to a filter, and a multiple of one is added to the other.
Winners are listed by what they add to, so that its sums stay in registers.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from dlt.kernels.pooled_convolution_kernel import Images, Pooled
from dlt.kernels.processor import CPU
from dlt.kernels.simd import (
    Lanes,
    Register,
    as_long_as,
    clear,
    constant,
    least,
    loop,
    on_stack,
    vector_length,
    where,
    word,
)
from dlt.kernels.tiles import Matrix, Place, Tile, has_only_finite, plainly, store_tile, strips

LISTED_POSITIONS = 128  # at a time, so that their patches stay in cache
MOST_SUMS = CPU.registers * 13 // 16


class Form(NamedTuple):
    """Channels come last, so a patch is `runs` stretches of `run` numbers, one per filter row."""

    of_filters: bool  # or else the gradient is that of the images
    area: int  # positions in a pooling window
    runs: int
    run: int

    def tile(self, dtype: Any) -> Tile:
        lanes = vector_length(dtype)
        needed = math.ceil(self.run / lanes)
        width = math.ceil(needed / math.ceil(needed / MOST_SUMS)) * lanes
        height = self.runs if self.runs * needed <= MOST_SUMS else 1
        edge = math.ceil(self.run % width / lanes)
        return Tile(height, width, edge=edge, only_edge=self.run < width)


class Lists(NamedTuple):
    """Each list has `room` for its terms: where their numbers start, and their factors."""

    offsets: Any
    factors: Any
    lengths: Any
    room: Any

    def of_task(self, task: Lanes, count: Lanes) -> "Lists":
        first = task * count
        offsets, factors = (start + first * self.room for start in self[:2])
        return Lists(offsets, factors, self.lengths + first, self.room)

    def add(self, number: Lanes, offset: Lanes, factor: Lanes, counts: Lanes) -> None:
        length = self.lengths[number]
        end = number * self.room + length
        self.offsets[end], self.factors[end] = offset, factor
        self.lengths[number] = length + counts.astype("int64")


def _winners(won: Lanes, losers: Lanes, gradient: Lanes) -> Iterator[tuple[Lanes, Lanes]]:
    """Loop over the places in a window that have a bit in `won` or `losers`, and their factors."""
    left = Register(won | losers)
    with as_long_as(lambda: left.get().differs(0)):
        bit = left.get() & -left.get()
        left.set(left.get() ^ bit)
        yield (bit - 1).apply("ctpop").astype("int64"), where((won & bit).differs(0), gradient, 0)


def _add_terms(
    lists: Lists, number: Lanes, height: int, places: list[Place], source: Matrix, target: Matrix
) -> None:
    dtype, first = source.start.dtype, number * lists.room
    lanes = vector_length(dtype)
    sums = [[Register(constant(0, dtype, lanes)) for _ in places] for _ in range(height)]
    with loop(first, first + lists.lengths[number], rolled=True) as term:
        factor, patch = lists.factors[term].spread(lanes), source.below(0, lists.offsets[term])
        for row, row_sums in enumerate(sums):
            for (at, mask), total in zip(places, row_sums, strict=True):
                numbers = patch.below(row, at).start.load(lanes, mask)
                total.set(numbers.times_plus(factor, total.get()))
    totals = [[total.get() for total in row_sums] for row_sums in sums]
    store_tile(totals, word(height), places, plainly(target, 1))


def winners_kernel(
    form: Form,
    task: Lanes,
    tasks_in_all: Lanes,
    images: Images,
    filters: Matrix,
    pooled: Pooled,
    lists: Lists,
) -> None:
    """For a share of the images. `filters` has a row for each run, and each task its own gradient.

    Unless what is multiplied is finite, the losers count as well: 0 × ∞ is NaN.
    """
    n, pitch, dtype = pooled.filters, form.runs * filters.row, images.start.dtype
    tile, strip = form.tile(dtype), LISTED_POSITIONS // form.area * form.area
    first, stop = ((task + end) * images.number // tasks_in_all for end in (0, 1))
    lists = lists.of_task(task, n if form.of_filters else word(LISTED_POSITIONS))
    corners, patches = on_stack(strip, "int64"), Matrix(images.start, images.row)
    if form.of_filters:
        source, target = patches, filters.with_rows().below(task * n * form.runs)
        clear(target.start, n * pitch)
        whole = Matrix(images.start, images.size).below(first), stop - first, images.size
    else:
        source, target = filters.with_rows(), patches
        clear(images.start + first * images.size, (stop - first) * images.size)
        whole = source, n * form.runs, word(form.run)
    with_losers = ~has_only_finite(*whole)
    losers = where(with_losers, constant(2**form.area - 1, "int32"), 0)

    with loop(first * images.positions, stop * images.positions, strip) as top:
        positions = least(strip, stop * images.positions - top)
        count = n if form.of_filters else positions
        clear(lists.lengths, count)
        with loop(0, positions, form.area) as window:
            image, place = (top + window) // images.positions, (top + window) % images.positions
            for i in range(form.area):
                corners[window + i] = image * images.size + images.corners[place + i]
            row = (top + window) // form.area * n
            with loop(0, n, rolled=True) as f:
                for k, factor in _winners(pooled.winners[row + f], losers, pooled.values[row + f]):
                    position = window + k
                    key, at = (f, corners[position]) if form.of_filters else (position, f * pitch)
                    lists.add(key, at, factor, factor.differs(0) | with_losers)
        with loop(0, form.runs, tile.height, rolled=True) as run:
            for at, places in strips(tile, word(form.run), vector_length(dtype)):
                with loop(0, count, rolled=True) as number:
                    start = number * pitch if form.of_filters else corners[number]
                    own = target.below(run, start + at)
                    _add_terms(lists, number, tile.height, places, source.below(run, at), own)
