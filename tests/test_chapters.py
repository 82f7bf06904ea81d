"""The chapters' settings, and experiments built from them in Python."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.linear_model import LogisticRegression

import dlt
from dlt.chapters import CHAPTERS
from dlt.chapters.settings import choose_settings


@pytest.mark.parametrize("chapter", ["logreg", "mlp", "lenet", "da", "ca", "rbm"])
def test_data_of_mnists_size_gets_the_published_settings(chapter):
    assert choose_settings(chapter, {}, 50_000, 10) == (CHAPTERS[chapter].settings, [])


def test_a_stacks_patience_is_counted_in_epochs():
    assert choose_settings("sda", {}, 50_000, 10)[0]["patience"] == 10 * 50_000
    assert choose_settings("dbn", {"batch_size": 20}, 50_000, 10)[0]["patience"] == 4 * 2500
    assert choose_settings("dbn", {}, 100, 10)[0]["patience"] == 5000


@pytest.mark.parametrize("rows", [5, 100, 5000])
@pytest.mark.parametrize(
    "given",
    [{"batch_size": 600}, {"l2": 0, "epochs": 7}, {"optimizer": "adam", "learning_rate": 0.5}],
)
def test_given_settings_stand_and_every_departure_is_noted(rows, given):
    settings, notes = choose_settings("logreg", given, rows, 10)
    assert settings.items() >= given.items()
    for name, value in (CHAPTERS["logreg"].settings | given).items():
        word = "early stopping" if name == "patience" else name.replace("_", "-")
        assert (settings[name] != value) == (word in " ".join(notes))


def test_an_unknown_setting_or_chapter_is_refused(mnist):
    with pytest.raises(dlt.DltError, match="no chapter has such a setting"):
        dlt.Experiment("mlp", mnist, rate=0.1)
    with pytest.raises(dlt.DltError, match="one of logreg"):
        dlt.Experiment("transformer", mnist)


def test_an_experiment_without_data_is_the_published_one(mnist):
    experiment = dlt.Experiment("logreg", epochs=1)
    assert experiment.run(progress=False).valid_error == pytest.approx(0.12458333)
    assert dlt.evaluate(experiment.model, mnist.valid, 600) == pytest.approx(0.12458333)


def small_table(tmp_path, name, seed):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    np.savez(tmp_path / "table.npz", x=x * 10.0 ** (np.arange(x.shape[1]) % 7 - 3), y=y)
    return dlt.load_dataset(tmp_path / "table.npz", seed=seed)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
@pytest.mark.parametrize("seed", range(3))
def test_logreg_on_a_small_table_is_scikit_learns(tmp_path, name, seed):
    data = small_table(tmp_path, name, seed)
    experiment = dlt.Experiment("logreg", data)
    experiment.run(progress=False)
    peer = LogisticRegression(tol=1e-8, max_iter=1000).fit(*data.train.arrays)
    expected = peer.predict_proba(data.test.arrays[0])
    np.testing.assert_allclose(experiment.model.predict_proba(data.test), expected, atol=0.02)


def test_mlp_and_lenet_are_sensible_on_small_data(tmp_path, few_digits):
    for chapter, data, settings, most in [
        ("mlp", small_table(tmp_path, "iris", 0), {}, 0.11),
        ("lenet", dlt.load_dataset(few_digits), {"epochs": 20}, 0.2),
    ]:
        experiment = dlt.Experiment(chapter, data, **settings)
        experiment.run(progress=False)
        assert dlt.evaluate(experiment.model, data.test) < most
