"""Moves the bounds between a call's tasks, so that a slower core gets less.

A laptop's cores are often of two kinds, and a server's may be shared. Cutting a product into more
tasks would even that out too, but each task packs the operands anew.
"""

from typing import NamedTuple

from dlt.kernels.simd import Lanes, Pointer, least, loop, when, where

WHOLE = 1024  # an even share
NUDGE = 16  # by which a slow thread's share falls behind each of the others
LEAST_SHARE = WHOLE // 3
MOST_TURNS = 4  # tasks to a thread; with more, taking those that are left is enough


class Bounds(NamedTuple):
    """Where each thread's share starts, as a shift from the even cut. The last entry is the end."""

    shifts: Pointer
    threads: Lanes

    def stretched(self, task: Lanes, tasks: Lanes) -> Lanes:
        """`task` with the shifts of its start and its end in the upper half, for `span`."""
        turns = tasks // self.threads
        before, after = (self.shifts[task // turns + end] for end in (0, 1))
        start = before * turns + (after - before) * (task % turns)
        return task | (start & 0xFFFF) << 32 | (start + after - before) << 48

    def relieve(self, last_task: Lanes, tasks: Lanes) -> None:
        """Share out some of the work of the thread whose task ended last."""
        slow, shifts = last_task // (tasks // self.threads), self.shifts
        has_enough = WHOLE + shifts[slow + 1] - shifts[slow] > LEAST_SHARE
        with when(has_enough), loop(1, self.threads, rolled=True) as k:
            shifts[k] += where(k <= slow, k, k - self.threads) * NUDGE // self.threads


def number_of(task: Lanes) -> Lanes:
    return task & 0xFFFFFFFF


def span(task: Lanes) -> tuple[Lanes, Lanes]:
    """The start and the end of a task, where the even ones take `WHOLE` each."""
    start = number_of(task) * WHOLE
    return start + ((task << 16) >> 48), start + WHOLE + (task >> 48)


def part_of(task: Lanes, tasks: Lanes, length: Lanes) -> list[Lanes]:
    """The start and the end of a task's part of `length`, which so many `tasks` cover."""
    return [position * length // (tasks * WHOLE) for position in span(task)]


def share_of(task: Lanes, share: Lanes, length: Lanes, unit: int = 1) -> tuple[Lanes, Lanes]:
    """The same, given the even `share`. Bounds move by a `unit`, which is a power of two."""
    first = number_of(task)
    start, stop = (
        even * share + ((((position - even * WHOLE) * share) // WHOLE + unit // 2) & -unit)
        for even, position in zip((first, first + 1), span(task), strict=True)
    )
    return least(start, length), least(stop, length)
