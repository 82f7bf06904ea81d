"""Repairs, in memory only, for what has changed around Theano since its last release."""

import functools
import logging
import sys
import warnings
from typing import Any

import numpy as np


def before_import() -> None:
    vars(np).update(bool=bool, complex=complex)  # aliases that NumPy 1.24 removed
    if sys.version_info >= (3, 11):
        # Scan's C helper no longer compiles. Without it, scan uses its Python loop.
        sys.modules["theano.scan_module.scan_perform_ext"] = None  # type: ignore[assignment]
    # These tell of a missing compiler; `after_import` says so once, with the remedy.
    logging.getLogger("theano.configdefaults").setLevel(logging.ERROR)


def after_import() -> None:
    import theano
    from theano.gof.cmodule import GCC_compiler

    warnings.filterwarnings("ignore", category=DeprecationWarning, module=r"theano\.")
    warnings.filterwarnings("ignore", message="pkg_resources is deprecated")
    logging.getLogger("theano.gof.compilelock").setLevel(logging.WARNING)
    if not theano.config.cxx:
        print(
            "dlt: Theano has no C++ compiler, so whatever dlt's own kernels do not cover runs "
            "in slow Python. Install g++ to cure that.",
            file=sys.stderr,
        )

    compile_c = GCC_compiler.compile_str

    def announce_and_compile(*args: Any, **kwargs: Any) -> Any:
        announce_compiling()
        return compile_c(*args, **kwargs)

    GCC_compiler.compile_str = staticmethod(announce_and_compile)


@functools.cache
def announce_compiling() -> None:
    """Explain, once per process, the pause that an empty compile cache causes."""
    print("dlt: compiling; later runs take the result from the cache.", file=sys.stderr)
