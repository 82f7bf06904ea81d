"""Tries out each thing that Theano depends on. It imports Theano only to examine it."""

import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from typing import NamedTuple


class Finding(NamedTuple):
    subject: str
    state: str
    remedy: str | None = None  # None if all is well


def examine() -> Iterator[Finding]:
    """Findings on Python, Theano, the device, the cache, the compiler and BLAS, in that order."""
    supported = (3, 10) <= sys.version_info[:2] <= (3, 11) and version("numpy").startswith("1.")
    yield Finding(
        "python",
        f"{platform.python_version()} with NumPy {version('numpy')}, at {sys.executable}",
        None if supported else "Theano needs Python 3.10 or 3.11 and NumPy 1.26; run `make setup`.",
    )
    try:
        from dlt.engine.device import describe_device

        import theano
    except Exception as error:  # a bad flag, cache or device can raise nearly anything
        remedy = "Check device, base_compiledir and the rest of THEANO_FLAGS and ~/.theanorc."
        yield Finding("theano", f"cannot start: {error}", remedy)
        return
    yield Finding("theano", f"{theano.__version__}, computing in {theano.config.floatX}")
    yield Finding("device", describe_device())
    yield _cache(theano.config.compiledir)
    yield (compiler := _compiler(theano.config.cxx))
    if not compiler.remedy:
        yield _blas(theano.config.blas.ldflags)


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
    remedy = "Install g++ and Python's headers (Debian: apt install g++ python3-dev); unset cxx."
    if not command:
        return Finding("compiler", "none, so Theano's own operations run in slow Python", remedy)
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
