"""Fit libgpuarray, which dates from CUDA 9, to the drivers and libraries of CUDA 12 and 13."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from dlt.errors import DltError

_INSTALL = "Run `make gpu-env`, which installs the release that matches the driver."
_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*
_BIN_ID = 7  # GA_CTX_PROP_BIN_ID


def prepare(device: str) -> None:
    """Load the driver, NVRTC and cuBLAS, and check that they can run kernels on `device`."""
    import pygpu

    architecture = choose_architecture(_capability(device), _nvrtc_architectures())
    check_versions(_driver_version(), _nvrtc_version())
    for name in ("cuda", "nvrtc", "cublas"):
        _answer_to_bare_name(name)
    open_context = pygpu.init

    def open_and_aim(*args: Any, **kwargs: Any) -> Any:
        pygpu.init = open_context
        context = open_context(*args, **kwargs)
        _aim_at(context, architecture)
        return context

    # Theano compiles its first kernels straight after it opens the context.
    pygpu.init = open_and_aim


def driver(function: str, *arguments: Any) -> None:
    """Call a function of the CUDA driver, and raise its error if it fails."""
    status = getattr(library("cuda"), function)(*arguments)
    if status:
        text = ctypes.c_char_p()
        library("cuda").cuGetErrorString(status, ctypes.byref(text))
        raise DltError(f"The NVIDIA driver's {function} failed: {(text.value or b'').decode()}.")


def choose_architecture(capability: int, supported: list[int]) -> int:
    """The newest of NVRTC's architectures that a GPU runs; 90 stands for sm_90."""
    if capability < min(supported):
        raise DltError(
            f"This GPU is sm_{capability}, and the installed NVRTC compiles only for "
            f"sm_{min(supported)} and later. CUDA 12 goes back to sm_50: run "
            "`rm -r .gpu-env && make gpu-env CUDA=12.9`."
        )
    return max(architecture for architecture in supported if architecture <= capability)


def check_versions(driver: tuple[int, int], nvrtc: tuple[int, int]) -> None:
    """Refuse an NVRTC whose output is too new for the driver to load."""
    if nvrtc > driver:
        raise DltError(
            f"NVRTC is from CUDA {nvrtc[0]}.{nvrtc[1]}, but the NVIDIA driver only loads kernels "
            f"from CUDA {driver[0]}.{driver[1]} and earlier. {_INSTALL}"
        )


@functools.cache
def gpuarray_library() -> ctypes.CDLL:
    """The copy of libgpuarray that pygpu has loaded."""
    import pygpu

    return ctypes.CDLL(pygpu.gpuarray.__file__)


def _path(name: str) -> str:
    """Load an NVIDIA library from a wheel, a conda package or a toolkit, and say where it is."""
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib
    except ImportError:
        raise DltError(
            'device=cuda needs a package: pip install "cuda-pathfinder>=1.3.5"'
        ) from None
    try:
        return str(load_nvidia_dynamic_lib(name).abs_path)
    except (RuntimeError, OSError):
        if name == "cuda":
            raise DltError(
                "device=cuda needs the NVIDIA driver, and libcuda.so.1 was not found. Install the "
                "driver (in a container, start it with --gpus all), or set device=cpu."
            ) from None
        raise DltError(f"device=cuda needs lib{name}, which was not found. {_INSTALL}") from None


@functools.cache
def library(name: str) -> ctypes.CDLL:
    """NVIDIA's "cuda", "nvrtc" or "cublas"."""
    path = Path(_path(name))
    if name == "nvrtc":  # NVRTC's wheels do not look in their own folder for this
        for builtins in path.parent.glob("libnvrtc-builtins.so.*"):
            ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(path))


def _answer_to_bare_name(name: str) -> None:
    """Make dlopen("libNAME.so") work, as NVIDIA's wheels have only versioned file names.

    An empty library of that name, which depends on the real one, passes on all its symbols.
    """
    with tempfile.TemporaryDirectory() as folder:
        alias = f"{folder}/lib{name}.so"
        options = f"-Wl,-soname,lib{name}.so,--no-as-needed"
        try:
            link = ["g++", "-shared", "-nostdlib", options, _path(name), "-o", alias]
            subprocess.run(link, check=True, capture_output=True)
            ctypes.CDLL(alias)
        except (OSError, subprocess.CalledProcessError) as error:
            raise DltError(
                f"device=cuda needs g++, and a TMPDIR in which programs may run: {error}"
            ) from None


def _capability(device: str) -> int:
    count, handle, major, minor = (ctypes.c_int() for _ in range(4))
    library("cuda")
    try:
        driver("cuInit", 0)
    except DltError as error:
        raise DltError(
            f"{error} Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or set device=cpu."
        ) from None
    driver("cuDeviceGetCount", ctypes.byref(count))
    number = int(device.removeprefix("cuda") or 0)
    if number >= count.value:
        raise DltError(
            f"There is no {device}: the driver sees {count.value} GPU(s), numbered from cuda0."
        )
    driver("cuDeviceGet", ctypes.byref(handle), number)
    driver("cuDeviceGetAttribute", ctypes.byref(major), _MAJOR, handle)
    driver("cuDeviceGetAttribute", ctypes.byref(minor), _MINOR, handle)
    return 10 * major.value + minor.value


def _driver_version() -> tuple[int, int]:
    version = ctypes.c_int()
    driver("cuDriverGetVersion", ctypes.byref(version))
    return version.value // 1000, version.value % 1000 // 10


def _nvrtc_version() -> tuple[int, int]:
    major, minor = ctypes.c_int(), ctypes.c_int()
    library("nvrtc").nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    return major.value, minor.value


def _nvrtc_architectures() -> list[int]:
    count = ctypes.c_int()
    library("nvrtc").nvrtcGetNumSupportedArchs(ctypes.byref(count))
    architectures = (ctypes.c_int * count.value)()
    library("nvrtc").nvrtcGetSupportedArchs(architectures)
    return list(architectures)


def _aim_at(context: Any, architecture: int) -> None:
    """Set the architecture that libgpuarray hands to NVRTC.

    Its own choice has two digits, which cuts sm_120 to compute_12; the buffer holds 64 bytes.
    """
    buffer = ctypes.c_void_p()
    gpuarray_library().gpucontext_property(
        ctypes.c_void_p(context.ptr), _BIN_ID, ctypes.byref(buffer)
    )
    name = f"compute_{architecture}\0".encode()
    ctypes.memmove(buffer, name, len(name))
