"""Imports point one way, from the command line down to the engine."""

import ast
from pathlib import Path

import pytest

import dlt

PACKAGE = Path(dlt.__file__).parent

# A part of the package may import only what lies on a lower floor.
FLOORS = [
    {"errors"},
    {"engine"},
    {"kernels", "layers", "losses", "objective", "sampling"},
    {"compiler"},
    {"data"},
    {"models", "training"},
    {"plots", "recipes", "storage"},
    {"experiment"},
    {"cli", "estimator"},
    {"__init__", "__main__"},
]
FLOOR = {part: height for height, parts in enumerate(FLOORS) for part in parts}
# `history.plot()` is a convenience, and imports plots only when it is called.
EXCEPTIONS = {"training/history.py": {"plots"}}


def parts_imported_by(path):
    names = []
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("dlt.")} - {"__version__"}


@pytest.mark.parametrize(
    "file", sorted(path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))
)
def test_imports_point_down(file):
    own = Path(file).parts[0].removesuffix(".py")
    assert own in FLOOR, f"give {own} its floor"
    imported = parts_imported_by(PACKAGE / file) - {own} - EXCEPTIONS.get(file, set())
    assert not {part for part in imported if FLOOR.get(part, len(FLOORS)) >= FLOOR[own]}
    assert "kernels" not in imported or own == "compiler"
