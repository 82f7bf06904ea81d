"""Draws a run's pictures on two cores, from a process that loads Matplotlib during training."""

import io
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from dlt.compiler import compile_graph
from dlt.engine.device import on_cpu
from dlt.engine.repairs import announce_compiling

import theano.tensor as T

# Given a finished run's folder and result, a function to draw each picture that it lacks.
Pictures = Callable[[Path, dict[str, Any]], list[Callable[[], None]]]


@contextmanager
def painter(pictures: Pictures) -> Iterator[Callable[[Path, dict[str, Any]], None]]:
    """A function that draws the `pictures` of a run. Enter before the run's folder is locked."""

    def draw_here(folder: Path, result: dict[str, Any]) -> None:
        _draw(pictures(folder, result))

    # A fork is safe only on Linux, and only without a GPU or other threads.
    forks = sys.platform == "linux" and on_cpu() and threading.active_count() == 1
    if not forks or len(os.sched_getaffinity(0)) == 1:
        yield draw_here
        return
    theirs, ours = multiprocessing.Pipe(duplex=False)
    process = _start(_serve, pictures, theirs, ours)
    theirs.close()

    def draw_there(folder: Path, result: dict[str, Any]) -> None:
        with suppress(BrokenPipeError):
            ours.send((folder, result))
        process.join()
        if process.exitcode:  # whatever went wrong there is raised here
            draw_here(folder, result)

    try:
        yield draw_there
    finally:
        ours.close()
        process.join()


def _serve(pictures: Pictures, theirs: Connection, ours: Connection) -> None:
    ours.close()  # so that the pipe ends with the run, even if that is killed
    from dlt import plots

    with redirect_stderr(io.StringIO()):  # it is said once, and would come after the run's report
        announce_compiling()
    # These load the fonts, the renderer and the kernels.
    plots.save(io.BytesIO(), lambda ax: ax)
    compile_graph([], [T.zeros([1])])
    missing = pictures(*theirs.recv())
    second = _start(_draw, missing[: len(missing) // 2])
    _draw(missing[len(missing) // 2 :])
    second.join()
    sys.exit(second.exitcode)


def _draw(pictures: list[Callable[[], None]]) -> None:
    for draw in pictures:
        draw()


def _start(task: Callable[..., None], *arguments: Any) -> multiprocessing.process.BaseProcess:
    def quietly() -> None:
        with suppress(Exception, KeyboardInterrupt):
            return task(*arguments)
        sys.exit(1)

    process = multiprocessing.get_context("fork").Process(target=quietly)
    process.start()
    return process
