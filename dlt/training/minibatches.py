"""Passes a split through a graph, one minibatch at a time, without leaving the device."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from dlt.compiler import compile_graph
from dlt.data.schema import Schema
from dlt.data.sequences import Section
from dlt.data.split import Split
from dlt.engine.device import Shared, Tensor, Updates, shared, snapshot, take
from dlt.errors import DltError, blame_sizes
from dlt.expectations import row_shape_for
from dlt.objective import Objective
from dlt.training.gathering import Gathering, PaddedGathering

import theano
import theano.tensor as T


class Feed(Protocol):
    """Where minibatches come from: a `Split`, or one that is being augmented."""

    name: str
    schema: Schema | None
    has_mask: bool
    variables: list[Shared]

    def chunks(self, rows: np.ndarray, batch_size: int) -> Iterator[np.ndarray]:
        """Bring `rows` into the variables in whole minibatches, and yield where they now are."""


class Sweep:
    """A compiled step that applies `updates` and adds up `quantities` for each minibatch.

    The step takes no argument. It finds its rows in the shared data through `order`, and
    moves `positions` on by itself, so the host only has to say how many steps to take.
    """

    def __init__(
        self,
        split: Feed,
        objective: Objective,
        quantities: Sequence[Tensor],
        updates: Updates,
        shapes: Sequence[tuple[int, ...]] | None = None,
    ) -> None:
        self._split = split
        self._order = shared(np.zeros(1, "int64"), "order")
        self._positions = shared(np.zeros(1, "int64"), "positions")
        self._stride = shared(np.zeros((), "int64"), "stride")
        self._sent_order = np.zeros(0)
        self._first_positions: dict[tuple[int, int], Shared] = {}
        self._shapes = shapes or [()] * len(quantities)
        self._totals = [shared(np.zeros(shape), "total") for shape in self._shapes]

        rows = take(self._order, self._positions)
        self._gathering, givens = minibatch(split, objective, rows)
        counters = [(self._positions, self._positions + self._stride)]
        counters += [(total, total + q) for total, q in zip(self._totals, quantities, strict=True)]
        self._step = compile_graph([], [], [*updates, *counters], givens)
        own = [variable for variable, _ in counters]
        self.state: list[Shared] = [v for v in self._step.updated if v not in own]

    def run(self, sections: Sequence[Section]) -> list[np.ndarray]:
        """Step through the rows of `sections`, and return each quantity's mean over them."""
        sums = [np.zeros(shape) for shape in self._shapes]
        for rows, batch_size in sections:
            for order in self._split.chunks(rows, batch_size):
                for start, size, stop in self._send(order, batch_size):
                    totals = self._steps(order[start:stop], start, size)
                    sums = [sum_ + size * total for sum_, total in zip(sums, totals, strict=True)]
        return [sum_ / sum(len(rows) for rows, _ in sections) for sum_ in sums]

    def _send(self, order: np.ndarray, batch_size: int) -> list[tuple[int, int, int]]:
        """Set the order. Return the start, size and stop of its whole minibatches and its last."""
        if not np.array_equal(order, self._sent_order):
            self._order.set_value(order)
            self._sent_order = order.copy()
        whole = len(order) // batch_size * batch_size
        parts = (0, batch_size, whole), (whole, len(order) - whole, len(order))
        return [(start, size, stop) for start, size, stop in parts if start < stop]

    def _steps(self, rows: np.ndarray, start: int, size: int) -> list[np.ndarray]:
        if (start, size) not in self._first_positions:
            self._first_positions[start, size] = shared(np.arange(start, start + size))
        self._positions.set_value(snapshot(self._first_positions[start, size]), borrow=True)
        self._stride.set_value(size)
        for total, shape in zip(self._totals, self._shapes, strict=True):
            total.set_value(np.zeros(shape))
        try:
            for count in self._gathering.runs(rows, size):
                self._step.repeat(count)
        except ValueError as error:
            blame_sizes(error)
            raise
        return [total.get_value() for total in self._totals]


def minibatch(split: Feed, objective: Objective, rows: Tensor) -> tuple[Gathering, Updates]:
    """The `givens` that put the split's `rows` in the place of the objective's inputs.

    They work for as long as the `Gathering` is kept.
    """
    end_to_end = isinstance(split, Split) and split.has_mask and not split.chunk_rows
    gathering = PaddedGathering(split) if end_to_end else Gathering(split)
    values = gathering.values(rows)
    expects = objective.expects
    if expects and expects.masked and not split.has_mask:  # the rows are all of one length
        x, shape = values[0]
        values.insert(1, (T.ones((x.shape[0], x.shape[1]), theano.config.floatX), shape[:1]))
    if len(values) < len(objective.inputs):
        raise DltError(
            f"{split.name} has no labels"
            if len(split.variables) == 1 + split.has_mask
            else f"the objective has {len(objective.inputs)} inputs, "
            f"but {split.name} has {len(values)} arrays"
        )
    image_shape = (split.schema and split.schema.image_shape) or (expects and expects.shape) or None
    givens = []
    for symbol, (value, shape) in zip(objective.inputs, values, strict=False):
        what = f"the array for {symbol} in {split.name}"
        wanted = row_shape_for(shape, symbol.ndim, image_shape, what)
        if wanted == (*shape, 1):
            value = T.shape_padright(value)
        elif split.has_mask and wanted != shape:
            raise DltError(f"{what} has {value.ndim} dimensions, not {symbol.ndim}")
        elif wanted != shape:
            value = value.reshape((value.shape[0], *wanted))
        givens.append(
            (symbol, T.patternbroadcast(value.astype(symbol.dtype), symbol.broadcastable))
        )
    return gathering, givens


def usable_rows(split: Split, batch_size: int, drop_last: bool) -> int:
    """How many rows count. A split smaller than one minibatch always counts in full."""
    whole = len(split) // batch_size * batch_size
    return whole if drop_last and whole else len(split)
