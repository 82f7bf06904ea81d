"""The container of models and checkpoints: an `.npz` file of arrays and one JSON header."""

import io
import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from dlt.errors import DltError

VERSION = 3
PARTIAL = ".dlt-partial"  # the suffix of a file that is still being written

# What zipfile, NumPy, json, Theano and our own layers raise on meeting bytes that make no sense.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError)
NONSENSE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, AssertionError)


@contextmanager
def replacing(path: str | os.PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on disk, or else vanishes."""
    target = Path(path).expanduser().resolve()
    partial = target.parent / f".{uuid.uuid4().hex}{PARTIAL}"
    try:
        with open(partial, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        raise DltError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def to_json(value: Any) -> str:
    """`value` as JSON, with NumPy's numbers and arrays as plain ones."""
    return json.dumps(value, default=lambda array: array.tolist())


def write_archive(
    path: str | os.PathLike, kind: str, header: dict[str, Any], groups: Mapping[str, Sequence[Any]]
) -> None:
    """Write `header`, and each group's arrays under the names `group/0`, `group/1`, ..."""
    text = to_json({"format": f"dlt {kind}", "version": VERSION, **header})
    arrays: dict[str, Any] = {
        f"{group}/{i}": np.asarray(array)
        for group, members in groups.items()
        for i, array in enumerate(members)
    }
    content = io.BytesIO()  # a ZipFile that meets a full disk complains again when it is collected
    np.savez(content, header=np.array(text), **arrays)
    with replacing(path) as file:
        file.write(content.getbuffer())


@contextmanager
def read_archive(
    path: str | os.PathLike, kind: str
) -> Iterator[tuple[dict[str, Any], dict[str, list[np.ndarray]]]]:
    """Yield the header and the groups. An error in making sense of them names the file."""
    try:
        file: Any = open(Path(path).expanduser(), "rb")  # noqa: SIM115
    except OSError as error:
        raise DltError(f"cannot read the {kind} {path}: {error.strerror}") from error
    try:
        with file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].item())
            if header["format"] != f"dlt {kind}":
                raise ValueError(f"it holds a {header['format']}")
            if header["version"] <= VERSION:
                groups: dict[str, list[np.ndarray]] = {}
                for group, slash, _ in (name.partition("/") for name in archive.files):
                    if slash:
                        members = groups.setdefault(group, [])
                        members.append(archive[f"{group}/{len(members)}"])
                yield header, groups
                return
    except (*DAMAGE, *NONSENSE) as error:
        raise DltError(f"{path} is damaged, or is not a dlt {kind}: {error}") from error
    raise DltError(f"{path} has format version {header['version']}; it needs a newer dlt")
