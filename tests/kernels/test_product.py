import itertools

import numpy as np
import pytest

import dlt  # noqa: F401

import theano
import theano.tensor as T

# Single rows, ragged tiles, more than one block of depth, and enough work for several threads.
SHAPES = [(1, 784, 500), (20, 784, 500), (7, 1, 70), (61, 1100, 10), (784, 600, 10), (300, 70, 131)]


def sparse(rng, shape, density, dtype="float32"):
    return np.array(rng.standard_normal(shape) * (rng.random(shape) < density), dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_layout_and_density(agrees, rng, dtype):
    a, a_t, b, b_t = (T.matrix(dtype=dtype) for _ in range(4))
    outputs = [T.dot(a, b), T.dot(a_t.T, b), T.dot(a, b_t.T)]
    cases = [
        [sparse(rng, shape, density, dtype) for shape in [(m, k), (k, m), (k, n), (n, k)]]
        for m, k, n in SHAPES
        for density in (0, 0.05, 1)
    ]
    agrees([a, a_t, b, b_t], outputs, cases, atol=2e-4 if dtype == "float32" else 1e-12)


def test_random_shapes_and_views(agrees, rng):
    a, b, z, decay = T.fmatrix(), T.fmatrix(), T.fmatrix(), T.fscalar()

    def view(rows, columns):
        """Rows or columns contiguous, or neither, forwards or backwards."""
        step, flip = rng.choice([1, 1, 2, -1]), rng.random() < 0.5
        shape = (columns, rows) if flip else (rows, columns)
        array = sparse(rng, (shape[0], shape[1] * abs(step)), rng.choice([0.1, 1]))[:, ::step]
        return array.T if flip else array

    sizes = rng.choice([1, 3, 10, 70, 610], (40, 3))
    cases = [[view(m, k), view(k, n), view(m, n), sparse(rng, (), 0.5)] for m, k, n in sizes]
    agrees([a, b, z, decay], [z + decay * z - 3 * T.dot(a, b)], cases, atol=5e-4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_zeros_in_either_operand_are_skipped_exactly(on_kernels, rng, dtype):
    a, b, z = (T.matrix(dtype=dtype) for _ in range(3))
    function = on_kernels([a, b, z], [z + 0.5 * z - 2 * T.dot(a, b)])
    for _ in range(24):
        m, k, n = rng.choice([37, 64, 131, 530], 3)
        densities = rng.permutation([rng.choice([0, 0.02, 0.3]), 1])
        x, y, c = map(sparse, [rng] * 3, [(m, k), (k, n), (m, n)], [*densities, 1], [dtype] * 3)
        x, y, c = np.rint(3 * x), np.rint(3 * y), np.rint(c)
        if rng.random() < 0.3:
            max(x, y, key=np.count_nonzero)[-1, -1] = np.inf
        x, y = (np.asfortranarray(v) if rng.random() < 0.5 else v for v in (x, y))
        with np.errstate(all="ignore"):
            np.testing.assert_equal(function(x, y, c)[0], 1.5 * c - 2 * np.einsum("ik,kj", x, y))


@pytest.mark.parametrize(
    "m, k, n",
    [
        (43, 1100, 1030),  # B is too large for the cache
        (300, 4000, 35),  # and so is A
        (9, 20, 700),  # the result is best left by columns
        (50, 200, 3),  # it has too few columns to fill a vector
        (50, 333, 9),
    ],
)
def test_extreme_shapes_in_every_layout(on_kernels, rng, m, k, n):
    a, b, z = T.fmatrices(3)
    function = on_kernels([a, b, z], [T.dot(a, b), z - T.dot(2 * a, b)])
    x, y, c = (rng.integers(-3, 4, shape).astype("float32") for shape in [(m, k), (k, n), (m, n)])
    for left, right in itertools.product("CF", repeat=2):
        got = function(x.copy(left), y.copy(right), c)
        np.testing.assert_equal(got, [x @ y, c - 2 * x @ y])


@pytest.mark.parametrize("terms", [1, 2, 7])
def test_sums_of_a_few_terms(agrees, rng, terms):
    x, g, W, decay = *T.fmatrices(3), T.fscalar()
    outputs = [T.dot(x.T, g), W - T.dot(x.T, 2 * g) + decay * W, decay * W + T.dot(x.T, 3 * g)]
    cases = [
        [sparse(rng, (terms, m), 0.3), sparse(rng, (terms, n), 1), sparse(rng, (m, n), 1), rate]
        for m, n in [(400, 333), (5, 3)]
        for rate in np.float32([0, 0.5])
    ]
    agrees([x, g, W, decay], outputs, [list(map(np.array, case)) for case in cases], atol=1e-5)


def test_an_update_from_one_row_skips_no_zero_that_meets_infinity(on_kernels, variable):
    W, x, g = variable(30, 70), T.fmatrix(), T.fmatrix()
    gradient = np.ones((1, 70), "float32")
    gradient[0, 69] = np.inf
    on_kernels([x, g], [], [(W, W - T.dot(x.T, g))])(np.zeros((1, 30), "float32"), gradient)
    np.testing.assert_equal(np.isnan(W.get_value()), np.isinf(gradient).repeat(30, 0))


def test_vectors(agrees, rng):
    a, u, v = T.fmatrix(), T.fvector(), T.fvector()
    outputs = [T.dot(a, v) + u, T.dot(u, a), T.dot(v, v)]
    cases = [[sparse(rng, shape, 1) for shape in [(m, n), m, n]] for m, n in [(20, 784), (3, 5)]]
    agrees([a, u, v], outputs, cases, atol=1e-4)


def test_sums_and_scalings_around_products_are_folded_correctly(agrees, rng):
    x, g, W, bias, rate = T.fmatrix(), T.fmatrix(), T.fmatrix(), T.fvector(), T.fscalar()
    outputs = [
        W - rate * (T.dot(x.T, g) + 0.5 * W),
        0.5 * W + T.dot(x.T, 2 * g) - rate * (T.dot((x**2).T, g) + T.sgn(W)),
        T.dot(x, W) + bias,
        rate * W + T.dot(x.T, 3 * g),
        0.9 * g - T.dot(2 * x, W),
    ]
    shapes = [[(20, k), (20, 70), (k, 70), 70, ()] for k in (90, 400)]
    cases = [[sparse(rng, shape, 0.7) for shape in case] for case in shapes]
    agrees([x, g, W, bias, rate], outputs, cases, atol=1e-4)


def test_sums_around_products_of_tensors(agrees, rng):
    x, z, W, bias = T.ftensor3(), T.ftensor3(), T.fmatrix(), T.fvector()
    rows = x.reshape((-1, x.shape[2]))
    outputs = [
        T.dot(x, W) + bias,
        T.tanh(z) - 2 * T.dot(2 * x, W) + T.dot(x**2, W),
        z[::-1] + bias + T.dot(3 * x, W),
        z.dimshuffle(2, 1, 0) + T.dot(4 * rows, W).reshape(z.shape[::-1], 3),
        z[:, :, 0] + T.dot(x, W[:, 0]),
        T.dot(T.nnet.relu(T.dot(5 * x, W) + bias), W.T),
    ]
    shapes = [[(5, 7, 9), (5, 7, n), (9, n), n] for n in (1, 11, 256)]
    cases = [[sparse(rng, shape, 0.7) for shape in case] for case in shapes]
    agrees([x, z, W, bias], outputs, cases, rtol=1e-4, atol=1e-3)


def test_a_bias_that_fits_a_product_but_not_its_new_shape_is_an_error():
    x, bias = T.fmatrix(), T.fvector()
    function = theano.function([x, bias], T.dot(x, x.T).reshape((2, 4, 2)) + bias)
    with pytest.raises(ValueError, match=r"mis-?match|could not be broadcast"):
        function(np.ones((4, 3), "float32"), np.ones(4, "float32"))


def test_a_tiny_weight_decay_is_not_rounded_away(on_kernels, variable):
    W, x, g, decay = variable(90, 70), T.fmatrix(), T.fmatrix(), T.fscalar()
    W.set_value(np.full((90, 70), 1.9, "float32"))
    step = on_kernels([x, g, decay], [], [(W, W - (T.dot(x.T, g) + decay * W))])
    zeros = np.zeros((20, 90), "float32"), np.zeros((20, 70), "float32")
    step(*zeros, np.array(4e-7, "float32"))
    assert (W.get_value() == np.float32(1.9) - np.float32(4e-7 * 1.9)).all()


@pytest.mark.parametrize("rows", [1, 20, 300])
def test_zero_times_infinity_is_nan(on_kernels, rng, rows):
    a, b = T.fmatrix(), T.fmatrix()
    function = on_kernels([a, b], [T.dot(a, b), T.dot(b.T, a.T)])
    x, W = sparse(rng, (rows, 1100), 0.02), sparse(rng, (1100, 70), 1)
    x[:, [5, 1090]], W[5, 2], W[1090, 69] = 0, np.inf, np.nan
    with np.errstate(all="ignore"):
        wanted = np.einsum("ik,kj", x, W)
    assert np.isnan(wanted).sum() == 2 * rows
    for left in (x, np.asfortranarray(x)):
        got, turned = function(left, W)
        np.testing.assert_allclose([got, turned.T], [wanted, wanted], atol=1e-4)


def spoil_by_lending(W, spike):
    W.get_value(borrow=True)[5] = np.inf


def spoil_without_the_kernels(W, spike):
    with theano.change_flags(cxx=""):
        theano.function([], updates=[(W, T.inc_subtensor(W[5], np.inf))], mode="FAST_RUN")()


@pytest.mark.parametrize("columns", [16, 70])  # which are padded, or not
@pytest.mark.parametrize(
    "spoil",
    [
        lambda W, spike: W.set_value(W.get_value() + spike[:, None]),
        lambda W, spike: theano.function([], updates=[(W, W * (1 + spike[:, None]))])(),
        lambda W, spike: theano.function([], updates=[(W, W + T.dot(spike[:, None], W[:1] * 2))])(),
        lambda W, spike: theano.function([], updates=[(W, T.inc_subtensor(W[[5]], np.inf))])(),
        spoil_by_lending,
        spoil_without_the_kernels,
    ],
)
def test_weights_that_were_finite_are_not_trusted_to_stay_so(on_kernels, variable, spoil, columns):
    W, x, row = variable(90, columns), T.fmatrix(), np.eye(1, 90, dtype="float32")
    predict = on_kernels([x], [T.dot(x, W)])
    assert np.isfinite(predict(row)).all()
    spoil(W, np.where(np.arange(90) == 5, np.inf, 0).astype("float32"))
    assert np.isnan(predict(row)).all()


def test_nan_and_infinity_come_through(agrees, rng):
    a, b = T.fmatrix(), T.fmatrix()
    x, W = sparse(rng, (20, 784), 0.1), sparse(rng, (784, 500), 1)
    x[3, 7], x[9, 700] = np.nan, np.inf
    x[:, 50], W[50, 2] = 1, np.nan
    agrees([a, b], [T.dot(a, b)], [[x, W]], atol=1e-4)
