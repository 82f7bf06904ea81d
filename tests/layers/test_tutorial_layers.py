import by_hand
import numpy as np
import pytest
from observed import value_of

from dlt.layers import ConvPool, Dense


@pytest.mark.parametrize(("activation", "gain"), [("tanh", 1), ("sigmoid", 4), ("relu", 1)])
def test_dense_layer(activation, gain):
    layer = Dense(np.random.RandomState(5), 6, 4, activation)
    bound = gain * np.sqrt(6 / (6 + 4))
    drawn = np.random.RandomState(5).uniform(-bound, bound, (6, 4))
    np.testing.assert_allclose(layer.W.get_value(), drawn, rtol=1e-6)
    assert not layer.b.get_value().any()

    W, b = by_hand.randomise([layer.W, layer.b])
    x, _ = by_hand.blobs(9)
    expected = by_hand.ACTIVATIONS[activation](x @ W + b)
    np.testing.assert_allclose(value_of(layer, x), expected, atol=1e-5)


def test_filters_are_drawn_as_the_tutorial_draws_them():
    layer = ConvPool(np.random.RandomState(5), (3, 12, 12), 7, "tanh")
    bound = np.sqrt(6 / (3 * 25 + 7 * 25 // 4))
    drawn = np.random.RandomState(5).uniform(-bound, bound, (7, 3, 5, 5))
    np.testing.assert_allclose(layer.W.get_value(), drawn, rtol=1e-6)


@pytest.mark.parametrize(
    ("in_shape", "n_filters", "out_shape"),
    [
        ((1, 28, 28), 2, (2, 12, 12)),
        ((3, 9, 14), 5, (5, 2, 5)),
        ((2, 7, 11), 1, (1, 1, 3)),
        ((17, 3, 4), 19, (19, 1, 1)),
        ((1, 1, 13), 3, (3, 1, 4)),
    ],
)
@pytest.mark.parametrize("rows", [1, 3])
def test_conv_pool_is_a_true_convolution(in_shape, n_filters, out_shape, rows):
    rng = np.random.RandomState(0)
    layer = ConvPool(rng, in_shape, n_filters, "tanh")
    W, b = by_hand.randomise([layer.W, layer.b], scale=0.1)
    images = rng.normal(size=(rows, *in_shape))
    expected = np.tanh(by_hand.conv_pool(images, W, b, np.minimum(2, in_shape[1:])))
    assert layer.out_shape == out_shape == expected.shape[1:]
    found = value_of(layer, images.reshape(rows, -1))
    np.testing.assert_allclose(found, expected.reshape(rows, -1), atol=1e-5)
