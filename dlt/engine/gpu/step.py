"""A step on the GPU: updates that take no arguments, repeated by launching CUDA graphs."""

import functools
import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

from dlt.engine.device import Shared, free_memory
from dlt.engine.function import Program
from dlt.engine.gpu import rewrites
from dlt.engine.gpu.recording import forget_results, on_device, place
from dlt.engine.gpu.replay import Replay
from dlt.engine.gpu.threads import turn
from dlt.engine.graph import Graph
from dlt.errors import DltError

import theano
from pygpu.gpuarray import GpuArray
from theano.gpuarray.basic_ops import HostFromGpu

FEWEST_CALLS = 8  # that repay a recording, unless their shapes keep coming back
MOST_REPLAYS = 64  # for different shapes


class Step:
    """`graph`'s updates, compiled and bound to the `shared` variables.

    `obstacle` says why the step is not replayed, if it is not. It still runs, in ordinary calls.
    """

    def __init__(self, graph: Graph, shared: list[Shared]) -> None:
        self.updated = [shared[i] for i in graph.updates]
        self._program = _compile(graph)
        self.function = self._program.function
        self.obstacle = _obstacle(self.function)
        self._cells = [variable.container.storage for variable in shared]
        self._replays: dict[Hashable, Replay] = {}
        self._shapes_met: set[Hashable] = set()
        self._places: dict[int, Hashable] = {}  # as the last repeat left them
        self._restless: set[int] = set()  # variables whose arrays get replaced between repeats

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        self.repeat(1)
        return []

    def repeat(self, count: int) -> None:
        """Apply the updates `count` times."""
        with turn():
            try:
                self._repeat(count)
            finally:  # equal graphs share the function, and a recording leaves its data there
                forget_results(self.function)
                for container in self.function.input_storage:
                    container.storage[0] = None

    def _repeat(self, count: int) -> None:
        shapes = self._shapes()
        self._restless |= {i for i, _ in self._places.items() - self._current_places().items()}
        if count and not (shapes in self._replays and self._replays[shapes].fits(self._values())):
            self._replays.pop(shapes, None)
            self._call()  # which compiles the kernels and uploads the constants for these shapes
            count -= 1
            if count >= FEWEST_CALLS or shapes in self._shapes_met:
                self._record(shapes, count)
            self._shapes_met.add(shapes)
        if shapes in self._replays:
            self._replays[shapes].run(self._values(), count)
        else:
            for _ in range(count):
                self._call()
        self._places = self._current_places()

    def _call(self) -> None:
        with self._program.borrowing(self._cells):
            self.function()

    def _record(self, shapes: Hashable, count: int) -> None:
        if shapes != self._shapes():
            self.obstacle = "a variable changes its shape"
        held = sum(replay.bytes_held for replay in self._replays.values())
        if (
            not self.obstacle
            and len(self._replays) < MOST_REPLAYS
            and 4 * held < (free_memory() or 0)
        ):
            try:
                self._replays[shapes] = Replay(self.function, self._values(), self._restless, count)
            except DltError as error:  # nothing has run, so ordinary calls can take over
                self.obstacle = str(error).rstrip(".")
        if self.obstacle:
            _say_once(f"dlt: this step runs slowly, with no CUDA graph: {self.obstacle}.")

    def _values(self) -> list[Any]:
        return [cell[0] for cell in self._cells]

    def _shapes(self) -> Hashable:
        return tuple(getattr(value, "shape", ()) for value in self._values())

    def _current_places(self) -> dict[int, Hashable]:
        return {i: place(x) for i, x in enumerate(self._values()) if isinstance(x, GpuArray)}


@functools.cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr)


@functools.lru_cache(maxsize=64)
def _compile(graph: Graph) -> Program:
    return Program(graph, rewrites.for_steps(theano.compile.get_default_mode()))


def _obstacle(function: Any) -> str | None:
    """What stands in the way of a CUDA graph, in which the host can play no part."""
    fgraph = function.maker.fgraph
    if not (theano.config.gpuarray.single_stream and isinstance(function.fn, theano.gof.vm.VM)):
        return "Theano's flags rule one out"
    if any(thunk.lazy for thunk in function.fn.thunks):
        return "it has an ifelse"
    for node in fgraph.toposort():
        if isinstance(node.op, HostFromGpu):
            user, _ = node.outputs[0].clients[0]
            return f"{getattr(user, 'op', 'an update')} runs on the host"
    if not all(map(on_device, fgraph.outputs)):
        return "it updates a variable on the host"
    return None
