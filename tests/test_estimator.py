import by_hand
import numpy as np
import pytest
from observed import assert_all_close, train
from sklearn.datasets import load_diabetes, load_digits, load_wine, make_circles
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import dlt
from dlt.training.descent import MinibatchDescent

import theano

X, Y = by_hand.blobs(60)


@parametrize_with_checks([dlt.Classifier(), dlt.Regressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_it_is_the_same_model_and_loop():
    settings = {"learning_rate": 0.05, "batch_size": 8, "epochs": 3, "optimizer": "adam"}
    names = np.array(["ant", "bee", "cat"])
    fitted = dlt.Classifier(hidden=5, l2=0.01, random_state=7, **settings).fit(X, names[Y])
    model = dlt.MLP(6, 5, 3, "relu", seed=7)
    train(model.objective(l2=0.01), (X, Y), shuffle=True, seed=7, **settings)
    assert_all_close(by_hand.values(fitted.model_.params), by_hand.values(model.params), 0)
    np.testing.assert_array_equal(fitted.predict(X), names[model.predict(X)])


@pytest.mark.parametrize("model", ["logreg", "mlp"])
def test_the_defaults_suit_a_small_sorted_table_in_a_pipeline(model):
    pipeline = make_pipeline(StandardScaler(), dlt.Classifier(model))
    assert cross_val_score(pipeline, *load_wine(return_X_y=True), cv=3).mean() > 0.95


def test_the_default_mlp_learns_circles():
    x, y = make_circles(1000, noise=0.05, factor=0.6, random_state=0)
    assert dlt.Classifier().fit(x[:700], y[:700]).score(x[700:], y[700:]) > 0.98


def test_linear_regression_is_least_squares_in_any_units():
    x, y = load_diabetes(return_X_y=True)
    x, y = StandardScaler().fit_transform(x), 1000 * y + 5e6
    expected = LinearRegression().fit(x, y).predict(x)
    np.testing.assert_allclose(dlt.Regressor("linear").fit(x, y).predict(x), expected, atol=1000)


@pytest.mark.parametrize("model", ["lenet", "sda", "dbn"])
def test_the_deep_models_learn_small_digits(model):
    x, y = load_digits(return_X_y=True)
    classifier = dlt.Classifier(model, hidden=30, filters=8, batch_size=10, epochs=10)
    assert classifier.fit(x[:1000] / 16, y[:1000]).score(x[1000:] / 16, y[1000:]) > 0.85


def test_held_out_rows_stop_it_early():
    classifier = dlt.Classifier(validation_fraction=0.25, batch_size=15, patience=20).fit(X, Y)
    history = classifier.history_
    assert history.records[0].iteration == 45 // 15
    assert history.best_epoch <= history.epochs_run < 100


def test_an_interrupt_ends_a_search_instead_of_spoiling_one_score(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(MinibatchDescent, "take_steps", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cross_val_score(dlt.Classifier(), X, Y)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": "svm"}, "logreg, mlp, lenet"),
        ({"model": "lenet"}, "image_shape"),
        ({"validation_fraction": 1}, "validation_fraction"),
        ({"model": "sda", "learning_rate": 0, "pretrain_epochs": 10**9}, "learning rate"),
        ({"model": "dbn", "optimizer": "?", "pretrain_epochs": 10**9}, "optimizer"),
    ],
)
def test_bad_settings_are_refused_before_any_training(settings, cause):
    with pytest.raises(dlt.DltError, match=cause):
        dlt.Classifier(**settings).fit(X, Y)


def test_twenty_fits_compile_nothing_after_the_first(monkeypatch):
    dlt.Classifier(hidden=5, l2=0.1, epochs=2).fit(X, Y).predict(X)
    graphs = []
    # Every compilation, by Theano or into dlt's kernels, starts from a FunctionGraph.
    make = theano.gof.FunctionGraph.__init__
    monkeypatch.setattr(
        theano.gof.FunctionGraph, "__init__", lambda *a, **k: graphs.append(1) or make(*a, **k)
    )
    grid = {"learning_rate": [0.001, 0.002, 0.003, 0.005, 0.01], "l2": [0.001, 0.01]}
    GridSearchCV(dlt.Classifier(hidden=5, epochs=2), grid, cv=2, error_score="raise").fit(X, Y)
    assert not graphs
    dlt.Classifier(hidden=[5] * 7, epochs=2).fit(X, Y)
    assert graphs, "a new structure has to show up as a compilation"


SEARCH = """
import sys

import joblib
import numpy as np
from dask.distributed import Client
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV

import dlt


def scores(n_jobs):
    x, y = load_digits(return_X_y=True)
    grid = {"learning_rate": [0.01, 0.3], "hidden": [5, 20]}
    search = GridSearchCV(
        dlt.Classifier(epochs=3), grid, scoring="neg_log_loss", cv=2, error_score="raise"
    )
    search.set_params(n_jobs=n_jobs).fit((x / 16).astype("float32"), y)
    return search.cv_results_["mean_test_score"]


if __name__ == "__main__":
    # The processes go first, to meet the empty cache. They get read-only memory maps.
    with joblib.parallel_config(max_nbytes=0):
        processes = scores(2)
    with joblib.parallel_config(backend="threading"):
        threads = scores(2)
    cluster = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, joblib.parallel_config(backend="dask"):
        dask = scores(-1)
    np.save(sys.argv[1], [scores(1), processes, threads, dask])
"""


def test_a_search_scores_the_same_serially_in_processes_in_threads_and_on_dask(python, tmp_path):
    (tmp_path / "search.py").write_text(SEARCH)
    empty_cache = f"base_compiledir={tmp_path / 'cache'}"
    outcome = python("search.py", "scores.npy", flags=empty_cache)
    assert outcome.status == 0, outcome.err
    serial, *spread = np.load(tmp_path / "scores.npy")
    assert len(set(serial)) == 4
    assert_all_close(spread, [serial] * 3, tolerance=0)
