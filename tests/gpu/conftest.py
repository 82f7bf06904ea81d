"""These tests need a device in THEANO_FLAGS, which `make test-gpu` chooses. None is skipped."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dlt.engine.device import on_cpu

ROOT = Path(__file__).parents[2]


def pytest_sessionstart():
    if on_cpu():
        pytest.exit("tests/gpu needs pygpu and a device: run `make test-gpu`", returncode=1)


@pytest.fixture(scope="session")
def python():
    """Starts this Python with further Theano flags and environment variables."""

    def start(*arguments, flags="", **variables):
        flags = f"{os.environ.get('THEANO_FLAGS', '')},{flags}"
        return subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            env={**os.environ, "THEANO_FLAGS": flags, "DLT_KERNELS": "off", **variables},
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


@pytest.fixture(scope="session")
def cpu_flags():
    """The CPU runs Theano's Python code, and so waits for no compiler."""
    return "device=cpu,cxx="


@pytest.fixture
def steps(monkeypatch):
    """Collects every step of training and validation that is compiled."""
    from dlt.engine.gpu.step import Step

    found, start = [], Step.__init__
    monkeypatch.setattr(Step, "__init__", lambda self, *a: found.append(self) or start(self, *a))
    return found


@pytest.fixture(scope="session")
def on_the_cpu(python, cpu_flags, tmp_path_factory):
    """Gives a chapter's results from a process that trains on the CPU."""
    folder, finished = tmp_path_factory.mktemp("cpu"), set()
    with python("-m", "tests.gpu.chapters", folder, flags=cpu_flags) as process:

        def results(name):
            while name not in finished:
                line = process.stdout.readline()
                assert line, process.stderr.read()
                finished.add(line.strip())
            return dict(np.load(folder / f"{name}.npz"))

        yield results
        process.kill()
