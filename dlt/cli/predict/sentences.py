"""What `dlt predict` does alike for texts and for words: tell sentences from files, and print."""

import argparse
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from dlt.cli.predict.spreadsheet import cells, inert, write_csv
from dlt.data import archives
from dlt.data.formats.files import decoded, read_bytes
from dlt.data.text.folders import is_text
from dlt.errors import DltError

FILE_NAME = re.compile(r"(?i)(\.{0,2}/|~/)\S*|\S+/|.*\.(txt|csv|tsv|xlsx?|parquet|conllu?|gz|zip)")


def is_sentence(argument: str) -> bool:
    """Whether `argument` names no file. A mistyped name is not taken for a sentence."""
    if not os.path.exists(argument) and FILE_NAME.fullmatch(argument):
        raise DltError(f"{argument} does not exist")
    return not os.path.exists(argument)


def text_files(path: Path) -> Iterator[tuple[Path, str]]:
    """The file at `path`, or each file in that folder or archive, with its text."""
    if not (path.is_dir() or archives.is_archive(path)):
        yield path, decoded(read_bytes(path), path)
        return
    if not (files := sorted(archives.members(path, is_text))):
        raise DltError(f"{path} holds no files")
    for name, contents in files:
        yield path / name, decoded(contents, path / name)


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, counted from 1."""
    lines = enumerate(re.split(r"\r\n?|\n", text), start=1)
    return ((number, line) for number, line in lines if line.strip())


def report(
    args: argparse.Namespace, lines: Iterable[str], table: Iterable[list], users_text: object
) -> None:
    """Print `lines`, or with --out, write `table`."""
    if not args.out:
        sys.stdout.writelines(lines)
        return
    rows = (
        cells(*(f"{c:.6g}" if isinstance(c, float) else inert(c) for c in row)) for row in table
    )
    write_csv(args.out, (row + "\r\n" for row in rows), users_text)
