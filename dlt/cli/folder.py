"""A run's folder. It belongs to one run, and every file in it is either whole or absent."""

import itertools
import json
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from dlt.chapters.chapter import option
from dlt.data.arrays import checksum
from dlt.data.dataset import Dataset
from dlt.data.mnist import MNIST_SCHEMA
from dlt.errors import DltError
from dlt.experiment import Experiment
from dlt.model import Model
from dlt.storage.archive import PARTIAL, replacing, to_json
from dlt.storage.checkpoints import (
    SECONDS_BETWEEN_CHECKPOINTS,
    Checkpoint,
    load_checkpoint,
    save_checkpoint,
)
from dlt.storage.models import MODEL, save
from dlt.training.history import History
from dlt.training.record import Record

import theano

RUNS = Path("runs")
HISTORY, CHECKPOINT, RESULT = "history.csv", "checkpoint.npz", "result.json"
# Two checkpoints with Adam's state exist side by side, each five times the model's size.
MODELS_OF_DISK_SPACE = 11


class RunFolder:
    """The folder at `path`, for the run whose data and settings `identity` states.

    `checkpoint` is set once that run has begun, and `result` once it has finished.
    """

    def __init__(self, path: Path, identity: dict[str, Any]) -> None:
        self.path, self._identity = path, identity
        self.result: dict[str, Any] | None = None
        self.checkpoint: Checkpoint | None = None
        self._saved_at = -float("inf")

    def reopen(self) -> None:
        """Read what an earlier attempt at this same run has left."""
        if (self.path / RESULT).exists():
            try:
                self.result = json.loads((self.path / RESULT).read_bytes())
                theirs = self.result.pop("run")
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise DltError(f"{self.path / RESULT} is damaged: {error}") from error
            self.result["out"] = str(self.path)
        elif (self.path / CHECKPOINT).exists():
            self.checkpoint, theirs = load_checkpoint(self.path / CHECKPOINT)
        else:
            return self.require_unused()
        if changes := _differences(theirs, self._identity):
            raise DltError(
                f"the run in {self.path} used {changes}. "
                "Resume it with the command that began it, or give a new --out."
            )

    def require_unused(self) -> None:
        if any((self.path / name).exists() for name in (MODEL, HISTORY, CHECKPOINT, RESULT)):
            unfinished = (self.path / CHECKPOINT).exists()
            remedy = "add --resume to continue it, or give" if unfinished else "give"
            raise DltError(f"{self.path} already holds a run; {remedy} another --out")

    def require_space(self, model: Model) -> None:
        size = sum(variable.get_value(borrow=True).nbytes for variable in model.variables)
        needed, free = MODELS_OF_DISK_SPACE * size + 2**20, shutil.disk_usage(self.path).free
        if free < needed:
            raise DltError(
                f"the disk of {self.path} has {free / 1e6:.1f} MB of space left, and the run needs "
                f"{needed / 1e6:.1f} MB; free some, or give another --out"
            )

    def offer(self, checkpoint: Checkpoint) -> None:
        """Take note of `checkpoint`, and write it if the one on disk has grown old."""
        self.checkpoint = checkpoint
        if checkpoint.loop and time.monotonic() - self._saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
            self._write_checkpoint()

    def save(self, model: Model, history: History) -> None:
        """Write the model and its history, after the checkpoint that could make them again."""
        self._write_checkpoint()
        self.save_model(model, history)

    def save_model(self, model: Model, history: History) -> None:
        """Write the model and its history."""
        save(model, self.path / MODEL)
        rows = [[field.name for field in fields(Record)], *(vars(r).values() for r in history)]
        lines = (",".join("" if cell is None else str(cell) for cell in row) for row in rows)
        self._write(HISTORY, "\n".join(lines))

    def finish(self, result: dict[str, Any]) -> None:
        """Mark the run as finished, which makes its checkpoint needless."""
        self._write(RESULT, to_json({"run": self._identity, **result}))
        self.result = result
        self.abandon()

    def abandon(self) -> None:
        """Leave nothing to resume from."""
        (self.path / CHECKPOINT).unlink(missing_ok=True)

    def _write_checkpoint(self) -> None:
        if self.checkpoint:
            save_checkpoint(self.checkpoint, self._identity, self.path / CHECKPOINT)
            self._saved_at = time.monotonic()

    def _write(self, name: str, text: str) -> None:
        with replacing(self.path / name) as file:
            file.write(f"{text}\n".encode())


@contextmanager
def open_folder(experiment: Experiment, out: Path | None, resume: bool) -> Iterator[RunFolder]:
    """The folder `out`, or one under `runs/`, checked and locked against other runs."""
    identity = {
        "chapter": experiment.chapter,
        "data": "MNIST" if experiment.data.schema is MNIST_SCHEMA else fingerprint(experiment.data),
        "floatX": theano.config.floatX,
        **experiment.settings,
    }
    try:
        path = out.expanduser() if out else _default_path(experiment.chapter, identity, resume)
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
        lock = filelock.FileLock(path / ".lock")
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise DltError(f"another run is using {path}; wait for it, or give another --out") from None
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise DltError(f"cannot write in {out or RUNS}: {cause}; give another --out") from error
    try:
        folder = RunFolder(path, identity)
        folder.reopen() if resume else folder.require_unused()
        for partial in path.glob(f".*{PARTIAL}"):  # a killed run's unfinished file
            partial.unlink()
        if folder.result is None:
            folder.require_space(experiment.model)
        del experiment  # this frame outlives the caller's need for the data
        yield folder
    finally:
        lock.release()


def _default_path(chapter: str, identity: dict[str, Any], resume: bool) -> Path:
    """A new numbered folder; or to resume, the latest of this same run, else of the chapter."""
    numbered = {path.name.removeprefix(f"{chapter}-"): path for path in RUNS.glob(f"{chapter}-*")}
    earlier = sorted((int(n), path) for n, path in numbered.items() if n.isdecimal())
    if resume and earlier:
        for _, path in reversed(earlier):
            with suppress(DltError):
                folder = RunFolder(path, identity)
                folder.reopen()
                if folder.checkpoint or folder.result:
                    return path
        return earlier[-1][1]
    RUNS.mkdir(exist_ok=True)
    numbers = itertools.count(earlier[-1][0] + 1 if earlier else 1)
    while True:
        with suppress(FileExistsError):  # a run that started at the same moment took it
            (path := RUNS / f"{chapter}-{next(numbers)}").mkdir()
            return path


def fingerprint(data: Dataset) -> str:
    """A checksum of the classes and the rows, by which a run knows its data again."""
    if data.schema is MNIST_SCHEMA:
        return "MNIST"
    parts: list[Any] = [to_json(data.class_names)]
    for split in (data.train, data.valid, data.test):
        x = split.arrays[0]
        parts += [str(x.shape), *([x.lengths] if split.has_mask else [])]
        parts += map(np.asarray, split.arrays)
    return checksum(*parts)


def _differences(theirs: dict[str, Any], ours: dict[str, Any]) -> str:
    """What tells an earlier run from this one, in words; empty if nothing does."""
    changed = [name for name in theirs | ours if theirs.get(name) != ours.get(name)]
    if "chapter" in changed:
        return f"the chapter {theirs['chapter']}"
    words = [
        "other data"
        if name == "data"
        else f"{name if name == 'floatX' else option(name)} {theirs.get(name)} "
        f"(not {ours.get(name)})"
        for name in changed
    ]
    return ", ".join(words)
