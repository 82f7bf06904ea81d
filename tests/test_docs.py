"""The manual's code runs, and the public names are documented."""

import inspect
import re
from pathlib import Path

import nbclient
import nbformat
import pytest
from matplotlib import pyplot

import dlt
from dlt import plots

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(path.name for path in (ROOT / "docs").glob("*.ipynb"))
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


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", (ROOT / page).read_text("utf-8"))
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def count_pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs_of(notebook))


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs_and_is_stored_with_its_pictures(name, tmp_path, monkeypatch):
    notebook = nbformat.read(ROOT / "docs" / name, as_version=4)
    stored = count_pictures(notebook)
    assert not [output for output in outputs_of(notebook) if output.get("name") == "stderr"]

    monkeypatch.setenv("PYTHONPATH", str(Path(dlt.__file__).parents[1]))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    client = nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}})
    client.execute()
    assert count_pictures(notebook) == stored > 0
    assert not [output for output in outputs_of(notebook) if "Warning" in output.get("text", "")]
