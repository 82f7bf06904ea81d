"""Training, and nothing else, tells a model what its data means."""

import numpy as np
import pytest

import dlt
from dlt import layers

import theano.tensor as T

CLASSES = np.arange(300) % 3
ROWS = np.random.RandomState(0).normal(size=(300, 4)) + 100 + 12 * CLASSES[:, None]


@pytest.fixture
def load(tmp_path):
    def dataset(labels):
        np.savez(tmp_path / "table.npz", x=ROWS, y=np.array(list(labels))[CLASSES])
        return dlt.load_dataset(tmp_path / "table.npz")

    return dataset


def test_scoring_changes_no_prediction(load):
    model = dlt.LogisticRegression(4, 3)
    model.W.set_value(np.eye(4, 3, dtype="float32"))
    before = model.predict(ROWS).tolist()
    dlt.evaluate(model, load("abc").test)
    assert model.schema is None and model.predict(ROWS).tolist() == before


def test_any_objective_that_trains_a_model_gives_it_its_schema(load):
    model, x, y = dlt.LogisticRegression(4, 3), T.matrix(), T.ivector()
    model.predict(ROWS)
    objective = dlt.Objective([x, y], model.negative_log_likelihood(x, y), model.params)
    dlt.train(objective, load("abc").train, epochs=100, learning_rate=1, progress=False)
    assert "".join(model.predict(ROWS[:6])) == "abcabc"


def test_a_new_last_layer_may_learn_other_classes(load):
    model = dlt.MLP(4, 5, 3)
    dlt.train(model.objective(), load("abc").train, epochs=1, progress=False)
    with pytest.raises(dlt.DltError, match="classes are 'a', 'b', 'c'"):
        dlt.train(model.objective(), load("xyz").train)
    model.layers[-1] = layers.Softmax(5, 3)
    dlt.train(model.objective(), load("xyz").train, epochs=100, learning_rate=1, progress=False)
    assert "".join(model.predict(ROWS[:6])) == "xyzxyz"


def test_a_model_deep_inside_another_takes_its_input_as_it_is(load, tmp_path):
    first = dlt.Model([layers.Dropout(0, 0.1), layers.Dense(0, 4, 4, "tanh")])
    inner = dlt.Model([layers.Dense(1, 4, 4)])
    whole = dlt.ClassificationModel([first, inner, layers.Softmax(4, 3)])
    dlt.train(whole.objective(), (data := load("abc")).train, epochs=1, progress=False)
    dlt.save(whole, tmp_path / "whole.npz")
    for model in (whole, dlt.load(tmp_path / "whole.npz")):
        first, inner, _ = model.layers
        assert (model.schema, first.schema, inner.schema) == (data.schema, data.schema, None)
        W, b = (param.get_value() for param in inner.params)
        np.testing.assert_allclose(inner.predict(ROWS + 9), (ROWS + 9) @ W + b, atol=1e-4)
