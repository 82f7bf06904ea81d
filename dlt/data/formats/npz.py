"""NumPy's own files: an .npz archive, or a folder of .npy files with the same names."""

import math
import struct
import tokenize
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from dlt.data.formats.files import check_size, reading
from dlt.data.formats.source import SPLIT_NAMES, Pair, Source
from dlt.errors import DltError

MAP_BYTES = 2**30  # larger uncompressed arrays stay on disk
ROLES = {"x": "x", "images": "x", "y": "y", "labels": "y"}


def read_npz(path: Path, mapped: bool = False) -> Source:
    """Arrays named x and y, or x_train, y_train, x_test and so on. `mapped` leaves x on disk."""
    return _by_name(read_archive(path, mapped), path)


def read_npy_folder(paths: list[Path], mapped: bool = False) -> Source:
    """As `read_npz`, from one file for each array."""
    return _by_name({path.stem: read_npy(path, mapped) for path in paths}, paths[0].parent)


def read_npy(path: Path, mapped: bool = False) -> np.ndarray:
    """The array in one .npy file."""
    with reading(path), path.open("rb") as file:
        return _read(file, path.stat().st_size, path, 0, mapped)


def read_archive(path: Path, mapped: bool = False) -> dict[str, np.ndarray]:
    """Every array in an .npz file, by name."""
    arrays = {}
    with reading(path), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        if not members:
            raise DltError(
                f"{path} is a zip archive with no NumPy arrays; "
                "unpack it, or if it is a spreadsheet, save it as CSV"
            )
        check_size(path, sum(member.file_size for member in members if member.compress_type))
        for member in members:
            try:
                file = archive.open(member)
            except RuntimeError as error:  # a password, or an unknown compression
                raise DltError(f"cannot read {path}: {error}") from error
            with file:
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
    try:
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
    except DltError:
        raise
    except (ValueError, SyntaxError, tokenize.TokenError) as error:
        raise DltError(f"{path} is truncated or damaged: {error}") from error


def _by_name(arrays: dict[str, np.ndarray], path: Path) -> Source:
    found: dict[tuple[str, str], np.ndarray] = {}
    unused = []
    for name, array in arrays.items():
        words = name.lower().split("_")
        roles = [ROLES[word] for word in words if word in ROLES]
        splits = [SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES] or ["training"]
        if len(roles) != 1 or sum(word not in SPLIT_NAMES for word in words) != 1:
            unused.append(name)
        elif found.setdefault((splits[0], roles[0]), array) is not array:
            raise DltError(f"{path} holds {name} and a second {splits[0]} {roles[0]}; keep one")
    if not found or any((split, "x") not in found for split, _ in found):
        raise DltError(
            f"{path} must hold arrays named x and y, or x_train, y_train, x_test and y_test, "
            f"but holds {', '.join(arrays)}"
        )
    parts: dict[str, Pair] = {
        split: (array, found.get((split, "y")))
        for (split, role), array in found.items()
        if role == "x"
    }
    return Source(parts, ["NumPy arrays" + (f", ignoring {', '.join(unused)}" if unused else "")])
