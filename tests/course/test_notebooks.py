"""Each notebook runs, shows what its text says, and is continued by its solutions."""

from pathlib import Path

import nbclient
import pytest
from nbformat.v4 import new_code_cell
from notebooks import (
    NOTEBOOKS,
    count_pictures,
    outputs_of,
    read_notebook,
    solutions_of,
    solved_exercises,
)

import dlt

# What each text says of its results, in the notebook's own names.
CLAIMS = {
    "getting-started": """
        unchecked, *remedies = histories.values()
        assert abs(min(record.valid_error for record in unchecked) - 0.18) < 0.01
        assert abs(unchecked.valid_error - 0.32) < 0.015
        assert len(remedies) == 3 and all(run.valid_error < 0.22 for run in remedies)
        assert np.mean(abs(weights["L1 = 0.003"]) < 0.001) > 0.6
        assert abs(weights["L2 = 0.03"]).max() < abs(weights["No remedy"]).max() / 4
        assert round(dlt.evaluate(model, mnist.test, whole_batches_of=600), 8) == 0.07489583
    """,
    "supervised": """
        assert dlt.evaluate(lenet, mnist.valid) < dlt.evaluate(mlp, mnist.valid) < 0.03
        assert history.records[-1].valid_loss < 0.33
        assert 0.01 < search.best_params_["learning_rate"] < 2
    """,
    "unsupervised": """
        counts = np.bincount(judge.predict(invented), minlength=10)
        assert 0 < counts.min() and counts.max() < 200 / 3
        # The judge reads even a blot as a digit, so ask too that each sample is near a real one.
        distances = [np.sum((images[:5000] - sample) ** 2, axis=1).min() for sample in invented]
        assert np.mean(np.less(distances, 45)) > 0.95
        assert dlt.evaluate(pretrained, mnist.valid) < dlt.evaluate(fresh, mnist.valid) - 0.02
    """,
    "your-own-model": """
        assert dlt.evaluate(radial, valid) < 0.02 and dlt.evaluate(linear, valid) > 0.4
        assert np.array_equal(copy.predict(images), vae.predict(images))
    """,
    "sequences": """
        assert dlt.evaluate(reader, reviews.valid) < 0.02 and dlt.evaluate(bag, reviews.valid) > 0.4
        assert dlt.evaluate(tagger, flights.valid, metric="f1") > 0.95
        assert {"F", "Dm"} < set(chords_in(composer.sample(frames=100, steps=10)))
    """,
    "segmentation-and-hmc": """
        assert dlt.evaluate(local, valid, metric="jaccard") < 0.65
        assert dlt.evaluate(unet, valid, metric="jaccard") > 0.9
        assert abs(radius.mean() - 1) < 0.01 and abs(radius.std() - 0.05) < 0.005
    """,
}


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_and_its_solutions_run(name, tmp_path, monkeypatch):
    notebook = read_notebook(name)
    stored = count_pictures(notebook)
    calls = [f"{exercise}()" for exercise in solved_exercises(name)]
    notebook.cells += map(new_code_cell, [CLAIMS[name], f'%run -i "{solutions_of(name)}"', *calls])

    monkeypatch.setenv("PYTHONPATH", str(Path(dlt.__file__).parents[1]))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert count_pictures(notebook) == stored
    assert not [output for output in outputs_of(notebook) if "Warning" in output.get("text", "")]
