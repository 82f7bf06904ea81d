"""Convolution, pooling and batch normalisation against NumPy, values and gradients."""

import by_hand
import numpy as np
import pytest
from observed import assert_all_close, cost_and_gradients, train, value_of
from scipy.signal import convolve2d
from scipy.special import log_softmax

import dlt
from dlt import layers

import theano
import theano.tensor as T

IMAGES = np.random.RandomState(0).normal(size=(3, 2, 7, 6))


def convolve(images, W, padding, stride):
    padded = np.pad(images, [(0, 0), (0, 0), *((p, p) for p in padding)])
    maps = [
        [sum(convolve2d(*pair, "valid") for pair in zip(image, w, strict=True)) for w in W]
        for image in padded
    ]
    return np.array(maps)[:, :, :: stride[0], :: stride[1]]


@pytest.mark.parametrize(("padding", "stride"), [("same", 1), ((0, 2), (2, 3))])
def test_convolution(padding, stride):
    layer = layers.Conv(0, 2, 4, 3, "relu", padding, stride)
    W, b = by_hand.randomise(layer.params)
    expected = convolve(IMAGES, W, (1, 1) if padding == "same" else padding, layer.stride)
    assert_all_close(value_of(layer, IMAGES), np.maximum(0, expected + b[:, None, None]))


def test_the_transposed_convolution_is_the_adjoint():
    layer = layers.TransposedConv(0, 2, 4, 3, padding=1, stride=2)
    W = layer.W.get_value()
    large = value_of(layer, IMAGES)
    assert large.shape == (3, 4, 13, 11)
    other = np.random.RandomState(1).normal(size=large.shape)
    back = convolve(other, W.swapaxes(0, 1), (1, 1), (2, 2))
    assert np.vdot(large, other) == pytest.approx(np.vdot(IMAGES, back), rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "reduce"), [(layers.MaxPool, np.max), (layers.AveragePool, np.mean)]
)
def test_pooling(kind, reduce):
    windows = np.lib.stride_tricks.sliding_window_view(IMAGES, (3, 2), (2, 3))[:, :, ::2, ::2]
    assert_all_close(value_of(kind((3, 2), 2), IMAGES), reduce(windows, axis=(4, 5)))


def normalised(x, gamma, beta, mean=None, variance=None):
    axes = (0, *range(2, x.ndim))
    if mean is None:
        mean, variance = x.mean(axes), x.var(axes)
    return (
        (gamma * (np.moveaxis(x, 1, -1) - mean) / np.sqrt(variance + 1e-4) + beta),
        mean,
        variance,
    )


@pytest.mark.parametrize("x", [3 * IMAGES + 5, 3 * IMAGES.reshape(-1, 2)[:9] + 5])
def test_batch_normalisation_learns_from_the_minibatch_and_infers_from_its_averages(x):
    norm = layers.BatchNorm(2)
    model = dlt.ClassificationModel([norm, layers.Softmax(2, 3)])
    model.input_shape = x.shape[1:]
    y = np.random.RandomState(0).randint(3, size=(len(x), *x.shape[2:]))
    theta = by_hand.randomise(model.params)

    def log_p(theta, *averages):
        return log_softmax(normalised(x, *theta[:2], *averages)[0] @ theta[2] + theta[3], axis=-1)

    def cost(theta):
        return -np.take_along_axis(log_p(theta), y[..., None], -1).mean()

    found, gradients = cost_and_gradients(model.objective(), (x, y))
    assert found == pytest.approx(cost(theta), rel=1e-5)
    assert_all_close(gradients, by_hand.finite_differences(cost, theta), 1e-4)
    _, mean, variance = normalised(x, 1, 0)
    averages = by_hand.values([norm.mean, norm.variance])
    assert_all_close(averages, [0.1 * mean, 0.9 + 0.1 * variance])
    expected = np.exp(log_p(by_hand.values(model.params), *averages))
    assert_all_close(model.predict_proba(x), expected, 1e-4)


def test_a_label_for_each_pixel_survives_probabilities_that_underflow():
    model = dlt.ClassificationModel([layers.Softmax(2, 3)])
    model.input_shape = (2, None, None)
    by_hand.randomise(model.params, scale=500)
    history = train(model.objective(), (IMAGES, np.zeros((3, 7, 6), "uint8")), epochs=1)
    assert 100 < history.records[0].cost < np.inf


def test_dropout_drops_its_share_afresh_in_each_use_and_only_in_training():
    dropout, x = layers.Dropout(0, 0.2), np.ones((200, 100))
    first, second = (value_of(lambda x: dropout(x, training=True), x) for _ in "12")
    assert set(np.unique(first)) == {0, 1.25}
    assert np.mean(first == 0) == pytest.approx(0.2, abs=0.01)
    assert np.mean((first == 0) & (second == 0)) == pytest.approx(0.04, abs=0.01)
    assert (value_of(lambda x: dropout(x) * 2, x) == 2).all()


def test_a_hand_written_step_can_ask_for_the_updates():
    norm, x = layers.BatchNorm(2), T.matrix()
    updates = layers.updates_of(norm(x, training=True))
    theano.function([x], updates=updates, mode="FAST_COMPILE")([[1, 10], [3, 30]])
    assert_all_close(norm.mean.get_value(), [0.2, 2])


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: layers.Conv(0, 1, 4, 2, padding="same"), "odd size"),
        (lambda: layers.Conv(0, 1, 4, (3, 3, 3)), "one number or two"),
        (lambda: layers.Conv(0, 1, 4, 3)(T.matrix()), "Reshape"),
        (lambda: layers.Dropout(0, 1), "dropped"),
        (lambda: layers.Dense(0, 3, 4, "gelu"), "activation"),
        (lambda: layers.Sequential(layers.Flatten()), "list of layers"),
        (lambda: dlt.Model([layers.Conv(0, 6, 4, 1)]).predict(IMAGES), r"\(6, any, any\)"),
    ],
)
def test_mistakes_are_refused_with_the_cause(build, cause):
    with pytest.raises(dlt.DltError, match=cause):
        build()
