"""IDX, the format in which MNIST and Fashion-MNIST are published."""

import math
import re
from pathlib import Path

import numpy as np

from dlt.data.formats.files import MAX_BYTES, read_bytes
from dlt.errors import DltError

DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
SIGNATURE = rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]"  # then the type and the rank


def read_idx(path: Path) -> np.ndarray:
    """The array in one IDX file, gzipped or not."""
    content = read_bytes(path, MAX_BYTES)
    if not re.match(SIGNATURE, content):
        raise DltError(f"{path} is not an IDX file: it begins with {content[:16]!r}")
    dtype, start = np.dtype(DTYPES[content[2]]), 4 + 4 * content[3]
    shape = [int.from_bytes(content[i : i + 4], "big") for i in range(4, start, 4)]
    if (claimed := start + math.prod(shape) * dtype.itemsize) != len(content):
        raise DltError(
            f"{path} is truncated or damaged: its header claims {claimed:,} bytes "
            f"({' × '.join(map(str, shape))} values), but it holds {len(content):,}"
        )
    array = np.frombuffer(content, dtype, offset=start).reshape(shape)
    # QMNIST follows each class with seven facts about the writer.
    return array[:, 0] if "labels" in path.name and array.shape[1:] == (8,) else array
