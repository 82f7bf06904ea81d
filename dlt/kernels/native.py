"""Compiles kernels with Numba, and keeps the machine code in Theano's compile cache.

A kernel is a function `(task, *arguments)` whose arguments are pointers and integers. It is
built by a factory, so that tile sizes and formulas are constants to the compiler. All kernels
share one native signature, `void(int64 *arguments, int64 task)`, so a list of calls is plain data.
"""

import functools
import hashlib
import itertools
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from dlt.engine.repairs import announce_compiling

import theano

Kernel = tuple[Any, ...]  # a factory, then its arguments
SIGNATURE = (types.CPointer(types.int64), types.int64), types.void

# Kernels raise no exceptions and allocate nothing.
helper = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import its whole library, which is slow and no kernel needs.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@functools.cache
def compile_kernel(kernel: Kernel, pointers: tuple[str | None, ...]) -> CFunc:
    """`kernel` as machine code. `pointers` has each argument's dtype, or None for an integer."""
    factory, *settings = kernel
    names = [getattr(part, "__name__", part) for part in kernel]
    digest = hashlib.sha256(repr((names, pointers, _source_digest())).encode()).hexdigest()
    # Numba's cache goes by name and cannot hash a closure, so each variant gets its own name,
    # and finds its body among its globals.
    scope = {
        "__name__": __name__,
        "body": helper(factory(*settings)),
        "unpack": _unpacker(pointers),
    }
    entry = FunctionType(_entry.__code__, scope)
    entry.__qualname__ = f"{factory.__name__}_{digest[:24]}"
    compiled = CFunc(entry, SIGNATURE, locals={}, options={"error_model": "numpy"})
    with global_compiler_lock:
        elsewhere = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(Path(theano.config.compiledir, "dlt_kernels"))
        try:
            compiled._cache = _Cache(entry)
        finally:
            numba.config.CACHE_DIR = elsewhere
        # Numba tells closures' symbols apart by a counter. Left to start at 1 in each process,
        # it would give two cached kernels the same symbol, and one would run the other's code.
        FunctionIdentity._unique_ids = itertools.count(int(digest[:15], 16))
        compiled.compile()
    return compiled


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
