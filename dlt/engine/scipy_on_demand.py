"""Stands in for the parts of SciPy that Theano imports, rarely uses, and takes longest to load.

The stand-ins also lead Theano's pure-Python convolution to the private names that SciPy has moved.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

# The module that Theano names, and the functions that it takes from there, with their new home.
STAND_INS = {
    "scipy.stats": {},  # Theano spells out scipy.stats.chi2, which SciPy loads on first use
    "scipy.signal.sigtools": {"_convolve2d": "scipy.signal._sigtools"},
    "scipy.signal.signaltools": dict.fromkeys(
        ["_valfrommode", "_bvalfromboundary", "convolve"], "scipy.signal._signaltools"
    ),
}


@contextmanager
def stand_ins() -> Iterator[None]:
    """Within this context, importing any of `STAND_INS` loads nothing new."""
    absent = [name for name in STAND_INS if name not in sys.modules]
    for name in absent:
        sys.modules[name] = module = ModuleType(name)
        vars(module).update({f: _on_demand(home, f) for f, home in STAND_INS[name].items()})
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]


def _on_demand(home: str, function: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: getattr(import_module(home), function)(*args, **kwargs)
