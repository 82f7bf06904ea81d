import numpy as np
import pytest
from scipy.special import erf, expit

import dlt  # noqa: F401

import theano.tensor as T
from theano.tensor import xlogx
from theano.tensor.nnet import bn

SHAPES = [(1, 1), (1, 37), (5, 1), (7, 16), (20, 500), (300, 131)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_are_accurate_over_the_whole_range(on_kernels, rng, dtype):
    info = np.finfo(dtype)
    special = [0, 1, np.inf, np.nan, info.max, info.tiny, info.tiny / 64, 88.7, 103, 709.7, 745]
    sizes = np.concatenate([special, 10 ** rng.uniform(-30, 3, 4000), rng.uniform(0, 30, 4000)])
    values = np.concatenate([sizes, -sizes]).astype(dtype)
    exact = {
        T.exp: np.exp,
        T.log: np.log,
        T.tanh: np.tanh,
        T.log1p: np.log1p,
        T.expm1: np.expm1,
        T.sin: np.sin,
        T.cos: np.cos,
        T.sqrt: np.sqrt,
        T.erf: lambda a: erf(a.astype(float)),
        T.nnet.sigmoid: expit,
        T.nnet.softplus: lambda a: np.logaddexp(0, a),
    }
    x = T.vector(dtype=dtype)
    results = on_kernels([x], [function(x) for function in exact])(values)
    with np.errstate(all="ignore"):
        for (function, truth), result in zip(exact.items(), results, strict=True):
            wanted = truth(values.astype(np.longdouble)).astype(dtype)
            np.testing.assert_allclose(result, wanted, 4 * info.eps, info.tiny, err_msg=function)


def test_powers_are_exact_where_they_can_be_and_keep_their_special_cases(on_kernels, rng):
    x, y = T.fvector(), T.fvector()
    special = [0, 1, -1, 2, -2, 3, 0.5, 10, 16, 1e-42, 1e30, np.inf, -np.inf, np.nan]
    drawn = 10 ** rng.uniform(-9, 9, 999), rng.uniform(-5, 5, 999)
    case = [
        np.append(*pair).astype("float32")
        for pair in zip(np.meshgrid(special, special), drawn, strict=True)
    ]
    with np.errstate(all="ignore"):
        wanted = np.power(*case, dtype=float).astype("float32")
    np.testing.assert_equal(on_kernels([x, y], [x**y])(*case)[0], wanted)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rarer_functions(agrees, rng, dtype):
    x, y = T.vector(dtype=dtype), T.vector(dtype=dtype)
    inverses = [T.arcsin, T.arccos, T.arctan, T.arcsinh, T.arccosh, T.arctanh]
    others = [T.exp2, T.gammaln, T.nnet.softsign, T.nnet.ultra_fast_sigmoid, xlogx.xlogx]
    outputs = [function(x) for function in inverses + others]
    outputs += [T.arctan2(x, y), xlogx.xlogy0(x, y), bn.batch_normalization(x, y, x, y, x + 9)]
    special = np.meshgrid(*[[0, 1, -1, 3.5, 7, np.inf, np.nan]] * 2)
    case = [np.append(each, 3 * rng.standard_normal(99)).astype(dtype) for each in special]
    agrees([x, y], outputs, [case], atol=1e-5)


def test_the_gradient_of_a_product_with_zeros(agrees, rng):
    x = T.fmatrix()
    cases = [
        [rng.choice(np.float32([0, 1, -1, 1.25]), (n, 37), p=[0.03, 0.4, 0.4, 0.17])]
        for n in (1, 40)
    ]
    agrees([x], [T.grad(x.prod(axis).sum(), x) for axis in (0, 1)], cases)


def test_cross_entropy_of_any_probabilities(agrees, on_kernels, rng):
    p, y = T.fmatrix(), T.ivector()
    losses = T.nnet.categorical_crossentropy(p, y)
    outputs = [losses, T.grad(T.sum(losses**2), p)]
    cases = [(rng.random((m, n), "float32"), rng.integers(-n, n, m, "int32")) for m, n in SHAPES]
    agrees([p, y], outputs, cases)
    for labels in [0, 3], [0]:
        with pytest.raises(IndexError):
            on_kernels([p, y], outputs)(np.ones((2, 3), "float32"), np.int32(labels))


def test_fused_formulas_broadcast_and_mix_types(agrees, rng):
    x, y, row, counts = T.fmatrix(), T.fmatrix(), T.fvector(), T.ivector()
    column = counts.dimshuffle(0, "x")
    outputs = [
        T.switch(x > y.T, abs(x) * row, T.sgn(y.T) - column),
        T.maximum(x, 0) / (1 + row**2) + T.round(x, "half_to_even") + T.clip(x, -1, 1),
        (x < 0) & T.neq(column, 1),
        column // 2 * 10 + column % 3,
        x**3,
    ]
    cases = [
        (
            rng.standard_normal((m, n), "float32"),
            rng.standard_normal((n, m), "float32"),
            rng.standard_normal(n, "float32"),
            rng.integers(-3, 3, m, "int32"),
        )
        for m, n in SHAPES
    ]
    agrees([x, y, row, counts], outputs, cases)


def test_a_tiny_divisor_does_not_overflow(on_kernels):
    x, divisors = T.fmatrix(), T.fvector()
    divide = on_kernels([x, divisors], [x / divisors[:, None]])
    tiny = np.full((20, 100), 2.0**-140, "float32")
    np.testing.assert_equal(divide(3 * tiny, tiny[:, 0])[0], 3)


def test_reductions_over_each_axis(agrees, rng):
    x = T.fmatrix()
    outputs = [T.sum(x**2), x.sum(0), T.mean(x, 1), x.max(1), x.min(0), T.argmax(x, 1)]
    cases = [[rng.integers(-9, 9, shape).astype("float32")] for shape in SHAPES]  # many ties
    cases[3][0][2, 5] = np.nan
    agrees([x], outputs, cases)


def test_factors_that_all_terms_share(agrees, rng):
    x, g, c, whole = T.ftensor3(), T.ftensor3(), T.fvector(), T.bvector()
    outputs = [
        *((x * c).sum((0, 1)), x.sum((0, 1)), (x * g * c / (2 + c**2)).sum(0)),
        *((c / x).sum(1), (whole * (x > 0) * c).sum(0), (x * c).sum(), (x / whole).sum(-2)),
    ]
    x_, g_ = rng.uniform(0.5, 1, (2, 40, 30, 50)).astype("float32")
    agrees([x, g, c, whole], outputs, [[x_, g_, g_[0, 0], np.full(50, 100, "int8")]])


def test_a_sum_does_not_overflow_before_its_small_factor_comes_in(on_kernels):
    x, c = T.fmatrix(), T.fvector()
    total = on_kernels([x, c], [(x * c).sum(0), x.sum(0)])
    scaled, plain = total(np.full((64, 9), 2.0**126, "float32"), np.full(9, 2.0**-126, "float32"))
    np.testing.assert_equal([scaled, plain], [[64] * 9, [np.inf] * 9])


def test_reductions_of_nothing(agrees):
    x = T.fmatrix()
    outputs = [x.sum(0) + 1, x.sum(1), x.prod(0), T.all(x > 0, 0), T.any(x > 0), T.mean(x)]
    agrees([x], outputs, [[np.zeros(shape, "float32")] for shape in [(0, 3), (3, 0)]])


def test_images_with_their_axes_in_any_order(agrees, rng):
    x = T.ftensor4()
    turned = x.dimshuffle(0, 3, 1, 2)
    outputs = [T.tanh(turned).flatten(2), turned.sum((0, 2, 3)), turned[1:, ::-1, 0] * 2]
    agrees([x], outputs, [[rng.standard_normal((3, 4, 5, 19), "float32")]])


def indexed_nll(p, y):
    return -T.mean(T.log(p)[T.arange(y.shape[0]), y])


@pytest.mark.parametrize("nll", [dlt.negative_log_likelihood, indexed_nll])
def test_softmax_and_its_loss_and_gradient(agrees, rng, nll):
    scores, y = T.fmatrix(), T.ivector()
    p = T.nnet.softmax(scores)
    loss = nll(p, y)
    outputs = [p, loss, T.grad(loss, scores), dlt.zero_one_loss(p, y)]
    cases = [
        (3 * rng.standard_normal((m, n), "float32"), rng.integers(0, n, m, "int32"))
        for m, n in [(1, 2), (20, 10), (33, 70)]
    ]
    agrees([scores, y], outputs, cases)


@pytest.mark.parametrize("label", [-1, 10])
def test_a_label_outside_the_classes_is_an_error(on_kernels, label):
    scores, y = T.fmatrix(), T.ivector()
    loss = on_kernels([scores, y], [dlt.negative_log_likelihood(T.nnet.softmax(scores), y)])
    with pytest.raises(ValueError, match="label"):
        loss(np.zeros((2, 10), "float32"), np.array([0, label], "int32"))
