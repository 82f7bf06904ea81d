"""CUDA graphs that stand in for any number of calls of a step, with one set of shapes."""

from copy import deepcopy
from typing import Any

import numpy as np

from dlt.engine.gpu.recording import overwrite, place, record

from pygpu.gpuarray import GpuArray

CALLS_IN_A_GRAPH = 16
BYTES_IN_A_GRAPH = 32 * 2**20  # with more, a small step's results fall out of the GPU's cache


class Replay:
    """Records `function`, which has just been called, for runs of about `count` calls.

    Graphs hold addresses. So they work on the `values` where those lie, but on copies of their
    own of the ones in `restless`, which will not stay there.
    """

    def __init__(self, function: Any, values: list[Any], restless: set[int], count: int) -> None:
        self._copied = set(restless)
        self._updated = set(function.maker.fgraph.update_mapping.values())
        self._values = [
            value if isinstance(value, GpuArray) and i not in restless else deepcopy(value)
            for i, value in enumerate(values)
        ]
        single, _ = record(function, self._values, 1, 0)
        self._graphs = [(single, 1)]
        if count >= 2 * CALLS_IN_A_GRAPH and single.bytes_held < BYTES_IN_A_GRAPH:
            self._graphs.insert(
                0, record(function, self._values, CALLS_IN_A_GRAPH, BYTES_IN_A_GRAPH)
            )
        self.bytes_held = sum(graph.bytes_held for graph, _ in self._graphs)

    def fits(self, values: list[Any]) -> bool:
        """Whether `values` lie where they did, and any on the host are unchanged."""
        return all(
            i in self._copied or place(value) == place(recorded)
            if isinstance(value, GpuArray)
            else np.array_equal(value, recorded)
            for i, (value, recorded) in enumerate(zip(values, self._values, strict=True))
        )

    def run(self, values: list[Any], count: int) -> None:
        """Update `values` in place, as `count` calls would."""
        for i in self._copied:
            overwrite(self._values[i], values[i])
        try:
            for graph, calls in self._graphs:
                launches, count = divmod(count, calls)
                graph.launch(launches)
        finally:
            for i in self._copied & self._updated:
                overwrite(values[i], self._values[i])
        graph.check_indices()
