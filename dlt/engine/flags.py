"""Theano's start-up flags: the user's own, with dlt's defaults underneath."""

import configparser
import importlib.util
import os
import shlex
from pathlib import Path

# The BLAS routines that Theano's C code calls.
BLAS_ROUTINES = [p + name for p in "sd" for name in ("gemm_", "gemv_", "ger_", "dot_", "axpy_")]


def user_flags() -> dict[str, str]:
    """What the user has set in `.theanorc` and, overriding that, in `THEANO_FLAGS`."""
    files = configparser.RawConfigParser()
    paths = os.environ.get("THEANORC", "~/.theanorc").split(os.pathsep)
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
    """The flags to add to the `user`'s. Only `gcc.cxxflags` is extended; none is overridden."""
    defaults = {"floatX": "float32", "blas.ldflags": "", **device_defaults}
    added = {name: value for name, value in defaults.items() if name.lower() not in user}
    wheel = importlib.util.find_spec("scipy_openblas32")
    if "blas.ldflags" in added and wheel and wheel.origin:
        folder = Path(wheel.origin).parent / "lib"
        added["blas.ldflags"] = f"-L{folder} -lscipy_openblas"
        # The wheel prefixes its symbols, so the preprocessor has to rename Theano's calls.
        renames = [f"-D{name}=scipy_{name}" for name in BLAS_ROUTINES]
        given = user.get("gcc.cxxflags", added.get("gcc.cxxflags", ""))
        added["gcc.cxxflags"] = " ".join([given, *renames]).strip()
    return added


def flags_text(flags: dict[str, str]) -> str:
    """`flags` in the syntax of `THEANO_FLAGS`."""
    return ",".join(f"{name}={shlex.quote(value)}" for name, value in flags.items())
