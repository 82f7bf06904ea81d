"""Runs several passes over large arrays as one, a block at a time, while each block is cached.

A call that goes through its arrays row by row joins an earlier chain of such calls, if all that
they have in common they go through in step, and if no call between them stands in its way.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dlt.kernels.plan import Buffer, CallPlan, Loop, Pass, PlannedCall, buffer_of

LARGE_BYTES = 2**18  # that an array must have to be worth a chain
BLOCK_BYTES = 2**18  # of all a chain's arrays together
FEWEST_BLOCKS = 8
FARTHEST = 48  # chains and other calls that a call may overtake


class _Use(NamedTuple):
    """With a `span`, each row of the call has a part of those bytes to itself, in order."""

    buffer: Buffer | None
    written: bool
    span: tuple[int, int] | None = None  # an address and a length


def _uses(call: PlannedCall) -> list[_Use]:
    if not call.rows:  # for all we know, it writes whatever it is given
        arrays = (argument for argument in call.arguments if isinstance(argument, np.ndarray))
        return [_Use(buffer, True) for buffer in map(buffer_of, arrays) if buffer]
    count, passes, _ = call.rows
    return [
        _Use(buffer, number == 0, (_start(own, buffer), count * own.step) if own.step else None)
        for number, own in enumerate(passes)
        if (buffer := buffer_of(own.array))
    ]


def _start(own: Pass, buffer: Buffer) -> int:
    """Slices of the same rows are in step, such as the places within a pooling window."""
    address = own.array.ctypes.data
    offset = (address - buffer.address) % own.step
    return address - offset if own.reach is not None and offset + own.reach < own.step else address


def _grain(calls: list[PlannedCall], units: int) -> int:
    """Of how many of the `units` a block had best be a multiple."""
    rows = [call.rows for call in calls if call.rows]
    return max(unit // math.gcd(unit, count // units) for count, _, unit in rows)


class _Chain:
    def __init__(self, call: PlannedCall) -> None:
        self.calls, self.uses = [call], _uses(call)
        self.units = call.rows.count if call.rows else 0  # into which all its calls can be cut

    def _meetings(self, other: "_Chain") -> Iterator[tuple[_Use, _Use]]:
        return ((a, b) for a in self.uses for b in other.uses if a.buffer is b.buffer)

    def is_large(self) -> bool:
        return any(use.span and use.span[1] >= LARGE_BYTES for use in self.uses)

    def depends_on(self, other: "_Chain") -> bool:
        return any(a.written or b.written for a, b in self._meetings(other))

    def takes(self, other: "_Chain") -> bool:
        """Add the calls of `other`, if that is right and may save a pass."""
        units, pairs = math.gcd(self.units, other.units), list(self._meetings(other))
        in_step = [bool(a.span) and a.span == b.span for a, b in pairs]
        harmless = (not (a.written or b.written) for a, b in pairs)
        related = any(in_step) or self.units == other.units
        if units < FEWEST_BLOCKS or not related or not all(map(max, in_step, harmless)):
            return False
        if units < 2 * _grain(self.calls + other.calls, units):  # one thread would do it all
            return False
        self.calls, self.uses, self.units = self.calls + other.calls, self.uses + other.uses, units
        return True

    def recut(self) -> list[PlannedCall]:
        """The calls, with a share of one block each. The first stands for the chain."""
        if len(self.calls) == 1:
            return self.calls
        size = sum(length for _, length in {use.span for use in self.uses if use.span})
        units = math.ceil(self.units * min(BLOCK_BYTES / size, 1 / FEWEST_BLOCKS))
        grain = _grain(self.calls, self.units)
        units = math.ceil(units / grain) * grain
        blocks = math.ceil(self.units / units)
        first, *rest = (
            call._replace(arguments=[call.rows.count // self.units * units, *call.arguments[1:]])
            for call in self.calls
            if call.rows
        )
        tasks = min(blocks, max(call.tasks for call in self.calls))
        elastic = any(call.elastic and call.tasks == tasks for call in self.calls)
        first = first._replace(tasks=tasks, blocks=blocks, length=len(self.calls), elastic=elastic)
        return [first, *rest]


def _joins(new: _Chain, latest_first: Sequence[_Chain]) -> bool:
    for earlier in latest_first:
        if earlier.units and earlier.takes(new):
            return True
        if new.depends_on(earlier):
            break
    return False


def _chains(calls: Sequence[PlannedCall]) -> list[_Chain]:
    chains: list[_Chain] = []
    for new in map(_Chain, calls):
        if not (new.is_large() and _joins(new, chains[:-FARTHEST:-1])):
            chains.append(new)
    return chains


def chain(plan: CallPlan) -> None:
    """Rearrange the plan's calls. None moves into or past a loop, or before one that may fail."""
    looped = {number for loop in plan.loops for number in loop.calls}
    ends = (end for loop in plan.loops for end in (loop.calls.start, loop.calls.stop))
    for start, stop in pairwise(sorted({0, plan.safe_from, len(plan.calls), *ends})):
        for calls in () if start in looped else map(_Chain.recut, _chains(plan.calls[start:stop])):
            places = range(start, start := start + len(calls))
            plan.calls[places.start : places.stop] = calls
            if len(calls) > 1:
                arrays = [argument for call in calls for argument in call.arguments]
                plan.loops.append(Loop(places, arrays, calls[0].label))
