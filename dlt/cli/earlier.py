"""Lets `--resume` carry on a run that an earlier release began, with its labels and defaults."""

import argparse
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dlt.chapters import CHAPTERS
from dlt.cli.folder import CHECKPOINT, RESULT, RUNS, fingerprint
from dlt.data.dataset import Dataset
from dlt.data.version_1 import load_as_in_format_1
from dlt.errors import DltError
from dlt.storage.checkpoints import load_checkpoint


def as_begun(args: argparse.Namespace, data: Dataset) -> tuple[Dataset, dict[str, Any]]:
    """`data` as the run to resume read it, and the defaults that it had."""
    recipe = CHAPTERS[args.chapter]
    for run in _runs(args.chapter, args.out):
        newer = recipe.settings.keys() - run.keys()  # which that release lacked, so are off
        in_format_1, theirs = "schedule" in newer, data
        if in_format_1 and args.data and run["data"] != fingerprint(data):
            with suppress(DltError):
                theirs = load_as_in_format_1(args.data, args.label, args.seed or 0, args.chunk_rows)
        if newer and run["data"] == fingerprint(theirs):
            if in_format_1 and recipe.for_tables and data.image_shape is None:
                return theirs, {name: run.get(name) for name in recipe.settings}
            return theirs, {name: None for name in newer if recipe.settings[name]}
    return data, {}


def _runs(chapter: str, out: Path | None) -> Iterator[dict[str, Any]]:
    for path in [out.expanduser()] if out else sorted(RUNS.glob(f"{chapter}-*"))[::-1]:
        with suppress(DltError, OSError, ValueError, LookupError):
            if (path / RESULT).exists():
                run = json.loads((path / RESULT).read_bytes())["run"]
            else:
                run = load_checkpoint(path / CHECKPOINT)[1]
            if run["chapter"] == chapter and run["data"]:
                yield run
