"""Lets the kernels of a CUDA graph run side by side wherever they touch different memory."""

import ctypes
import functools
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dlt.engine.gpu import libgpuarray
from dlt.engine.gpu.capture import CudaGraph
from dlt.engine.gpu.cuda import driver, library

_WORKSPACES = 3  # and so this many of cuBLAS's calls can overlap
_WORKSPACE_BYTES = ctypes.c_size_t(32 * 2**20)


@dataclass(frozen=True, eq=False)
class _Task:
    last_kernels: set[int]
    number: int
    earlier: int  # a bit for the number of each task that must finish first


class Ordering:
    """Orders the tasks of a graph that is being recorded, by what they read and write."""

    def __init__(self, graph: CudaGraph) -> None:
        self._graph = graph
        self._tasks: list[_Task] = []
        self._writer: dict[Hashable, _Task] = {}
        self._readers: dict[Hashable, list[_Task]] = defaultdict(list)
        self._workspaces = itertools.cycle(workspaces())

    @contextmanager
    def task(self, reads: set[Hashable], writes: set[Hashable]) -> Iterator[None]:
        """The kernels launched inside run in turn. The block may add new buffers to `writes`."""
        needed = {self._writer[buffer] for buffer in reads | writes if buffer in self._writer}
        needed.update(reader for buffer in writes for reader in self._readers[buffer])
        earlier, before = self._wait_for(needed)
        yield
        if (after := self._graph.last_kernels()) != before:  # a view launches nothing
            task = _Task(after, len(self._tasks), earlier)
            self._tasks.append(task)
            for buffer in reads:
                self._readers[buffer].append(task)
            for buffer in writes:
                self._writer[buffer], self._readers[buffer] = task, []

    def take_workspace(self) -> Hashable:
        """Give cuBLAS the next workspace, and return it for the task's `writes`."""
        use_workspace(workspace := next(self._workspaces))
        return workspace

    def finish(self) -> None:
        """Leave the stream waiting for every task, as a capture must end."""
        self._wait_for(self._tasks)

    def _wait_for(self, tasks: Iterable[_Task]) -> tuple[int, set[int]]:
        """Wait only for those that no other implies, because each wait takes time."""
        earlier, kernels = 0, list[int]()
        for task in sorted(tasks, key=lambda task: -task.number):
            if not earlier >> task.number & 1:
                kernels += task.last_kernels
                earlier |= task.earlier | 1 << task.number
        self._graph.wait_for(kernels)
        return earlier, set(kernels)


@functools.cache
def workspaces() -> list[int]:
    """Memory for cuBLAS. Without any, it allocates some for each product in each graph."""
    addresses = [ctypes.c_uint64() for _ in range(_WORKSPACES)]
    for address in addresses:
        driver("cuMemAlloc_v2", ctypes.byref(address), _WORKSPACE_BYTES)
    return [address.value for address in addresses]


def use_workspace(address: int) -> None:
    """cuBLAS picks its method by the workspace's size, so ordinary calls need one too."""
    handle = libgpuarray.cublas_handle()
    library("cublas").cublasSetWorkspace_v2(handle, ctypes.c_void_p(address), _WORKSPACE_BYTES)
