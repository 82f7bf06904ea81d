"""Each program on the page about models of your own is short, learns, and reloads elsewhere."""

import re
from pathlib import Path

import by_hand
import numpy as np
import pytest
from matplotlib.figure import Figure
from observed import train
from sklearn.model_selection import cross_val_score

import dlt
from dlt import layers

PAGE = (Path(__file__).parents[1] / "docs/own-models.md").read_text("utf-8")
PROGRAMS = re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S)

RELOAD = """
import numpy as np
import dlt

for name, construction in {!r}.items():
    built = {{}}
    exec(construction, built)
    model = dlt.load(name, into=built.get("model"))
    rows, expected = np.load(f"answers-{{name}}").values()
    assert np.array_equal(getattr(model, "predict_proba", model.predict)(rows), expected), name
    print(name)
"""


def test_the_programs_run_and_their_models_reload_in_a_new_process(
    mnist, python, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    constructions = {}
    for program in PROGRAMS:
        assert len(program.splitlines()) <= 15
        exec(program, names := {})
        model, (name,) = names["model"], re.findall(r'dlt.save\(model, "(.*)"\)', program)
        assert "assert" in program or dlt.evaluate(model, mnist.test) < 0.08
        rows = names.get("x", mnist.test.arrays[0])[:50]
        np.savez(f"answers-{name}", rows, getattr(model, "predict_proba", model.predict)(rows))
        constructions[name] = program.partition("dlt.train")[0] if "\nclass " in program else ""
    outcome = python("-c", RELOAD.format(constructions))
    assert len(outcome.out.split()) == len(PROGRAMS) == 6, outcome.err


def test_the_page_lists_every_layer():
    unlisted = {name for name in layers.__all__ if not re.search(rf"`{name}\b", PAGE)}
    assert unlisted <= {"ACTIVATIONS", "glorot_uniform"}


class Residual(dlt.ClassificationModel):
    def __init__(self, n_in, n_classes):
        self.change, self.last = (
            layers.Dense(0, n_in, n_in, "relu"),
            layers.Softmax(n_in, n_classes),
        )

    def __call__(self, x, training=False):
        return self.last(x + self.change(x))


def test_a_users_model_runs_in_the_estimator_and_in_the_plots():
    x, y = by_hand.blobs(150)
    template = Residual(6, 3)
    scores = [cross_val_score(dlt.Classifier(m), x, y, cv=2) for m in (template, Residual)]
    assert scores[0].tolist() == scores[1].tolist() and scores[0].min() > 0.7
    assert not template.last.W.get_value().any()

    model, split = dlt.Classifier(Residual).fit(x, y).model_, dlt.Split(x, y)
    wrong = np.sum(model.predict(x) != y)
    ax = dlt.plots.confusion(model, split, Figure().add_subplot())
    assert ax.get_title() == f"{wrong} of 150 rows wrong"
    assert dlt.plots.filters(model, ax=Figure().add_subplot()).images
    assert dlt.plots.mistakes(model, split, ax=Figure().add_subplot()).patches


def test_a_frozen_layer_stays_and_an_autoencoder_serves_as_a_layer(tmp_path):
    encoder, middle = dlt.DenoisingAutoencoder(6, 5), layers.Dense(0, 5, 4, "tanh")
    middle.params = []
    model = dlt.ClassificationModel([encoder, middle, layers.Dense(0, 4, 3, "softmax")])
    before = by_hand.values(model.variables)
    train(model.objective(l2=0.1), by_hand.blobs(30), epochs=2)
    dlt.save(model, tmp_path / "model.npz")
    after = by_hand.values(dlt.load(tmp_path / "model.npz").variables)
    changed = [not np.array_equal(*pair) for pair in zip(before, after, strict=True)]
    assert changed == [True, True, False, False, False, True, True]


class Forgetful(Residual):
    def __init__(self, layer):
        self.change, self.last = layer, layers.Softmax(6, 3)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Forgetful(layers.Dropout(0)), "Dropout of Forgetful is never told"),
        (lambda: Forgetful(layers.BatchNorm(6)), "BatchNorm of Forgetful is never told"),
        (lambda: Forgetful(layers.Dense(0, 6, 6).scores), "neither trained nor saved"),
        (lambda: dlt.ClassificationModel([layers.Dense(0, 6, 3)]), "add up to 1"),
        (lambda: dlt.ClassificationModel([layers.Dense(0, 6, 3, "sigmoid")]), "add up to 1"),
    ],
)
def test_a_model_that_would_learn_wrongly_in_silence_is_refused(build, cause):
    with pytest.raises(dlt.DltError, match=cause):
        train(build().objective(), by_hand.blobs(30))


def test_layers_whose_sizes_do_not_fit_are_reported_with_their_shapes():
    model = dlt.ClassificationModel([dlt.layers.Dense(0, 6, 10), dlt.layers.Softmax(12, 3)])
    x, y = np.ones((4, 6), "float32"), [0, 1, 2, 0]
    message = r"sizes do not fit: a matrix product .* \(4, 10\), \(12, 3\)"
    with pytest.raises(dlt.DltError, match=message):
        dlt.train(model.objective(), dlt.shared_dataset((x, y)), progress=False)
    with pytest.raises(dlt.DltError, match=message):
        model.predict(x)
