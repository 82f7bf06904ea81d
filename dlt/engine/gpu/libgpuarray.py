"""The private parts of libgpuarray 0.7.6 that dlt reaches. No later release exists."""

import _thread
import ctypes
import functools
import threading
from collections.abc import Callable, Sequence
from ctypes import (
    CFUNCTYPE,
    POINTER,
    PYFUNCTYPE,
    byref,
    c_char_p,
    c_int,
    c_size_t,
    c_uint,
    c_void_p,
)
from typing import Any

from dlt.engine.gpu.cuda import gpuarray_library

import pygpu
import theano

REFUSED = 5  # GA_UNSUPPORTED_ERROR
_ERROR_BUFFER = 8  # GA_CTX_PROP_ERRBUF
_BUFFER_FIELD = object.__basicsize__ + 8  # in pygpu's PyGpuArrayObject, after Cython's own pointer

# A context starts with a pointer to a table of functions, through which all its work passes.
# These are their places in the table, and their types, the result's first.
_TABLE_LENGTH = 21
_SOURCE = (c_uint, POINTER(c_void_p), POINTER(c_size_t))  # how many parts, where and how long
_OPERATIONS: dict[str, tuple[int, tuple[Any, ...]]] = {
    "allocate": (4, (c_void_p, c_void_p, c_size_t, c_void_p, c_int)),
    "move": (8, (c_int, c_void_p, c_size_t, c_void_p, c_size_t, c_size_t)),
    "read": (9, (c_int, c_void_p, c_void_p, c_size_t, c_size_t)),
    "write": (10, (c_int, c_void_p, c_size_t, c_void_p, c_size_t)),
    "fill": (11, (c_int, c_void_p, c_size_t, c_int)),
    "build": (
        12,
        (c_int, c_void_p, c_void_p, *_SOURCE, c_char_p, c_uint, c_void_p, c_int, c_void_p),
    ),
    "launch": (16, (c_int, c_void_p, c_uint, c_void_p, c_void_p, c_size_t, c_void_p)),
    "wait": (17, (c_int, c_void_p)),
}
_known_to_c: list[Any] = []  # which holds no references


def context() -> Any:
    """The pygpu context that Theano opened."""
    return theano.gpuarray.get_context(None)


def stream() -> c_void_p:
    """The one CUDA stream on which the context works."""
    extension = gpuarray_library().gpuarray_get_extension
    extension.restype = c_void_p
    return c_void_p(CFUNCTYPE(c_void_p, c_void_p)(extension(b"cuda_get_stream"))(context().ptr))


def cublas_handle() -> c_void_p:
    """The context's fourth pointer leads to it."""
    return _pointers()[3].contents


@functools.cache
def error_flag() -> Any:
    """The array of one int32 that a kernel sets when it meets an index out of range."""
    buffer = c_void_p()
    gpuarray_library().gpucontext_property(c_void_p(context().ptr), _ERROR_BUFFER, byref(buffer))
    return hold(buffer.value)


def buffer_of(array: Any) -> int:
    """The handle of the block of memory in which `array` lies, which its views share."""
    return c_size_t.from_address(id(array) + _BUFFER_FIELD).value


def hold(buffer: int | None) -> Any:
    """An array whose life keeps `buffer` from being used again."""
    return pygpu.gpuarray.from_gpudata(buffer, 0, "int32", (1,), context())


def strided(array: Any, shape: Sequence[int], strides: Sequence[int]) -> Any:
    """As NumPy's `as_strided`."""
    return pygpu.gpuarray.from_gpudata(
        buffer_of(array), array.offset, array.dtype, shape, array.context, strides
    )


def operations_with(**replacements: Callable[..., Any]) -> Any:
    """The current table, but for operations done by `replacement(original, *arguments)`."""
    table: Any = (c_void_p * _TABLE_LENGTH)(*_pointers()[0][:_TABLE_LENGTH])
    for name, replacement in replacements.items():
        place, signature = _OPERATIONS[name]
        # pygpu lets other threads run while it waits; the GIL guards its pool of memory otherwise.
        calling = CFUNCTYPE if name in ("read", "write", "wait") else PYFUNCTYPE
        call = functools.partial(replacement, calling(*signature)(table[place]))
        callback = CFUNCTYPE(*signature)(_uninterrupted(call))
        table[place] = ctypes.cast(callback, c_void_p)
        _known_to_c.extend([table, callback])
    return table


def use_operations(table: Any) -> Any:
    """Make `table` the current one, and return the one that was."""
    former = ctypes.cast(ctypes.addressof(_pointers()[0].contents), POINTER(c_void_p))
    _pointers()[0] = ctypes.cast(table, POINTER(c_void_p))
    return former


def _uninterrupted(call: Callable[..., Any]) -> Callable[..., Any]:
    """C cannot pass an exception on, so Ctrl-C is put off until Python has control again."""

    def complete(*arguments: Any) -> Any:
        try:
            return call(*arguments)
        except KeyboardInterrupt:
            threading.Timer(0.1, _thread.interrupt_main).start()
            return complete(*arguments)

    return complete


def _pointers() -> Any:
    return ctypes.cast(context().ptr, POINTER(POINTER(c_void_p)))
