"""Packaging. The import name is `dlt`; on PyPI that name belongs to an unrelated project."""

import compileall
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

HERE = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (HERE / "dlt/__init__.py").read_text("utf-8"))[0]

SKLEARN = ["scikit-learn>=1.6"]
NOTEBOOK_KERNEL = [*SKLEARN, "ipykernel", "pandas"]
TEST = [*NOTEBOOK_KERNEL, "dask[distributed]", "hypothesis", "nbclient", "nbformat", "openpyxl"]

# Theano has no wheel, and its set-up fails on Python 3.12 and later, where pip cannot be told how
# to mend it. So it is fetched while dlt is built, and travels in dlt's wheel, unmodified.
THEANO_FOLDER = HERE / "dlt_theano"
THEANO = (
    "Theano==1.0.5 --hash=sha256:6e9439dd53ba995fcae27bf20626074bfc2fff446899dc5c53cb28c1f9202e89"
)
MEND_ITS_SETUP = """
import configparser
configparser.SafeConfigParser = configparser.ConfigParser
configparser.ConfigParser.readfp = configparser.ConfigParser.read_file
"""


def fetch_theano() -> None:
    with tempfile.TemporaryDirectory(dir=HERE) as folder:
        Path(folder, "sitecustomize.py").write_text(MEND_ITS_SETUP)
        Path(folder, "requirements.txt").write_text(THEANO)
        options = "--no-deps --no-build-isolation --no-compile --no-user --target site"
        subprocess.run(
            [sys.executable, "-m", "pip", "install", *options.split(), "-r", "requirements.txt"],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join([folder, *sys.path])},
            check=True,
        )
        (licence,) = Path(folder, "site").glob("*.dist-info/**/LICENSE.txt")
        (kept := Path(folder, "kept")).mkdir()
        for path in (licence, Path(folder, "site", "theano")):
            path.rename(kept / path.name)
        kept.rename(THEANO_FOLDER)


class BuildWithTheanoAndMnist(build_py):
    def run(self) -> None:
        super().run()
        if not THEANO_FOLDER.exists():
            fetch_theano()
        if self.editable_mode:  # pip compiles only what it installs, and Theano's source is long
            compileall.compile_dir(THEANO_FOLDER, quiet=2)
        else:
            built, unwanted = Path(self.build_lib), shutil.ignore_patterns("__pycache__")
            shutil.copytree(
                THEANO_FOLDER, built / THEANO_FOLDER.name, ignore=unwanted, dirs_exist_ok=True
            )
            for name in ("mnist.pkl.gz", "README.md"):
                shutil.copy(HERE / "data" / name, built / "dlt/data")


setup(
    name="dlt-theano",
    version=VERSION,
    description="The Deep Learning Tutorials as a library on Theano",
    license="MIT",
    python_requires=">=3.10",  # 3.15 is the target, but pygpu is built for none after 3.10
    packages=find_packages(include=["dlt", "dlt.*"]),
    package_data={"dlt": ["py.typed", "data/downloads.txt"]},
    cmdclass={"build_py": BuildWithTheanoAndMnist},
    entry_points={"console_scripts": ["dlt = dlt.cli.main:program"]},
    install_requires=[
        "numpy>=1.26",
        "scipy>=1.15",
        "six>=1.9",  # for Theano
        # For Theano's C code, which needs NumPy 1.26.
        "scipy-openblas32>=0.3.27; sys_platform == 'linux' and python_version < '3.13'",
        "llvmlite>=0.45",  # Numba's compiler, which unlike Numba works beside any NumPy
        "pyarrow>=16",
        "pyarrow<26; python_version < '3.13'",  # later ones fail beside NumPy 1.26
        "python-calamine>=0.3",  # reads Excel's files
        "ftfy>=6.1",  # decodes tables
        "zlib-ng>=0.5",  # unpacks gzip three times as fast
        "pooch>=1.8",  # downloads
        "mido>=1.3",  # reads and writes MIDI files
        "filelock>=3.12",
        "matplotlib>=3.8",
        "pillow>=10.1",
        "tqdm>=4.60",
    ],
    extras_require={
        "sklearn": SKLEARN,
        "notebook": [*NOTEBOOK_KERNEL, "jupyterlab"],
        "test": [*TEST, "pytest", "pytest-xdist", "pip", "setuptools>=70.1"],
        "lint": ["mypy==2.5.0", "ruff==0.17.9"],
    },
)
