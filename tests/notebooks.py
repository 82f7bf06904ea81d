"""The course's notebooks and their solutions, as files."""

import re
from pathlib import Path

import nbformat

DOCS = Path(__file__).parents[1] / "docs"
NOTEBOOKS = sorted(path.stem for path in DOCS.glob("*.ipynb"))


def read_notebook(name):
    return nbformat.read(DOCS / f"{name}.ipynb", as_version=4)


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def count_pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs_of(notebook))


def solutions_of(name):
    return DOCS / "solutions" / f"{name.replace('-', '_')}.py"


def solved_exercises(name):
    return re.findall(r"^def (exercise_\d+)", solutions_of(name).read_text("utf-8"), re.M)
