"""Checkpoints of every released format go on opening, and go on to the same result."""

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


def runs_in(folder):
    """Each is from one command: its options, its model, and its checkpoint after two epochs."""
    runs = json.loads((FILES.parent / folder / "runs.json").read_text())
    return [pytest.param(FILES.parent / folder, c, runs[c], id=f"{folder}/{c}") for c in runs]


@pytest.mark.parametrize(
    "folder, chapter, run",
    [*runs_in("version-1/chapters"), *runs_in("version-2/chapters"), *runs_in("version-3")],
)
def test_a_released_run_opens_and_resumes(cli, folder, chapter, run):
    old, data = dlt.load(folder / f"{chapter}-model.npz"), folder / run.get("data", "pictures.npz")
    if "outputs" in run:
        raw = [run["input"]] if "input" in run else np.load(data)["x"][:2]
        outputs = old.predict_proba(raw) if hasattr(old, "predict_proba") else old.encode(raw)
        np.testing.assert_allclose(np.asarray(outputs), run["outputs"], atol=1e-5)

    Path("run").mkdir()
    shutil.copy(folder / f"{chapter}-checkpoint.npz", "run/checkpoint.npz")
    options = *run["options"].split(), "--data", data, "--no-plots"
    outcome = cli("train", *options, "--out", "run", "--resume")
    assert outcome.status == 0 and "after 2 epochs" in outcome.err, outcome.err
    for ours, theirs in zip(dlt.load("run").variables, old.variables, strict=True):
        np.testing.assert_allclose(ours.get_value(), theirs.get_value(), atol=2e-5)


def test_a_released_unet_opens():
    folder = FILES.with_name("version-3")
    model, answers = dlt.load(folder / "unet.npz"), np.load(folder / "unet-answers.npz")
    np.testing.assert_allclose(model.predict_proba(answers["x"]), answers["p"], atol=1e-5)
