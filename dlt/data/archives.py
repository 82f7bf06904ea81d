"""The files of a folder, a zip or a tar, read alike. Nothing is unpacked to the disk."""

import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath

from dlt.data.formats.files import check_size, files_under, reading
from dlt.errors import DltError

TARS = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
# The last two are how zipfile refuses a password and an unknown compression.
DAMAGE = (tarfile.TarError, lzma.LZMAError, RuntimeError, NotImplementedError)

Entry = tuple[str, int, Callable[[], bytes]]  # a file's name, its size, and how to read it


def is_archive(path: Path) -> bool:
    """Whether `path` is named as a zip or a tar."""
    return path.name.lower().endswith((".zip", *TARS)) and not path.is_dir()


def members(
    path: Path, wanted: Callable[[PurePosixPath], bool] = lambda name: True
) -> Iterator[tuple[PurePosixPath, bytes]]:
    """The name within `path`, and the contents, of each `wanted` file that is not hidden.

    They come in the archive's own order, so sort them if it matters.
    """
    total, packed = 0, not path.is_dir()
    entries = _zipped if path.suffix.lower() == ".zip" else _tarred
    with reading(path, *DAMAGE):
        for text, size, read in entries(path) if packed else _loose(path):
            name = PurePosixPath(text.replace("\\", "/"))
            if packed and (".." in name.parts or PureWindowsPath(text).anchor):
                raise DltError(f"{path} holds {text!r}, a path that leaves the archive's folder")
            if packed:
                total = check_size(path, total + size)
            if not any(part.startswith((".", "__MACOSX")) for part in name.parts) and wanted(name):
                with reading(path / name, *DAMAGE):
                    contents = read()
                yield name, contents


def _loose(folder: Path) -> Iterator[Entry]:
    for file in files_under(folder):
        yield file.relative_to(folder).as_posix(), 0, partial(_read_file, file)


def _read_file(file: Path) -> bytes:
    check_size(file, file.stat().st_size)
    return file.read_bytes()


def _zipped(path: Path) -> Iterator[Entry]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                yield member.filename, member.file_size, partial(archive.read, member)


def _tarred(path: Path) -> Iterator[Entry]:
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield member.name, member.size, file.read
