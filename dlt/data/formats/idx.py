"""IDX, the format in which MNIST and Fashion-MNIST are published."""

import math
import re
from pathlib import Path

import numpy as np

from dlt.data.formats.files import checked_size, open_bytes, reading
from dlt.data.formats.source import SPLIT_NAMES, Pair, Source
from dlt.errors import DltError

DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
FILE_NAME = re.compile(r"(.*?)[-_.]?(images|labels)[-_.]idx\d[-_.]\w+(\.gz)?", re.IGNORECASE)


def is_idx(start: bytes) -> bool:
    """Whether a file that begins with `start` is an IDX file."""
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in DTYPES and 0 < start[3] <= 4


def read_idx_folder(paths: list[Path]) -> Source:
    """The splits in files with names like train-images-idx3-ubyte.gz, all from one folder."""
    found: dict[tuple[str, str], Path] = {}
    for path in paths:
        if match := FILE_NAME.fullmatch(path.name):
            split = SPLIT_NAMES.get(re.split("[-_.]", match[1].lower())[-1], "training")
            other = found.setdefault((split, match[2].lower()), path)
            if other.name.removesuffix(".gz") != path.name.removesuffix(".gz"):
                raise DltError(f"{other} and {path.name} are both {split} {match[2]}; keep one")
    parts: dict[str, Pair] = {}
    for (split, kind), path in found.items():
        partner = "labels" if kind == "images" else "images"
        if (split, partner) not in found:
            raise DltError(f"{path} has no file of {partner} beside it")
        if kind == "images":
            parts[split] = read_idx(path), read_idx(found[split, "labels"])
    return Source(parts, ["IDX files"])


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
        return np.frombuffer(file.read(), dtype).reshape(shape)
