"""Runs that are interrupted, killed, resumed, or meet trouble on disk."""

import itertools
import multiprocessing
import os
import random
import resource
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock
import numpy as np
import pytest

import dlt
from dlt.cli import folder
from dlt.cli.main import main
from dlt.storage.checkpoints import load_checkpoint

STACK = "dbn --hidden 16 16 --pretrain-epochs 20 --epochs 50 --patience 9999 --optimizer adam"
LOGREG = "logreg --learning-rate 0.5 --epochs 30"
CONTROLS = "--dropout 0.3 --schedule cosine --plateau 1 --clip 1 --shift 1 --metric f1"


@pytest.fixture
def command(few_digits):
    def build(options, out="run"):
        common = "--shuffle", "--no-plots", "--json", "--data", str(few_digits), "--out", out
        return ["train", *options.split(), *common]

    return build


@pytest.fixture
def after_records(monkeypatch):
    """Calls `action` each time that the next run has made one of `counts` records."""
    offer = folder.RunFolder.offer

    def arrange(action, *counts):
        records = itertools.count()

        def offer_and_act(self, checkpoint):
            offer(self, checkpoint)
            if next(records) in counts:
                action()

        monkeypatch.setattr(folder.RunFolder, "offer", offer_and_act)

    return arrange


def assert_same_run(result, other):
    def timeless(run):
        return run | {"out": None, "history": [r | {"seconds": None} for r in run["history"]]}

    assert timeless(result) == timeless(other)
    models = [dlt.load(f"{run['out']}/model.npz").variables for run in (result, other)]
    for ours, theirs in zip(*models, strict=True):
        np.testing.assert_array_equal(ours.get_value(), theirs.get_value())


def contents(path):
    return {file.name: file.read_bytes() for file in Path(path).iterdir()}


def test_twenty_kills_and_resumptions_give_the_unbroken_result(
    cli, command, after_records, monkeypatch
):
    unbroken = cli(*command(STACK, "unbroken")).json
    monkeypatch.setattr(folder, "SECONDS_BETWEEN_CHECKPOINTS", 0)  # so that kills hit writes too

    def kill():
        os.kill(os.getpid(), signal.SIGKILL)

    def live_briefly(life, delay):
        if life == 0:  # die before the first checkpoint is in place
            os.replace = lambda *paths: kill()
        # The timer picks the moment. A later one, by count, keeps a fast machine from finishing.
        fuses = iter([threading.Timer(delay, kill).start, kill])
        after_records(lambda: next(fuses)(), 3, 4)
        main([*command(STACK), "--resume"])

    rng, stages = random.Random(0), set()
    for life in range(20):
        # A fork inherits the compiled kernels, which keeps each life short.
        arguments = life, rng.uniform(0, 0.01)
        child = multiprocessing.get_context("fork").Process(target=live_briefly, args=arguments)
        child.start()
        child.join(120)
        assert child.exitcode == -signal.SIGKILL
        if life:
            stages.add(load_checkpoint("run/checkpoint.npz")[0].stage)
    assert stages == {0, 1, 2}
    assert_same_run(cli(*command(STACK), "--resume").json, unbroken)
    assert set(contents("run")) - {".lock"} == {"model.npz", "history.csv", "result.json"}


@pytest.mark.parametrize(
    "options, number",
    [
        (LOGREG, signal.SIGINT),
        ("logreg --patience 14 --optimizer momentum", signal.SIGTERM),  # validates mid-epoch
        ("logreg --epochs 8", signal.SIGTERM),  # cg, keeping the last parameters
        (f"mlp --hidden 16 --epochs 8 {CONTROLS}", signal.SIGINT),
        ("rbm --hidden 16 --gibbs-steps 2 --epochs 6", signal.SIGINT),  # persistent chains
        ("sda --hidden 16 16 --pretrain-epochs 2 --epochs 2 --batch-size 10", signal.SIGTERM),
    ],
)
def test_a_signal_saves_the_run_and_resume_completes_it(
    cli, command, after_records, options, number
):
    unbroken = cli(*command(options, "unbroken")).json
    after_records(lambda: signal.raise_signal(number), 3)
    outcome = cli(*command(options))
    assert outcome.status == 128 + number
    assert "--resume" in outcome.err
    assert len(Path("run/history.csv").read_text().splitlines()) - 1 in (2, 3)
    dlt.load("run/model.npz")

    assert cli(*command(options)).refused("add --resume")
    resumed = cli(*command(options), "--resume")
    assert "resuming" in resumed.err
    assert_same_run(resumed.json, unbroken)


def test_an_interrupted_run_saves_the_best_model_rather_than_the_last(
    cli, command, after_records, few_digits
):
    options = "logreg --learning-rate 5 --epochs 30"
    errors = [record["valid_error"] for record in cli(*command(options, "a")).json["history"]]
    worse = next(n for n in range(2, 30) if errors[n - 1] > min(errors[:n]))
    after_records(lambda: signal.raise_signal(signal.SIGINT), worse)
    cli(*command(options))
    valid = dlt.load_dataset(few_digits).valid
    assert dlt.evaluate(dlt.load("run/model.npz"), valid) == min(errors[:worse])


def test_a_signal_during_saving_does_not_lose_the_model(cli, command, monkeypatch):
    def save_under_fire(*arguments):
        signal.raise_signal(signal.SIGTERM)
        dlt.save(*arguments)

    monkeypatch.setattr(folder, "save", save_under_fire)
    assert cli(*command(LOGREG)).status == 128 + signal.SIGTERM
    assert {"model.npz", "history.csv", "result.json"} <= set(contents("run"))


@pytest.mark.parametrize("finished", [False, True])
def test_resume_refuses_other_settings_or_data(cli, command, after_records, few_digits, finished):
    if not finished:
        after_records(lambda: signal.raise_signal(signal.SIGINT), 3)
    cli(*command(LOGREG))
    before = contents("run")
    other = Path("other.pkl")
    other.write_bytes(few_digits.read_bytes().replace(b"\0\0\0\x3f", b"\0\0\0\x3e", 1))

    assert cli(*command(LOGREG), "--resume", "--l2", 0.1).refused("--l2 0 (not 0.1)")
    assert cli(*command(LOGREG), "--resume", "--data", other).refused("other data")
    assert cli(*command("da --hidden 16"), "--resume").refused("chapter logreg")
    assert contents("run") == before


def test_resume_without_out_finds_the_run_of_the_same_command(cli, command, after_records):
    first, second = command(LOGREG)[:-2], command("logreg --epochs 2")[:-2]
    after_records(lambda: signal.raise_signal(signal.SIGINT), 3)
    cli(*first, "--resume")
    assert cli(*second).json["out"] == "runs/logreg-2"
    assert cli(*first, "--resume").json["out"] == "runs/logreg-1"


def test_a_damaged_checkpoint_is_named_and_left(cli, command):
    Path("run").mkdir()
    Path("run/checkpoint.npz").write_bytes(b"PK")
    assert cli(*command(LOGREG), "--resume").refused("checkpoint.npz", "damaged")
    assert Path("run/checkpoint.npz").read_bytes() == b"PK"


def test_a_full_disk_is_found_before_training(cli, command, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    outcome = cli(*command(LOGREG))
    assert outcome.refused("space", "--out")
    assert ": epoch" not in outcome.err


def test_a_disk_that_fills_mid_run_leaves_a_checkpoint_to_resume(cli, command, after_records):
    unbroken = cli(*command(LOGREG, "unbroken")).json
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    after_records(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1])), 3)
    try:
        outcome = cli(*command(LOGREG))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcome.refused("cannot write", "checkpoint.npz")
    assert set(contents("run")) - {".lock"} == {"checkpoint.npz"}
    assert_same_run(cli(*command(LOGREG), "--resume").json, unbroken)


@pytest.mark.parametrize("out", ["file", "file/run"])
def test_an_out_that_cannot_be_written_is_refused_before_training(cli, command, out):
    Path("file").write_text("notes")
    outcome = cli(*command(LOGREG, out))
    assert outcome.refused("cannot write", out)
    assert ": epoch" not in outcome.err
    assert Path("file").read_text() == "notes"


def test_a_folder_in_use_is_refused(cli, command):
    with filelock.FileLock("run/.lock"):
        assert cli(*command(LOGREG), "--resume").refused("another run")


def test_two_runs_at_once_on_an_empty_cache_both_finish(python, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(_):
        return python("-m", "dlt", *command(LOGREG)[:-2], flags=f"base_compiledir={tmp_path}/cache")

    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(run, range(2)))
    first, second = (outcome.json for outcome in outcomes)
    assert {first["out"], second["out"]} == {"runs/logreg-1", "runs/logreg-2"}
    assert_same_run(first, second)
    assert any("compiling" in outcome.err for outcome in outcomes)
    assert not any("Warning" in outcome.err for outcome in outcomes)
