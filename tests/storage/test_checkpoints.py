"""Checkpoints of format version 1 go on opening, and go on to the same result."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import dlt

FILES = Path(__file__).with_name("version-1")
OPTIONS = "dbn --hidden 3 2 --pretrain-epochs 3 --epochs 6 --optimizer adam --shuffle --no-plots"


@pytest.mark.parametrize("stage", ["pretrain-2", "train"])
def test_a_version_1_checkpoint_resumes(cli, stage):
    command = "train", *OPTIONS.split(), "--data", FILES / "data.npz", "--json"
    Path("old").mkdir()
    shutil.copy(FILES / f"checkpoint-{stage}.npz", "old/checkpoint.npz")
    resumed = cli(*command, "--out", "old", "--resume")
    assert f"resuming {stage} after 2 epochs" in resumed.err
    assert len(resumed.json["history"]) == len(cli(*command, "--out", "new").json["history"])
    old, new = dlt.load("old/model.npz"), dlt.load("new/model.npz")
    for ours, theirs in zip(old.variables, new.variables, strict=True):
        np.testing.assert_allclose(ours.get_value(), theirs.get_value(), atol=1e-5)
