"""Theano's start-up flags: the user's own, with dlt's defaults underneath."""

import configparser
import importlib.util
import os
import shlex
import sys
import sysconfig
from pathlib import Path

from dlt.engine.cache_folder import spare_cache

# The BLAS routines that Theano's C code calls.
BLAS_ROUTINES = [p + name for p in "sd" for name in ("gemm_", "gemv_", "ger_", "dot_", "axpy_")]


def user_flags() -> dict[str, str]:
    """What the user has set in `.theanorc` and, overriding that, in `THEANO_FLAGS`."""
    files = configparser.RawConfigParser()
    paths = os.environ.get("THEANORC", "~/.theanorc").split(os.pathsep)
    if sys.platform == "win32" and "THEANORC" not in os.environ:
        paths.append("~/.theanorc.txt")
    files.read(map(os.path.expanduser, paths))
    flags = {
        option if section == "global" else f"{section}.{option}": value
        for section in files.sections()
        for option, value in files.items(section)
    }
    settings = shlex.shlex(os.environ.get("THEANO_FLAGS", ""), posix=True)
    settings.whitespace, settings.whitespace_split = ",", True
    for setting in settings:
        name, _, value = setting.strip().partition("=")
        flags[name.lower()] = value
    return flags


def default_flags(user: dict[str, str], device_defaults: dict[str, str]) -> dict[str, str]:
    """The flags to add to the `user`'s. Only a `cxx` that cannot work is overridden."""
    defaults = {"floatX": "float32", "blas.ldflags": "", **device_defaults}
    added = {name: value for name, value in defaults.items() if name.lower() not in user}
    if not {"compiledir", "base_compiledir"} & user.keys() and (folder := spare_cache()):
        added["base_compiledir"] = folder
    if why_no_c_code(user):
        return added | {"cxx": ""}
    wheel = importlib.util.find_spec("scipy_openblas32")
    if "blas.ldflags" in added and wheel and wheel.origin:
        library = Path(wheel.origin).parent / "lib"
        added["blas.ldflags"] = f"-L{library} -lscipy_openblas"
        # The wheel prefixes its symbols, so the preprocessor has to rename Theano's calls.
        renames = [f"-D{name}=scipy_{name}" for name in BLAS_ROUTINES]
        given = user.get("gcc.cxxflags", added.get("gcc.cxxflags", ""))
        added["gcc.cxxflags"] = " ".join([given, *renames]).strip()
    return added


def why_no_c_code(user: dict[str, str]) -> str | None:
    """What keeps Theano from compiling its own C code, if anything but a missing compiler does."""
    import numpy as np

    if not np.__version__.startswith("1."):
        return "it does not compile against NumPy 2"
    if "cxx" in user:
        return None
    if sys.platform != "linux":
        return "it is untested on this system; set cxx to try it"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return "Python's headers are not installed"
    return None


def flags_text(flags: dict[str, str]) -> str:
    """`flags` in the syntax of `THEANO_FLAGS`."""
    return ",".join(f"{name}={shlex.quote(value)}" for name, value in flags.items())
