"""NumPy's own files: .npy, and .npz archives of them."""

import math
import struct
import tokenize
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from dlt.data.formats.files import check_size, reading
from dlt.errors import DltError

MAP_BYTES = 2**30  # larger uncompressed arrays stay on disk
DAMAGE = (ValueError, SyntaxError, tokenize.TokenError, RuntimeError)  # the last for a password


def read_npy(path: Path, mapped: bool = False) -> np.ndarray:
    """The array in one .npy file."""
    with reading(path, *DAMAGE), path.open("rb") as file:
        return _read(file, path.stat().st_size, path, 0, mapped)


def read_arrays(path: Path, mapped: bool = False) -> dict[str, np.ndarray]:
    """Every array in an .npz file, by name."""
    arrays = {}
    with reading(path, *DAMAGE), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        check_size(path, sum(member.file_size for member in members if member.compress_type))
        for member in members:
            with archive.open(member) as file:
                offset = None if member.compress_type else _offset(path, member)
                arrays[member.filename[:-4]] = _read(file, member.file_size, path, offset, mapped)
    return arrays


def _offset(path: Path, member: zipfile.ZipInfo) -> int:
    """Where a member's bytes begin: after a header of 30 bytes that ends in two lengths."""
    with path.open("rb") as file:
        file.seek(member.header_offset + 26)
        return member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))


def _read(file: IO[bytes], size: int, path: Path, offset: int | None, mapped: bool) -> np.ndarray:
    """One array of `size` bytes. If it is stored uncompressed, it begins at `offset` in `path`."""
    old = npy.read_magic(file) == (1, 0)
    header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
    shape, fortran, dtype = header(file)
    if dtype.hasobject:
        raise DltError(
            f"{path} holds an array of Python objects, which is not safe to load; "
            "save text labels as y.astype(str) and features as x.astype(float)"
        )
    claimed = file.tell() + math.prod(shape) * dtype.itemsize
    if claimed > size:
        raise ValueError(f"a header claims {claimed:,} bytes, but there are {size:,}")
    if offset is not None and len(shape) > 1 and (mapped or size > MAP_BYTES):
        return np.memmap(path, dtype, "r", offset + file.tell(), shape, "F" if fortran else "C")
    file.seek(0)
    return npy.read_array(file)
