import pytest

import dlt  # noqa: F401

import theano
import theano.tensor as T
from theano.tensor.signal.pool import pool_2d


@pytest.mark.parametrize(
    "images, filters, pool, flip",
    [
        ((19, 1, 28, 28), (20, 1, 5, 5), (2, 2), True),
        ((3, 20, 12, 12), (50, 20, 5, 5), (2, 2), True),
        ((2, 3, 15, 22), (20, 3, 2, 4), (3, 2), False),  # a border that pooling ignores
    ],
)
def test_pooled_convolution_and_its_gradients(agrees, rng, images, filters, pool, flip):
    x, W = T.ftensor4(), T.ftensor4()
    pooled = pool_2d(T.nnet.conv2d(x, W, filter_flip=flip), pool, ignore_border=True)
    outputs = [pooled, *T.grad(T.sum(pooled**2), [x, W])]
    # Small whole numbers make the arithmetic exact, and the maxima tie often.
    case = [rng.integers(-1, 2, shape).astype("float32") for shape in (images, filters)]
    case[0][:, :, :7] = 0
    agrees([x, W], outputs, [case], rtol=0, atol=0, mode=theano.compile.get_default_mode())
