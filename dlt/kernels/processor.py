"""The processor that the kernels are compiled for, and all that they do differently for it.

DLT_CPU_NAME and DLT_CPU_FEATURES, in LLVM's terms, aim the code at a lesser processor.
"""

import os
from typing import NamedTuple

from llvmlite import binding


class Tuning(NamedTuple):
    """What suits one kind of processor."""

    vector_bytes: int
    registers: int  # for vectors
    has_masks: bool  # it stores some lanes, or moves them together, in one quick instruction
    depth_block: int  # terms of each sum taken in one pass, unless B is packed
    packs: bool  # a panel of B has to be in the first-level cache; others can feed on their second
    dotted_rows: int  # of a tile of dot products
    row_vectors: tuple[int, ...]  # that a product which goes row by row may take at once
    tiles_skip: bool  # wide tiles skip zeros too: with long vectors, a row has few terms to a panel
    slow_vectors: int  # taken at once by a formula with functions in it, whose steps wait long


AVX512 = Tuning(
    vector_bytes=64,
    registers=32,
    has_masks=True,
    depth_block=1024,
    packs=False,
    dotted_rows=5,
    row_vectors=(8,),
    tiles_skip=True,
    slow_vectors=1,
)
# Any other processor counts as this: two of Arm's 32 short registers make one of these 16.
AVX2 = Tuning(
    vector_bytes=32,
    registers=16,
    has_masks=False,
    depth_block=256,
    packs=True,
    dotted_rows=3,
    row_vectors=(8, 10, 12),
    tiles_skip=False,
    slow_vectors=2,
)


def _host_features() -> str:
    try:
        return str(binding.get_host_cpu_features().flatten())
    except RuntimeError:  # some systems do not tell, and the processor's name stands for them
        return ""


NAME = os.environ.get("DLT_CPU_NAME", binding.get_host_cpu_name())
FEATURES = os.environ.get("DLT_CPU_FEATURES", _host_features())
PROCESSOR = NAME, FEATURES
CPU = AVX512 if "+avx512f" in FEATURES else AVX2
