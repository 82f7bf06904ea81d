"""Compiles kernels on all cores. llvmlite admits one thread at a time, so that takes processes."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import PriorityQueue
from typing import Any

import llvmlite

from dlt.kernels import llvm
from dlt.kernels.cores import thread_count
from dlt.kernels.processor import PROCESSOR

WORTH_A_PROCESS = 50_000  # characters of source, which take longer than Python does to start
SERVE = "import sys; sys.path += sys.argv[1:]; import llvm; llvm.serve()"


class _Backlog:
    """Sources that wait for a compiler. The longest go first, so that all end together."""

    def __init__(self) -> None:
        self.sources: list[str] = []
        self.codes: dict[str, bytes] = {}
        self._waiting: PriorityQueue[tuple[int, str]] = PriorityQueue()

    def add(self, source: str) -> None:
        self.sources.append(source)
        self._waiting.put((-len(source), source))

    def close(self) -> None:
        self._waiting.put((0, ""))

    def work_off(self, object_code: Callable[[str, llvm.Processor], bytes]) -> None:
        while source := self._waiting.get()[1]:
            self.codes[source] = object_code(source, PROCESSOR)
        self.close()  # for the next compiler to find

    def processes_wanted(self) -> int:
        lengths = list(map(len, self.sources))
        return min((sum(lengths) - max(lengths)) // WORTH_A_PROCESS, thread_count() - 1)


@contextmanager
def _helping(backlog: _Backlog) -> Iterator[None]:
    """Meanwhile, another Python takes sources from the `backlog`."""
    folders = Path(llvm.__file__).parent, Path(llvmlite.__file__).parent.parent
    streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-I", "-S", "-c", SERVE, *map(str, folders)]
    process: Any = subprocess.Popen(command, stderr=subprocess.DEVNULL, **streams)

    def object_code(*arguments: Any) -> bytes:
        pickle.dump(arguments, process.stdin)
        process.stdin.flush()
        return bytes(pickle.load(process.stdout))

    def feed() -> None:
        with suppress(Exception), process:  # what it leaves undone is done here afterwards
            backlog.work_off(object_code)

    thread = threading.Thread(target=feed, name="dlt compiler", daemon=True)
    thread.start()
    try:
        yield
    except BaseException:
        process.kill()
        raise
    finally:
        backlog.close()
        thread.join()


def object_codes(sources: Iterable[str]) -> list[bytes]:
    """`llvm.object_code` of each. Compiling begins while `sources` is still being drawn from."""
    backlog, helpers = _Backlog(), 0
    # Where Python is embedded, the executable is the application's.
    may_start = Path(sys.executable or "").name.lower().startswith("python")
    with ExitStack() as stack:
        for source in sources:
            backlog.add(source)
            if may_start and helpers < backlog.processes_wanted():
                helpers += 1
                with suppress(OSError, RuntimeError):  # no more processes or threads are allowed
                    stack.enter_context(_helping(backlog))
        backlog.close()
        backlog.work_off(llvm.object_code)
    return [backlog.codes.get(x) or llvm.object_code(x, PROCESSOR) for x in backlog.sources]
