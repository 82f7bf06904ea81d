"""The two models and chunk F1, against NumPy and plain Python on one sentence at a time."""

import re

import by_hand
import numpy as np
import pytest
from observed import assert_all_close, cost_and_gradients, train
from scipy.special import expit, log_softmax

import dlt

RNG = np.random.RandomState(0)
TEXTS = [RNG.randint(5, size=length) for length in (3, 1, 17, 2, 35)]  # 17 is padded to 18
TAGS = [RNG.randint(3, size=len(text)) for text in TEXTS]


def lstm(theta, text):
    E, W, U, b, V, d = theta
    h, c, states = np.zeros(len(U)), 0, []
    for x in E[text]:
        i, f, o, candidate = np.split(x @ W + h @ U + b, 4)
        c = expit(f) * c + expit(i) * np.tanh(candidate)
        states.append(h := expit(o) * np.tanh(c))
    return log_softmax(np.mean(states, axis=0) @ V + d)


def tagger(theta, text):
    E, W, U, b, h, V, d = theta
    ends = [-1, *text, -1]
    windows = (E[ends[t : t + 3]].ravel() for t in range(len(text)))
    return log_softmax([(h := expit(x @ W + h @ U + b)) @ V + d for x in windows], axis=1)


def tagging_cost(theta, text, tags):
    return -tagger(theta, text)[np.arange(len(tags)), tags].mean()


def test_the_lstm_and_its_gradients_whatever_the_padding():
    model, y = dlt.LSTMClassifier(5, 2, size=2, dropout=0), [0, 1, 1, 0, 1]
    theta = by_hand.randomise(model.params)
    expected = np.exp([lstm(theta, text) for text in TEXTS])
    for count in (1, 3, 5):
        assert_all_close(model.predict_proba(TEXTS[:count]), expected[:count])

    def cost(theta):
        return -np.mean([lstm(theta, text)[label] for text, label in zip(TEXTS, y, strict=True)])

    found, gradients = cost_and_gradients(model.objective(), (dlt.Sequences(TEXTS), y))
    assert found == pytest.approx(cost(theta), rel=1e-5)
    assert_all_close(gradients, by_hand.finite_differences(cost, theta))


@pytest.mark.parametrize("batch_size", [1, 3])
def test_the_tagger_descends_by_finite_differences_and_keeps_unit_embeddings(batch_size):
    model = dlt.ElmanTagger(7, 3, size=2, window=3, hidden=2)  # no text has the words 5 and 6
    theta, costs = by_hand.randomise(model.params), []
    expected = np.exp(np.concatenate([tagger(theta, text) for text in TEXTS]))
    assert_all_close(model.predict_proba(TEXTS).values, expected)

    for start in range(0, len(TEXTS), batch_size):

        def cost(theta, batch=slice(start, start + batch_size)):
            pairs = zip(TEXTS[batch], TAGS[batch], strict=True)
            return np.mean([tagging_cost(theta, *pair) for pair in pairs])

        costs += [cost(theta)] * len(TEXTS[start : start + batch_size])
        theta = list(map(np.subtract, theta, by_hand.finite_differences(cost, theta)))
        theta[0] /= np.linalg.norm(theta[0], axis=1, keepdims=True)

    data = dlt.Sequences(TEXTS), dlt.Sequences(TAGS)
    history = train(model.objective(), data, learning_rate=1, batch_size=batch_size, epochs=1)
    assert history.records[0].cost == pytest.approx(np.mean(costs), rel=1e-5)
    assert_all_close(by_hand.values(model.params), theta)


def test_the_tagger_starts_from_the_tutorials_weights():
    rng, model = np.random.RandomState(345), dlt.ElmanTagger(572, 127)
    shapes = (573, 50), (350, 200), (200, 200), (200, 127)
    assert_all_close(by_hand.values(model.weights), [0.2 * rng.uniform(-1, 1, s) for s in shapes])


def chunks_by_pattern(sentences):
    """A chunk opens with any tag but O, and if that is B or I, goes on through Is to an E."""
    pattern = r"[BI]-(\w)( I-\1)*( E-\1)?|[ES]-(\w)"
    return {
        (row, match.span(), match[1] or match[4])
        for row, tags in enumerate(sentences)
        for match in re.finditer(pattern, " ".join(tag.ljust(3) for tag in tags))
    }


@pytest.mark.parametrize("places", ["BI", "BIES"])
@pytest.mark.parametrize("seed", range(10))
def test_chunk_f1(places, seed):
    rng = np.random.RandomState(seed)
    tags = np.array(["O", *(f"{place}-{kind}" for place in places for kind in "xy")])
    true = [rng.randint(len(tags), size=rng.randint(1, 9)) for _ in range(30)]
    guessed = [np.where(rng.rand(len(y)) < 0.8, y, rng.permutation(y)) for y in true]
    a, b = (chunks_by_pattern(tags[y] for y in rows) for rows in (true, guessed))
    precision, recall = len(a & b) / len(b), len(a & b) / len(a)
    found = dlt.metrics.chunk_f1(tags)(dlt.Sequences(true), dlt.Sequences(guessed))
    assert found == pytest.approx(2 * precision * recall / (precision + recall))
