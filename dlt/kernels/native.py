"""Compiles kernels with Numba, and keeps the machine code in Theano's compile cache.

A kernel is a function `(task, *arguments)` whose arguments are pointers and integers. It is
built by a factory, so that tile sizes and formulas are constants to the compiler. All kernels
share one native signature, `void(int64 *arguments, int64 task)`, so a list of calls is plain data.
"""

import functools
import hashlib
import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dlt.engine.repairs import announce_compiling

import theano

Kernel = tuple[Hashable, ...]  # a factory, then its arguments

# Kernels raise no exceptions and allocate nothing.
helper = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)

_lock = threading.Lock()


@functools.cache
def compile_kernel(kernel: Kernel, pointers: tuple[str | None, ...]) -> Any:
    """The `numba.cfunc` for `kernel`. `pointers` has each argument's dtype, None for integers."""
    factory: Any
    factory, *settings = kernel
    digest = hashlib.sha256(repr((settings, pointers, _source_digest())).encode()).hexdigest()
    # Numba's cache goes by name and cannot hash a closure, so each variant gets its own name,
    # and finds its body among its globals.
    body = helper(factory(*settings))
    names = {"__name__": __name__, "body": body, "unpack": _unpacker(pointers)}
    entry = FunctionType(_entry.__code__, names)
    entry.__qualname__ = f"{factory.__name__}_{digest[:24]}"
    with _lock:
        elsewhere = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(Path(theano.config.compiledir, "dlt_kernels"))
        try:
            signature = types.void(types.CPointer(types.int64), types.int64)
            return numba.cfunc(signature, cache=True, error_model="numpy")(entry)
        finally:
            numba.config.CACHE_DIR = elsewhere


def _entry(table: Any, task: int) -> None:
    body(task, *unpack(table))  # type: ignore[name-defined]  # noqa: F821


def _unpacker(pointers: tuple[str | None, ...]) -> Callable[..., Any]:
    kinds = [types.CPointer(numba.from_dtype(np.dtype(d))) if d else types.int64 for d in pointers]
    arguments = types.Tuple(kinds)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        announce_compiling()
        words = [builder.load(cgutils.gep(builder, values[0], i)) for i in range(len(kinds))]
        typed = [
            builder.inttoptr(word, context.get_value_type(kind)) if dtype else word
            for word, kind, dtype in zip(words, kinds, pointers, strict=True)
        ]
        return context.make_tuple(builder, arguments, typed)

    return intrinsic(lambda typing_context, table: (arguments(table), generate))


@functools.cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
