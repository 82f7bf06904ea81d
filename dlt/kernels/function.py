"""A detached graph in the kernels' mode, bound to its shared variables."""

import functools
from typing import Any

from dlt.engine.device import Shared
from dlt.engine.graph import Graph
from dlt.engine.locks import Guarded, compiling
from dlt.kernels.graph_cache import optimised
from dlt.kernels.machine import Blueprint, Machine
from dlt.kernels.mode import default_mode

import theano


@functools.lru_cache(maxsize=64)
def _compile(graph: Graph) -> Blueprint:
    mode = default_mode()
    state = [theano.In(v, update=graph.updates.get(i)) for i, v in enumerate(graph.state)]
    inputs = [*map(theano.In, graph.inputs), *state]
    fgraph = optimised(
        graph,
        lambda: mode.function_maker(inputs, graph.outputs, mode, on_unused_input="ignore").fgraph,
    )
    updated = [len(graph.inputs) + place for place in sorted(graph.updates)]
    return Blueprint(fgraph, updated, mode.provided_optimizer, {})


class KernelFunction(Guarded):
    """Runs as `theano.function` would, but any thread may call it, and it can repeat natively."""

    def __init__(self, graph: Graph, shared: list[Shared]) -> None:
        super().__init__()
        self.updated = [shared[i] for i in graph.updates]
        self._types = [variable.type for variable in graph.inputs]
        self._arguments: list[list[Any]] = [[None] for _ in graph.inputs]
        cells = [*self._arguments, *(variable.container.storage for variable in shared)]
        with compiling, theano.change_flags(compute_test_value="off"):
            self.fn = Machine(_compile(graph), cells, range(len(graph.inputs), len(cells)))

    def __call__(self, *arguments: Any) -> list[Any]:
        if self.fn.head:  # the kernels check their own
            arguments = tuple(t.filter(x) for t, x in zip(self._types, arguments, strict=True))
        with self.lock:
            try:
                for cell, argument in zip(self._arguments, arguments, strict=True):
                    cell[0] = argument
                return self.fn.run()
            finally:
                for cell in self._arguments:
                    cell[0] = None

    def repeat(self, count: int) -> None:
        """Apply the updates `count` times. The graph must have no inputs."""
        with self.lock:
            self.fn.repeat(count)
