"""What Theano gets when it imports a library that has changed since its last release.

Only Theano's own modules import through here, so the libraries stay as they are for all others.
"""

import builtins
import os
import shutil
import sysconfig
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np


def _module(real: str | None = None, /, **names: Any) -> ModuleType:
    """A module that has `names`, and takes all else from the module `real` on first use."""
    module = ModuleType(real or "stand-in")

    def take(name: str) -> Any:
        setattr(module, name, value := getattr(import_module(str(real)), name))
        return value

    vars(module).update(names, **({"__getattr__": take} if real else {}))
    return module


def _on_demand(home: str, *functions: str) -> ModuleType:
    """A module with some of `home`'s functions. SciPy is slow to load, and these rarely run."""

    def late(function: str) -> Callable[..., Any]:
        return lambda *args, **kwargs: getattr(import_module(home), function)(*args, **kwargs)

    return _module(**{function: late(function) for function in functions})


def _array(value: Any, dtype: Any = None, copy: bool = True, **options: Any) -> np.ndarray:
    """`copy=False` used to mean "unless it is needed"."""
    return np.array(_asarray(value, dtype), copy=copy, **options)


def _asarray(value: Any, dtype: Any = None, order: Any = None) -> np.ndarray:
    """An integer that is too large used to wrap round, which is how Theano finds its type."""
    try:
        return np.asarray(value, dtype, order)
    except OverflowError:
        return np.asarray(value, "int64", order).astype(dtype)


def _unique(array: Any, **options: Any) -> Any:
    """The inverse used to be flat, like the other results that follow the values."""
    found = np.unique(array, **options)
    return (found[0], *map(np.ravel, found[1:])) if isinstance(found, tuple) else found


class _Casts:
    def __getitem__(self, dtype: Any) -> Callable[[Any], np.ndarray]:
        return lambda value: np.asarray(value).astype(dtype)


_NUMPY_DISTUTILS = _module(misc_util=_module(get_numpy_include_dirs=lambda: [np.get_include()]))
_SYSCONFIG = _module(
    "sysconfig",
    get_python_inc=lambda plat_specific=False: sysconfig.get_path(
        "platinclude" if plat_specific else "include"
    ),
    get_python_lib=lambda **_: os.path.dirname(os.__file__),
)
_BLAS = _on_demand(
    "scipy.linalg.blas", "sgemv", "dgemv", "cgemv", "zgemv", "sger", "dger", "cgeru", "zgeru"
)
_SCIPY_BLAS = _module("scipy.linalg.blas", fblas=_BLAS)
_MODULES = {
    "numpy": _module(
        "numpy",
        ComplexWarning=np.exceptions.ComplexWarning,
        MAXDIMS=32,
        array=_array,
        asarray=_asarray,
        bool=bool,
        cast=_Casts(),
        complex=complex,
        distutils=_NUMPY_DISTUTILS,
        product=np.prod,
        sctype2char=lambda dtype: np.dtype(dtype).char,
        unique=_unique,
    ),
    "numpy.distutils": _NUMPY_DISTUTILS,
    "numpy.distutils.__config__": _module(),
    "numpy.linalg.linalg": np.linalg,
    "distutils": _module(sysconfig=_SYSCONFIG, spawn=_module(find_executable=shutil.which)),
    "distutils.spawn": _module(),
    "distutils.sysconfig": _SYSCONFIG,
    "imp": _module(find_module=find_spec),
    "pkg_resources": _module(DistributionNotFound=ModuleNotFoundError),
    "scipy": _module("scipy", linalg=_module("scipy.linalg", blas=_SCIPY_BLAS)),
    "scipy.linalg.blas": _SCIPY_BLAS,
    "scipy.special": _module("scipy.special"),
    "scipy.stats": _module("scipy.stats"),
    "scipy.signal.sigtools": _on_demand("scipy.signal._sigtools", "_convolve2d"),
    "scipy.signal.signaltools": _on_demand(
        "scipy.signal._signaltools", "_valfrommode", "_bvalfromboundary", "convolve"
    ),
}


def _import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    if level:
        return builtins.__import__(name, globals, locals, fromlist, level)
    # `import a.b` binds a, and `from a.b import c` looks in a.b.
    bound = name if fromlist else name.partition(".")[0]
    if name in _MODULES:
        return _MODULES.get(bound) or import_module(bound)
    return _MODULES.get(bound, builtins.__import__(name, globals, locals, fromlist))


BUILTINS = vars(builtins) | {"__import__": _import}
