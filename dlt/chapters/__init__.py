"""One record for each chapter of `dlt train`. To add a chapter, write its model and its record.

This loads neither NumPy nor Theano, so that `dlt --help` is quick.
"""

from importlib import import_module

from dlt.chapters.chapter import CHAPTERS, Chapter

for records in ("mnist", "text", "music", "segmentation"):  # in the order of `dlt train --help`
    import_module(f"{__name__}.{records}")

__all__ = ["CHAPTERS", "Chapter"]
