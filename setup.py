"""Packaging. The import name is `dlt`; on PyPI that name belongs to an unrelated project."""

import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (HERE / "dlt/__init__.py").read_text("utf-8"))[0]

SKLEARN = ["scikit-learn>=1.6"]
NOTEBOOK_KERNEL = [*SKLEARN, "ipykernel", "pandas"]
TEST = [*NOTEBOOK_KERNEL, "dask[distributed]", "hypothesis", "nbclient", "nbformat", "openpyxl"]

setup(
    name="dlt-theano",
    version=VERSION,
    description="The Deep Learning Tutorials as a library on Theano",
    license="MIT",
    python_requires=">=3.10,<3.12",  # Theano does not build on 3.12
    packages=find_packages(include=["dlt", "dlt.*"]),
    package_data={"dlt": ["py.typed"], "dlt.data": ["mnist.pkl.gz", "README.md"]},
    entry_points={"console_scripts": ["dlt = dlt.cli.main:program"]},
    install_requires=[
        "Theano==1.0.5",
        "numpy>=1.26,<2",  # Theano's C code does not compile against NumPy 2
        "scipy>=1.11,<1.18",
        "scipy-openblas32>=0.3.27",
        "setuptools<81",  # theano.scan imports pkg_resources
        "numba>=0.68,<0.69",  # dlt/kernels/native.py builds on its cache
        "pyarrow>=16,<26",  # later releases need NumPy 2
        "python-calamine>=0.3",  # reads Excel's files
        "ftfy>=6.1",  # decodes tables
        "filelock>=3.12",
        "matplotlib>=3.8",
        "pillow>=10.1",
        "tqdm>=4.60",
    ],
    extras_require={
        "sklearn": SKLEARN,
        "notebook": [*NOTEBOOK_KERNEL, "jupyterlab"],
        "test": [*TEST, "pytest", "pytest-xdist", "wheel"],
        "lint": ["mypy==2.5.0", "ruff==0.17.8"],
    },
)
