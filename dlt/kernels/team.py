"""Runs a list of kernel calls on several threads, without Python.

Each call is cut into tasks by its shapes alone, so results do not depend on who does which.
A thread starts on its own share, whose data is in its cache, then takes what nobody has
claimed. So a thread that loses its core to another process does not hold the others up.
"""

import functools
import os
import platform
import queue
import threading
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from dlt.kernels.balance import Bounds, part_of
from dlt.kernels.cores import thread_count
from dlt.kernels.native import bound
from dlt.kernels.simd import (
    Lanes,
    Pointer,
    Register,
    as_long_as,
    builder,
    call,
    finish,
    loop,
    run_kernel,
    when,
    where,
    word,
)

MOST_TASKS = 64
JUMPS = 2**32
SPINS_BEFORE_YIELDING = 200
LEADERS_PATIENCE = 20_000  # spins; without its core nothing moves, and it is slow to get it back
SPINS_BEFORE_SLEEPING = 5000  # about a millisecond

# Positions on the board that the threads share. Each group has a cache line to itself.
LINE = 16
TICKET, CALL = 0, 1  # the current call; a ticket is serial × 256 + tasks
SHIFTS = 2  # of `Bounds`
FINISHED, LAST = LINE, LINE + 1  # how many tasks are, and which was last
RUNNING = 2 * LINE
AWAKE = 3 * LINE  # one per thread
CLAIMS = 4 * LINE  # one line per task: the last ticket under which it was claimed


class Call(NamedTuple):
    """A row in the list of calls.

    A call of one task may return a number. If positive, it stops the run and is its result.
    If it comes from `jump`, the run goes on at another call.
    """

    function: Any
    arguments: Any  # an address
    tasks: Any
    blocks: Any  # that the tasks share
    length: Any  # the calls from this one on that take turns on each block
    elastic: Any  # whether its kernel follows `Bounds`


class Order(NamedTuple):
    """What to run: the calls from `first` up to `stop`, `repeats` times."""

    first: Any
    stop: Any
    repeats: Any
    threads: Any
    board: Any  # an address


def jump(calls: Lanes | int) -> Lanes:
    """What a call returns to move on by that many `calls`, or back."""
    return word(calls) - JUMPS


def _read(at: Pointer) -> Lanes:
    return Lanes(builder().load_atomic(at.value, "acquire", 8), "int64")


def _publish(at: Pointer, value: Lanes | int) -> None:
    builder().store_atomic(word(value).value, at.value, "release", 8)


def _fetch_and(operation: str, at: Pointer, value: Lanes | int) -> Lanes:
    return Lanes(builder().atomic_rmw(operation, at.value, word(value).value, "acq_rel"), "int64")


def _call_at(row: Pointer) -> Call:
    return Call(*(row[i] for i in range(len(Call._fields))))


def _perform(row: Pointer, task: Lanes) -> Lanes:
    first, result = _call_at(row), Register(0)
    chained = first.length > 1  # dividing takes longer than the smallest calls
    start, stop = Register(task), Register(task + 1)
    with when(chained):
        for end, block in zip((start, stop), part_of(task, first.tasks, first.blocks), strict=True):
            end.set(block)
    with loop(start.get(), stop.get()) as block, loop(0, first.length) as number:
        call = _call_at(row + number * len(Call._fields))
        result.set(run_kernel(call.function, Pointer.at(call.arguments, "int64"), block))
    return result.get()


def _wait(spins: Register, patience: int) -> None:
    spins.set(spins.get() + 1)
    with builder().if_else((spins.get() > patience).value) as (long, short):
        with long:
            call("SwitchToThread" if os.name == "nt" else "sched_yield", ir.IntType(32))
        with short:
            if platform.machine() == "x86_64":
                call("llvm.x86.sse2.pause", ir.VoidType())


def _take_tasks(board: Pointer, ticket: Lanes, thread: Lanes, threads: Lanes) -> None:
    tasks = ticket & 255
    own = (thread * tasks + threads - 1) // threads
    count = ((thread + 1) * tasks + threads - 1) // threads - own
    with loop(0, tasks) as turn:
        # Others' tasks are taken from the back, so that their owners can go on in order.
        task = where(turn < count, own + turn, own + tasks + count - 1 - turn) % tasks
        claim = board + CLAIMS + task * LINE
        # Once a call is over all its claims hold its ticket, so a latecomer wins none.
        with when(_read(claim) < ticket), when(_fetch_and("max", claim, ticket) < ticket):
            row, stretched = Pointer.at(board[CALL], "int64"), Register(task)
            with when(elastic := _call_at(row).elastic > 0):
                stretched.set(Bounds(board + SHIFTS, threads).stretched(task, tasks))
            _perform(row, stretched.get())
            with when(elastic):
                board[LAST] = task
            _fetch_and("add", board + FINISHED, 1)


def lead(calls: Pointer, order: Order) -> None:
    """Carry out `order`, as part of a kernel."""
    order = Order(*map(word, order))
    board = Pointer.at(order.board, "int64")
    with loop(0, order.repeats):
        place = Register(order.first)
        with as_long_as(lambda: place.get() < order.stop):
            row = calls + place.get() * len(Call._fields)
            _, _, tasks, _, length, elastic = _call_at(row)
            result, alone = Register(0), tasks.equals(1) | order.threads.equals(1)
            with when(alone), loop(0, tasks) as task:
                result.set(_perform(row, task))
            with when(~alone):
                board[CALL], board[FINISHED] = row.address(), 0
                ticket = (board[TICKET] | 255) + 1 + tasks
                _publish(board + TICKET, ticket)
                _take_tasks(board, ticket, word(0), order.threads)
                spins = Register(0)
                with as_long_as(lambda: _read(board + FINISHED) < tasks):
                    _wait(spins, LEADERS_PATIENCE)
                with when(elastic > 0):
                    Bounds(board + SHIFTS, order.threads).relieve(board[LAST], tasks)
            finish(result.get() > 0, result.get())
            place.set(place.get() + where(result.get() < 0, result.get() + JUMPS, length))


def _follow(thread: Lanes, board: Pointer, threads: Lanes) -> None:
    seen, spins = Register(0), Register(0)
    with as_long_as(lambda: (spins.get() < SPINS_BEFORE_SLEEPING) | (_read(board + RUNNING) > 0)):
        ticket = _read(board + TICKET)
        with builder().if_else(ticket.equals(seen.get()).value) as (idle, called):
            with idle:
                _wait(spins, SPINS_BEFORE_YIELDING)
            with called:
                _take_tasks(board, ticket, thread, threads)
                seen.set(ticket)
                spins.set(0)
    _publish(board + AWAKE + thread, 0)


class Team:
    """The other threads. They are daemons, so they serve for as long as any thread calls."""

    def __init__(self) -> None:
        words = np.zeros(CLAIMS + LINE * (MOST_TASKS + 1), "int64")
        board = words[-words.ctypes.data % (8 * LINE) // 8 :]
        self.address, self.size = board.ctypes.data, thread_count()
        self.lock = threading.Lock()  # held by the Python thread that the team works for
        self._board = board.data
        self._follow = bound((_follow,), board=board, threads=self.size)
        self._summons: queue.SimpleQueue[int] = queue.SimpleQueue()
        for _ in range(1, self.size):
            threading.Thread(target=self._serve, name="dlt", daemon=True).start()

    def _serve(self) -> None:
        while True:
            self._follow(self._summons.get())

    def wake(self) -> None:
        self._board[RUNNING] = 1
        for thread in range(1, self.size):
            if not self._board[AWAKE + thread]:
                self._board[AWAKE + thread] = 1
                self._summons.put(thread)

    def dismiss(self) -> None:
        self._board[RUNNING] = 0


the_team = functools.cache(Team)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=the_team.cache_clear)  # threads do not survive a fork
