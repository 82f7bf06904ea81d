"""Weights from the pickles that Theano programs write."""

import os
import pickle

import numpy as np
import pytest
from scipy.special import softmax

import dlt

import theano
import theano.tensor as T

RNG = np.random.RandomState(0)
W, B, X = RNG.randn(6, 3), RNG.randn(3), RNG.rand(5, 6)


class Pickled:
    """An object that holds its graph beside its parameters, as the tutorial's do."""

    def __init__(self):
        self.params = [theano.shared(W, "W"), theano.shared(B, "b")]
        self.input = T.matrix()
        self.answer = T.argmax(T.nnet.softmax(self.input.dot(self.params[0]) + self.params[1]), 1)


class Calls:
    """Unpickled in the usual way, this is `function(*arguments)`."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.fixture
def saved(tmp_path):
    def save(content, protocol=None):
        (path := tmp_path / "best_model.pkl").write_bytes(pickle.dumps(content, protocol))
        return path

    return save


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickled_logistic_regression_predicts_as_it_did(saved, protocol):
    model = dlt.load_original(saved(Pickled(), protocol))
    np.testing.assert_allclose(model.predict_proba(X), softmax(X @ W + B, axis=1), atol=1e-6)


def test_a_list_of_arrays_fills_a_model_in_order(saved):
    arrays = [RNG.randn(6, 6), RNG.randn(6), W, B]
    model = dlt.load_original(saved(arrays), into=dlt.MLP(6, 6, 3))
    expected = softmax(np.tanh(X @ arrays[0] + arrays[1]) @ W + B, axis=1)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)


def test_a_gpus_arrays_are_read_and_nothing_that_the_file_names_is_called(saved, tmp_path):
    content = {"params": [Calls(np.negative, W), B], "x": Calls(os.mkdir, str(tmp_path / "ran"))}
    np.testing.assert_allclose(dlt.load_original(saved(content)).params[0].get_value(), W, 1e-6)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (3, "neither"),
        ([W, "b"], "arrays of floats"),
        ([W, B, B], "into="),
        ([W, B[:2]], "but the model has"),
        ([W, B * np.nan], "NaN"),
    ],
)
def test_other_contents_are_refused(saved, content, cause):
    with pytest.raises(dlt.DltError, match=cause):
        dlt.load_original(saved(content))


def test_load_points_to_it(saved):
    with pytest.raises(dlt.DltError, match="load_original"):
        dlt.load(saved([W, B]))
