"""Passes a split through a graph, one minibatch at a time, without leaving the device."""

import weakref
from collections.abc import Sequence

import numpy as np

from dlt.compiler import compile_graph
from dlt.data.split import Split
from dlt.engine.device import Shared, Tensor, Updates, shared, snapshot, take
from dlt.errors import DltError

import theano.tensor as T


class Sweep:
    """A compiled step that applies `updates` and adds up `quantities` for each minibatch.

    The step takes no argument. It finds its rows in the shared data through `order`, and
    moves `positions` on by itself, so the host only has to say how many steps to take.
    """

    def __init__(
        self,
        split: Split,
        inputs: Sequence[Tensor],
        quantities: Sequence[Tensor],
        updates: Updates,
        shapes: Sequence[tuple[int, ...]] = ((),),
    ) -> None:
        self._split = split
        self._order = shared(np.zeros(1, "int64"), "order")
        self._positions = shared(np.zeros(1, "int64"), "positions")
        self._stride = shared(np.zeros((), "int64"), "stride")
        self._sent_order = np.zeros(0)
        self._first_positions: dict[tuple[int, int], Shared] = {}
        self._shapes = shapes
        self._totals = [shared(np.zeros(shape), "total") for shape in shapes]

        rows = take(self._order, self._positions)
        givens = list(zip(inputs, _minibatch(split, self._lent(), inputs, rows), strict=True))
        counters = [(self._positions, self._positions + self._stride)]
        counters += [(total, total + q) for total, q in zip(self._totals, quantities, strict=True)]
        self._step = compile_graph([], [], [*updates, *counters], givens)
        own = [variable for variable, _ in counters]
        self.state: list[Shared] = [v for v in self._step.updated if v not in own]

    def _lent(self) -> list[Shared]:
        """Second handles on the split's variables, which let go when the sweep does.

        A Theano graph is a reference cycle, and would keep the data until a full collection.
        """
        handles = [data.clone() for data in (self._split.x, self._split.y) if data is not None]
        for handle in handles:
            weakref.finalize(self, setattr, handle, "container", None)
        return handles

    def run(self, rows: np.ndarray, batch_size: int) -> list[np.ndarray]:
        """Step through `rows`, and return each quantity's mean over them."""
        sums = [np.zeros(shape) for shape in self._shapes]
        for order in self._split.chunks(rows, batch_size):
            if not np.array_equal(order, self._sent_order):
                self._order.set_value(order)
                self._sent_order = order.copy()
            whole, rest = divmod(len(order), batch_size)
            for start, size, steps in [(0, batch_size, whole), (whole * batch_size, rest, 1)]:
                if size and steps:
                    for sum_, total in zip(sums, self._steps(start, size, steps), strict=True):
                        sum_ += size * total
        return [sum_ / len(rows) for sum_ in sums]

    def _steps(self, start: int, size: int, count: int) -> list[np.ndarray]:
        if (start, size) not in self._first_positions:
            self._first_positions[start, size] = shared(np.arange(start, start + size))
        self._positions.set_value(snapshot(self._first_positions[start, size]), borrow=True)
        self._stride.set_value(size)
        for total, shape in zip(self._totals, self._shapes, strict=True):
            total.set_value(np.zeros(shape))
        self._step.repeat(count)
        return [total.get_value() for total in self._totals]


def _minibatch(
    split: Split, variables: list[Shared], inputs: Sequence[Tensor], rows: Tensor
) -> list[Tensor]:
    """The split's `rows`, in the types that `inputs` declare."""
    if len(inputs) == 2 and (split.y is None or inputs[1].dtype in T.integer_dtypes):
        split.labels()  # raises, so that fractions are never truncated
    batch = []
    for symbol, data, array in zip(inputs, variables, split.arrays, strict=False):
        value = take(data, rows)
        if symbol.ndim == 1 and array.shape[1:] == (1,):
            value = value.flatten()
        if symbol.ndim != value.ndim:
            raise DltError(
                f"the objective's input {symbol} has {symbol.ndim} dimensions, "
                f"but {split.name} gives it an array of shape {array.shape}"
            )
        batch.append(T.patternbroadcast(value.astype(symbol.dtype), symbol.broadcastable))
    return batch


def usable_rows(split: Split, batch_size: int, drop_last: bool) -> int:
    """How many rows count. A split smaller than one minibatch always counts in full."""
    whole = len(split) // batch_size * batch_size
    return whole if drop_last and whole else len(split)
