"""Runs a graph with Theano's own code: on a GPU, and wherever dlt's kernels do not apply."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from dlt.engine.device import Shared, Tensor, on_cpu
from dlt.engine.graph import Graph

import theano
import theano.tensor as T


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
            if self.program.replay:
                count = self.program.replay(count)
            for _ in range(count):
                self.program.function()


class Program:
    """A compiled graph. Equal graphs share one, so between calls it holds nobody's data."""

    def __init__(self, graph: Graph) -> None:
        gpu_step = not (on_cpu() or graph.inputs or graph.outputs)
        # cuBLAS takes its scale factors, such as the learning rate, from the host.
        on_host = {
            variable: T.scalar(dtype=variable.dtype)
            for i, variable in enumerate(graph.state)
            if gpu_step and i not in graph.updates and _is_gpu_float(variable)
        }
        updates = graph.updates
        if on_host:
            sent = {variable: scalar.transfer(None) for variable, scalar in on_host.items()}
            updates = dict(zip(updates, theano.clone([*updates.values()], sent), strict=True))
        variables = [on_host.get(variable, variable) for variable in graph.state]
        cells = [theano.gof.Container(variable, storage=[None]) for variable in variables]
        state = [
            theano.In(variable, value=cell, update=updates.get(i), implicit=True, shared=True)
            for i, (variable, cell) in enumerate(zip(variables, cells, strict=True))
        ]
        mode = theano.compile.get_default_mode()
        if gpu_step:  # keep the memory of intermediate results from one step to the next
            mode = mode.clone(link_kwargs={"allow_gc": False})
        self.function = theano.compile.orig_function(
            [*graph.inputs, *state], graph.outputs, mode, on_unused_input="ignore"
        )
        self.replay = None
        if gpu_step:
            from dlt.engine.gpu.replay import Replay, can_replay

            self.replay = Replay(self.function) if can_replay(self.function) else None
        self._cells = [cell.storage for cell in cells]
        self._on_host = [variable in on_host for variable in graph.state]
        self._updated = list(updates)
        self._lock = threading.Lock()

    @contextmanager
    def borrowing(self, owners: list[list[Any]]) -> Iterator[None]:
        """Work on the values in `owners`, the storage cells of the shared variables."""
        with self._lock:
            for cell, owner, on_host in zip(self._cells, owners, self._on_host, strict=True):
                cell[0] = np.asarray(owner[0]) if on_host else owner[0]
            try:
                yield
            finally:
                for i in self._updated:
                    owners[i][0] = self._cells[i][0]
                for cell in self._cells:
                    cell[0] = None
                self.function.free()


def _is_gpu_float(variable: Tensor) -> bool:
    on_gpu = isinstance(variable.type, theano.gpuarray.GpuArrayType)
    return on_gpu and variable.ndim == 0 and variable.dtype in T.float_dtypes


_compile = functools.lru_cache(maxsize=64)(Program)
