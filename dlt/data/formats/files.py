"""Opens users' files, gzipped or not, within the limits on size."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from zlib_ng import gzip_ng, zlib_ng

from dlt.errors import DltError

MAX_BYTES = 4 * 2**30  # the most that is read into memory from one file
MAX_TEXT_BYTES = 2**30
MAX_EXPANSION = 200  # times the compressed size,
FREE_EXPANSION = 256 * 2**20  # unless the result is smaller than this
_BAD_STREAM = cast(type[Exception], zlib_ng.error)  # its stub declares an instance


@contextmanager
def reading(path: Path, *damage: type[Exception]) -> Iterator[None]:
    """Turn the ways in which reading `path` can fail, `damage` too, into errors that name it."""
    damage += (EOFError, zlib.error, _BAD_STREAM, gzip_ng.BadGzipFile, zipfile.BadZipFile)
    try:
        yield
    except DltError:
        raise
    except FileNotFoundError:
        raise DltError(f"{path} does not exist") from None
    except damage as error:
        raise DltError(f"{path} is truncated or damaged ({error}); get a fresh copy") from error
    except OSError as error:
        raise DltError(f"cannot read {path}: {error.strerror or error}") from error
    except MemoryError as error:
        raise DltError(f"{path} claims more data than fits in memory; is it damaged?") from error


def open_bytes(path: Path) -> BinaryIO:
    """`path`, decompressed on the way if it is gzipped."""
    return cast(BinaryIO, gzip_ng.open(path)) if is_gzipped(path) else path.open("rb")


def first_bytes(path: Path) -> bytes:
    """The start of what `path` holds, by which to tell its format."""
    with reading(path), open_bytes(path) as file:
        return file.read(512)


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """All that `path` holds, decompressed."""
    with reading(path), open_bytes(path) as file:
        check_size(path, checked_size(path), limit)
        return file.read()


def decoded(contents: bytes, path: Path) -> str:
    """The `contents` of the text file `path`, in whichever of the usual encodings they are."""
    if contents.isascii():
        text = contents.decode()
    else:
        from ftfy import guess_bytes

        with reading(path, UnicodeError):
            text = guess_bytes(contents)[0].removeprefix("\ufeff")
    if "\0" in text:
        raise DltError(f"{path} is not a text file")
    return text


def checked_size(path: Path) -> int:
    """How many bytes `path` holds once decompressed. They are counted, not kept."""
    if not is_gzipped(path):
        return check_size(path, path.stat().st_size)
    size = 0
    with open_bytes(path) as file:
        while block := file.read(2**22):
            size = check_size(path, size + len(block))
    return size


def check_size(path: Path, size: int, limit: int = MAX_BYTES) -> int:
    """Return `size`, provided that `path` may put that many bytes into memory."""
    if size > limit:
        raise DltError(
            f"{path} holds more than the limit of {limit // 2**30} GiB; "
            "save larger data with numpy.savez, uncompressed, and it is memory-mapped"
        )
    if size > max(FREE_EXPANSION, MAX_EXPANSION * path.stat().st_size):
        raise DltError(
            f"{path} expands past the limit of {FREE_EXPANSION // 2**20} MiB or "
            f"{MAX_EXPANSION} times its own size; if you trust it, decompress it first"
        )
    return size


def visible(folder: Path) -> list[Path]:
    """What `folder` holds, in order of name, without what systems and editors hide there."""
    with reading(folder):
        return sorted(p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX")))


def files_under(folder: Path) -> list[Path]:
    """The visible files in `folder` and below it, in order of name."""
    return [file for p in visible(folder) for file in (files_under(p) if p.is_dir() else [p])]


def is_gzipped(path: Path) -> bool:
    """Whether `path` is, whatever its name."""
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"
