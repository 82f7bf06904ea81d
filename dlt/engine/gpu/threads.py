"""Lets any thread use the GPU, one at a time.

All share one stream, so without turns a thread's kernels could land in another's CUDA graph.
"""

import functools
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from ctypes import byref, c_void_p
from typing import Any

from dlt.engine.gpu import libgpuarray
from dlt.engine.gpu.cuda import driver

from theano.compile.function_module import Function

_cuda_context = c_void_p()
_lock = threading.RLock()
_this_thread = threading.local()


def turn() -> AbstractContextManager[Any]:
    """Inside `with turn():` this thread has the device to itself. Such blocks may nest."""
    if not hasattr(_this_thread, "has_context"):
        driver("cuCtxSetCurrent", _cuda_context)
        _this_thread.has_context = True
    return _lock


def in_turn(operation: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Call `operation` with the device to this thread."""
    with turn():
        return operation(*arguments, **keywords)


def share_the_device() -> None:
    """Make Theano's functions, and pygpu's allocations and transfers, take turns."""
    # libgpuarray counts entries to the context for all threads together, and loses count. So
    # enter for good, and give each thread the context when it first comes.
    libgpuarray.context().__enter__()
    driver("cuCtxGetCurrent", byref(_cuda_context))
    guarded = dict.fromkeys(["allocate", "read", "write", "wait", "build"], in_turn)
    libgpuarray.use_operations(libgpuarray.operations_with(**guarded))
    call = Function.__call__

    @functools.wraps(call)
    def call_in_turn(*arguments: Any, **keywords: Any) -> Any:
        return in_turn(call, *arguments, **keywords)

    Function.__call__ = call_in_turn
