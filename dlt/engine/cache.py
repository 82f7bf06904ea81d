"""Machine code and optimised graphs in Theano's compile cache: a file each, led by its checksum."""

import contextlib
import hashlib
import os
import uuid
from pathlib import Path

import theano

CHECKSUM_BYTES = hashlib.sha256().digest_size


def _folder() -> Path:
    return Path(theano.config.compiledir, "dlt_kernels")


def read(name: str) -> bytes | None:
    """What was stored under `name`, or None if that is missing or damaged."""
    try:
        stored = (_folder() / f"{name}.kernel").read_bytes()
    except OSError:
        return None
    checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def write(name: str, content: bytes) -> None:
    """Store `content`, if there is room. Other processes see all of it or none."""
    draft = _folder() / f"{uuid.uuid4().hex}.draft"
    try:
        _folder().mkdir(exist_ok=True)
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        os.replace(draft, _folder() / f"{name}.kernel")
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()


def damaged() -> list[Path]:
    """The files that fail their checksum."""
    return [path for path in _folder().glob("*.kernel") if read(path.stem) is None]
