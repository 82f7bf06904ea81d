"""The rewritten graphs against NumPy."""

import numpy as np
import pytest

from dlt.compiler import compile_graph
from dlt.engine.argmax import first_maximum
from dlt.engine.device import shared_floats
from tests import convolutions

import theano
import theano.tensor as T
from theano.gpuarray.basic_ops import HostFromGpu
from theano.tensor.signal.pool import pool_2d


@pytest.mark.parametrize("axis", [0, 1])
def test_argmax_breaks_ties_as_numpy_does(axis):
    values = np.random.RandomState(0).randint(3, size=(20, 6)).astype("float32")
    values[3, 2], values[5] = np.inf, -np.inf
    x = T.fmatrix()
    _, argmax = first_maximum(x, axis, T.arange(x.shape[axis]))
    np.testing.assert_array_equal(argmax.eval({x: values}), values.argmax(axis))


def on_device(inputs, outputs):
    """A function of which nothing but the outputs goes back to the host."""
    function = theano.function(inputs, outputs)
    for node in function.maker.fgraph.apply_nodes:
        if isinstance(node.op, HostFromGpu):
            assert {user for user, _ in node.outputs[0].clients} == {"output"}
    return function


@pytest.mark.parametrize("settings", convolutions.SETTINGS)
def test_a_convolution_and_its_gradients(settings):
    convolutions.check(on_device, *settings)


@pytest.mark.parametrize("tile", [(2, 2), (1, 3)])
def test_max_pooling_and_its_gradient(tile):
    x, g = T.ftensor4(), T.ftensor4()
    y = pool_2d(x, tile, ignore_border=True)
    function = on_device([x, g], [y, theano.grad(None, x, known_grads={y: g})])
    rng = np.random.RandomState(0)
    for _ in range(8):
        images = rng.randint(4, size=rng.randint(3, 8, size=4)).astype("float32")  # with ties
        n, c, rows, columns = *images.shape[:2], *np.array(images.shape[2:]) // tile
        whole = np.s_[:, :, : rows * tile[0], : columns * tile[1]]
        maxima = images[whole].reshape(n, c, rows, tile[0], columns, tile[1]).max((3, 5))
        gradient, expected = rng.randn(*maxima.shape).astype("float32"), np.zeros_like(images)
        spread = np.ones(tile, "float32")
        expected[whole] = (images[whole] == np.kron(maxima, spread)) * np.kron(gradient, spread)
        for result, answer in zip(function(images, gradient), [maxima, expected], strict=True):
            np.testing.assert_array_equal(result, answer)


def test_sums():
    x, all_axes = T.ftensor4(), [None, 0, (0, 2, 3), (0, 1, 2), (0, 2), (1, 2)]
    values = np.random.RandomState(0).randn(3, 4, 5, 2).astype("float32")
    results = on_device([x], [x.sum(axes) for axes in all_axes])(values)
    for result, axes in zip(results, all_axes, strict=True):
        np.testing.assert_allclose(result, values.sum(axes), atol=1e-5)


def test_indexing_with_arrays_and_its_gradient():
    x, i, j = T.ftensor3(), T.imatrix(), T.lvector()
    picked = [x[i], x[i, j]]
    function = on_device([x, i, j], [*picked, *(theano.grad((y**2).sum() / 2, x) for y in picked)])
    rng = np.random.RandomState(0)
    values = rng.randn(4, 3, 2).astype("float32")
    rows, columns = rng.randint(-4, 4, (5, 6), "int32"), rng.randint(-3, 3, 6)
    gradients = np.zeros((2, *values.shape))
    np.add.at(gradients[0], rows, values[rows])
    np.add.at(gradients[1], (rows, columns), values[rows, columns])
    expected = [values[rows], values[rows, columns], *gradients]
    for result, answer in zip(function(values, rows, columns), expected, strict=True):
        np.testing.assert_allclose(result, answer, atol=1e-5)
    for row, column in [(0, 3), (1, -4), (4, -1), (-5, 2)]:
        with pytest.raises(IndexError):
            function(values, [[row]], [column])


@pytest.mark.parametrize("length", [0, 1, 23, 97, 500, 784, 9600])
def test_products_in_a_step(length):
    x, y, turned, plain, fused = (shared_floats(np.zeros((1, 1))) for _ in range(5))
    updates = [(plain, T.dot(x, y)), (fused, fused / 2 - T.dot(turned.T, y[:, ::-1]))]
    step, rng = compile_graph([], [], updates), np.random.RandomState(length)
    for rows, columns in [(1, 1), (1, 7), (6, 1), (5, 9)]:
        a, b, c = rng.randn(rows, length), rng.randn(length, columns), rng.randn(rows, columns)
        for variable, value in [(x, a), (y, b), (turned, a.T.copy()), (fused, c), (plain, c)]:
            variable.set_value(value.astype("float32"))
        step.repeat(10)
        for _ in range(10):
            c = c / 2 - a @ b[:, ::-1]
        np.testing.assert_allclose([plain.get_value(), fused.get_value()], [a @ b, c], atol=1e-3)
    assert step.obstacle is None
    fused.set_value(np.zeros((1, 9), "float32"))
    with pytest.raises(ValueError, match="mis-match"):
        step.repeat(1)
