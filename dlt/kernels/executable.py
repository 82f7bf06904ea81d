"""A finished plan: its calls as tables of numbers, and its buffers as offsets in an arena."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np

from dlt.kernels.binding import Patch, entry_kernel, guards_for, rows
from dlt.kernels.chains import chain
from dlt.kernels.formula import copy
from dlt.kernels.layout import LINE_BYTES
from dlt.kernels.lowering import lower
from dlt.kernels.native import Code, bound, load
from dlt.kernels.plan import (
    Buffer,
    CallPlan,
    CallsFrom,
    Cursor,
    Surprise,
    buffer_of,
    home_of,
    same_view,
    stand_in,
)
from dlt.kernels.rewrites import KernelGraph
from dlt.kernels.team import Call, Order, the_team

WORTH_WAKING = 200_000  # cycles of shared work that repay waking the other threads
CYCLES_BETWEEN_SIGNALS = 2e8  # Ctrl-C is only noticed in Python
FIRST, STOP, REPEATS, THREADS, BOARD = range(len(Order._fields))


class Executable:
    """The plan for arrays of one layout. It runs on any others of that layout.

    `updates` maps an output's number to the array that it replaces. It is written over that
    array if their shapes are equal. The other outputs, listed in `fresh`, need new arrays.
    """

    def __init__(
        self,
        graph: KernelGraph,
        arrays: Sequence[np.ndarray],
        updates: dict[int, int],
        assumed: tuple[int, ...],
    ) -> None:
        sources = list(map(stand_in, arrays))
        plan = CallPlan(assumed, [x for i, x in enumerate(sources) if i not in updates.values()])
        targets = {number: sources[place] for number, place in updates.items()}
        self.fresh: dict[int, tuple[tuple[int, ...], np.dtype]] = {}
        with suppress(Surprise):  # then it runs only as far as a size that has yet to be seen
            for number, value in enumerate(lower(plan, graph, sources, targets)):
                if number not in targets or not same_view(value, targets[number]):
                    self.fresh[number] = value.shape, value.dtype
                    sources.append(_own_array(plan, value))
            chain(plan)
        self._may_repeat = not graph.has_run_time_sizes
        self._cycles, self._shared_cycles = plan.cycles, plan.shared_cycles
        self._failures = plan.failures
        self._spans = _spans(plan)

        load(x for call in plan.calls for x in (call.code, *call.arguments) if isinstance(x, Code))
        offsets, self.arena_bytes = _arrange(plan)
        slots = {buffer_of(source): slot for slot, source in enumerate(sources)}
        self._slots = np.zeros(len(slots) + 1, "int64")  # the arena comes last
        calls, words, patches, self._constants = _tables(plan, slots, offsets)
        self.bytes = sum(map(_bytes_held, (calls, words, *self._constants))) + 24 * len(patches)

        examples = [*arrays, *(np.empty(*form) for form in self.fresh.values())]
        guards, axes = guards_for(examples, set(updates.values()))
        order = np.array(Order(0, len(calls), 1, 1, 0))
        self._order = order.data
        self._enter = bound(
            (entry_kernel,),
            guards=guards,
            axes=axes,
            slots=self._slots,
            patches=rows(patches),
            words=words,
            calls=calls,
            order=order,
        )

    def use_arena(self, address: int) -> None:
        self._slots[:-1], self._slots[-1] = 0, address  # so that all is checked and patched anew

    def steps_at_once(self, wanted: int) -> int:
        return min(wanted, 1 + self._may_repeat * int(CYCLES_BETWEEN_SIGNALS / (self._cycles + 1)))

    def run(self, arrays: tuple[np.ndarray, ...], repeats: int) -> bool:
        """False if it did nothing, because `arrays` have another layout or overlap."""
        status = self._status(arrays, repeats)
        if status > 0:
            raise self._failures[status - 1]()
        return status == 0

    def _status(self, arrays: tuple[np.ndarray, ...], repeats: int) -> int:
        order = self._order
        order[REPEATS] = repeats
        if self._shared_cycles * repeats <= WORTH_WAKING:
            return self._enter(id(arrays))
        team = the_team()
        if not team.lock.acquire(blocking=False):  # it works for another Python thread
            return self._enter(id(arrays))
        try:
            order[THREADS], order[BOARD] = team.size, team.address
            team.wake()
            return self._enter(id(arrays))
        finally:
            order[THREADS] = 1
            team.dismiss()
            team.lock.release()

    def run_timed(self, arrays: tuple[np.ndarray, ...], seconds: Counter[str]) -> bool:
        """Run once, and add the time of each kind of operation to `seconds`."""
        order = self._order
        whole = order[FIRST], order[STOP]
        try:
            for label, order[FIRST], order[STOP] in self._spans:
                start = time.perf_counter()
                if not self.run(arrays, 1):
                    return False
                seconds[label] += time.perf_counter() - start  # type: ignore[assignment]
        finally:
            order[FIRST], order[STOP] = whole
        return True


def _bytes_held(array: np.ndarray) -> int:
    """A broadcast array's `nbytes` counts the repeats."""
    return array.itemsize * math.prod(
        n for n, step in zip(array.shape, array.strides, strict=True) if step
    )


def _own_array(plan: CallPlan, value: np.ndarray) -> np.ndarray:
    """A buffer for one output alone, in C order. If it can be, it is where `value` was made."""
    buffer: Any = buffer_of(value)
    whole = buffer and not buffer.source and buffer.memory.size - 1 == value.nbytes
    if not (whole and value.flags.c_contiguous):
        value = copy(plan, value, plan.empty(value.shape, value.dtype, padded=False))
        buffer = buffer_of(value)
    buffer.source = True
    return value


def _spans(plan: CallPlan) -> list[tuple[str, int, int]]:
    labels = [call.label for call in plan.calls]
    for calls, _, label in plan.loops:
        labels[calls.start : calls.stop] = [label] * len(calls)
    spans, start = [], 0
    for label, group in groupby(labels):
        spans.append((label, start, start := start + len(list(group))))
    return spans


def _arrange(plan: CallPlan) -> tuple[dict[Buffer, int], int]:
    """Each buffer's offset in the arena, and the arena's size."""
    lives: dict[Buffer, list[int]] = {}
    for number, call in enumerate(plan.calls):
        for buffer in map(home_of, call.arguments):
            if buffer and not buffer.source:
                lives.setdefault(buffer, [number, number])[1] = number
    for calls, arrays, _ in plan.loops:
        walked = set(map(buffer_of, arrays))
        for buffer, life in lives.items():
            if buffer in walked or life[0] < calls.start <= life[1]:
                life[:] = min(life[0], calls.start), max(life[1], calls.stop - 1)

    offsets: dict[Buffer, int] = {}
    alive: list[tuple[int, int, int]] = []  # start, end, last use
    freed: dict[int, list[int]] = {}  # by size
    top = 0
    for buffer, (first, last) in sorted(lives.items(), key=lambda item: item[1][0]):
        for start, end, _ in sorted((x for x in alive if x[2] < first), key=lambda x: x[2]):
            freed.setdefault(end - start, []).append(start)
        alive = sorted(x for x in alive if x[2] >= first)
        size = math.ceil(max(1, buffer.memory.size - 1) / LINE_BYTES) * LINE_BYTES
        starts, ends = [*(x[0] for x in alive), math.inf], [0, *(x[1] for x in alive)]
        gaps = [(low, high) for low, high in zip(ends, starts, strict=True) if high - low >= size]
        # The place of an equal buffer that has just died is likely in the right core's cache.
        places = [*freed.get(size, [])[:-5:-1], gaps[0][0]]
        at = next(p for p in places if any(low <= p <= high - size for low, high in gaps))
        alive.append((at, at + size, last))
        offsets[buffer], top = at, max(top, at + size)
    return offsets, top


def _tables(
    plan: CallPlan, slots: dict[Any, int], offsets: dict[Buffer, int]
) -> tuple[np.ndarray, np.ndarray, list[Patch], list[np.ndarray]]:
    """The calls, their arguments, those that change with an address, and the constants."""
    words = np.zeros(sum(len(call.arguments) for call in plan.calls), "int64")
    calls = np.zeros((len(plan.calls), len(Call._fields)), "int64")
    patches, constants = [], []
    numbers: list[int] = []
    cursors: dict[Cursor, int] = {}
    uses: dict[Cursor, list[int]] = defaultdict(list)
    origin = words.ctypes.data
    for number, call in enumerate(plan.calls):
        address, blocks = origin + 8 * len(numbers), call.blocks or call.tasks
        function = call.code.address
        calls[number] = Call(function, address, call.tasks, blocks, call.length, call.elastic)
        for argument in call.arguments:
            if isinstance(argument, Cursor):
                cursors[argument], argument = len(numbers), 0
            elif isinstance(argument, Code):
                argument = argument.address
            elif isinstance(argument, CallsFrom):
                argument = calls[argument.number :].ctypes.data
            elif isinstance(argument, np.ndarray):
                array, buffer, argument = argument, buffer_of(argument), argument.ctypes.data
                if buffer is None:
                    constants.append(array)
                elif isinstance(buffer, Cursor):
                    uses[buffer] += [origin + 8 * len(numbers), argument - buffer.address]
                elif buffer.source:
                    patches.append(Patch(len(numbers), slots[buffer], argument - buffer.address))
                else:
                    offset = offsets[buffer] + argument - buffer.address
                    patches.append(Patch(len(numbers), len(slots), offset))
            numbers.append(argument)
    words[:] = numbers
    for cursor, place in cursors.items():  # their number, then an address and an offset for each
        constants.append(np.array([len(uses[cursor]) // 2, *uses[cursor]], "int64"))
        words[place] = constants[-1].ctypes.data
    return calls, words, patches, constants
