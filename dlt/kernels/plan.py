"""A plan: the kernel calls that compute a graph for given shapes, and the buffers between them.

While a plan is drawn up, values are NumPy arrays of which only the layout matters. So transposes,
slices and broadcasts cost nothing at run time, and a kernel receives just pointers and strides.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dlt.kernels.balance import MOST_TURNS
from dlt.kernels.cores import thread_count
from dlt.kernels.layout import bytes_for, has_good_rows, interface, is_float_matrix, is_moved
from dlt.kernels.native import Code, Kernel, code_of, flatten
from dlt.kernels.team import MOST_TASKS

import theano

# Costs are rough counts of processor cycles.
WORTH_SHARING = 16_000  # less work than this is done before another thread has heard of it
LONG_TASK = 1_500_000  # shorter ones would each fetch the same operands

Emitter = Callable[..., Sequence[np.ndarray]]
Condition = Callable[[theano.Apply, set[Any]], bool]  # on a node and the static values


class Rule(NamedTuple):
    """How the kernels do one type of operation."""

    emit: Emitter  # (plan, node, *inputs) -> outputs
    applies: Condition
    known: slice  # the inputs that must follow from constants and shapes
    may_fail: Condition


RULES: dict[type, Rule] = {}


class Unsupported(Exception):
    """The kernels cannot compute this region for these shapes, so Theano will."""


class Surprise(Exception):
    """A plan stopped at a size that it did not assume. This has the sizes that it met."""


def emits(
    *op_types: type,
    applies: Condition = lambda node, static: True,
    known: slice = slice(0),
    may_fail: bool | Condition = False,
) -> Callable[[Emitter], Emitter]:
    """Register a `Rule` for nodes of these types."""

    def register(emit: Emitter) -> Emitter:
        fails = may_fail if callable(may_fail) else lambda node, static: may_fail
        RULES.update(dict.fromkeys(op_types, Rule(emit, applies, known, fails)))
        return emit

    return register


def strides(array: np.ndarray) -> list[int]:
    """Strides in elements. An axis of length one has stride zero."""
    pairs = zip(array.shape, array.strides, strict=True)
    return [stride // array.itemsize if size > 1 else 0 for size, stride in pairs]


def merged_loops(arrays: Sequence[np.ndarray], order: Sequence[int]) -> list[tuple[int, list[int]]]:
    """A length and each array's stride for the axes in `order`, merged where they run on."""
    loops: list[tuple[int, list[int]]] = []
    every_stride = list(map(strides, arrays))
    for axis in order:
        size, own = arrays[-1].shape[axis], [each[axis] for each in every_stride]
        if loops and loops[-1][1] == [stride * size for stride in own]:
            loops[-1] = (loops[-1][0] * size, own)
        elif size > 1:
            loops.append((size, own))
    return loops


def memory_order(array: np.ndarray) -> list[int]:
    """Its axes, outermost first."""
    return sorted(range(array.ndim), key=lambda axis: -abs(strides(array)[axis]) or -math.inf)


def is_contiguous(array: np.ndarray, axis: int) -> bool:
    return array.shape[axis] <= 1 or array.strides[axis] == array.itemsize


def cut(length: int, tasks: int, unit: int = 1) -> tuple[int, int]:
    """Each task's share of `length`, a multiple of `unit`, and the number of tasks that leaves.

    Calls cut an array along its outermost axis. Threads that write to neighbouring stretches of
    each row would have their prefetchers pull the same lines to and fro.
    """
    share = math.ceil(length / max(1, tasks) / unit) * unit
    return share, math.ceil(length / share)


class Buffer:
    """What a plan's arrays are views of. It stands in for memory that comes at run time."""

    def __init__(self, memory: np.ndarray, layout: dict[str, Any], source: bool) -> None:
        self.memory, self.__array_interface__ = memory, layout
        self.address: int = layout["data"][0]
        self.source = source  # it is not the plan's own scratch space
        self.readers = 0  # the uses of its content that are still to come
        self.version = 0  # how often that content was overwritten


class Cursor(Buffer):
    """A view of an array. At run time, the calls that use it are pointed at another place."""

    def __init__(self, row: np.ndarray) -> None:
        super().__init__(row, row.__array_interface__, source=True)


def stand_in(array: np.ndarray) -> np.ndarray:
    """A source laid out like `array`. It is told apart from others even if they share memory."""
    return np.asarray(Buffer(array, array.__array_interface__, source=True))


def buffer_of(array: Any) -> Buffer | None:
    """None for a constant."""
    while array is not None and not isinstance(array, Buffer):
        array = getattr(array, "base", None)
    return array


def home_of(array: Any) -> Buffer | None:
    """Its buffer, or the one that its cursor moves over."""
    buffer = buffer_of(array)
    return home_of(buffer.memory) if isinstance(buffer, Cursor) else buffer


def finite_flag(array: np.ndarray) -> tuple[np.ndarray, ...]:
    """If `array` is part of a moved matrix, that one's `Memory.finite`. Otherwise nothing.

    A kernel that stores what is not finite clears the flag.
    """
    buffer = buffer_of(array)
    if (
        not (buffer and is_moved(buffer.memory) and is_float_matrix(buffer.memory))
        or array.dtype == bool
    ):
        return ()
    start, home = as_strided(np.asarray(buffer), [1], [array.itemsize]), buffer.memory.base
    return (as_strided(start.view(bool), [2], [home.size])[1:],)  # type: ignore[union-attr]


def identity(array: np.ndarray) -> Hashable:
    """Equal for two arrays of a plan only if they hold the same numbers."""
    if (buffer := buffer_of(array)) is None:
        return array.shape, array.dtype, array.tobytes()
    return buffer, buffer.version, array.ctypes.data, array.shape, *strides(array)


def same_view(a: np.ndarray, b: np.ndarray) -> bool:
    one, other = ((buffer_of(x), x.ctypes.data, x.shape, strides(x)) for x in (a, b))
    return one == other


def _overwritten(array: np.ndarray) -> np.ndarray:
    if buffer := buffer_of(array):
        buffer.version += 1
    return array


class Pass(NamedTuple):
    """How a call goes through an `array`. Without a `step`, its rows do not keep to themselves."""

    array: np.ndarray
    step: int = 0  # bytes from row to row
    reach: int | None = None  # and from the first number of a row to its last


class RowByRow(NamedTuple):
    """A call whose first argument is a task's share of `count` rows, and which may be cut anew."""

    count: int  # type: ignore[assignment]
    passes: list[Pass]  # what it writes, and then all that it reads
    unit: int  # of which a share had best be a multiple


class PlannedCall(NamedTuple):
    code: Code
    tasks: int
    arguments: list[Any]  # arrays, integers and codes; a cursor stands for the table of its uses
    label: str  # what it is part of
    rows: RowByRow | None = None
    blocks: int = 0  # as in `team.Call`, if it starts a chain
    length: int = 1
    elastic: bool = False


class CallsFrom:
    """As an argument, the address of the plan's calls from that `number` on."""

    def __init__(self, number: int) -> None:
        self.number = number


class Loop(NamedTuple):
    """Calls that are repeated, or see `arrays` through cursors, and so need these throughout."""

    calls: range
    arrays: list[np.ndarray]
    label: str


class CallPlan:
    """Collects calls. `assumed` has values for the first sizes that come at run time."""

    def __init__(self, assumed: tuple[int, ...], unchanging: Sequence[np.ndarray] = ()) -> None:
        self._unchanging = set(map(buffer_of, unchanging))
        self.assumed, self.assumptions_used = assumed, 0
        # Whether the calls at hand are all one thread's. Their number of rows then depends on the
        # number of threads, so it must have no say in the rounding.
        self.alone = False
        self.products: dict[Hashable, np.ndarray] = {}  # those of loops, by their recipes
        self.upcoming: list[np.ndarray] = []  # bytes that a loop's next step will need
        self.calls: list[PlannedCall] = []
        self.cycles = 0.0
        self.shared_cycles = 0.0
        self.failures: list[Callable[[], Exception]] = []
        self.safe_from = 0  # the call from which none can fail
        self.loops: list[Loop] = []  # innermost first
        # These describe the node at hand.
        self.label = ""
        self.operands: Sequence[np.ndarray] = ()
        self.destination: np.ndarray | None = None  # the shared variable that it updates
        self.memo: dict[Hashable, np.ndarray] = {}  # for work that several nodes need

    def empty(self, shape: Sequence[int], dtype: Any, padded: bool = True) -> np.ndarray:
        """A new buffer. Those that are not in use at the same time will share memory."""
        shape, dtype = tuple(map(int, shape)), np.dtype(dtype)
        memory = np.empty(bytes_for(shape, dtype) + 1, "u1")  # never touched
        return np.asarray(
            Buffer(memory, interface(memory.ctypes.data, shape, dtype, padded), False)
        )

    def can_lend(self, array: np.ndarray) -> bool:
        """Whether a view of `array` that moves at run time can stand in for a copy."""
        safe = buffer_of(array) in self._unchanging
        return safe and array.ndim > 1 and has_good_rows(array)

    def task_count(self, cycles: float) -> int:
        """How many tasks to cut a call into."""
        threads = thread_count()
        if cycles < WORTH_SHARING or threads == 1 or self.alone:
            return 1
        return threads * int(min(1 + cycles / LONG_TASK / threads, MOST_TASKS // threads))

    def stretch_last_call(self) -> None:
        """Let the bounds between its tasks move, if that may help. See `balance`."""
        turns, odd = divmod(self.calls[-1].tasks, thread_count())
        if not odd and turns <= MOST_TURNS:
            self.calls[-1] = self.calls[-1]._replace(elastic=True)

    def in_place(
        self, shape: Sequence[int], in_step: Sequence[np.ndarray], others: Sequence[np.ndarray] = ()
    ) -> np.ndarray | None:
        """The shared variable that this node updates, if the node can write straight into it.

        The node reads `in_step` element by element as it writes, and `others` in any order.
        """
        target = self.destination
        if target is None or target.shape != tuple(shape) or not self._is_last_read(target):
            return None
        risks = [*others, *(array for array in in_step if not same_view(array, target))]
        safe = all(buffer_of(array) is not buffer_of(target) for array in risks)
        return _overwritten(target) if safe else None

    def may_overwrite(self, array: np.ndarray, others: Sequence[np.ndarray]) -> bool:
        """Whether this node can change its operand `array` while it reads `others`."""
        buffer = buffer_of(array)
        if buffer is None or any(buffer_of(other) is buffer for other in others):
            return False
        if buffer.source:
            target = self.in_place(array.shape, [array])
            return target is not None and buffer_of(target) is buffer
        repeats = np.count_nonzero(strides(array)) < sum(size > 1 for size in array.shape)
        return not repeats and self._is_last_read(array) and _overwritten(array) is array

    def _is_last_read(self, array: np.ndarray) -> bool:
        buffer = buffer_of(array)
        assert buffer
        return buffer.readers == sum(buffer_of(operand) is buffer for operand in self.operands)

    def failure(self, kind: type[Exception], message: str) -> int:
        """What a kernel returns to have that error raised."""
        self.failures.append(lambda: kind(message))
        return len(self.failures)

    def call(
        self,
        kernel: Kernel,
        tasks: int = 1,
        cycles: float = 0,
        rows: RowByRow | None = None,
        /,
        **arguments: Any,
    ) -> None:
        form, leaves = flatten(arguments)
        self.calls.append(PlannedCall(code_of(kernel, form), tasks, leaves, self.label, rows))
        self.cycles += cycles + 100
        self.shared_cycles += cycles * (tasks > 1)
