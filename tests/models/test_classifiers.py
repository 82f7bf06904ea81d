import pickle

import by_hand
import numpy as np
import pytest
from observed import assert_all_close, cost_and_gradients, train

import dlt

# How to build each model, the shape of one input, and the activation.
CASES = {
    "logreg": (lambda: dlt.LogisticRegression(6, 3), (6,), None),
    "tanh": (lambda: dlt.MLP(6, 5, 3), (6,), "tanh"),
    "deep sigmoid": (lambda: dlt.MLP(6, [5, 1, 4], 3, "sigmoid"), (6,), "sigmoid"),
    "relu": (lambda: dlt.MLP(6, [7, 4], 3, "relu"), (6,), "relu"),
    "sda": (lambda: dlt.SdA(6, [5, 4], 3), (6,), "sigmoid"),
    "dbn": (lambda: dlt.DBN(6, [5, 4], 3), (6,), "sigmoid"),
    "lenet": (lambda: dlt.LeNet((2, 17, 20), 3, (2, 3), 4), (2, 17, 20), "tanh"),
    "small lenet": (lambda: dlt.LeNet((3, 7, 9), 3, (1, 2), 4, "relu"), (3, 7, 9), "relu"),
}


def example(name, rows):
    build, shape, activation = CASES[name]
    model, (x, y) = build(), by_hand.blobs(rows, np.prod(shape))
    theta = by_hand.randomise(model.params, seed=1, scale=0.3)
    return model, theta, x.reshape(rows, *shape), y, activation


@pytest.mark.parametrize("name", CASES)
def test_the_gradient_agrees_with_finite_differences(name):
    model, theta, x, y, activation = example(name, rows=3)

    def cost(theta):
        return by_hand.classifier_cost(theta, x, y, activation, l1=0.01, l2=0.02)

    found, gradients = cost_and_gradients(model.objective(l1=0.01, l2=0.02), (x, y))
    assert found == pytest.approx(cost(theta), rel=1e-5)
    assert_all_close(gradients, by_hand.finite_differences(cost, theta))


@pytest.mark.parametrize("name", CASES)
def test_it_predicts_for_any_number_of_rows(name):
    model, theta, x, _, activation = example(name, rows=503)
    p = np.exp(by_hand.log_probabilities(theta, x, activation))
    for rows in (503, 0, 1, 7):
        np.testing.assert_allclose(model.predict_proba(x[:rows]), p[:rows], atol=1e-5)
        np.testing.assert_array_equal(model.predict(x[:rows]), p[:rows].argmax(axis=1))
    np.testing.assert_allclose(model.predict_proba(x[0]), p[:1], atol=1e-5)


def test_predictions_are_not_overwritten_by_later_ones():
    model, _, x, _, _ = example("tanh", rows=10)
    first = model.predict_proba(x[:5])
    kept = first.copy()
    model.predict_proba(x[5:])
    np.testing.assert_array_equal(first, kept)


def test_models_of_one_shape_keep_their_own_parameters():
    x, y = by_hand.blobs(30)
    idle, busy = dlt.MLP(6, 5, 3), dlt.MLP(6, 5, 3)
    untrained = busy.predict_proba(x)
    train(busy.objective(), (x, y), batch_size=8, epochs=2)
    expected = np.exp(by_hand.log_probabilities(by_hand.values(busy.params), x))
    np.testing.assert_allclose(busy.predict_proba(x), expected, atol=1e-5)
    np.testing.assert_array_equal(idle.predict_proba(x), untrained)


def test_a_pickled_model_predicts_the_same():
    model, _, x, _, _ = example("tanh", rows=7)
    expected = model.predict_proba(x)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(x), expected)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: dlt.LogisticRegression(6, 1), "number of classes"),
        (lambda: dlt.LogisticRegression(0, 3), "number of inputs"),
        (lambda: dlt.MLP(6, [5, 0], 3), "hidden layer"),
        (lambda: dlt.MLP(6, 5, 3, "gelu"), "tanh, sigmoid, relu"),
        (lambda: dlt.MLP(6, 5, 3, seed=-1), "seed"),
        (lambda: dlt.LeNet((784,)), "image shape"),
        (lambda: dlt.LogisticRegression(6, 3).objective(l2=-1), "l2"),
        (lambda: dlt.LogisticRegression(6, 3).predict(np.zeros((2, 5))), "6 features"),
        (lambda: dlt.LogisticRegression(2, 3).predict([[0, 0], [0, np.nan]]), "row 1.*NaN"),
    ],
)
def test_mistakes_are_refused_with_the_cause(build, cause):
    with pytest.raises(dlt.DltError, match=cause):
        build()
