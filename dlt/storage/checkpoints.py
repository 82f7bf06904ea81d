"""Saves a run in the middle of any of its stages."""

import os
import time
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from dlt.storage.archive import read_archive, write_archive
from dlt.training.early_stopping import EarlyStopping
from dlt.training.history import History
from dlt.training.record import Record
from dlt.training.state import LoopState

OF_THE_HISTORY = {"epochs_run", "early_stopping", "metric", "higher_is_better", "stopped"}
COUNTERS = [field.name for field in fields(LoopState) if field.type in (int, float)]
SECONDS_BETWEEN_CHECKPOINTS = 5.0


@dataclass(frozen=True)
class Checkpoint:
    """A moment in an experiment, from which it can carry on."""

    stage: int  # counted from 0
    earlier: list[Record]  # the records of the stages before it
    variables: list[np.ndarray]  # the model as the stage began
    loop: LoopState | None  # how far the stage has come, if it has begun

    @property
    def history(self) -> History:
        """The history of all the stages so far."""
        current = self.loop.history if self.loop else History()
        return replace(current, records=[*self.earlier, *current.records])


def save_checkpoint(checkpoint: Checkpoint, run: dict[str, Any], path: str | os.PathLike) -> None:
    """Write `checkpoint` to `path`, with `run` to say which settings and data it belongs to."""
    header = {"run": run, "stage": checkpoint.stage, "earlier": list(map(vars, checkpoint.earlier))}
    groups = {"variables": checkpoint.variables}
    if loop := checkpoint.loop:
        header["loop"] = {
            "records": list(map(vars, loop.history.records)),
            **{name: getattr(loop.history, name) for name in OF_THE_HISTORY},
            "stopping": loop.stopping and vars(loop.stopping),
            "counters": {n: getattr(loop, n) for n in COUNTERS},
            "settings": loop.settings,
        }
        groups |= {"kept": loop.kept, "values": loop.values}
    write_archive(path, "checkpoint", header, groups)


def load_checkpoint(path: str | os.PathLike) -> tuple[Checkpoint, dict[str, Any]]:
    """The checkpoint and the `run` that `save_checkpoint` wrote to `path`."""
    with read_archive(path, "checkpoint") as (header, arrays):
        loop = None
        if saved := header.get("loop"):
            records = [Record(**record) for record in saved["records"]]
            history = History(
                records, **{name: saved[name] for name in OF_THE_HISTORY & saved.keys()}
            )
            stopping = saved["stopping"] and EarlyStopping(**saved["stopping"])
            loop = LoopState(
                history, stopping, arrays["kept"], values=arrays["values"], **saved["counters"]
            )
            loop.settings = saved.get("settings", {})
        earlier = [Record(**record) for record in header["earlier"]]
        return Checkpoint(header["stage"], earlier, arrays.get("variables", []), loop), header[
            "run"
        ]


def resumable(path: str | os.PathLike) -> dict[str, Any]:
    """Settings for `dlt.train` that keep a checkpoint at `path`, and carry on from one found there.

    The file is renewed after a validation or an epoch, once it is five seconds old.
    """
    saved_at = -float("inf")

    def write(loop: LoopState) -> None:
        nonlocal saved_at
        if time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
            save_checkpoint(Checkpoint(0, [], [], loop), {}, path)
            saved_at = time.monotonic()

    found = load_checkpoint(path)[0].loop if Path(path).expanduser().exists() else None
    return {"checkpoint": write, "resume": found}
