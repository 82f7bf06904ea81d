"""Runs a graph with Theano's own code: on a GPU, and when the kernels are off."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from dlt.engine.device import Shared, on_cpu
from dlt.engine.graph import Graph
from dlt.engine.locks import Guarded

import theano


class TheanoFunction:
    """`graph`, compiled by `theano.function` and bound to the `shared` variables."""

    def __init__(self, graph: Graph, shared: list[Shared]) -> None:
        self.updated = [shared[i] for i in graph.updates]
        self.program = _compile(graph)
        self._owners = [variable.container.storage for variable in shared]

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        with self.program.borrowing(self._owners):
            return [np.asarray(output) for output in self.program.function(*arguments)]

    def repeat(self, count: int) -> None:
        """Apply the updates `count` times. The graph must have no inputs."""
        with self.program.borrowing(self._owners):
            for _ in range(count):
                self.program.function()


class Program(Guarded):
    """A compiled graph. Equal graphs share one, so between calls it holds nobody's data."""

    def __init__(self, graph: Graph, mode: Any = None) -> None:
        super().__init__()
        if not on_cpu():  # scan unwinds a shortened history by copies that may overlap
            mode = theano.compile.get_mode(mode).excluding("scanOp_save_mem")
        cells = [theano.gof.Container(variable, storage=[None]) for variable in graph.state]
        state = [
            theano.In(variable, value=cell, update=graph.updates.get(i), implicit=True, shared=True)
            for i, (variable, cell) in enumerate(zip(graph.state, cells, strict=True))
        ]
        self.function = theano.compile.orig_function(
            [*graph.inputs, *state], graph.outputs, mode, on_unused_input="ignore"
        )
        self._cells = [cell.storage for cell in cells]
        self._updated = list(graph.updates)

    @contextmanager
    def borrowing(self, owners: list[list[Any]]) -> Iterator[None]:
        """Work on the values in `owners`, the storage cells of the shared variables."""
        with self.lock:
            for cell, owner in zip(self._cells, owners, strict=True):
                cell[0] = owner[0]
            try:
                yield
            finally:
                for i in self._updated:
                    owners[i][0] = self._cells[i][0]
                for cell in self._cells:
                    cell[0] = None
                self.function.free()


_compile = functools.lru_cache(maxsize=64)(Program)
