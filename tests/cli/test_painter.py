"""The process that draws is a fork, so these run in an interpreter without pytest's threads."""

import numpy as np


def test_the_pictures_are_those_drawn_in_the_same_process(python, cli, tmp_path):
    y = np.arange(60) % 2
    np.savez("a.npz", x=np.random.RandomState(0).randn(60, 3) + y[:, None], y=y)
    command = "train", "logreg", "--data", "a.npz", "--out", "run"
    assert python("-m", "dlt", *command).status == 0
    drawn = {path: path.read_bytes() for path in (tmp_path / "run").glob("*.png")}
    assert len(drawn) == 4
    for path in drawn:
        path.unlink()
    one_thread_more = "import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()"
    program = f"{one_thread_more}; from dlt.cli.main import program; program()"
    assert python("-c", program, *command, "--resume").status == 0
    assert {path: path.read_bytes() for path in drawn} == drawn


def test_an_error_in_drawing_reaches_the_caller_once(python):
    outcome = python(
        "-c",
        "from dlt.cli.painter import painter\n"
        "with painter(lambda folder, result: [lambda: open(folder), lambda: None]) as draw:\n"
        "    draw('nowhere', {})",
    )
    assert outcome.status == 1 and outcome.err.count("FileNotFoundError") == 1
