"""Imports point one way, from the command line down to the engine."""

import ast
import graphlib
from pathlib import Path

import pytest

import dlt

PACKAGE = Path(dlt.__file__).parent

# A part of the package may import only what lies on a lower floor.
FLOORS = [
    {"errors", "figures"},
    {"engine"},
    {"explanation", "kernels", "losses", "metrics", "sampling"},
    {"compiler", "layers"},
    {"data"},
    {"expectations", "fitting"},
    {"inference", "objective"},
    {"model"},
    {"segmentation"},
    {"models", "training"},
    {"chapters", "plots", "storage"},
    {"experiment"},
    {"estimator"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
FLOOR = {part: height for height, parts in enumerate(FLOORS) for part in parts}


def module_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


SOURCES = {module_of(path): path.read_text("utf-8") for path in sorted(PACKAGE.rglob("*.py"))}


def imported_by(source):
    """The modules of dlt that `source` imports, inside functions and for types too."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            members = {f"{node.module}.{alias.name}" for alias in node.names}
            names |= {member if member in SOURCES else node.module for member in members}
    return names & SOURCES.keys()


def part_of(module):
    return f"{module}.__init__".split(".")[1]


def upward(module, source):
    own = part_of(module)
    assert own in FLOOR, f"give {own} its floor"
    return {part for part in map(part_of, imported_by(source)) if FLOOR[part] >= FLOOR[own]} - {own}


def require_no_circle(sources):
    graph = {module: imported_by(source) - {module} for module, source in sources.items()}
    graphlib.TopologicalSorter(graph).prepare()


@pytest.mark.parametrize("module", SOURCES)
def test_imports_point_down(module):
    assert not upward(module, SOURCES[module])
    users_of_kernels = ("compiler", "kernels")
    parts = set(map(part_of, imported_by(SOURCES[module])))
    assert "kernels" not in parts or part_of(module) in users_of_kernels


def test_no_imports_form_a_circle():
    require_no_circle(SOURCES)


def test_the_checks_see_a_late_import_and_an_import_of_the_whole_package():
    late = "def plot():\n    from dlt import plots"
    assert upward("dlt.training.history", late) == {"plots"}
    assert upward("dlt.storage.models", "import dlt") == {"__init__"}
    for module, source in [("dlt.training.history", late), ("dlt.storage.models", "import dlt")]:
        with pytest.raises(graphlib.CycleError):
            require_no_circle(SOURCES | {module: source})


def test_editors_are_told_of_every_public_name():
    tree = ast.parse(SOURCES["dlt"])
    (block,) = (node for node in tree.body if isinstance(node, ast.If))
    typed = {alias.name: node.module for node in block.body for alias in node.names}
    assert typed.keys() == {*dlt._HOMES, *dlt._MODULES}
    assert all(typed[name] == f"dlt.{home}" for name, home in dlt._HOMES.items())
