"""What `dlt.save` writes loads as the same function, or is refused."""

import json
import random
import tracemalloc
from pathlib import Path

import by_hand
import numpy as np
import pytest
from observed import assert_all_close, train

import dlt
from dlt import layers

import theano.tensor as T

X, Y = by_hand.blobs(30)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def test_an_edited_model_predicts_and_loads_as_edited(path):
    model = dlt.MLP(6, 5, 3, "sigmoid")
    theta = by_hand.randomise(model.params)
    model.predict_proba(X)
    model.layers[0].activation = "relu"
    expected = np.exp(by_hand.log_probabilities(theta, X, "relu"))
    assert_all_close(model.predict_proba(X), expected)
    model.layers.insert(0, lambda x: 2 * x)
    expected = np.exp(by_hand.log_probabilities(theta, 2 * X, "relu"))
    dlt.save(model, path)
    assert_all_close([model.predict_proba(X), dlt.load(path).predict_proba(X)], [expected] * 2)


@pytest.mark.parametrize(
    "activation",
    [
        T.tanh,
        T.nnet.relu,
        T.nnet.elu,
        T.nnet.hard_sigmoid,
        lambda a: T.nnet.relu(a, 0.1),
        lambda a: a * T.nnet.sigmoid(1.702 * a) * (a > -3).astype("float32"),
    ],
)
def test_an_elementwise_activation_needs_no_code_to_load(path, activation):
    model = dlt.Model([layers.Dense(0, 6, 4, activation)])
    for _ in "12":  # what was loaded can be saved again
        dlt.save(model, path)
        expected, model = model.predict(X), dlt.load(path)
        assert_all_close(model.predict(X), expected, 1e-6)


class Gated(dlt.ClassificationModel):
    def __init__(self, width=4, gate=T.nnet.sigmoid, seed=0):
        rng, self.gate = np.random.RandomState(seed), gate
        self.paths = {name: layers.Dense(rng, 6, width) for name in ("value", "gate")}
        self.last = layers.Softmax(width, 3)

    def __call__(self, x, training=False):
        return self.last(self.paths["value"](x) * self.gate(self.paths["gate"](x)))


def test_a_users_class_fills_only_a_model_that_is_the_same_function(path):
    model = Gated()
    train(model.objective(), (X, Y), learning_rate=1, batch_size=8)
    dlt.save(model, path)
    assert_all_close(dlt.load(path, into=Gated(seed=1)).predict_proba(X), model.predict_proba(X), 0)
    with pytest.raises(dlt.DltError, match="class Gated.*into=model"):
        dlt.load(path)
    for other, cause in [
        (Gated(width=5), r"W.shape\[1\] is 5, not 4"),
        (Gated(gate=T.tanh), "another output"),
        (dlt.MLP(6, 4, 3), "other parts"),
    ]:
        before = by_hand.values(other.variables)
        with pytest.raises(dlt.DltError, match=cause):
            dlt.load(path, into=other)
        assert_all_close(by_hand.values(other.variables), before, 0)


def test_a_users_class_has_its_data_checked():
    model = Gated()
    with pytest.raises(dlt.DltError, match="classes are 0 to 2"):
        train(model.objective(), (X, Y + 1))
    train(model.objective(), (X, Y), epochs=1)
    with pytest.raises(dlt.DltError, match="6 features"):
        model.predict(X[:, :5])


def test_what_a_description_cannot_hold_is_never_dropped_in_silence(path):
    patched = dlt.MLP(6, 4, 3)
    patched.layers[0].scores = lambda x: x[:, :4]
    for model in (patched, dlt.Model([layers.Dense(0, 6, 4), lambda x: x.flatten(2)])):
        dlt.save(model, path)
        with pytest.raises(dlt.DltError, match="into=model"):
            dlt.load(path)

    slope = layers.parameter(0.1, "slope")
    model = dlt.MLP(6, 4, 3, lambda a: T.maximum(a, slope * a))
    x, y = T.matrix(), T.ivector()
    cost = model.negative_log_likelihood(x, y)
    train(dlt.Objective([x, y], cost, [*model.params, slope]), (X, Y), epochs=1)
    with pytest.raises(dlt.DltError, match="slope"):
        dlt.save(model, path)


def edited(source, path, part, **changes):
    arrays = dict(np.load(source))
    header = json.loads(arrays["header"].item())
    header[part].update(changes)
    np.savez(path, **arrays | {"header": np.array(json.dumps(header))})
    return path


@pytest.mark.parametrize(
    ("chapter", "claim"),
    [
        ("mlp", {"hidden": [9000, 9000]}),
        ("mlp", {"hidden": [1] * 100_000}),
        ("logreg", {"n_classes": 10**7}),
        ("lenet", {"image_shape": [1, 9000, 9000]}),
        ("lenet", {"filters": [3000, 3000]}),
        ("rbm", {"n_hidden": 10**7}),
    ],
)
def test_sizes_that_a_file_only_claims_take_no_memory(path, chapter, claim):
    source = Path(__file__).with_name("version-1") / f"chapters/{chapter}-model.npz"
    edited(source, path, "settings", **claim)
    tracemalloc.start()
    try:
        with pytest.raises(dlt.DltError, match="shapes"):
            dlt.load(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_a_file_with_too_few_classes_is_refused(path):
    old = Path(__file__).with_name("version-1") / "chapters/mlp-model.npz"
    dlt.save(dlt.load(old), path)
    for source in (path, old):
        with pytest.raises(dlt.DltError, match="3 classes, but its schema has 2"):
            dlt.load(edited(source, path, "schema", classes=["a", "b"]))


VERSION_2 = Path(__file__).with_name("version-2")
KINDS = ["images", "sequences", "lenet", "logreg", "linear", "dbn", "da"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_version_2_model_opens(kind):
    """A file names the layers' attributes, so renaming one needs a migration."""
    model, answers = dlt.load(VERSION_2 / f"{kind}.npz"), np.load(VERSION_2 / "answers.npz")
    found = getattr(model, "predict_proba", model.predict)(answers[f"{kind} in"])
    assert_all_close(found, answers[f"{kind} out"])


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_any_nonsense_in_the_header_is_named_or_loads(path):
    rng = random.Random(0)
    for _ in range(150):
        arrays = dict(np.load(VERSION_2 / f"{rng.choice(KINDS[2:] + KINDS[:1])}.npz"))
        header = json.loads(arrays["header"].item())
        node, key = rng.choice(list(places(header)))
        node[key] = rng.choice(
            [None, -1, 0, 10**12, 0.5, "relu", "Dense", [], [1], {}, {"user": 1}]
        )
        np.savez(path, **arrays | {"header": np.array(json.dumps(header))})
        try:
            assert isinstance(dlt.load(path), dlt.Model)
        except dlt.DltError as error:
            assert "model.npz" in str(error)


def test_a_loaded_stack_still_pre_trains_its_own_layers(path):
    dlt.save(stack := dlt.DBN(6, [5, 4], 3), path)
    loaded = dlt.load(path)
    for model in (stack, loaded):
        train(model.pretraining_objectives()[1], X, epochs=2)
    assert_all_close(by_hand.values(loaded.variables), by_hand.values(stack.variables), 0)
