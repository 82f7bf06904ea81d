"""A graph's values for each minibatch of a split."""

from collections.abc import Iterator, Sequence

import numpy as np

from dlt.compiler import compile_graph
from dlt.data.sequences import Section
from dlt.data.split import Split
from dlt.engine.device import Tensor
from dlt.errors import blame_sizes
from dlt.objective import Objective
from dlt.training.minibatches import minibatch

import theano.tensor as T


class Predictions:
    """`outputs`, which depend on the objective's inputs."""

    def __init__(self, split: Split, objective: Objective, outputs: list[Tensor]) -> None:
        rows = T.lvector("rows")
        self._split = split
        self._gathering, givens = minibatch(split, objective, rows)
        self._function = compile_graph([rows], outputs, [], givens)
        self.state = self._function.updated

    def run(self, sections: Sequence[Section]) -> Iterator[list[np.ndarray]]:
        """The outputs for each minibatch of `sections`."""
        for rows, batch_size in sections:
            for order in self._split.chunks(rows, batch_size):
                for start in range(0, len(order), batch_size):
                    batch = order[start : start + batch_size].astype("int64")
                    for _ in self._gathering.runs(batch, len(batch)):
                        yield self._outputs(batch)

    def _outputs(self, rows: np.ndarray) -> list[np.ndarray]:
        try:
            return self._function(rows)
        except ValueError as error:
            blame_sizes(error)
            raise
