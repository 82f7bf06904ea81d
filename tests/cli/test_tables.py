"""The commands on tables: their defaults, quantities, and rare classes."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics import precision_recall_fscore_support, r2_score

import dlt
from dlt.cli.folder import fingerprint

TRAIN = "--data", "a.csv", "--out", "run"


@pytest.mark.parametrize("n_rows, centre, radius", [(2000, 0, 1), (300, 0, 1), (300, 0.5, 0.01)])
def test_the_default_mlp_learns_circles(cli, n_rows, centre, radius):
    x, y = make_circles(n_rows, noise=0.05, factor=0.6, random_state=0)
    x = centre + radius * x
    pd.DataFrame(x, columns=["a", "b"]).assign(label=y).to_csv("a.csv")
    assert cli("train", "mlp", *TRAIN, "--json", "--no-plots").json["test_error"] <= 0.02
    assert np.mean(dlt.load("run").predict(x) == y) > 0.98


@pytest.mark.parametrize("chapter, tolerance", [("logreg", 0.01), ("mlp", 0.1)])
def test_regression(cli, chapter, tolerance):
    rng = np.random.RandomState(0)
    area, sea = rng.uniform(30, 200, 1800), rng.rand(1800) < 0.5
    price = np.rint(5e4 + 900 * area + 4e4 * sea)
    copies = {f"rooms {i}": area / 20 + rng.randn(1800) / 3 for i in range(20)}
    frame = pd.DataFrame({"area": area, "view": np.where(sea, "sea", "wall"), **copies})
    frame.assign(target=price).to_csv("a.csv", index=False)
    assert cli("train", chapter, *TRAIN).refused("--regression")
    trained = cli("train", chapter, *TRAIN, "--regression", "--json").json["metrics"]["test"]
    assert Path("run/predictions.png").exists() and trained["rmse"] < tolerance * price.std()
    assert cli("evaluate", "run", "--data", "a.csv", "--json").json["metrics"]["test"] == trained
    assert "r2 " in cli("evaluate", "run", "--data", "a.csv").out

    assert cli("predict", "run", "a.csv", "--out", "out.csv").status == 0
    predicted = pd.read_csv("out.csv")["prediction"]
    np.testing.assert_allclose(predicted, dlt.load("run").predict(frame), rtol=1e-5)
    assert r2_score(price, predicted) > 1 - tolerance**2
    assert cli("train", "sda", "--data", "a.csv", "--regression").refused("logreg, mlp")
    options = "--data", "a.csv", "--regression", "--hidden", 4, "--epochs", 1, "--no-plots"
    assert "brought into [0, 1]" in cli("train", "da", *options).err


def test_a_rare_class_is_reported_and_can_be_weighed(cli):
    rng = np.random.RandomState(0)
    y = (np.arange(3000) % 25 == 0).astype(int)
    pd.DataFrame({"a": rng.randn(3000) + 2 * y, "label": y}).to_csv("a.csv", index=False)
    outcome = cli("train", "logreg", *TRAIN, "--no-plots")
    assert "always answering 0 gets 4.00 %" in outcome.out and "--class-weight" in outcome.out
    result, test = json.loads(Path("run/result.json").read_text()), dlt.load_dataset("a.csv").test
    expected = precision_recall_fscore_support(
        test.labels(), dlt.load("run").predict(test), average=None
    )
    for name, values in zip(("precision", "recall"), expected, strict=False):
        assert [entry[name] for entry in result["classes"]] == pytest.approx(values)
    assert cli("evaluate", "run", "--data", "a.csv", "--json").json["classes"] == result["classes"]

    options = "--data", "a.csv", "--class-weight", "balanced", "--json", "--no-plots"
    weighed = cli("train", "mlp", *options).json
    assert weighed["classes"][1]["recall"] > result["classes"][1]["recall"] + 0.2


def test_a_run_in_format_1_resumes_with_the_defaults_that_it_had(cli):
    np.savez("a.npz", x=np.eye(3)[np.arange(60) % 3], y=np.arange(60) % 3)
    command = "train", "mlp", "--data", "a.npz", "--out", "run", "--epochs", 2, "--no-plots"
    cli(
        *command,
        "--optimizer",
        "sgd",
        "--activation",
        "tanh",
        "--hidden",
        500,
        "--no-shuffle",
        "--no-standardise",
    )
    result = json.loads(Path("run/result.json").read_text())
    result["run"] = {k: v for k, v in result["run"].items() if v is not None or k == "patience"}
    del result["run"]["standardise"]
    Path("run/result.json").write_text(json.dumps(result))
    assert "already finished" in cli(*command, "--resume").err


@pytest.mark.parametrize("labels", [("no", "no.", "yes", "yes."), ("'-1'", "'1'", "'2'", "'3'")])
def test_a_run_in_format_1_resumes_with_the_classes_that_it_had(cli, labels):
    frame = pd.DataFrame({"a": np.arange(80) / 7, "label": np.arange(80) % 4})
    frame.to_csv("a.csv", index=False)
    cli("train", "logreg", *TRAIN, "--no-plots")
    data, result = dlt.load_dataset("a.csv"), json.loads(Path("run/result.json").read_text())
    result["run"]["data"] = fingerprint(replace(data, schema=replace(data.schema, classes=labels)))
    del result["run"]["schedule"]
    Path("run/result.json").write_text(json.dumps(result))
    frame.assign(label=labels * 20).to_csv("a.csv", index=False)
    resumed = cli("train", "logreg", *TRAIN, "--no-plots", "--resume")
    assert "already finished" in resumed.err and f"4 classes: {labels[0]!r}" in resumed.err
