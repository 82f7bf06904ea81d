"""Record the kernels that pygpu launches as a CUDA graph, and launch that graph again."""

import ctypes
import functools
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_size_t, c_ulonglong, c_void_p
from typing import Any

import numpy as np

from dlt.engine.gpu import libgpuarray
from dlt.engine.gpu.cuda import driver
from dlt.engine.gpu.threads import in_turn, turn

_RELAXED = 2  # CU_STREAM_CAPTURE_MODE_RELAXED, which lets pygpu grow its pool of memory
_REPLACE = 1  # CU_STREAM_SET_CAPTURE_DEPENDENCIES

_being_recorded: list["CudaGraph"] = []  # at most one


class CudaGraph:
    """A graph on pygpu's stream. Its kernels are known by their handles.

    A graph holds addresses, so it keeps all the memory that was allocated while it was recorded.
    """

    def __init__(self) -> None:
        self.bytes_held = 0
        self._buffers: list[Any] = []
        self._checks_indices = False
        self._stream = libgpuarray.stream()
        self._executable = c_void_p()
        # At exit the driver may have gone already.
        weakref.finalize(self, _unload, self._executable).atexit = False

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Inside this block kernels do not run: they become the graph. Transfers fail."""
        graph = c_void_p()
        with turn():
            ordinary = libgpuarray.use_operations(_operations_for_recording())
            try:
                _being_recorded[:] = [self]
                driver("cuStreamBeginCapture_v2", self._stream, _RELAXED)
                yield
            finally:
                _being_recorded.clear()
                libgpuarray.use_operations(ordinary)
                driver("cuStreamEndCapture", self._stream, byref(graph))
            try:
                executable = byref(self._executable)
                driver("cuGraphInstantiateWithFlags", executable, graph, c_ulonglong(0))
            finally:
                driver("cuGraphDestroy", graph)

    def last_kernels(self) -> set[int]:
        """The kernels that the next recorded one would wait for."""
        status, count, handles = ctypes.c_int(), c_size_t(), ctypes.POINTER(c_void_p)()
        answers = byref(status), None, None, byref(handles), byref(count)
        driver("cuStreamGetCaptureInfo_v2", self._stream, *answers)
        return set(handles[: count.value])

    def wait_for(self, kernels: Iterable[int]) -> None:
        """Make the next recorded kernel wait for these, and no others."""
        kernels = list(kernels)
        handles, count = (c_void_p * len(kernels))(*kernels), c_size_t(len(kernels))
        driver("cuStreamUpdateCaptureDependencies", self._stream, handles, count, _REPLACE)

    def launch(self, times: int) -> None:
        """Queue the graph `times` times, without waiting for the device."""
        for _ in range(times):
            driver("cuGraphLaunch", self._executable, self._stream)

    def check_indices(self) -> None:
        """Raise if a launch met an index out of range. An ordinary call asks after each kernel."""
        if self._checks_indices and np.asarray(flag := libgpuarray.error_flag()).any():
            flag.write(np.zeros(1, flag.dtype))
            raise IndexError("Index out of bounds.")


def keep_for_replays(array: Any) -> None:
    """If a graph is being recorded, have it keep `array`, which is older than the recording."""
    for graph in _being_recorded:
        graph._buffers.append(array)


def _unload(executable: c_void_p) -> None:
    if executable:
        in_turn(driver, "cuGraphExecDestroy", executable)


@functools.cache
def _operations_for_recording() -> Any:
    """Each of these first waits for its turn, so only the recording thread finds a graph."""
    error_flag = libgpuarray.buffer_of(libgpuarray.error_flag())

    def allocate(original: Callable[..., int], context: int, size: int, *rest: Any) -> int:
        buffer = original(context, size, *rest)
        for graph in _being_recorded if buffer else []:
            graph._buffers.append(libgpuarray.hold(buffer))
            graph.bytes_held += size
        return buffer

    def read(original: Callable[..., int], host: int, buffer: int, offset: int, size: int) -> int:
        if _being_recorded and buffer == error_flag:
            _being_recorded[0]._checks_indices = True
            ctypes.memset(host, 0, size)
            return 0
        return refuse(original, host, buffer, offset, size)

    def refuse(original: Callable[..., int], *arguments: Any) -> int:
        return libgpuarray.REFUSED if _being_recorded else original(*arguments)

    changed: dict[str, Any] = {"allocate": allocate, "read": read, "write": refuse, "wait": refuse}
    return libgpuarray.operations_with(
        **{name: functools.partial(in_turn, operation) for name, operation in changed.items()},
        **dict.fromkeys(["move", "fill", "launch"], in_turn),
    )
