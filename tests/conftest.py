"""Fixtures for every test. dlt is imported here, so that it comes before any `import theano`."""

import json
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass

import pytest

import dlt
from dlt.cli.main import main

os.environ["DLT_MIRROR"] = "nowhere://"  # so that no test can reach a public address


@pytest.fixture(scope="session")
def mnist():
    return dlt.load_mnist()


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refused(self, *phrases):
        """Whether the command failed with a short message that holds all the `phrases`."""
        _, marker, message = self.err.partition("error: ")
        tidy = marker and message.count("\n") <= 2 and "Traceback" not in self.err
        return self.status != 0 and tidy and all(phrase in message for phrase in phrases)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs `dlt ARGUMENTS...` in this process, in the test's own folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def python(tmp_path):
    """Runs a new interpreter in the test's folder, with `flags` added to THEANO_FLAGS."""

    def run(*arguments, flags="", **environment):
        environment["THEANO_FLAGS"] = f"{os.environ.get('THEANO_FLAGS', '')},{flags}"
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=500,
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture(scope="session")
def few_digits(mnist, tmp_path_factory):
    """A file in the tutorial's layout, with 200, 50 and 50 of MNIST's rows."""
    splits = (mnist.train, 200), (mnist.valid, 50), (mnist.test, 50)
    path = tmp_path_factory.mktemp("data") / "few.pkl"
    path.write_bytes(pickle.dumps([[a[:n] for a in split.arrays] for split, n in splits]))
    return path
