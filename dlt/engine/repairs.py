"""Repairs, in memory only, for what has changed around Theano since its last release."""

import functools
import logging
import sys
import warnings
from typing import Any


def before_import() -> None:
    if sys.version_info >= (3, 11):
        # Scan's C helper no longer compiles. Without it, scan uses its Python loop.
        sys.modules["theano.scan_module.scan_perform_ext"] = None  # type: ignore[assignment]
    # This loads NumPy's testing tools, only to find that the test runner nose is gone.
    sys.modules["theano.tests.main"] = None  # type: ignore[assignment]
    # These tell of a missing compiler or BLAS, which dlt's kernels do without.
    for name in ("theano.configdefaults", "theano.tensor.blas"):
        logging.getLogger(name).setLevel(logging.ERROR)


def after_import() -> None:
    from dlt.engine import convolution, newer_numpy, pooling

    import theano
    from theano.gof.cmodule import GCC_compiler

    warnings.filterwarnings("ignore", category=DeprecationWarning, module=r"theano\.|.*stand_ins")
    logging.getLogger("theano.gof.compilelock").setLevel(logging.WARNING)
    pooling.replace_python_code()
    if not theano.config.cxx:
        convolution.run_in_numpy()
        linkers = theano.compile.mode.predefined_linkers
        linkers.update(cvm=linkers["vm"], cvm_nogc=linkers["vm_nogc"])  # the same, in Python
    newer_numpy.keep_theanos_meaning()
    # Theano would search the disk for a file of C code each time that it broadcasts.
    find_file: Any = functools.cache(theano.gof.COp.get_path.__func__)
    theano.gof.COp.get_path = classmethod(find_file)

    compile_c = GCC_compiler.compile_str

    def announce_and_compile(*args: Any, **kwargs: Any) -> Any:
        announce_compiling()
        return compile_c(*args, **kwargs)

    GCC_compiler.compile_str = staticmethod(announce_and_compile)


@functools.cache
def announce_compiling() -> None:
    """Explain, once per process, the pause that an empty compile cache causes."""
    print("dlt: compiling; later runs take the result from the cache.", file=sys.stderr)
