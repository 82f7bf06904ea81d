"""One record for each chapter of `dlt train`. To add a chapter, write its model and its record.

This loads neither NumPy nor Theano, so that `dlt --help` is quick.
"""

from dlt.chapters.chapter import Chapter
from dlt.chapters.records import CHAPTERS

__all__ = ["CHAPTERS", "Chapter"]
