"""Theano means on today's NumPy what it meant on its own, and nothing else is changed."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import theano
import theano.tensor as T
from theano.sandbox.rng_mrg import MRG_RandomStreams
from theano.tensor.signal.pool import pool_2d

PYTHON_CODE = theano.Mode("py", None)


def test_other_libraries_find_their_modules_as_they_were(python):
    program = """
import builtins, configparser, inspect, json, sys, numpy, numpy.ma
def names():
    values = [item for module in (builtins, configparser, numpy) for item in vars(module).items()]
    return {(name, id(x)) for name, x in values if name[0] != '_' and not inspect.ismodule(x)}
before = names()
import dlt, theano
added = {"distutils", "pkg_resources", "numpy.distutils"} & sys.modules.keys()
print(json.dumps([sorted(dict(names() ^ before)), sorted(added)]))
"""
    assert python("-c", program).json == [[], []]


@pytest.mark.parametrize(
    "value, dtype",
    [(127, "int8"), (128, "int16"), (-40000, "int32"), (2**40, "int64"), (2**63, "uint64")]
    + [(0.5, "float32"), (0.1, "float64"), (1e-60, "float64"), (1e60, "float64")],
)
def test_a_constant_gets_the_narrowest_type_that_holds_it(value, dtype):
    with theano.change_flags(floatX="float64"):
        constant = T.constant(value)
    assert (constant.dtype, constant.data.item()) == (dtype, value)


def test_reciprocals_and_gradients_keep_their_precision():
    x, values = T.dvector(), np.array([0.1, 0.7])
    outputs = [T.inv(x), theano.grad(T.arctan(x).sum(), x), theano.grad(T.deg2rad(x).sum(), x)]
    expected = [1 / values, 1 / (1 + values**2), [np.pi / 180] * 2]
    np.testing.assert_allclose(theano.function([x], outputs, PYTHON_CODE)(values), expected, 1e-14)


def test_a_random_stream_moves_on_only_when_it_is_updated():
    draw = T.shared_randomstreams.RandomStreams(0).uniform((3,))
    still = theano.function([], draw, no_default_updates=True)
    np.testing.assert_array_equal(still(), still())


def test_small_constants_do_not_overflow():
    hundred, p = T.constant(100), np.full((140, 4), 0.25)
    outputs = [
        T.split(T.arange(300), [hundred] * 3, 3)[2].sum(),
        T.tri(120, 120, -100).sum(),
        MRG_RandomStreams().multinomial(n=100, pvals=p).sum(),
        T.shared_randomstreams.RandomStreams(0).random_integers((500,), 126, 127).max(),
    ]
    results = theano.function([], outputs, theano.Mode("py", "fast_compile"))()
    assert results == [sum(range(200, 300)), sum(range(21)), 140 * 100, 127]


def test_top_k_and_unique():
    x = T.as_tensor(np.array([[5, 1, 9, 5], [2, 8, 2, 7]]))
    greatest, places = T.topk_and_argtopk(x, 2, sorted=False)
    assert np.sort(greatest.eval()).tolist() == [[5, 9], [7, 8]]
    assert sorted(places.eval()[1]) == [1, 3]
    assert np.sort(T.topk(x, -3, sorted=False).eval()).tolist() == [[1, 5, 5], [2, 2, 7]]
    _, inverse = T.extra_ops.Unique(return_inverse=True)(x)
    assert inverse.eval().tolist() == [2, 0, 5, 2, 1, 4, 1, 3]


def test_borrowing_a_value_copies_it_only_if_need_be():
    array = np.zeros(3)
    assert theano.shared(array, borrow=True).get_value(borrow=True) is array
    assert theano.shared(array).get_value(borrow=True) is not array


@pytest.mark.parametrize("mode", ["max", "sum", "average_inc_pad", "average_exc_pad"])
def test_pooling_without_a_compiler(mode):
    rng, x = np.random.RandomState(0), T.dtensor3()
    for _ in range(12):
        size, stride, whole = rng.randint(1, 4, 2), rng.randint(1, 4, 2), bool(rng.randint(2))
        pad = rng.randint(size) * whole
        images = rng.randn(2, *rng.randint(3, 8, 2))
        y = pool_2d(x, tuple(size), whole, tuple(stride), tuple(pad), mode)
        result = theano.function([x], y, mode=PYTHON_CODE)(images)
        for n, i, j in itertools.product(*map(range, result.shape)):
            top, left = (i, j) * stride - pad
            window = images[n, max(top, 0) : top + size[0], max(left, 0) : left + size[1]]
            inclusive = window.sum() / (size.prod() if whole else window.size)
            answers = {"max": window.max(), "sum": window.sum(), "average_exc_pad": window.mean()}
            assert result[n, i, j] == pytest.approx(answers.get(mode, inclusive))
        if mode != "average_exc_pad" or not pad.any():  # for which Theano has no gradient
            pool = lambda x: theano.clone(y, {y.owner.inputs[0]: x})  # noqa: B023, E731
            theano.gradient.verify_grad(pool, [images], 1, rng, mode=PYTHON_CODE)


def test_convolution_without_a_compiler_or_the_kernels(python):
    program = (
        "import dlt, theano, convolutions as c; [c.check(theano.function, *s) for s in c.SETTINGS]"
    )
    tests = str(Path(__file__).parents[1])
    outcome = python("-c", program, flags="cxx=", DLT_KERNELS="off", PYTHONPATH=tests)
    assert outcome.status == 0, outcome.err


@pytest.mark.parametrize(
    "line, new",
    [
        ("from theano.tensor.signal import downsample", "pool_2d"),
        ("from theano.tensor.signal.downsample import max_pool_2d", "signal.pool"),
        ("import theano.sandbox.cuda", "device=cuda"),
        ("theano.tensor.signal.pool.max_pool_2d", "pool_2d"),
        ("theano.ProfileMode", "profile=True"),
    ],
)
def test_a_name_that_theano_removed_leads_to_the_new_one(line, new):
    with pytest.raises((ImportError, AttributeError), match=f"Use .*{new}"):
        exec(line)
