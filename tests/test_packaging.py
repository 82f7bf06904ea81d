"""The package as pip builds and installs it, with no index to reach."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MNIST_SHA256 = "f11bb9e41d6c1b6c124aa38fd605497bdcfe2ee08cf7c2bb5a41ab5d759e1416"
OFFLINE = "--quiet", "--no-index", "--no-deps", "--no-build-isolation"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_wheel_built_from_git_trains_in_another_folder(python, tmp_path):
    clone, site = tmp_path / "clone", tmp_path / "site"
    for name in ["dlt", "data"]:
        shutil.copytree(ROOT / name, clone / name, True, shutil.ignore_patterns("__pycache__"))
    for name in ["setup.py", "pyproject.toml", "LICENSE"]:
        shutil.copy(ROOT / name, clone)
    git = "git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"
    for command in [["init", "-q"], ["add", "."], ["commit", "-qm", "Snapshot"]]:
        subprocess.run([*git, *command], cwd=clone, check=True)

    built = python("-m", "pip", "wheel", *OFFLINE, f"git+{clone.as_uri()}")
    assert built.status == 0, built.err
    (wheel,) = tmp_path.glob("dlt_theano-*.whl")
    assert python("-m", "pip", "install", *OFFLINE, "--target", site, wheel).status == 0
    shutil.rmtree(clone)

    assert hashlib.sha256((site / "dlt/data/mnist.pkl.gz").read_bytes()).hexdigest() == MNIST_SHA256
    where = python("-c", "import dlt; print(dlt.__file__)", PYTHONPATH=str(site))
    assert where.out.startswith(str(site))
    result = python(site / "bin/dlt", "train", "logreg", "--json", PYTHONPATH=str(site)).json
    assert (result["valid_error"], result["test_error"]) == (0.075, 0.0775)
