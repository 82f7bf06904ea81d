"""`dlt.save` and `dlt.load`."""

import json
import os
import random
from pathlib import Path

import numpy as np
import pytest

import dlt

BUILDERS = {
    "logreg": lambda: dlt.LogisticRegression(np.int64(36), 3),
    "mlp": lambda: dlt.MLP(36, np.array([5, 4]), 3, "relu"),
    "lenet": lambda: dlt.LeNet((6, 6), 3, filters=2, hidden=4),
    "da": lambda: dlt.DenoisingAutoencoder(36, 5),
    "ca": lambda: dlt.ContractiveAutoencoder(36, 5),
    "rbm": lambda: dlt.RBM(36, 5, seed=7),
    "sda": lambda: dlt.SdA(36, [5, 4], 3),
    "dbn": lambda: dlt.DBN(36, [5, 4], 3),
}


def values(model):
    return [variable.get_value().tolist() for variable in model.variables]


def scrambled(name):
    model, rng = BUILDERS[name](), np.random.RandomState(0)
    for variable in model.variables:
        variable.set_value(rng.randn(*variable.get_value().shape).astype("float32"))
    return model


@pytest.fixture
def path(tmp_path):
    dlt.save(scrambled("mlp"), tmp_path / "model.npz")
    return tmp_path / "model.npz"


def rewrite(path, arrays=(), **header):
    with np.load(path) as file:
        members = dict(file) | dict(arrays)
    members["header"] = json.dumps(json.loads(members["header"].item()) | header)
    np.savez(path, **members)


@pytest.mark.parametrize("name", BUILDERS)
def test_every_model_comes_back_whole(tmp_path, name):
    model = scrambled(name)
    dlt.save(model, tmp_path / "no suffix")
    loaded = dlt.load(tmp_path / "no suffix")
    assert (type(loaded), repr(loaded)) == (type(model), repr(model))
    assert values(loaded) == values(model)
    assert loaded.schema is None


def test_numpy_alone_reads_the_file(path):
    with np.load(path, allow_pickle=False) as file:
        assert json.loads(file["header"].item())["version"] == 3
        assert file["variables/0"].tolist() == values(scrambled("mlp"))[0]


def test_a_version_1_model_opens_and_takes_raw_input():
    path = Path(__file__).with_name("version-1") / "model.npz"
    model = dlt.load(path)
    raw = np.array([[20.0, 3000], [60, 30000]])
    with np.load(path) as file:
        scaling = json.loads(file["header"].item())["schema"]["scaling"]
        x = (raw - scaling["mean"]) / scaling["std"]
        odds = np.exp(x @ file["variables/0"] + file["variables/1"])
    np.testing.assert_allclose(model.predict_proba(raw), odds / odds.sum(1)[:, None], rtol=1e-4)
    assert model.predict(raw).tolist() == ["cat", "dog"]


def test_any_damage_is_either_named_or_harmless(path):
    whole, expected, rng = path.read_bytes(), values(scrambled("mlp")), random.Random(0)
    for _ in range(300):
        at = rng.randrange(len(whole))
        path.write_bytes(rng.choice([whole[:at], whole[:at] + rng.randbytes(1) + whole[at + 1 :]]))
        try:
            assert values(dlt.load(path)) == expected
        except dlt.DltError as error:
            assert "model.npz is damaged" in str(error)


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"version": 4}, "newer dlt"),
        ({"format": "dlt checkpoint"}, "holds a dlt checkpoint"),
        ({"structure": {"class": "train"}}, "must be one of"),
        ({"structure": {"class": "MLP", "attributes": {"layers": [3]}}}, "damaged"),
        ({"arrays": {"variables/0": np.zeros((36, 4))}}, "shapes"),
        ({"arrays": {"variables/1": np.full(5, np.nan)}}, "not all finite"),
        ({"arrays": {"variables/1": np.array([None] * 5)}}, "pickle"),
    ],
)
def test_a_file_that_makes_no_sense_is_refused(path, changes, message):
    rewrite(path, **changes)
    with pytest.raises(dlt.DltError, match=message):
        dlt.load(path)


def test_a_failed_save_leaves_the_earlier_file(path, monkeypatch):
    before, diverged = path.read_bytes(), scrambled("logreg")
    diverged.b.set_value(np.float32([0, np.inf, 0]))
    with pytest.raises(dlt.DltError, match="not all finite"):
        dlt.save(diverged, path)
    with pytest.raises(dlt.DltError, match="then a path"):
        dlt.save(path, diverged)

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(dlt.DltError, match="model.npz: No space"):
        dlt.save(scrambled("logreg"), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]
