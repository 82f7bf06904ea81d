"""How a graph picks a minibatch out of the variables that hold the data."""

import weakref
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from dlt.data.sequences import Sequences
from dlt.engine.device import Tensor, shared, snapshot, take
from dlt.layers.layer import shape_of

import theano
import theano.tensor as T

Gathered = tuple[Tensor, tuple[int, ...]]  # a minibatch, and the shape of one of its rows


class Gathering:
    """For variables that hold one row after another."""

    def __init__(self, split: Any) -> None:
        # A Theano graph is a reference cycle, and would keep the data until a full collection.
        # So it gets its own handles on the variables, which let go when this object does.
        self._handles = [data.clone() for data in split.variables]
        for handle in self._handles:
            weakref.finalize(self, setattr, handle, "container", None)

    def values(self, rows: Tensor) -> list[Gathered]:
        """What each variable holds for `rows`."""
        return [(take(data, rows), shape_of(data)[1:]) for data in self._handles]

    def runs(self, rows: np.ndarray, batch_size: int) -> Iterator[int]:
        """Make ready for each run of minibatches of one shape, and yield how many it has."""
        yield len(rows) // batch_size


class PaddedGathering(Gathering):
    """For `Sequences`, which lie end to end. The host only chooses the padded length."""

    def __init__(self, split: Any) -> None:
        super().__init__(split)
        self._arrays = split.arrays
        self._time = shared(np.arange(1), "time")  # 0, 1, ..., up to that length
        self._times: dict[int, Any] = {}

    def values(self, rows: Tensor) -> list[Gathered]:
        """The arrays for `rows`, with zeros as padding, and after the first of them the mask."""
        x, spans, *others = self._handles
        start, length = (take(spans, rows)[:, column, None] for column in (0, 1))
        real = self._time < length
        places = (start + self._time * real).flatten()

        def gather(data: Tensor, array: Any) -> Gathered:
            if not isinstance(array, Sequences):
                return take(data, rows), array.shape[1:]
            sides = [data.shape[axis] for axis in range(1, data.ndim)]
            steps = take(data, places).reshape((real.shape[0], real.shape[1], *sides))
            zero = np.zeros((), data.dtype)
            return T.switch(T.shape_padright(real, len(sides)), steps, zero), array.shape[1:]

        first, *rest = map(gather, [x, *others], self._arrays)
        return [first, (real.astype(theano.config.floatX), first[1][:1]), *rest]

    def runs(self, rows: np.ndarray, batch_size: int) -> Iterator[int]:
        for length, run in groupby(self._arrays[0].padded_lengths(rows, batch_size).tolist()):
            if length not in self._times:
                self._times[length] = snapshot(shared(np.arange(length)))
            self._time.set_value(self._times[length], borrow=True)
            yield len(list(run))
