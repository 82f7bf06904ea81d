"""Recurrent models on sequences of unequal length, against NumPy on one sequence at a time."""

import by_hand
import numpy as np
import pytest
from observed import assert_all_close, cost_and_gradients
from scipy.special import expit, log_softmax

import dlt
from dlt import layers

RNG = np.random.RandomState(0)
TEXTS = [RNG.randint(5, size=length) for length in (3, 1, 6, 2)]
TAGS = [RNG.randint(3, size=len(text)) for text in TEXTS]


def elman(theta, text):
    E, W, U, b, h, V, c = theta
    return log_softmax([(h := np.tanh(x @ W + h @ U + b)) @ V + c for x in E[text]], axis=1)


def lstm(theta, text):
    E, W, U, b, V, bias = theta
    h, c, outputs = np.zeros(len(U)), 0, []
    for x in E[text]:
        i, f, o, g = np.split(x @ W + h @ U + b, 4)
        c = expit(f) * c + expit(i) * np.tanh(g)
        outputs.append(h := expit(o) * np.tanh(c))
    return log_softmax(np.mean(outputs, axis=0) @ V + bias)


def test_an_elman_network_tags_each_token_whatever_the_padding():
    model = dlt.ClassificationModel(
        [layers.Embedding(0, 5, 2), layers.Elman(1, 2, 4), layers.Softmax(4, 3)]
    )
    theta, data = by_hand.randomise(model.params), (dlt.Sequences(TEXTS), dlt.Sequences(TAGS))
    guesses = [elman(theta, text).argmax(axis=1) for text in TEXTS]
    assert list(map(list, model.predict(TEXTS))) == list(map(list, guesses))
    wrong = np.mean(np.concatenate(guesses) != np.concatenate(TAGS))
    assert dlt.evaluate(model, dlt.Split(*data)) == pytest.approx(wrong)

    def cost(theta):
        pairs = zip(TEXTS, TAGS, strict=True)
        return -np.mean([elman(theta, x)[np.arange(len(y)), y].mean() for x, y in pairs])

    found, gradients = cost_and_gradients(model.objective(), data)
    assert found == pytest.approx(cost(theta), rel=1e-5)
    assert_all_close(gradients, by_hand.finite_differences(cost, theta))


def test_an_lstm_labels_each_text_whatever_the_padding(tmp_path):
    model = dlt.ClassificationModel(
        [
            layers.Embedding(0, 5, 2),
            layers.LSTM(1, 2, 3),
            layers.MeanOverTime(),
            layers.Softmax(3, 2),
        ]
    )
    theta, y = by_hand.randomise(model.params), [0, 1, 1, 0]
    dlt.save(model, tmp_path / "lstm.npz")
    expected = np.exp([lstm(theta, text) for text in TEXTS])
    assert_all_close(dlt.load(tmp_path / "lstm.npz").predict_proba(TEXTS), expected)
    with pytest.raises(dlt.DltError, match=r"\[0, 4\].*spans 1 to 5"):
        model.predict([[1, 5]])

    def cost(theta):
        return -np.mean([lstm(theta, text)[label] for text, label in zip(TEXTS, y, strict=True)])

    found, gradients = cost_and_gradients(model.objective(), (dlt.Sequences(TEXTS), y))
    assert found == pytest.approx(cost(theta), rel=1e-5)
    assert_all_close(gradients, by_hand.finite_differences(cost, theta))


def test_the_last_step_is_each_rows_own_and_an_array_needs_no_mask():
    model = dlt.RegressionModel([layers.Embedding(0, 5, 1), layers.LastStep()])
    (E,) = by_hand.values(model.params)
    assert_all_close(model.predict(TEXTS), [E[text[-1], 0] for text in TEXTS])
    assert dlt.evaluate(model, dlt.Split([[0, 1], [2, 3]], E[[1, 3], 0] + 2)) == pytest.approx(2)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: dlt.Sequences([[1], []]), "sequence 1 must hold"),
        (lambda: dlt.Sequences([[[1, 2]], [[1]]]), "steps of sequence 1"),
        (
            lambda: dlt.Split(dlt.Sequences(TEXTS), dlt.Sequences(TAGS[::-1])),
            "3 steps but 2 labels",
        ),
        (lambda: dlt.evaluate(dlt.MLP(6, 2, 2), dlt.Split(dlt.Sequences(TEXTS), [0] * 4)), "mask"),
    ],
)
def test_mistakes_are_refused_with_the_cause(build, cause):
    with pytest.raises(dlt.DltError, match=cause):
        build()
