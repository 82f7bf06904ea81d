"""Control flow in a plan: views that move at run time, loops, and loops side by side."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dlt.kernels.chains import LARGE_BYTES
from dlt.kernels.formula import fill
from dlt.kernels.plan import Buffer, CallPlan, CallsFrom, Cursor, Loop, buffer_of, home_of
from dlt.kernels.simd import Lanes, Pointer, finish, loop
from dlt.kernels.team import Order, jump, lead


def aim(uses: Lanes, address: Lanes) -> None:
    """Point all the `uses` of a cursor at `address`."""
    table = Pointer.at(uses, "int64")
    with loop(0, table[0]) as use:
        Pointer.at(table[1 + 2 * use], "int64")[0] = address + table[2 + 2 * use]


def _aim_kernel(
    task: Lanes,
    place: Pointer,
    array: Pointer,
    first: Lanes,
    length: Lanes,
    stride: Lanes,
    uses: Lanes,
) -> None:
    aim(uses, array.address() + (first + place[0]) % length * stride)


def aimed(
    plan: CallPlan, view: np.ndarray, place: np.ndarray, first: int, length: int, stride: int
) -> np.ndarray:
    """`view`, moved on by `(first + place) % length` times `stride` bytes."""
    cursor = Cursor(view)
    plan.call(
        (_aim_kernel,),
        place=place,
        array=view,
        first=first,
        length=length,
        stride=stride,
        uses=cursor,
    )
    return np.asarray(cursor)


def _again_kernel(
    task: Lanes, step: Pointer, steps: Lanes, back: Lanes, until: tuple[Pointer, ...]
) -> None:
    step[0] = step[0] + 1
    for condition in until:
        finish(condition[0].astype(bool), 0)
    finish(step[0] < steps, jump(-back))


class Stepper:
    """Adds a loop to a plan. The calls between its creation and `close` are repeated."""

    def __init__(self, plan: CallPlan, steps: int) -> None:
        self._plan, self._steps, self.step = plan, steps, plan.empty((), "int64")
        fill(plan, self.step, 0)
        self._start, self._cycles = len(plan.calls), (plan.cycles, plan.shared_cycles)
        self._arrays: dict[Buffer | None, np.ndarray] = {}  # by the cursors that move over them
        self._views: dict[tuple[int, int], np.ndarray] = {}

    def at(self, array: np.ndarray, first: int = 0) -> np.ndarray:
        """`array[(first + step) % len(array)]`. Views that coincide are one and the same."""
        key = id(array), first % len(array)
        if key not in self._views:
            row, stride = array[0, ...], array.strides[0]
            self._views[key] = aimed(self._plan, row, self.step, key[1], len(array), stride)
            self._arrays[buffer_of(self._views[key])] = array
        return self._views[key]

    def upcoming(self, rows: list[np.ndarray]) -> list[np.ndarray]:
        """The bytes that follow at the next step, for those `rows` that move and have few gaps."""
        found = {}
        for row in (row for row in rows if buffer_of(row) in self._arrays):
            array = self._arrays[buffer_of(row)]
            reach = int(np.dot(np.subtract(row.shape, 1), row.strides))
            if 0 < reach < 2 * row.nbytes and min(row.strides) >= 0:
                step = array.strides[0]
                following = as_strided(row, [2, 1], [step, row.itemsize]).view("u1")[1]
                uncached = abs(step) * len(array) > LARGE_BYTES
                found[home_of(row)] = as_strided(following, [reach * uncached], [1])
        return list(found.values())

    def close(self, until: tuple[np.ndarray, ...]) -> None:
        """The loop ends early once a condition in `until` holds."""
        plan, back = self._plan, len(self._plan.calls) - self._start
        plan.call((_again_kernel,), step=self.step, steps=self._steps, back=back, until=until)
        plan.loops.append(
            Loop(range(self._start, len(plan.calls)), [*self._arrays.values()], "Scan")
        )
        plan.cycles += (self._steps - 1) * (plan.cycles - self._cycles[0])
        plan.shared_cycles += (self._steps - 1) * (plan.shared_cycles - self._cycles[1])


def _fork_kernel(task: Lanes, calls: Lanes, bounds: Pointer) -> None:
    lead(Pointer.at(calls, "int64"), Order(bounds[task], bounds[task + 1], 1, 1, 0))


def _skip_kernel(task: Lanes, bounds: Pointer, count: Lanes) -> None:
    finish(count > 0, jump(bounds[count] + 1))


def side_by_side(plan: CallPlan, count: int) -> Iterator[int]:
    """The calls that are added in each turn of this loop become one task, and none may fail."""
    bounds, start, cycles = np.zeros(count + 1, "int64"), len(plan.calls), plan.cycles
    plan.call((_fork_kernel,), count, calls=CallsFrom(start + 2), bounds=bounds)
    plan.call((_skip_kernel,), bounds=bounds, count=count)
    was_alone, plan.alone = plan.alone, True
    for number in range(count):
        yield number
        bounds[number + 1] = len(plan.calls) - (start + 2)
    plan.alone = was_alone
    plan.shared_cycles += (plan.cycles - cycles) * (count > 1)
    arrays = [argument for call in plan.calls[start:] for argument in call.arguments]
    plan.loops.append(Loop(range(start, len(plan.calls)), arrays, "Scan"))
