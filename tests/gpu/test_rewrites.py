"""The rewritten graphs against NumPy and SciPy."""

import numpy as np
import pytest
from scipy.signal import convolve, correlate

from dlt.engine.gpu.rewrites import first_maximum

import theano
import theano.tensor as T


@pytest.mark.parametrize("axis", [0, 1])
def test_argmax_breaks_ties_as_numpy_does(axis):
    values = np.random.RandomState(0).randint(3, size=(20, 6)).astype("float32")
    values[3, 2], values[5] = np.inf, -np.inf
    x = T.fmatrix()
    argmax = first_maximum(x, axis, T.arange(x.shape[axis]))
    np.testing.assert_array_equal(argmax.eval({x: values}), values.argmax(axis))


def test_a_stacked_convolution_and_its_gradients():
    x, w, g = (T.ftensor4() for _ in range(3))
    y = T.nnet.conv2d(x, w)
    function = theano.function([x, w, g], [y, *theano.grad((y * g).sum(), [x, w])])
    rng = np.random.RandomState(0)
    for _ in range(10):
        n, channels, maps, kh, kw, oh, ow = rng.randint(1, 5, size=7)
        shapes = (
            (n, channels, oh + kh - 1, ow + kw - 1),
            (maps, channels, kh, kw),
            (n, maps, oh, ow),
        )
        images, filters, gradient = (rng.randn(*shape).astype("float32") for shape in shapes)
        expected = [np.zeros_like(array) for array in (gradient, images, filters)]
        for i, c, m in np.ndindex(n, channels, maps):
            expected[0][i, m] += convolve(images[i, c], filters[m, c], "valid")
            expected[1][i, c] += correlate(gradient[i, m], filters[m, c], "full")
            expected[2][m, c] += correlate(images[i, c], gradient[i, m], "valid")[::-1, ::-1]
        for result, answer in zip(function(images, filters, gradient), expected, strict=True):
            np.testing.assert_allclose(result, answer, atol=1e-4)
