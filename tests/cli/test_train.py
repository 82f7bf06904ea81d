"""`dlt train`: its options, what it leaves behind, and what it says of mistakes."""

import gzip
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dlt
from dlt import chapters

CLASSIFIER = {"learning-curve", "filters", "confusion", "mistakes"}
AUTOENCODER = {"learning-curve", "filters", "reconstructions"}
CHAPTERS = {
    "logreg": ("LogisticRegression", CLASSIFIER, ""),
    "mlp": ("MLP", CLASSIFIER, "--hidden 16 16 --activation relu"),
    "lenet": ("LeNet", CLASSIFIER, "--filters 4,4 --hidden 16"),
    "da": ("DenoisingAutoencoder", AUTOENCODER, "--hidden 16 --corruption 0.2"),
    "ca": ("ContractiveAutoencoder", AUTOENCODER, "--hidden 16 --contraction 0.2"),
    "rbm": ("RBM", AUTOENCODER | {"samples"}, "--hidden 16 --gibbs-steps 2"),
    "sda": ("SdA", CLASSIFIER, "--hidden 16 16 --pretrain-epochs 1 --batch-size 10"),
    "dbn": ("DBN", CLASSIFIER, "--hidden 16 16 --pretrain-epochs 1"),
}


@pytest.fixture
def train(cli, few_digits):
    def run(options):
        return cli("train", *options.split(), "--data", few_digits, "--json", "--no-plots")

    return run


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_each_chapter_leaves_a_model_a_history_and_its_pictures(cli, few_digits, chapter):
    kind, pictures, options = CHAPTERS[chapter]
    data = "--data", few_digits, "--json"
    result = cli("train", chapter, *options.split(), "--epochs", 2, *data).json
    folder = Path(result["out"])
    assert type(dlt.load(folder / "model.npz")).__name__ == kind
    assert len((folder / "history.csv").read_text().splitlines()) == 1 + len(result["history"])
    assert {path.stem for path in folder.glob("*.png")} == pictures
    assert all(np.asarray(Image.open(path)).std() > 0 for path in folder.glob("*.png"))
    assert cli("evaluate", folder, *data).json["test_error"] == result["test_error"]


@pytest.mark.parametrize("chapter", chapters.CHAPTERS)
def test_each_script_is_its_chapter_and_helps_without_numpy(python, chapter):
    script = Path(__file__).parents[2] / f"scripts/train_{chapter}.py"
    outcome = python("-X", "importtime", script, "--help")
    assert outcome.status == 0
    assert f"dlt train {chapter}" in outcome.out
    imported = {line.split("|")[-1].strip() for line in outcome.err.splitlines()}
    assert "dlt.chapters" in imported
    assert not imported & {"numpy", "theano", "matplotlib"}


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam", "cg", "adadelta", "rmsprop"])
def test_each_optimizer_learns_at_its_default_rate_with_penalties(train, optimizer):
    result = train(f"logreg --optimizer {optimizer} --l1 1e-5 --l2 1e-4 --epochs 10").json
    assert result["history"][-1]["cost"] < 1
    assert result["valid_error"] < 0.4


def test_one_seed_gives_one_result_in_chunks_or_not(train):
    def costs(options):
        result = train(f"da --hidden 16 --epochs 2 --shuffle {options}").json
        return [record["cost"] for record in result["history"]]

    assert costs("--seed 1") == costs("--seed 1") != costs("--seed 2")
    assert costs("--seed 1 --chunk-rows 30") == pytest.approx(costs("--seed 1"), rel=1e-5)


def test_a_split_smaller_than_one_batch_counts_in_full(train):
    result = train("logreg --batch-size 600 --drop-last --epochs 3").json
    assert [record["iteration"] for record in result["history"]] == [1, 2, 3]
    assert 0.1 < result["test_error"] < 0.9


def test_runs_never_overwrite_each_other(train):
    assert [train("logreg --epochs 1").json["out"] for _ in "12"] == [
        "runs/logreg-1",
        "runs/logreg-2",
    ]
    before = Path("runs/logreg-1/model.npz").read_bytes()
    assert train("logreg --epochs 2 --out runs/logreg-1").refused("already holds a run")
    assert Path("runs/logreg-1/model.npz").read_bytes() == before
    assert not list(Path("runs").glob("*/*.png"))


def test_divergence_is_never_saved(train):
    assert train("logreg --learning-rate 1e38 --l2 1 --out run").refused(
        "diverged", "learning rate"
    )
    assert not list(Path("run").glob("*.npz"))
    assert train("logreg --epochs 1 --out run").status == 0


@pytest.mark.parametrize(
    "options, phrases",
    [
        ("logreg --batch-size 0", ["batch size", "0"]),
        ("logreg --batch-size -5", ["batch size", "-5"]),
        ("logreg --learning-rate 0", ["learning rate"]),
        ("logreg --learning-rate -0.1", ["learning rate", "-0.1"]),
        ("logreg --learning-rate nan", ["learning rate", "nan"]),
        ("logreg --epochs 1.5", ["--epochs", "1.5"]),
        ("logreg --hidden 5", ["--hidden does not apply to logreg", "mlp"]),
        ("da --l2 0.1", ["--l2 does not apply to da"]),
        ("da --hidden 5 5", ["one layer"]),
        ("da --corruption 1.5", ["corruption", "1.5"]),
        ("rbm --hidden 16 --gibbs-steps 1 --optimizer cg", ["cg", "sampling"]),
        ("mlp --activation swish", ["activation", "tanh"]),
        ("mlp --seed -1", ["seed"]),
        # Each of these concerns fine-tuning, and has to be caught before pre-training.
        ("dbn --hidden 16 --learning-rate 0", ["learning rate"]),
        ("dbn --hidden 16 --optimizer lbfgs", ["optimizer", "adam"]),
        ("dbn --hidden 16 --epochs 0", ["epochs"]),
        ("dbn --hidden 16 --patience 0", ["patience"]),
        ("sda --hidden 16 --l1 -1", ["l1"]),
        ("sda --hidden 16 16 --corruption 0.1 0.2 0.3", ["2 hidden layers"]),
    ],
)
def test_bad_options_are_refused_before_training(train, options, phrases):
    outcome = train(options)
    assert outcome.refused(*phrases)
    assert ": epoch" not in outcome.err
    assert not list(Path().rglob("*.npz"))


X, Y = np.random.RandomState(0).rand(12, 4), np.arange(12) % 2
GOOD = pickle.dumps([(X, Y)] * 3)


def with_test_split(x, y):
    return pickle.dumps([(X, Y), (X, Y), (x, y)])


BAD_DATA = {
    "truncated": (gzip.compress(GOOD)[:-40], "truncated"),
    "html": (b"<!DOCTYPE html><html><body>Not found</body></html>", "HTML"),
    "layout": (pickle.dumps({"x": X, "y": Y}), "layout"),
    "global": (pickle.dumps(os.getcwd), "getcwd"),
    "empty": (with_test_split(X[:0], Y[:0]), "empty"),
    "nan": (with_test_split(np.where(np.arange(12)[:, None] == 7, np.nan, X), Y), "row 7"),
    "unequal": (with_test_split(X, Y[:11]), "11 labels"),
    "fractional": (with_test_split(X, Y + 0.5), "0.5"),
    "width": (with_test_split(X[:, :3], Y), "(3,)"),
    "beyond [0, 1]": (with_test_split(X * 7, Y), "[0, 1]"),
}


@pytest.mark.parametrize("case", BAD_DATA)
def test_bad_data_is_refused_before_pre_training(cli, case):
    content, phrase = BAD_DATA[case]
    Path("data.pkl.gz").write_bytes(content)
    outcome = cli("train", "sda", "--hidden", 4, "--data", "data.pkl.gz")
    assert outcome.refused(phrase)
    assert ": epoch" not in outcome.err


def test_data_that_is_missing_or_does_not_suit_the_chapter(cli):
    assert cli("train", "logreg", "--data", "absent.pkl.gz").refused("absent.pkl.gz")
    assert cli("train", "logreg", "--label", "kind").refused("needs --data")
    Path("table.pkl").write_bytes(GOOD)
    assert cli("train", "lenet", "--data", "table.pkl").refused("needs images")


def test_evaluate_names_a_damaged_model_and_a_wrong_width(cli, mnist):
    dlt.save(dlt.LogisticRegression(4, 2), "narrow.npz")
    assert cli("evaluate", "narrow.npz").refused("4 features", "784")
    Path("cut.npz").write_bytes(Path("narrow.npz").read_bytes()[:-30])
    assert cli("evaluate", "cut.npz").refused("cut.npz", "damaged")
    assert cli("evaluate", "absent.npz").refused("absent.npz", "No such file")


def test_a_run_that_diverges_late_fails_but_saves_its_best_model(train):
    # The penalty multiplies the weights by −1.2 at each step, until they overflow.
    outcome = train("logreg --learning-rate 1.1 --l2 1 --out run")
    assert outcome.refused("diverged")
    assert len(Path("run/history.csv").read_text().splitlines()) > 2
    assert np.isfinite(dlt.load("run").W.get_value()).all()


def test_the_metrics_of_both_splits_are_reported(train):
    result = train("logreg --metric f1 --class-weight balanced --epochs 3").json
    best = max(record["valid_error"] for record in result["history"])
    assert (result["metric"], result["metrics"]["valid"]["f1"]) == ("f1", pytest.approx(best))
    assert result["metrics"]["valid"]["error"] == result["valid_error"]
    assert result["metrics"]["test"]["error"] == pytest.approx(result["test_error"])
