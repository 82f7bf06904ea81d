"""Somewhere to keep compiled code when the home folder cannot be written to."""

import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


def spare_cache() -> str | None:
    """A folder among the temporary files, or None if Theano's usual one will do."""
    if sys.platform == "win32":  # Theano uses LOCALAPPDATA there, as temporary files do
        return None
    with suppress(OSError):
        usual = Path(os.path.expanduser("~/.theano"))
        usual.mkdir(0o770, exist_ok=True)
        if os.access(usual, os.W_OK):
            return None
    spare = Path(tempfile.gettempdir(), f"dlt-cache-{os.getuid()}")
    with suppress(FileExistsError):
        spare.mkdir(0o700)
    # Its contents get run, so it must be nobody else's.
    found = spare.lstat()
    private = found.st_uid == os.getuid() and not found.st_mode & 0o077
    return str(spare) if private else tempfile.mkdtemp(prefix="dlt-cache-")
