"""Runs a graph with Theano's own code: on a GPU, and wherever dlt's kernels do not apply."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from dlt.engine.device import Shared
from dlt.engine.graph import Graph

import theano


class TheanoFunction:
    """`graph`, compiled by `theano.function` and bound to the `shared` variables."""

    def __init__(self, graph: Graph, shared: list[Shared]) -> None:
        self.updated = [shared[i] for i in graph.updates]
        self._function, cells, self._lock = _compile(graph)
        self._cells = [
            (cell, variable.container.storage) for cell, variable in zip(cells, shared, strict=True)
        ]

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        with self._lend_state():
            return [np.asarray(output) for output in self._function(*arguments)]

    def repeat(self, count: int) -> None:
        """Apply the updates `count` times. The graph must have no inputs."""
        with self._lend_state():
            for _ in range(count):
                self._function()

    @contextmanager
    def _lend_state(self) -> Iterator[None]:
        # Equal graphs share one function, which must not keep anybody's data alive.
        with self._lock:
            for borrower, owner in self._cells:
                borrower[0] = owner[0]
            try:
                yield
            finally:
                for borrower, owner in self._cells:
                    owner[0], borrower[0] = borrower[0], None


@functools.lru_cache(maxsize=64)
def _compile(graph: Graph) -> tuple[theano.compile.Function, list[list], threading.Lock]:
    cells = [theano.gof.Container(variable, storage=[None]) for variable in graph.state]
    state = [
        theano.In(variable, value=cell, update=graph.updates.get(i), implicit=True, shared=True)
        for i, (variable, cell) in enumerate(zip(graph.state, cells, strict=True))
    ]
    function = theano.compile.orig_function(
        [*graph.inputs, *state], graph.outputs, on_unused_input="ignore"
    )
    return function, [cell.storage for cell in cells], threading.Lock()
