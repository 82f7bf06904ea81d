"""Checkpoints of format version 1 go on opening, and go on to the same result."""

import json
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


RUNS = json.loads((FILES / "chapters/runs.json").read_text())


@pytest.mark.parametrize("chapter", RUNS)
def test_each_chapter_of_version_1_opens_and_resumes(cli, chapter):
    """The files are from one command: its model, its outputs, and its second checkpoint."""
    folder = FILES / "chapters"
    old = dlt.load(folder / f"{chapter}-model.npz")
    raw = np.load(folder / "pictures.npz")["x"][:2]
    outputs = old.predict_proba(raw) if hasattr(old, "predict_proba") else old.encode(raw)
    np.testing.assert_allclose(outputs, RUNS[chapter]["outputs"], atol=1e-5)

    Path("run").mkdir()
    shutil.copy(folder / f"{chapter}-checkpoint.npz", "run/checkpoint.npz")
    options = *RUNS[chapter]["options"].split(), "--data", folder / "pictures.npz", "--no-plots"
    outcome = cli("train", *options, "--out", "run", "--resume")
    assert outcome.status == 0 and "after 2 epochs" in outcome.err, outcome.err
    for ours, theirs in zip(dlt.load("run").variables, old.variables, strict=True):
        np.testing.assert_allclose(ours.get_value(), theirs.get_value(), atol=2e-5)
