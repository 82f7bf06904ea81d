"""A plan: the kernel calls that compute a graph for given shapes, and the buffers between them.

While a plan is drawn up, values are NumPy arrays of which only the layout matters. So transposes,
slices and broadcasts cost nothing at run time, and a kernel receives just pointers and strides.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from dlt.kernels import team
from dlt.kernels.native import Kernel, compile_kernel

LINE_BYTES = 64
HUGE_PAGE = 2**21
# Costs are rough counts of processor cycles.
WORTH_SHARING = 16_000  # less work than this is done before another thread has heard of it
LONG_TASK = 400_000

Emitter = Callable[..., Sequence[np.ndarray]]
EMITTERS: dict[type, Emitter] = {}


class Unsupported(Exception):
    """The kernels cannot compute this graph, so Theano will."""


def emits(*op_types: type) -> Callable[[Emitter], Emitter]:
    """Register `emit(plan, node, *inputs) -> outputs` for nodes of these types."""

    def register(emit: Emitter) -> Emitter:
        EMITTERS.update(dict.fromkeys(op_types, emit))
        return emit

    return register


def strides(array: np.ndarray) -> list[int]:
    """Strides in elements. An axis of length one has stride zero."""
    pairs = zip(array.shape, array.strides, strict=True)
    return [stride // array.itemsize if size > 1 else 0 for size, stride in pairs]


def is_contiguous(array: np.ndarray, axis: int) -> bool:
    return array.shape[axis] <= 1 or array.strides[axis] == array.itemsize


def padded_shape(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    """A matrix's rows start on cache lines, and avoid strides that map to few cache sets."""
    if len(shape) != 2 or 2 * shape[1] * itemsize <= LINE_BYTES:
        return shape
    lines = math.ceil(shape[1] * itemsize / LINE_BYTES)
    return shape[0], (lines + (lines % 16 == 0)) * LINE_BYTES // itemsize


def _array_in(memory: np.ndarray, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    offset = -memory.ctypes.data % LINE_BYTES
    padded: np.ndarray = np.ndarray(padded_shape(shape, dtype.itemsize), dtype, memory, offset)
    return padded[:, : shape[1]] if len(shape) == 2 else padded


def _bytes_for(shape: tuple[int, ...], dtype: np.dtype) -> int:
    return math.prod(padded_shape(shape, dtype.itemsize)) * dtype.itemsize + LINE_BYTES


def well_laid_out(array: np.ndarray) -> np.ndarray:
    """`array` itself if it is writable and laid out as a plan's buffers are; else such a copy."""
    size = _bytes_for(array.shape, array.dtype)
    if size < HUGE_PAGE // 4:
        memory = np.empty(size, "u1")
    else:
        # Huge pages spread evenly over the cache. NumPy asks for them from 4 MiB up.
        memory = np.empty(size + 2 * HUGE_PAGE, "u1")
        memory = memory[-memory.ctypes.data % HUGE_PAGE :]
    home = _array_in(memory, array.shape, array.dtype)
    aligned = array.ctypes.data % LINE_BYTES == 0
    if aligned and array.flags.writeable and array.strides == home.strides:
        return array
    home[...] = array
    return home


def task_count(cycles: float) -> int:
    """How many tasks to cut a call into."""
    threads = team.thread_count()
    if cycles < WORTH_SHARING or threads == 1:
        return 1
    return threads * int(min(1 + cycles / LONG_TASK / threads, team.MOST_TASKS // threads))


def cut(length: int, tasks: int, unit: int = 1) -> tuple[int, int]:
    """Each task's share of `length`, a multiple of `unit`, and the number of tasks that leaves.

    Calls cut an array along its outermost axis. Threads that write to neighbouring stretches of
    each row would have their prefetchers pull the same lines to and fro.
    """
    share = math.ceil(length / max(1, tasks) / unit) * unit
    return share, math.ceil(length / share)


@dataclass
class Buffer:
    memory: np.ndarray
    last_use: float  # the position in the schedule after which its content is dead
    source: int | None = None  # for an array from outside the plan, its number


class Plan:
    """Collects calls. `sources` stand in for the graph's inputs and shared variables."""

    def __init__(self, arrays: Sequence[np.ndarray]) -> None:
        self.position = 0
        self.cycles = 0.0
        self.shared_cycles = 0.0
        self.destination: np.ndarray | None = None  # where the current node's result belongs
        self.failure = np.zeros(1, "int64")  # a kernel stores its place in `failures`, from 1
        self.failures: list[Exception] = []
        # A new base for each source tells its views apart, even if two sources share memory.
        self.sources = [
            np.asarray(SimpleNamespace(__array_interface__=array.__array_interface__))
            for array in arrays
        ]
        self._buffers = {id(s): Buffer(s, -1, number) for number, s in enumerate(self.sources)}
        self._calls: list[tuple[int, int, Sequence[np.ndarray | int]]] = []

    def buffer_of(self, array: np.ndarray) -> Buffer | None:
        """None for a constant."""
        return self._buffers.get(id(array)) or self._buffers.get(id(array.base))

    def empty(self, shape: Sequence[int], dtype: Any) -> np.ndarray:
        """A buffer. The one that fell free last is reused, being the likeliest to be in cache."""
        shape, dtype = tuple(shape), np.dtype(dtype)
        size = _bytes_for(shape, dtype)
        free = [
            buffer
            for buffer in self._buffers.values()
            if buffer.source is None
            and buffer.last_use < self.position
            and buffer.memory.size == size
        ]
        buffer = max(free, key=lambda b: b.last_use) if free else Buffer(np.zeros(size, "u1"), 0)
        buffer.last_use = self.position
        self._buffers[id(buffer.memory)] = buffer
        return _array_in(buffer.memory, shape, dtype)

    def in_place(
        self, shape: Sequence[int], in_step: Sequence[np.ndarray], others: Sequence[np.ndarray] = ()
    ) -> np.ndarray | None:
        """The shared variable that this node updates, if the node can write straight into it.

        The node reads `in_step` element by element as it writes, and `others` in any order.
        """
        target = self.destination
        if target is None or target.shape != tuple(shape):
            return None
        buffer = self._buffers[id(target)]
        if buffer.last_use > self.position:
            return None
        risks = [*others, *(array for array in in_step if not same_view(array, target))]
        return None if any(self.buffer_of(array) is buffer for array in risks) else target

    def failure_code(self, error: Exception) -> int:
        """What a kernel stores in `failure` to have `error` raised."""
        self.failures.append(error)
        return len(self.failures)

    def call(self, kernel: Kernel, tasks: int, cycles: float, *arguments: np.ndarray | int) -> None:
        pointers = tuple(a.dtype.name if isinstance(a, np.ndarray) else None for a in arguments)
        self._calls.append((compile_kernel(kernel, pointers).address, tasks, arguments))
        self.cycles += cycles + 100
        self.shared_cycles += cycles * (tasks > 1)

    def table(self) -> np.ndarray:
        """The calls as `team` reads them. The caller keeps the sources' addresses at its end."""
        start = team.HEADER_WORDS + team.CALL_WORDS * len(self._calls)
        calls, patches = [], []
        words: list[int] = []
        for function, tasks, arguments in self._calls:
            calls += [function, start + len(words), tasks]
            for argument in arguments:
                if isinstance(argument, np.ndarray):
                    buffer, argument = self.buffer_of(argument), argument.ctypes.data
                    if buffer and buffer.source is not None:
                        offset = argument - buffer.memory.ctypes.data
                        patches.append([start + len(words), buffer.source, offset])
                words.append(argument)
        end = start + len(words) + team.PATCH_WORDS * len(patches)
        words += [word for at, source, offset in patches for word in (at, end + source, offset)]
        header = [len(self._calls), end - team.PATCH_WORDS * len(patches), len(patches)]
        return np.array([*header, *calls, *words, *[0] * len(self.sources)], "int64")


def same_view(a: np.ndarray, b: np.ndarray) -> bool:
    return (a.ctypes.data, a.shape, strides(a)) == (b.ctypes.data, b.shape, strides(b))
