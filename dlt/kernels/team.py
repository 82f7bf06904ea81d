"""Runs a list of kernel calls on several threads, without Python.

Each call is cut into tasks by its shapes alone, so results do not depend on who does which.
A thread starts on its own share, whose data is in its cache, then takes what nobody has
claimed. So a thread that loses its core to another process does not hold the others up.
"""

import ctypes
import functools
import os
import platform
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from llvmlite import ir

from dlt.kernels.native import compile_kernel, helper
from dlt.kernels.simd import Lanes, Pointer, address, builder, call, shifted, traced

MOST_TASKS = 64
MOST_THREADS = 8  # a minibatch has too little work for more
SPINS_BEFORE_YIELDING = 200
SPINS_BEFORE_SLEEPING = 5000  # about a millisecond

# Positions on the board that the threads share. Each group has a cache line to itself.
LINE = 16
TICKET, FUNCTION, ARGUMENTS = 0, 1, 2  # the current call; a ticket is serial × 256 + tasks
FINISHED = LINE
RUNNING = 2 * LINE
AWAKE = 3 * LINE  # one per thread
CLAIMS = 4 * LINE  # one line per task: the last ticket under which it was claimed

# A plan's table starts with these, then has CALL_WORDS for each call.
N_CALLS, PATCHES, N_PATCHES, HEADER_WORDS = range(4)
CALL_WORDS = 3  # the function, the position of its arguments, the number of tasks
PATCH_WORDS = 3  # the position of a pointer, the position of its array's address, the offset


@functools.cache
def thread_count() -> int:
    """One per core that the process may use, or OMP_NUM_THREADS if that is lower."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, int(asked) if asked.isdigit() else MOST_THREADS, MOST_THREADS))


@traced
def _read(board: Pointer, at: Lanes) -> Lanes:
    return Lanes(builder().load_atomic((board + at).value, "acquire", 8), "int64")


@traced
def _publish(board: Pointer, at: Lanes, value: Lanes) -> None:
    builder().store_atomic(value.value, (board + at).value, "release", 8)


def _atomic(operation: str) -> Any:
    @traced
    def exchange(board: Pointer, at: Lanes, value: Lanes) -> Lanes:
        word = (board + at).value
        return Lanes(builder().atomic_rmw(operation, word, value.value, "acq_rel"), "int64")

    return exchange


_fetch_add, _fetch_max = _atomic("add"), _atomic("max")


@traced
def _invoke(function: Lanes, arguments: Lanes, task: Lanes) -> None:
    words = ir.IntType(64).as_pointer()
    kernel = ir.FunctionType(ir.VoidType(), [words, ir.IntType(64)]).as_pointer()
    table = builder().inttoptr(arguments.value, words)
    builder().call(builder().inttoptr(function.value, kernel), [table, task.value])


@traced
def _wait(spins: Lanes) -> None:
    with builder().if_else((spins > SPINS_BEFORE_YIELDING).value) as (long, short):
        with long:
            call("sched_yield", ir.IntType(32))
        with short:
            if platform.machine() == "x86_64":
                call("llvm.x86.sse2.pause", ir.VoidType())


@helper
def _take_tasks(board: Any, ticket: int, thread: int, threads: int) -> None:
    tasks = ticket & 255
    own = (thread * tasks + threads - 1) // threads
    for turn in range(tasks):
        task = (own + turn) % tasks
        claim = CLAIMS + LINE * task
        # Once a call is over all its claims hold its ticket, so a latecomer wins none.
        if _read(board, claim) < ticket and _fetch_max(board, claim, ticket) < ticket:
            _invoke(board[FUNCTION], board[ARGUMENTS], task)
            _fetch_add(board, FINISHED, 1)


def _leader() -> Callable[..., None]:
    def lead(repeats: int, table: Any, board: Any, threads: int) -> None:
        for i in range(table[N_PATCHES]):
            patch = shifted(table, table[PATCHES] + PATCH_WORDS * i)
            table[patch[0]] = table[patch[1]] + patch[2]
        for _ in range(repeats):
            for i in range(table[N_CALLS]):
                entry = shifted(table, HEADER_WORDS + CALL_WORDS * i)
                function, arguments, tasks = entry[0], address(shifted(table, entry[1])), entry[2]
                if tasks == 1 or threads == 1:
                    for task in range(tasks):
                        _invoke(function, arguments, task)
                    continue
                board[FUNCTION], board[ARGUMENTS], board[FINISHED] = function, arguments, 0
                ticket = (board[TICKET] | 255) + 1 + tasks
                _publish(board, TICKET, ticket)
                _take_tasks(board, ticket, 0, threads)
                spins = 0
                while _read(board, FINISHED) < tasks:
                    spins += 1
                    _wait(spins)

    return lead


def _follower() -> Callable[..., None]:
    def follow(thread: int, board: Any, threads: int) -> None:
        seen, spins = 0, 0
        while spins < SPINS_BEFORE_SLEEPING or _read(board, RUNNING):
            ticket = _read(board, TICKET)
            if ticket == seen:
                spins += 1
                _wait(spins)
            else:
                _take_tasks(board, ticket, thread, threads)
                seen, spins = ticket, 0
        _publish(board, AWAKE + thread, 0)

    return follow


def _callable(factory: Callable[..., Any], *pointers: str | None) -> Callable[[int, int], None]:
    # ctypes lets go of the interpreter's lock for the length of the call.
    prototype = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
    return prototype(compile_kernel((factory,), pointers).address)


class _Team:
    def __init__(self) -> None:
        words = np.zeros(CLAIMS + LINE * (MOST_TASKS + 1), "int64")
        self.board = words[-words.ctypes.data % (8 * LINE) // 8 :]
        self.lock = threading.Lock()
        self._pool = ThreadPoolExecutor(max(1, thread_count() - 1), "dlt")
        self._arguments = np.array([self.board.ctypes.data, thread_count()])
        self._follow = _callable(_follower, "int64", None)

    def wake(self) -> None:
        for thread in range(1, thread_count()):
            if not self.board[AWAKE + thread]:
                self._pool.submit(self._follow, self._arguments.ctypes.data, thread)
                self.board[AWAKE + thread] = 1


_team = functools.cache(_Team)
os.register_at_fork(after_in_child=_team.cache_clear)  # threads do not survive a fork


class Runner:
    """Runs the calls in a plan's `table`."""

    def __init__(self, table: np.ndarray) -> None:
        self._table = table  # the native code has only its address
        self._lead = _callable(_leader, "int64", "int64", None)
        self._arguments = np.array([table.ctypes.data, 0, 1])
        self._address = self._arguments.ctypes.data

    def alone(self, repeats: int) -> None:
        self._lead(self._address, repeats)

    def together(self, repeats: int) -> None:
        team = _team()
        if team.lock.locked():  # by another Python thread
            return self.alone(repeats)
        with team.lock:
            arguments = np.array([self._arguments[0], team.board.ctypes.data, thread_count()])
            try:
                team.board[RUNNING] = 1
                team.wake()
                self._lead(arguments.ctypes.data, repeats)
            finally:
                team.board[RUNNING] = 0
