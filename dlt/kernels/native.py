"""Turns kernels into machine code, and caches it.

A kernel is a function `(*settings, task, **arguments)`, traced as `simd` describes. Its settings,
such as tile sizes and formulas, are constants to the compiler. Its arguments are arrays, integers
and tuples of these, named or not, and reach it as `Pointer`s and `Lanes` in the same tuples.
All kernels have one native signature, `int64(int64 *words, int64 task)`, so a list of calls is
plain data. They return zero unless they `finish` with another number.
"""

import ctypes
import functools
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir

from dlt.engine import cache
from dlt.engine.locks import compiling
from dlt.engine.repairs import announce_compiling
from dlt.kernels import llvm
from dlt.kernels.simd import KERNEL_TYPE, Lanes, Pointer, tracing

Kernel = tuple[Any, ...]  # a function, then its settings
Arguments = dict[str, Any]

_addresses: dict[str, int] = {}


def flatten(arguments: Arguments) -> tuple[tuple, list[Any]]:
    """The form of `arguments`, which decides the code, and their arrays and integers in order."""
    leaves: list[Any] = []
    return tuple((name, _form(value, leaves)) for name, value in arguments.items()), leaves


def _form(value: Any, leaves: list[Any]) -> Any:
    if isinstance(value, tuple):
        return type(value), *(_form(part, leaves) for part in value)
    leaves.append(value)
    return value.dtype.str if isinstance(value, np.ndarray) else None


def _rebuilt(form: Any, words: Iterator[Lanes]) -> Any:
    if not isinstance(form, tuple):
        return Pointer.at(next(words), form) if form else next(words)
    kind, *parts = form
    values = [_rebuilt(part, words) for part in parts]
    return tuple(values) if kind is tuple else kind(*values)


@functools.cache
def address_of(kernel: Kernel, form: tuple) -> int:
    """Where the machine code is of `kernel`, for arguments of that `form`."""
    function, *settings = kernel
    with compiling:
        identity = function.__module__, function.__name__, settings, form, platform_key()
        name = f"{function.__name__}_{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"
        if name not in _addresses:
            _addresses[name] = llvm.load(cache.read(name) or _compile(name, kernel, form), name)
        return _addresses[name]


def _compile(name: str, kernel: Kernel, form: tuple) -> bytes:
    announce_compiling()
    module = ir.Module(name)
    _trace(ir.Function(module, KERNEL_TYPE, name), kernel, form)
    cache.write(name, code := llvm.object_code(module))
    return code


def _trace(native: ir.Function, kernel: Kernel, form: tuple) -> None:
    function, *settings = kernel
    with tracing(native):
        table = Pointer(native.args[0], "int64")
        words = ((table + place).load() for place in range(2**16))
        arguments = {name: _rebuilt(part, words) for name, part in form}
        function(*settings, Lanes(native.args[1], "int64"), **arguments)


@functools.cache
def platform_key() -> tuple[Any, ...]:
    """What else the code depends on. With the processor here, hosts can share a cache."""
    package = Path(__file__).parent.parent
    sources = sorted(
        path for part in ("engine", "kernels") for path in (package / part).glob("*.py")
    )
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return digest, llvm.TARGET, np.__version__


def bound(kernel: Kernel, **arguments: Any) -> "functools.partial[int]":
    """`kernel` as a Python function of its task. It lets go of the interpreter's lock."""
    form, leaves = flatten(arguments)
    numbers = [x.ctypes.data if isinstance(x, np.ndarray) else x for x in leaves]
    words: Any = (ctypes.c_int64 * len(numbers))(*numbers)
    words.kept_alive = leaves
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)
    return functools.partial(prototype(address_of(kernel, form)), words)
