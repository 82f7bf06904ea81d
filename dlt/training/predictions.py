"""A graph's value for each row of a split."""

from collections.abc import Iterator

import numpy as np

from dlt.compiler import compile_graph
from dlt.data.split import Split
from dlt.engine.device import Tensor
from dlt.objective import Objective
from dlt.training.minibatches import minibatch

import theano.tensor as T


class Predictions:
    """`output`, which depends on the objective's inputs and has an entry for each row."""

    def __init__(self, split: Split, objective: Objective, output: Tensor) -> None:
        rows = T.lvector("rows")
        self._split = split
        self._function = compile_graph(
            [rows], [output], [], minibatch(self, split, objective, rows)
        )
        self.state = self._function.updated

    def run(self, rows: np.ndarray, batch_size: int) -> Iterator[np.ndarray]:
        """The output for each minibatch of `rows`."""
        for order in self._split.chunks(rows, batch_size):
            for start in range(0, len(order), batch_size):
                yield self._function(order[start : start + batch_size].astype("int64"))[0]
