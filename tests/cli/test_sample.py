"""`dlt train rnnrbm`, and `dlt sample`."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dlt

SCALE = np.eye(88, dtype="uint8")[[39, 41, 43, 44]]
RNNRBM = "train", "rnnrbm", "--data", "tunes", "--recurrent", 12, "--gibbs-steps", 2, "--json"


@pytest.fixture
def tunes(cli):
    Path("tunes").mkdir()
    for n in range(12):
        dlt.write_midi(np.tile(SCALE, (3 + n % 2, 1)), f"tunes/{n}.mid")


def test_a_model_learns_a_scale_and_plays_it(cli, tunes):
    result = cli(*RNNRBM, "--learning-rate", 0.01, "--epochs", 200, "--out", "run").json
    assert {path.stem for path in Path("run").glob("*.png")} == {"learning-curve", "tunes"}
    score = result["metrics"]["test"]
    assert -1 < score["log_likelihood"] < 0
    assert cli("evaluate", "run", "--data", "tunes", "--json").json["metrics"]["test"] == score

    options = "sample", "run", "--frames", 40, "--gibbs-steps", 5, "--seed", 1
    assert cli(*options).status == cli(*options).status == 0
    assert Path("sample-1.mid").read_bytes() == Path("sample-2.mid").read_bytes()
    keys = dlt.read_midi("sample-1.mid").argmax(axis=1).tolist()
    assert sum(step in [(39, 41), (41, 43), (43, 44), (44, 39)] for step in pairwise(keys)) > 25
    assert np.asarray(Image.open("sample-1.png")).std() > 0
    assert cli(*options, "--out", "sample-1.mid").refused("exists already")
    assert cli(*options, "--out", "tune.wav").refused(".mid or .png")
    assert cli("predict", "run", "tunes/0.mid").refused("predicts no labels")


def test_an_interrupted_run_resumes_exactly(cli, tunes, monkeypatch):
    command = *RNNRBM, "--epochs", 4, "--no-plots"
    whole = cli(*command, "--out", "whole").json

    def in_epoch_2(self, record):
        if record.epoch == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("dlt.training.progress.Progress.show", in_epoch_2)
        assert cli(*command, "--out", "broken").status
    assert cli(*command, "--out", "broken", "--resume").json["metrics"] == whole["metrics"]


def test_an_rbm_cools_unless_told_its_epochs_and_draws_samples(cli, few_digits):
    command = "train", "rbm", "--data", few_digits, "--hidden", 16, "--gibbs-steps", 2, "--no-plots"
    rates = [record["learning_rate"] for record in cli(*command, "--json").json["history"]]
    assert rates == pytest.approx([0.1] * 15 + list(np.geomspace(0.03, 0.00001, 5)))
    assert "in epoch 15, before the cooling" in cli(*command, "--resume").out
    assert cli(*command, "--epochs", 2, "--json").json["epochs_run"] == 2
    assert cli("sample", "runs/rbm-1", "--gibbs-steps", 10, "--out", "new.png").status == 0
    assert np.asarray(Image.open("new.png")).std() > 0
    dlt.save(dlt.RBM(784, 4), "untrained.npz")
    options = "sample", "untrained.npz", "--gibbs-steps", 1
    assert "noise" in cli(*options).err
    assert (outcome := cli(*options, "--data", few_digits)).status == 0
    assert "noise" not in outcome.err


def test_only_generative_models_sample(cli):
    dlt.save(dlt.LogisticRegression(4, 2), "model.npz")
    assert cli("sample", "model.npz").refused("only rbm and rnnrbm")
