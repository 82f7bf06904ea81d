"""A compiled graph that runs on the kernels."""

import operator
import threading
from collections.abc import Sequence

import numpy as np

from dlt.engine.device import Shared
from dlt.engine.function import TheanoFunction
from dlt.engine.graph import Graph
from dlt.kernels.lowering import lower
from dlt.kernels.plan import Unsupported, well_laid_out
from dlt.kernels.rewrites import Program
from dlt.kernels.team import Runner

import theano.tensor as T

MOST_PLANS = 4
WORTH_WAKING = 200_000  # cycles of shared work that repay waking the other threads
CYCLES_BETWEEN_SIGNALS = 2e8  # Ctrl-C is only noticed in Python


class _Executable:
    """The plan for arrays of one layout. It can be pointed at any others of that layout."""

    def __init__(self, program: Program, arrays: Sequence[np.ndarray]) -> None:
        self.plan, self.outputs = lower(program, arrays)
        table = self.plan.table()
        self.addresses = table[len(table) - len(arrays) :]
        self._runner = Runner(table)

    def run(self, repeats: int) -> None:
        plan = self.plan
        if plan.shared_cycles * repeats > WORTH_WAKING:
            self._runner.together(repeats)
        else:
            self._runner.alone(repeats)
        if plan.failure[0]:
            error, plan.failure[0] = plan.failures[plan.failure[0] - 1], 0
            raise error


class KernelFunction:
    """`graph`, rewritten as `program` and bound to the `shared` variables."""

    def __init__(self, graph: Graph, program: Program, shared: list[Shared]) -> None:
        self.updated = [shared[i] for i in graph.updates]
        self._graph, self._program, self._shared = graph, program, shared
        self._cells = [variable.container.storage for variable in shared]
        # Data that is only indexed is left where it lies: it may be large, or the user's own.
        self._movable = [
            cell
            for i, cell in enumerate(self._cells)
            if i in graph.updates or not _only_indexed(program.sources[len(graph.inputs) + i])
        ]
        self._types = [(np.dtype(symbol.dtype), symbol.ndim) for symbol in graph.inputs]
        self._executables: dict[tuple, _Executable | None] = {}
        self._latest: tuple[list, list[np.ndarray], _Executable | None] | None = None
        self._lock = threading.Lock()

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        with self._lock:
            executable = self._bind(arguments)
            if executable is None:
                return TheanoFunction(self._graph, self._shared)(*arguments)
            executable.run(1)
            return [output.copy() for output in executable.outputs]

    def repeat(self, count: int) -> None:
        """Apply the updates `count` times. The graph must have no inputs."""
        with self._lock:
            executable = self._bind(())
            if executable is None:
                return TheanoFunction(self._graph, self._shared).repeat(count)
            stretch = 1 + int(CYCLES_BETWEEN_SIGNALS / (executable.plan.cycles + 1))
            for done in range(0, count, stretch):
                executable.run(min(stretch, count - done))

    def _bind(self, arguments: Sequence[np.ndarray]) -> _Executable | None:
        layout = [(array.shape, array.strides, array.dtype) for array in arguments]
        latest = self._latest
        if (
            latest is None
            or layout != latest[0]
            or not all(map(operator.is_, latest[1], map(_content, self._cells)))
        ):
            latest = self._latest = layout, *self._rebind(arguments)
        executable = latest[2]
        if executable:
            for number, array in enumerate(arguments):
                executable.addresses[number] = array.ctypes.data
        return executable

    def _rebind(self, arguments: Sequence[np.ndarray]) -> tuple[list, _Executable | None]:
        settled = {id(array) for array in self._latest[1]} if self._latest else set()
        for cell in self._movable:
            if id(cell[0]) not in settled:
                cell[0] = well_laid_out(np.asarray(cell[0]))
        state = list(map(_content, self._cells))
        arrays = [*arguments, *state]
        if [(array.dtype, array.ndim) for array in arguments] != self._types:
            return state, None
        key = tuple((array.shape, array.strides) for array in arrays)
        if key not in self._executables:
            if len(self._executables) == MOST_PLANS:
                del self._executables[next(iter(self._executables))]
            try:
                self._executables[key] = _Executable(self._program, arrays)
            except Unsupported:
                self._executables[key] = None
        if executable := self._executables[key]:
            executable.addresses[:] = [array.ctypes.data for array in arrays]
        return state, executable


_content = operator.itemgetter(0)


def _only_indexed(variable: T.TensorVariable) -> bool:
    return all(
        node != "output" and place == 0 and isinstance(node.op, T.subtensor.AdvancedSubtensor1)
        for node, place in variable.clients
    )
