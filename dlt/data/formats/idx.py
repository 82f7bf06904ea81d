"""IDX, the format in which MNIST and Fashion-MNIST are published."""

import math
from pathlib import Path

import numpy as np

from dlt.data.formats.files import checked_size, open_bytes, reading
from dlt.errors import DltError

DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(start: bytes) -> bool:
    """Whether a file that begins with `start` is an IDX file."""
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in DTYPES and 0 < start[3] <= 4


def read_idx(path: Path) -> np.ndarray:
    """The array in one IDX file, gzipped or not."""
    with reading(path), open_bytes(path) as file:
        size, magic = checked_size(path), file.read(4)
        if not is_idx(magic):
            raise DltError(f"{path} is not an IDX file: it begins with {magic + file.read(12)!r}")
        shape = [int.from_bytes(file.read(4), "big") for _ in range(magic[3])]
        dtype = np.dtype(DTYPES[magic[2]])
        claimed = 4 + 4 * len(shape) + math.prod(shape) * dtype.itemsize
        if claimed != size:
            raise DltError(
                f"{path} is truncated or damaged: its header claims {claimed:,} bytes "
                f"({' × '.join(map(str, shape))} values), but it holds {size:,}"
            )
        if 0 in shape:
            raise DltError(f"{path} is empty")
        array = np.frombuffer(file.read(), dtype).reshape(shape)
    # QMNIST follows each class with seven facts about the writer.
    return array[:, 0] if "labels" in path.name and array.shape[1:] == (8,) else array
