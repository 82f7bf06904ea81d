"""`python -m tests.gpu.real_nvrtc LIBNVRTC...` compiles the kernels that the emulator has run.

It needs no GPU, and goes as far as machine code for each architecture.
"""

import ctypes
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product, repeat
from pathlib import Path

from tests.gpu.emulator import KERNELS

ARCHITECTURES = ["sm_75", "sm_90", "sm_120"]


def failures(library, architecture, kernels):
    """The compiler's log for each kernel that it refuses."""
    for builtins in Path(library).parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    nvrtc, logs = ctypes.CDLL(library), []
    header, header_name, option = (
        ctypes.byref(ctypes.c_char_p(text))
        for text in (
            (KERNELS / "libgpuarray.cuh").read_bytes(),
            b"cluda.h",
            b"-arch=" + architecture.encode(),
        )
    )
    for kernel in kernels:
        program, size = ctypes.c_void_p(), ctypes.c_size_t()
        source = kernel.read_bytes()
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, None, 1, header, header_name)
        if nvrtc.nvrtcCompileProgram(program, 1, option):
            nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
            nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value))
            logs.append(f"{kernel.name}, {architecture}, {library}:\n{log.value.decode()}")
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return logs


def main(libraries):
    kernels = sorted(KERNELS.glob("*.cu"))
    if not kernels:
        sys.exit("No kernels: run `make test-gpu CUDA=` first.")
    jobs = list(product(libraries, ARCHITECTURES))
    with ProcessPoolExecutor() as pool:
        logs = sum(pool.map(failures, *zip(*jobs, strict=True), repeat(kernels)), [])
    print(
        *logs, f"NVRTC: {len(jobs) * len(kernels) - len(logs)} passed, {len(logs)} failed", sep="\n"
    )
    sys.exit(bool(logs))


if __name__ == "__main__":
    main(sys.argv[1:])
