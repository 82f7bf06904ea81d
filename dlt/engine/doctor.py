"""Tries out each thing that Theano depends on. It imports Theano only to examine it."""

import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from typing import NamedTuple

from dlt.engine.flags import user_flags, why_no_c_code

_REINSTALL = "Install dlt again, with this Python: `python -m pip install .` in its clone."


class Finding(NamedTuple):
    subject: str
    state: str
    remedy: str | None = None  # None if all is well


def examine() -> Iterator[Finding]:
    """Findings on Python, packages, Theano, the device, the cache, the compiler and BLAS."""
    system = f"{platform.system()} {platform.machine()}"
    yield Finding("python", f"{platform.python_version()} on {system}, at {sys.executable}")
    yield from map(_package, ["numpy", "scipy", "llvmlite"])
    try:
        from dlt.engine.device import describe_device

        import theano
    except ImportError as error:
        yield Finding("theano", f"cannot start: {error}", _REINSTALL)
        return
    except Exception as error:  # a bad flag, cache or device can raise nearly anything
        remedy = "Check device, base_compiledir and the rest of THEANO_FLAGS and ~/.theanorc."
        yield Finding("theano", f"cannot start: {error}", remedy)
        return
    yield Finding("theano", f"{theano.__version__}, computing in {theano.config.floatX}")
    yield Finding("device", describe_device())
    yield _cache(theano.config.compiledir)
    yield (compiler := _compiler(theano.config.cxx))
    if theano.config.cxx and not compiler.remedy:
        yield _blas(theano.config.blas.ldflags)


def _package(name: str) -> Finding:
    try:
        return Finding(name, import_module(name).__version__)
    except (ImportError, OSError) as error:
        return Finding(name, f"cannot be imported: {error}", _REINSTALL)


def _cache(folder: str) -> Finding:
    from dlt.engine.cache import damaged

    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"room to write")
    except OSError as error:
        remedy = "Make room there, or set THEANO_FLAGS=base_compiledir=FOLDER."
        return Finding("cache", f"{folder}: {error.strerror}", remedy)
    if files := damaged():
        remedy = f"Each is compiled again when next needed. Or delete {files[0].parent}."
        return Finding("cache", f"{folder}: damaged kernels: {len(files)}", remedy)
    return Finding("cache", folder)


def _compiler(command: str) -> Finding:
    if not command:
        reason = why_no_c_code(user_flags()) or "there is no C++ compiler"
        return Finding("compiler", f"not needed. Theano's own C code is off: {reason}")
    remedy = "Repair that compiler, or do without it: THEANO_FLAGS=cxx="
    if failure := _try_compiling("#include <Python.h>", []):
        return Finding("compiler", f"{command}: {failure}", remedy)
    banner = subprocess.run([command, "--version"], capture_output=True, text=True).stdout
    return Finding("compiler", banner.partition("\n")[0])


def _blas(ldflags: str) -> Finding:
    remedy = "Run `pip install scipy-openblas32`, and remove blas.ldflags from your flags."
    if not ldflags:
        return Finding("blas", "none to link with, so products go through NumPy", remedy)
    source = 'extern "C" void sgemm_(); void (*used)() = sgemm_;'
    if failure := _try_compiling(source, [*ldflags.split(), "-Wl,--no-undefined"]):
        return Finding("blas", f"{ldflags}: {failure}", remedy)
    return Finding("blas", ldflags)


def _try_compiling(source: str, flags: list[str]) -> str | None:
    """Build `source` as a library with Theano's compiler. Return the first error, if any."""
    import theano
    from theano.gof.cmodule import std_include_dirs

    includes = [f"-I{folder}" for folder in std_include_dirs()]
    with tempfile.TemporaryDirectory() as folder:
        command = [theano.config.cxx, "-shared", "-fPIC", "-o", f"{folder}/trial", "-xc++", "-"]
        command += [*includes, *theano.config.gcc.cxxflags.split(), *flags]
        try:
            done = subprocess.run(command, input=source, capture_output=True, text=True)
        except OSError as error:
            return error.strerror
    return (done.stderr.partition("\n")[0] or "it failed") if done.returncode else None
