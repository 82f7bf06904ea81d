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
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir

from dlt.engine import cache
from dlt.engine.locks import compiling
from dlt.engine.repairs import announce_compiling
from dlt.kernels import llvm
from dlt.kernels.compilers import object_codes
from dlt.kernels.processor import CPU, PROCESSOR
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


class Code:
    """The machine code of `kernel`, for arguments of that `form`. See `load`."""

    def __init__(self, kernel: Kernel, form: tuple) -> None:
        function, *settings = self.kernel = kernel
        self.form = form
        identity = function.__module__, function.__name__, settings, form, platform_key()
        digest = hashlib.sha256(repr(identity).encode()).hexdigest()
        self.name = f"{function.__name__}_{digest[:32]}"

    @property
    def address(self) -> int:
        return _addresses[self.name]

    def source(self) -> str:
        announce_compiling()
        module = ir.Module(self.name)
        _trace(ir.Function(module, KERNEL_TYPE, self.name), self.kernel, self.form)
        return llvm.source(module, PROCESSOR)


code_of = functools.cache(Code)


def load(codes: Iterable[Code]) -> None:
    """Give them their addresses. Those that the cache lacks are compiled side by side."""
    if not (wanted := {code.name: code for code in codes if code.name not in _addresses}):
        return
    with compiling:
        stored = {name: cache.read(name) or b"" for name in wanted if name not in _addresses}
        missing = [name for name, machine_code in stored.items() if not machine_code]
        compiled = object_codes(wanted[name].source() for name in missing)
        for name, machine_code in zip(missing, compiled, strict=True):
            cache.write(name, machine_code)
            stored[name] = machine_code
        for name, machine_code in stored.items():
            _addresses[name] = llvm.load(machine_code, name, PROCESSOR)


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
    return digest, llvm.VERSION, PROCESSOR, CPU, np.__version__


def bound(kernel: Kernel, **arguments: Any) -> "functools.partial[int]":
    """`kernel` as a Python function of its task. It lets go of the interpreter's lock."""
    form, leaves = flatten(arguments)
    numbers = [x.ctypes.data if isinstance(x, np.ndarray) else x for x in leaves]
    words: Any = (ctypes.c_int64 * len(numbers))(*numbers)
    words.kept_alive = leaves
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)
    load([code := code_of(kernel, form)])
    return functools.partial(prototype(code.address), words)
