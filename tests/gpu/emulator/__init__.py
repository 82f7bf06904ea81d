"""Stand-ins for the NVIDIA driver, NVRTC and cuBLAS, which run kernels on an x86-64 CPU.

They enforce CUDA's rules on contexts, launches and stream capture, and replay a graph's nodes in
a random legal order. They say nothing of speed. With EMULATOR_TRACE=1 they list the launches.
"""

import hashlib
import os
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
SOURCES = sorted([*HERE.glob("*.cpp"), *HERE.glob("*.h")])
VERSION = hashlib.sha256(b"".join(path.read_bytes() for path in SOURCES)).hexdigest()[:12]
BUILD = HERE.parents[2] / "build" / f"emulator-{VERSION}"
KERNELS = BUILD / "kernels"
LIBRARIES = {
    "libcuda.so.1": ["device.cpp", "graphs.cpp", "kernels.cpp"],
    "libcublas.so.13": ["cublas.cpp", "-O3", BUILD / "libcuda.so.1"],
    "libcublasLt.so.13": ["-xc++", os.devnull],
    "libnvrtc.so.13": ["nvrtc.cpp"],
}


def environment():
    """Build the libraries if need be, and return variables under which a process uses them."""
    if not KERNELS.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        for name, sources in LIBRARIES.items():
            options = ["-std=c++20", "-O1", "-shared", "-fPIC", f"-Wl,-soname,{name}"]
            subprocess.run(["g++", *options, *sources, "-o", BUILD / name], cwd=HERE, check=True)
        KERNELS.mkdir()
    # libgpuarray's cache skips NVRTC, whose stand-in has to see the header once in each build.
    flags = f"device=cuda,gpuarray.cache_path={BUILD / 'cache'}"
    return os.environ | {
        "EMULATOR_HEADERS": str(HERE),
        "EMULATOR_KERNELS": str(KERNELS),
        "LD_LIBRARY_PATH": str(BUILD),
        "THEANO_FLAGS": f"{flags},{os.environ.get('THEANO_FLAGS', '')}",
    }
