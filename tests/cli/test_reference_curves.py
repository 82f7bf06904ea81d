"""The chapters against what the original tutorial's programs print on MNIST."""

import csv
import json
from pathlib import Path

import pytest

import dlt

REFERENCE = json.loads(Path(__file__).with_name("reference_curves.json").read_text())
SCRIPTS = Path(__file__).parents[2] / "scripts"
ONE_ROW = 1.001 / 9600


def column(result, name, stage="train"):
    return [record[name] for record in result["history"] if record["stage"].startswith(stage)]


def run(cli, name, *options):
    reference = REFERENCE[name]
    arguments = name.partition("-")[0], *reference["options"].split(), *options
    return cli("train", *arguments, "--json", "--no-plots").json, reference


def assert_published_logreg(result):
    assert (result["best_epoch"], result["epochs_run"]) == (73, 74)
    assert result["valid_error"] == pytest.approx(720 / 9600, abs=1e-9)
    assert result["test_error_whole_batches"] == pytest.approx(719 / 9600, abs=1e-9)
    assert result["test_error"] == pytest.approx(0.0775, abs=1e-9)
    expected = REFERENCE["logreg"]["valid_error"]
    assert column(result, "valid_error") == pytest.approx(expected, abs=ONE_ROW)


def test_logreg_gives_the_published_result_and_saves_it(cli, mnist):
    result, _ = run(cli, "logreg")
    assert_published_logreg(result)
    assert result["device"] == "cpu"
    assert column(result, "iteration") == list(range(83, 74 * 83, 83))

    assert dlt.evaluate(dlt.load("runs/logreg-1/model.npz"), mnist.test) == 0.0775
    assert cli("evaluate", "runs/logreg-1/model.npz", "--json").json["test_error"] == 0.0775
    with open("runs/logreg-1/history.csv") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["valid_error"]) for row in rows] == column(result, "valid_error")

    text = cli("train", "logreg", "--resume", "--no-plots").out
    assert "7.500000 % on 9,600 rows" in text
    assert "7.489583 % on 9,600 rows" in text
    assert "7.750000 % on 10,000 rows" in text


def test_the_script_gives_the_same_in_float64(python, tmp_path):
    outcome = python(SCRIPTS / "train_logreg.py", "--json", "--no-plots", flags="floatX=float64")
    assert_published_logreg(outcome.json)
    assert "Warning" not in outcome.err
    assert dlt.load(tmp_path / "runs/logreg-1/model.npz").W.get_value().dtype == "float32"


def test_logreg_on_every_row(cli):
    result, _ = run(cli, "logreg", "--no-drop-last")
    assert (result["best_epoch"], result["epochs_run"]) == (81, 86)
    assert (result["valid_error"], result["test_error"]) == (0.0748, 0.078)
    assert result["test_error_whole_batches"] is None


def test_logreg_by_conjugate_gradient(cli):
    result, reference = run(cli, "logreg-cg")
    assert result["epochs_run"] == 50
    assert result["valid_error"] == pytest.approx(min(reference["valid_error"]), abs=0.003)
    expected = reference["test_error_whole_batches"]
    assert result["test_error_whole_batches"] == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize("name, epochs", [("mlp", 3), ("mlp-penalties", 3), ("lenet", 2)])
def test_supervised_curves(cli, name, epochs):
    result, reference = run(cli, name, "--epochs", epochs)
    expected = reference["valid_error"][:epochs]
    assert column(result, "valid_error") == pytest.approx(expected, abs=0.001)
    if epochs == len(reference["valid_error"]):
        assert result["test_error"] == pytest.approx(reference["test_error"], abs=0.001)


@pytest.mark.parametrize(
    "name, epochs, tolerance", [("da-clean", 2, 0.001), ("da", 2, 0.01), ("rbm", 1, 0.05)]
)
def test_unsupervised_curves(cli, name, epochs, tolerance):
    result, reference = run(cli, name, "--epochs", epochs)
    assert column(result, "cost") == pytest.approx(reference["cost"][:epochs], rel=tolerance)
    assert result["valid_error"] is result["test_error"] is result["best_epoch"] is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sda", "dbn"])
def test_stacks(cli, name):
    result, reference = run(cli, name, "--epochs", 1)
    assert column(result, "stage", "") == ["pretrain-1", "pretrain-2", "pretrain-3", "train"]
    expected = reference["pretrain_cost_by_layer"]
    assert column(result, "cost", "pretrain") == pytest.approx(expected, rel=0.05)
    assert result["valid_error"] == pytest.approx(reference["valid_error"][0], abs=0.004)
