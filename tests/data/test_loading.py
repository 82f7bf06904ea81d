"""Splitting, scaling, and what a model makes of them."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dlt
from dlt.data.splitting import plan_splits


@pytest.fixture
def load(tmp_path):
    def run(**arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        return dlt.load_dataset(tmp_path / "data.npz")

    return run


def fit(data):
    model = dlt.LogisticRegression(data.n_features, data.n_classes)
    dlt.train(model.objective(), data.train, batch_size=10, progress=False)
    return model


@pytest.fixture
def frame(animals):
    return pd.DataFrame(animals[1:], columns=animals[0]).astype(
        dict.fromkeys(animals[0][:3], float)
    )


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 40), min_size=2, max_size=5), st.integers(0, 99))
def test_every_row_lands_in_one_split_and_every_class_in_training(counts, seed):
    y = np.repeat(np.arange(len(counts)), counts)
    rows = plan_splits(len(y), y, ["training"], seed).rows
    assert sorted(np.concatenate(list(rows.values()))) == list(range(len(y)))
    assert set(y[rows["training"]]) == set(y)
    assert np.all(np.abs(np.bincount(y[rows["test"]], minlength=len(counts)) * 6 - counts) <= 6)


def test_validation_is_the_last_sixth_unless_rows_are_sorted(load):
    x, y = np.linspace(0, 1, 60, dtype="float32")[:, None], np.arange(60) % 2
    data = load(x_train=x, y_train=y, x_test=x[:4], y_test=y[:4])
    np.testing.assert_array_equal(data.valid.arrays[0], x[50:])
    data = load(x_train=x, y_train=np.sort(y), x_test=x[:4], y_test=y[:4])
    assert np.bincount(data.valid.labels()).tolist() == [5, 5]
    assert np.any(np.diff(data.train.labels()) < 0) and "sorted by class" in data.describe()
    np.testing.assert_array_equal(data.test.arrays[0], x[:4])


def test_standardising_uses_the_training_rows_alone(load):
    x = np.random.RandomState(0).randn(60, 3) * [1, 1e-3, 0] + [5, 1e9, 0.1]
    y = np.arange(60) % 2
    data = load(x_train=x, y_train=y, x_test=x[:4] + [9, 0, 0], y_test=y[:4])
    expected = (x[:4, :2] + [9, 0] - x[:50, :2].mean(axis=0)) / x[:50, :2].std(axis=0)
    np.testing.assert_allclose(data.test.arrays[0][:, :2], expected, atol=1e-2)
    np.testing.assert_allclose(data.train.arrays[0][:, 2], 0, atol=1e-6)


def test_small_counts_of_a_square_width_are_not_pixels(load):
    data = load(x=np.random.RandomState(0).poisson(1, (30, 256)), y=np.arange(30) % 2)
    assert (data.schema.scaling.kind, data.image_shape) == ("standard", None)


@pytest.mark.parametrize("names", [range(1, 11), [-1, 1], [-1.0, 1.0], ["dog", "cat"]])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_predictions_are_the_users_labels(load, names, shape):
    k = np.arange(120) % len(names)
    x, y = np.eye(10)[k] * 1000 - 7, np.array(names)[k]
    np.testing.assert_array_equal(fit(load(x=x, y=y.reshape(shape))).predict(x), y)


def test_one_hot_labels(load):
    k = np.arange(60) % 3
    np.testing.assert_array_equal(
        fit(load(x=np.eye(3)[k], y=np.eye(3)[k])).predict(np.eye(3)[k]), k
    )


def test_colour_images_are_laid_out_alike_in_training_and_prediction(load):
    x = np.random.RandomState(0).randint(256, size=(24, 6, 5, 3)).astype("uint8")
    y = np.arange(24) % 2
    data = load(x_train=x, y_train=y, x_test=x, y_test=y)
    assert data.image_shape == (3, 6, 5) and data.test.arrays[0][2, 30 + 5] == x[2, 1, 0, 1] / 256
    model = fit(data)
    for raw in (x, x / 256, x.transpose(0, 3, 1, 2)):
        np.testing.assert_array_equal(model.predict_proba(raw), model.predict_proba(data.test))
    assert model.predict(x[3]) == model.predict(x)[3]
    with pytest.raises(dlt.DltError, match="images of 6×5"):
        model.predict(x.transpose(0, 2, 1, 3))


def test_pixels_are_scaled_exactly_once(load, digits):
    x, y = digits
    model = fit(load(x=x, y=y))
    rows = x.reshape(-1, 784).astype("float32")
    expected = model.predict_proba(rows / 256)
    for raw in (x, x.astype(int), x[..., None], x / 256, pd.DataFrame(rows)):
        np.testing.assert_array_equal(model.predict_proba(raw), expected)
    with pytest.raises(dlt.DltError, match="from 0 to 1, but row 0 .* pass bytes as uint8"):
        model.predict(rows)
    assert np.mean(model.predict(rows / 200) == y) > 0.85  # a little past 1 is not bytes
    with pytest.raises(dlt.DltError, match="divide it by 256"):
        dlt.evaluate(model, dlt.shared_dataset((x, y)))
    with pytest.raises(dlt.DltError, match="pixels from 0 to 256, but .* to 65535"):
        model.predict(x.astype("uint16") * 257)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_bad_input_to_predict(load, digits, value):
    x = np.zeros((700, 784), "float32")
    x[603, 5] = value
    for model in (dlt.LogisticRegression(784, 10), fit(load(x=digits[0], y=digits[1]))):
        with pytest.raises(dlt.DltError, match="row 603 of the input"):
            model.predict(x)
        with pytest.raises(dlt.DltError, match="784 features a row, but the input has 783"):
            model.predict(x[:, 1:])
        assert model.predict(x[:0]).shape == (0,)


def test_frames_are_matched_by_name(animals, write, frame):
    model = fit(dlt.load_dataset(write(animals)))
    expected = model.predict(frame.iloc[:, :3].to_numpy())
    assert np.mean(expected == frame["kind"]) > 0.8
    np.testing.assert_array_equal(model.predict(frame[frame.columns[::-1]]), expected)
    assert model.predict(frame.iloc[70, ::-1]) == expected[70]
    with pytest.raises(dlt.DltError, match="no column 'tail'"):
        model.predict(frame.drop(columns="tail"))


def test_standardised_rows_are_scaled_exactly_once(animals, write, frame):
    data = dlt.load_dataset(write(animals))
    model, (x, y) = fit(data), data.test.arrays
    with pytest.raises(dlt.DltError, match="standardised already"):
        model.predict(np.array(x[3:]))
    with pytest.raises(dlt.DltError, match="takes standardised rows"):
        dlt.evaluate(model, dlt.shared_dataset((frame.iloc[:24, :3].to_numpy(), y)))
    with pytest.raises(dlt.DltError, match="differs from the model's data in scaling"):
        dlt.evaluate(model, dlt.load_dataset(write(animals), seed=1).test)
    assert dlt.evaluate(model, dlt.shared_dataset((x, y))) == dlt.evaluate(model, data.test)


def test_scoring_never_changes_a_trained_models_schema(animals, write):
    data, model = dlt.load_dataset(write(animals)), dlt.LogisticRegression(3, 3)
    dlt.train(model.objective(), dlt.shared_dataset(tuple(data.train.arrays)), progress=False)
    dlt.evaluate(model, data.test)
    assert model.schema is None


def test_other_classes_are_refused(load):
    x, k = np.eye(2)[np.arange(24) % 2], np.arange(24) % 2
    model = fit(load(x=x, y=np.array(["cat", "dog"])[k]))
    with pytest.raises(dlt.DltError, match="classes are 'cat', 'dog', but .* 'dog', 'fox'"):
        dlt.evaluate(model, load(x=x, y=np.array(["dog", "fox"])[k]).test)


def test_test_rows_are_prepared_as_the_models_were(animals, write, frame):
    data = dlt.load_dataset(write(animals), seed=5)
    same = dlt.load_test_split(write([row[::-1] for row in animals]), data.schema)
    for ours, theirs in zip(same.arrays, data.test.arrays, strict=True):
        np.testing.assert_array_equal(ours, theirs)

    model = fit(data)
    dogs = dlt.load_test_split(write([animals[0], *animals[51:101]]), model.schema)
    wrong = np.mean(model.predict(frame[50:100]) != "dog")
    assert len(dogs) == 50 and dlt.evaluate(model, dogs) == pytest.approx(wrong)
    with pytest.raises(dlt.DltError, match="has the label 'fox'"):
        dlt.load_test_split(write([animals[0], [1, 2, 3, "fox"]]), model.schema)


def test_a_schema_survives_json_and_damage_is_noticed(animals, write):
    schema = dlt.load_dataset(write(animals)).schema
    values = json.loads(json.dumps(schema.to_json()))
    assert dlt.Schema.from_json(values) == schema
    for damage in ({"n_features": 4}, {"scaling": None}, {"classes": [[]]}, {"image_shape": [1]}):
        with pytest.raises(dlt.DltError, match="damaged"):
            dlt.Schema.from_json(values | damage)
