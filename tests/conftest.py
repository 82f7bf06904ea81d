"""Fixtures for every test. dlt is imported here, so that it comes before any `import theano`."""

import json
from dataclasses import dataclass

import pytest

import dlt
from dlt.cli.main import main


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
