"""Record the kernels that pygpu launches as a CUDA graph, and launch that graph again."""

import ctypes
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_size_t, c_ulonglong, c_void_p
from typing import Any

from dlt.engine.gpu.cuda import driver, gpuarray_library

_RELAXED = 2  # CU_STREAM_CAPTURE_MODE_RELAXED, which lets pygpu grow its pool of memory
_REPLACE = 1  # CU_STREAM_SET_CAPTURE_DEPENDENCIES


class CudaGraph:
    """A graph on the stream of a pygpu context. Its kernels are known by their handles."""

    def __init__(self, context: Any) -> None:
        self._context = context
        extension = gpuarray_library().gpuarray_get_extension
        extension.restype = c_void_p
        get_stream = ctypes.CFUNCTYPE(c_void_p, c_void_p)(extension(b"cuda_get_stream"))
        self._stream = c_void_p(get_stream(context.ptr))
        self._executable = c_void_p()
        weakref.finalize(self, _unload, self._executable)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Inside this block kernels do not run: they become the graph's new content."""
        graph = c_void_p()
        with self._context:
            driver("cuStreamBeginCapture_v2", self._stream, _RELAXED)
            try:
                yield
            finally:
                driver("cuStreamEndCapture", self._stream, byref(graph))
            try:
                self._load(graph)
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
        kernels = sorted(kernels)
        handles, count = (c_void_p * len(kernels))(*kernels), c_size_t(len(kernels))
        driver("cuStreamUpdateCaptureDependencies", self._stream, handles, count, _REPLACE)

    def launch(self, times: int) -> None:
        """Queue the graph `times` times, without waiting for the device."""
        with self._context:
            for _ in range(times):
                driver("cuGraphLaunch", self._executable, self._stream)

    def _load(self, graph: c_void_p) -> None:
        _unload(self._executable)
        driver("cuGraphInstantiateWithFlags", byref(self._executable), graph, c_ulonglong(0))


def _unload(executable: c_void_p) -> None:
    if executable:
        driver("cuGraphExecDestroy", executable)
        executable.value = None
