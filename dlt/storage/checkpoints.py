"""Saves a run in the middle of any of its stages."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dlt.storage.archive import read_archive, write_archive
from dlt.training.early_stopping import EarlyStopping
from dlt.training.history import History, Record
from dlt.training.state import LoopState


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
            "epochs_run": loop.history.epochs_run,
            "early_stopping": loop.history.early_stopping,
            "stopping": loop.stopping and vars(loop.stopping),
            "counters": {n: getattr(loop, n) for n in ("steps", "cost_sum", "rows", "seconds")},
        }
        groups |= {"kept": loop.kept, "values": loop.values}
    write_archive(path, "checkpoint", header, groups)


def load_checkpoint(path: str | os.PathLike) -> tuple[Checkpoint, dict[str, Any]]:
    """The checkpoint and the `run` that `save_checkpoint` wrote to `path`."""
    with read_archive(path, "checkpoint") as (header, arrays):
        loop = None
        if saved := header.get("loop"):
            records = [Record(**fields) for fields in saved["records"]]
            history = History(records, saved["epochs_run"], early_stopping=saved["early_stopping"])
            stopping = saved["stopping"] and EarlyStopping(**saved["stopping"])
            loop = LoopState(
                history, stopping, arrays["kept"], values=arrays["values"], **saved["counters"]
            )
        earlier = [Record(**fields) for fields in header["earlier"]]
        return Checkpoint(header["stage"], earlier, arrays["variables"], loop), header["run"]
