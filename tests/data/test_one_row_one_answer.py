"""A row's prediction depends on that row and the saved model alone."""

import csv
import gc
import json
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dlt

import theano

N_ROWS = 90


def random_table(rng, y):
    """Columns of every kind in a random order, with gaps. Some values are in no training row."""
    columns = {
        "mass": (rng.randn(N_ROWS) + y).round(3) * 10.0 ** rng.randint(4),
        "flag": rng.randint(2, size=N_ROWS),
        "count": np.where(rng.rand(N_ROWS) < 0.1, np.nan, rng.poisson(2 + y)),
        "colour": rng.choice(["red", "Sea green", "NA", "2", "x;y"], N_ROWS),
        "day": [f"2024-{1 + k:02}-{day:02}" for k, day in zip(y, rng.randint(1, 29, N_ROWS))],  # noqa: B905
        "id": np.arange(N_ROWS) + 1,
        "kind": np.array(["cat", "dog", "emu"])[y],
    }
    columns["colour"][:3] = "pink", "grey", "tan"
    return pd.DataFrame(columns)[["id", *rng.permutation([c for c in columns if c != "id"])]]


def make_case(form, rng):
    """Labels, the options to train with, what Python takes for some rows, and their files."""
    y = rng.permutation(N_ROWS) % 3
    if "table" in form:
        table, header = random_table(rng, y), form == "table"
        table.to_csv("data.csv", index=False, header=header)
        options = ["data.csv", "--label", 1 + list(table).index("kind")]

        def save(rows, name, labelled=False):
            some = table.iloc[rows] if labelled else table.iloc[rows].drop(columns="kind")
            some.to_csv(f"{name}.csv", index=False, header=header)
            return [f"{name}.csv"]

        frame = pd.read_csv("data.csv", header=0 if header else None)
        return np.array(table["kind"]), options, lambda rows: frame.iloc[rows], save

    x = {
        "measures": rng.randn(N_ROWS, 4) * 9 + 50 + y[:, None],
        "flags": (rng.rand(N_ROWS, 256) < 0.1 + y[:, None] / 20).astype(int),
    }.get(form)
    if x is None:  # from all but black to bright
        depth = "uint16" if form == "deep pictures" else "uint8"
        top = np.geomspace(3, 4000 if depth == "uint16" else 255, N_ROWS)
        x = (rng.rand(N_ROWS, 9, 8) * top[:, None, None]).astype(depth)

    def save(rows, name, labelled=False):
        if "pictures" not in form:
            np.savez(name, **{"x": x[rows], "y": y[rows]} if labelled else {"x": x[rows]})
            return [f"{name}.npz"]
        paths = [os.path.join(name, str(y[row]), f"{row}.png") for row in rows]
        for row, path in zip(rows, paths, strict=True):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            Image.fromarray(x[row]).save(path)
        return [name] if labelled else paths

    options = save(np.arange(N_ROWS), "data", labelled=True)
    if form == "flags":
        x[-1, 200] = 2
    return y, options, x.__getitem__, save


FORMS = ["table", "bare table", "measures", "flags", "bytes", "pictures", "deep pictures"]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("form", FORMS)
def test_alone_in_any_batch_saved_and_through_each_command(cli, form, seed):
    rng = np.random.RandomState(seed)
    y, options, raw, save = make_case(form, rng)
    data = dlt.load_dataset(options[0], str(options[2]) if options[1:] else None)
    model = dlt.LogisticRegression(data.n_features, data.n_classes)
    model.W.set_value(rng.randn(data.n_features, 3).astype(model.W.dtype))
    model.schema = data.schema
    dlt.save(model, "model.npz")
    alone = np.concatenate([model.predict_proba(raw([row])) for row in range(N_ROWS)])
    assert len(np.unique(alone.round(5), axis=0)) > N_ROWS / 2
    del data
    gc.collect()

    loaded = dlt.load("model.npz")
    for size in (1, 2, 9, 10, N_ROWS - 1):
        rows = rng.permutation(N_ROWS)[:size]
        for either in (model, loaded):
            np.testing.assert_allclose(either.predict_proba(raw(rows)), alone[rows], atol=1e-5)
        outcome = cli("predict", "model.npz", *save(rows, f"new{size}"), "--out", "-")
        assert outcome.status == 0, outcome.err
        _, *lines = csv.reader(outcome.out.splitlines())
        np.testing.assert_allclose(np.array(lines)[:, 4:].astype(float), alone[rows], atol=1e-5)
        scored = cli("evaluate", "model.npz", "--data", *save(rows, f"old{size}", True), "--json")
        truth = model.classes == y[rows, None]
        assert scored.json["metrics"]["test"]["log_likelihood"] == pytest.approx(
            np.mean(np.log(alone[rows][truth])), abs=1e-4
        )


def fitted(path, **arrays):
    np.savez(path, **arrays)
    data = dlt.load_dataset(path)
    model = dlt.LogisticRegression(data.n_features, data.n_classes)
    dlt.train(model.objective(), data.train, epochs=5, batch_size=20, progress=False)
    return model, data


@pytest.mark.parametrize("centre, spread", [(50, 1), (0.3, 2), (0, 0.9)])
def test_a_splits_rows_are_never_scaled_twice(tmp_path, centre, spread):
    y = np.arange(120) % 2
    x = (np.random.RandomState(0).randn(120, 2) + y[:, None]) * spread + centre
    model, data = fitted(tmp_path / "a.npz", x=x, y=y)
    expected, rows = model.predict_proba(data.test), data.test.arrays[0]
    np.testing.assert_array_equal(model.predict_proba(data.test.x.get_value()), expected)
    np.testing.assert_array_equal(theano.function([], 1 * data.test.x)(), rows)
    del data
    gc.collect()
    for copy in (
        rows,
        rows.copy(),
        rows.astype(float),
        list(rows),
        np.vstack([rows[:5], rows[5:]]),
    ):
        np.testing.assert_allclose(model.predict_proba(copy), expected, atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(rows[3]), expected[3:4], atol=1e-6)
    scaling = model.schema.scaling
    raw_again = rows * scaling.std + scaling.mean
    np.testing.assert_allclose(model.predict_proba(raw_again), expected, atol=1e-5)
    other, _ = fitted(tmp_path / "b.npz", x=x + 1, y=y)
    with pytest.raises(dlt.DltError, match="differs from the model's data in scaling"):
        other.predict(rows)
    assert type(pickle.loads(pickle.dumps(rows))) is np.ndarray


@pytest.mark.parametrize("form", ["floats", "float32", "signed pixels"])
def test_a_plain_copy_of_a_split_is_refused_where_the_ranges_overlap(tmp_path, digits, form):
    x = np.random.RandomState(0).randn(120, 2) * 2 + 0.3
    x = {"floats": x, "float32": x.astype("float32")}.get(form, digits[0][:120] / 127.5 - 1)
    model, data = fitted(tmp_path / "a.npz", x=x, y=np.arange(120) % 2)
    dlt.save(model, tmp_path / "model.npz")
    model = dlt.load(tmp_path / "model.npz")
    for split in (data.train, data.valid, data.test):
        rows = np.array(split.arrays[0])
        for copy in (rows, rows[:5].astype(float), rows.tolist()):
            with pytest.raises(dlt.DltError, match="already"):
                model.predict(copy)
    assert [model.predict(row.astype("float32"))[0] for row in x] == model.predict(x).tolist()


def test_any_plain_copy_is_refused_if_the_data_was_written_in_decimals(tmp_path):
    x = (np.random.RandomState(0).randn(600, 4) * 2 + 0.3).round(2)
    model, data = fitted(tmp_path / "a.npz", x=x, y=np.arange(600) % 2)
    rows = np.array(data.train.arrays[0])
    for copy in (*rows, rows[::-1], rows[7:9].tolist()):
        with pytest.raises(dlt.DltError, match="standardised already"):
            model.predict(copy)
    for raw in (x, x + np.random.RandomState(1).randn(600, 4) / 9):
        assert len([model.predict(row) for row in raw.astype("float32")]) == 600


def test_a_raw_row_that_equals_a_scaled_one_is_not_refused(tmp_path):
    x, y = np.array([[3.0], [1.0]] * 30), np.arange(60) % 2
    model, data = fitted(tmp_path / "a.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    assert data.train.arrays[0][0] == 1 and model.predict([[1.0]]) == 1


def test_unmarked_copies_are_refused_and_odd_raw_rows_are_not(tmp_path):
    x = np.random.RandomState(0).poisson(1.5, (120, 6)).astype(float)
    model, data = fitted(tmp_path / "a.npz", x=x, y=np.arange(120) % 2)
    with pytest.raises(dlt.DltError, match="standardised already"):
        model.predict(np.array(data.test.arrays[0]))
    assert len(model.predict([[0] * 6, [-1] * 6, [100.123456] * 6, [1, 2, 3, 4, -0.31234, 9]])) == 4


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda x: x / 127.5 - 1, "from 0 to 1, but row 0 of the input runs from -1 to 1"),
        (lambda x: (x / 255 - 0.13) / 0.31, "from 0 to 1"),
        (lambda x: x.astype("float32"), "pass bytes as uint8"),
        (lambda x: (x > 127).astype(int), "from 0 to 256, but row 0 .* from 0 to 1"),
        (lambda x: 255 - x, "dark ground, but row 0 of the input is on a light one"),
        (lambda x: (1 - x / np.float32(255)).reshape(-1, 784), "dark ground"),
    ],
)
def test_pixels_unlike_the_training_images_are_refused(tmp_path, digits, change, message):
    model, _ = fitted(tmp_path / "a.npz", x=digits[0][:120], y=digits[1][:120])
    with pytest.raises(dlt.DltError, match=message):
        model.predict(change(digits[0][:5]))
    noisy = digits[0] / 256 + 0.3 * np.random.RandomState(0).randn(*digits[0].shape)
    assert np.mean(model.predict(noisy) == model.predict(digits[0])) > 0.7


@pytest.mark.parametrize("change", [lambda x: x / 127.5 - 1, lambda x: x.astype("float32")])
def test_a_model_takes_pixels_as_it_was_given_them(tmp_path, digits, change):
    x, y = digits[0][:120], digits[1][:120]
    model, data = fitted(
        tmp_path / "a.npz", x_train=change(x), y_train=y, x_test=change(x), y_test=y
    )
    expected = model.predict_proba(data.test)
    for rows, tolerance in [(change(x), 1e-6), (data.test.arrays[0], 1e-6), (x, 0.01)]:
        np.testing.assert_allclose(model.predict_proba(rows), expected, atol=tolerance)


def test_a_model_in_format_1_keeps_its_rule_for_pixels_but_row_by_row(digits):
    old = {"n_features": 784, "scaling": {"kind": "pixels", "mean": [], "std": []}}
    old |= {"classes": [0, 1], "image_shape": [1, 28, 28], "handwriting": True, "columns": None}
    old |= {"label_columns": [], "label_position": 0, "seed": 0, "checksum": None}
    model = dlt.LogisticRegression(784, 2)
    model.W.set_value(np.random.RandomState(0).randn(784, 2).astype(model.W.dtype) / 9)
    model.schema = dlt.Schema.from_json(old)
    assert dlt.Schema.from_json(json.loads(json.dumps(model.schema.to_json()))) == model.schema
    x = digits[0][:4].reshape(-1, 784).astype(float)
    odds = np.exp(x / 256 @ model.W.get_value())
    mixed = x / [[1], [256], [256], [1]]
    np.testing.assert_allclose(model.predict_proba(mixed), odds / odds.sum(1)[:, None], atol=1e-5)


@pytest.mark.parametrize("row", ["30,4", "30,4,cat", "17,30,4,cat"])
def test_a_model_in_format_1_reads_its_tables_without_a_header(cli, row):
    old = {"n_features": 2, "scaling": {"kind": "standard", "mean": [20, 1], "std": [10, 3]}}
    old |= {"classes": ["cat", "dog"], "image_shape": None, "handwriting": False, "columns": None}
    old |= {"label_columns": [], "label_position": 2, "seed": 0, "checksum": None}
    model = dlt.LogisticRegression(2, 2)
    model.W.set_value(np.array([[0, 1], [0, 2]], model.W.dtype))
    model.schema = dlt.Schema.from_json(old)
    dlt.save(model, "model.npz")
    with open("a.csv", "w") as file:
        file.write(row)
    assert cli("predict", "model.npz", "a.csv").out == f"a.csv\tdog\t{1 / (1 + np.exp(-3)):.4f}\n"
