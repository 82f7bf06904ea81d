"""Corrections to the kernels that libgpuarray and Theano generate, made as each is compiled.

They were written for cards of a few gigabytes, and work out addresses in 32 bits.
"""

import ctypes
import re
from collections.abc import Callable
from typing import Any

from dlt.engine.gpu import libgpuarray

_WIDER = {"ga_uint": "ga_size", "ga_int": "ga_ssize", "int": "ga_ssize"}

# The gather is launched with its two axes mixed up, so that most threads have nothing to do and
# neighbours read different rows. These number the same threads along each row instead.
_THREAD = "(((ga_size)GID_1 * GDIM_0 + GID_0) * LDIM_1 + LID_1) * LDIM_0 + LID_0"
_THREADS = "(ga_size)GDIM_1 * GDIM_0 * LDIM_1 * LDIM_0"
_PER_ROW = f"min({_THREADS}, max(n1, (ga_size)1))"
_GATHER_THREADS = {
    "idx0": f"({_THREAD}) / {_PER_ROW}",
    "idx1": f"({_THREAD}) % {_PER_ROW}",
    "numThreads0": f"{_THREADS} / {_PER_ROW}",
    "numThreads1": _PER_ROW,
}


def install() -> None:
    """Pass every kernel's source through `edited`."""
    libgpuarray.use_operations(libgpuarray.operations_with(build=_build_edited))


def edited(name: str, source: str) -> str:
    """The source to compile for the kernel `name`."""
    if name == "take1":
        source = _widened(source, r"\b(ga_u?int)(?= \w+[ ,;]|\))")
        for variable, value in _GATHER_THREADS.items():
            source = re.sub(rf"\b{variable} = [^;]*", f"{variable} = {value}", source)
    elif name == "elem":  # the counter, the offsets and the strides; division is faster narrow
        source = _widened(source, r"\b(ga_u?int)(?= i;| \w+_p =|\)\w+_str_)")
    elif name.startswith("kernel_reduce"):
        source = _widened(source, r"\b(int)(?= [a-z]\d? = )")
    return source


def _widened(source: str, types: str) -> str:
    return re.sub(types, lambda narrow: _WIDER[narrow[1]], source)


def _build_edited(build: Callable[..., int], kernel: int, context: int, *arguments: Any) -> int:
    count, parts, lengths, name, *rest = arguments
    source = b"".join(
        ctypes.string_at(parts[i], lengths[i] if lengths and lengths[i] else -1)
        for i in range(count)
    )
    text = ctypes.c_char_p(edited(name.decode(), source.decode()).encode())
    parts = ctypes.pointer(ctypes.cast(text, ctypes.c_void_p))
    return build(kernel, context, 1, parts, None, name, *rest)
