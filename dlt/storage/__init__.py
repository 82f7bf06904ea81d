"""Models and checkpoints on disk: plain arrays under a format version, written atomically."""

from dlt.storage.checkpoints import resumable
from dlt.storage.models import load, save

__all__ = ["load", "resumable", "save"]
