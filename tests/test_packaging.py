"""The package as pip builds and installs it, offline, with the Theano that this clone fetched."""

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
    for name in ["dlt", "data", "dlt_theano"]:
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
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
    assert "CC BY-SA" in (site / "dlt/data/README.md").read_text("utf-8")
    assert "Theano Development Team" in (site / "dlt_theano/LICENSE.txt").read_text("utf-8")
    for module in ("dlt", "theano"):
        where = python("-c", f"import dlt, theano; print({module}.__file__)", PYTHONPATH=str(site))
        assert where.out.startswith(str(site))
    result = python(site / "bin/dlt", "train", "logreg", "--json", PYTHONPATH=str(site)).json
    assert (result["valid_error"], result["test_error"]) == (0.075, 0.0775)


@pytest.mark.skipif(not (ROOT / ".git").exists() or not shutil.which("git"), reason="needs a clone")
def test_the_checkout_has_no_symbolic_link():
    listing = subprocess.run(
        ["git", "ls-files", "--stage"], cwd=ROOT, capture_output=True, text=True
    )
    assert listing.stdout and "\n120000" not in listing.stdout
