"""The manual's code runs, and the public names are documented."""

import inspect
import re
from pathlib import Path

import pytest
from matplotlib import pyplot
from notebooks import NOTEBOOKS, count_pictures, outputs_of, read_notebook, solved_exercises

import dlt
from dlt import plots

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]


def public_names():
    names = {
        name: getattr(dlt, name) for name in {*dlt.__all__, "Classifier", "Regressor"} - {"plots"}
    }
    for name, function in inspect.getmembers(plots, inspect.isfunction):
        if function.__module__.startswith(plots.__name__) and not name.startswith("_"):
            names[f"plots.{name}"] = function
    return names


def test_every_public_name_and_method_has_a_docstring():
    things = public_names()
    for owner in filter(inspect.isclass, list(things.values())):
        for name, member in inspect.getmembers(owner):
            code = getattr(member, "fget", None) or getattr(member, "func", member)
            code = getattr(member, "infer", code)
            if inspect.isroutine(code) and name[0] != "_":
                ours = (getattr(code, "__module__", None) or "").startswith("dlt.")
                things |= {code.__qualname__: member} if ours else {}
    assert len(things) > 60
    assert sorted(name for name, thing in things.items() if not inspect.getdoc(thing)) == []


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in public_names() if not re.search(rf"`(dlt\.)?{name}\b", page)] == []


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{p}.md" for p in ("api", "music", "hmc", "old-theano"))]
)
def test_the_python_on_a_page_runs(page, tmp_path, monkeypatch):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)
    assert blocks
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for number, block in enumerate(blocks, start=1):
        exec(compile(block, f"{page}, block {number}", "exec"), namespace)
    pyplot.close("all")


@pytest.mark.parametrize("page", [*PAGES, *(f"docs/{name}.ipynb" for name in NOTEBOOKS)])
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", (ROOT / page).read_text("utf-8"))
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_is_stored_with_its_pictures_and_no_noise(name):
    notebook = read_notebook(name)
    assert count_pictures(notebook) > 0
    outputs = outputs_of(notebook)
    assert not [o for o in outputs if o.get("name") == "stderr" or o.output_type == "error"]


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_ends_with_exercises_that_have_solutions(name):
    ending = read_notebook(name).cells[-1].source.partition("## What you have learnt")[2]
    numbers = re.findall(r"^(\d)\. ", ending.partition("## Exercises")[2], re.M)
    assert 3 <= len(numbers) <= 5
    assert [f"exercise_{number}" for number in numbers] == solved_exercises(name)
