"""Graphs drawn from every operation, with updates, aliasing and changing shapes."""

import random

import numpy as np
import pytest

from dlt.kernels.region import Region

import theano
import theano.tensor as T
from theano.sandbox.multinomial import MultinomialFromUniform
from theano.sandbox.rng_mrg import mrg_uniform
from theano.tensor.nnet import bn
from theano.tensor.nnet.neighbours import images2neibs
from theano.tensor.signal.pool import pool_2d


def as_image(a):
    return a.dimshuffle("x", "x", 0, 1)


def some_rows(a):
    """Numbers of rows, with repeats and from both ends, that depend on the data."""
    return T.argmax(a, 1) - 8


def some_index(a):
    return T.argmax(a[0]) - 4


def recurrence(a, b, until=False):
    def step(row, h):
        new = T.tanh(T.dot(h, b) / 4 + row)
        return (new, theano.scan_module.until(row[0] > 0.5)) if until else new

    steps = a.shape[0] if until else T.argmax(a[:3, 0]) + 1
    with theano.change_flags(cxx=""):
        return theano.scan(step, a, T.unbroadcast(a, 0, 1), n_steps=steps)[0][-1]


def drawn(a, b):
    uniform = T.nnet.sigmoid(T.concatenate([b[0], b[1]])) * np.float32(0.99)
    return MultinomialFromUniform("float32")(T.nnet.softmax(a), uniform, 2)


def grouped(a, b):
    images, filters = T.stack([a, b])[None, ...], b[:6, :3].reshape((2, 1, 3, 3))
    return T.nnet.conv2d(images, filters, border_mode="half", num_groups=2)[0].sum(0) / 8


def back_through(function, a):
    """A gradient at `a`, which is given: what led up to it may have none."""
    x = a.type()
    return theano.clone(T.grad(T.sum(T.tanh(function(x))), x), {x: a})


def with_taps(a, b):
    def step(row, older, last):
        return T.tanh(T.dot(last, b) / 4 + row * older)

    with theano.change_flags(cxx=""):
        return theano.scan(step, a, {"initial": b[:2], "taps": [-2, -1]})[0]


def spaced_out(a, b):
    filters = T.stack([b[:2, :3], b[2:4, :3]])[:, None, ...] / 4
    return T.nnet.conv2d(as_image(a), filters, None, None, (2, 1), (2, 3), filter_dilation=(1, 2))


def many_maps(a, b):
    """Enough for Winograd's method."""
    images, filters = T.stack([a, b] * 8)[None, :, :4, :], T.tile(b[:8, :9], (32, 1)) / 64
    return a + T.nnet.conv2d(images, filters.reshape((16, 16, 3, 3)), border_mode="half")[0, 3, 1]


def wide_window(a, b):
    images, filters = T.stack([a, b] * 8)[None, ...], T.tile(b[:8, :5], (160, 1)) / 128
    return T.nnet.conv2d(images, filters.reshape((16, 16, 5, 5)), border_mode="half")[0, 2]


def single_map(a, b):
    images, filters = T.stack([a, b] * 16)[None, ...], T.tile(b[:8, :4], (4, 1)) / 32
    return T.nnet.conv2d(images, filters.reshape((1, 32, 2, 2)), border_mode=1)[0, 0, 1:, 1:]


def rectified_products(a, b):
    """Large enough to go row by row, with the zeros in either operand."""
    zeros, dense = T.tile(T.maximum(a - 0.5, 0), (9, 9)), T.tile(b, (9, 9)) / 256
    n = a.shape[0]
    return T.dot(zeros, dense)[:n, -n:] + T.dot(dense.T, zeros)[-n:, :n]


def pooled(a, mode):
    return pool_2d(a, (3, 2), True, (2, 2), (1, 0), mode)


def normalised(a, b):
    return bn.batch_normalization_train(a, b[0], b[1], "per-activation", 0.5)[0]


def log_loss(a, b):
    return T.nnet.categorical_crossentropy(T.clip(T.nnet.softmax(a), 0.05, 1), some_rows(b))


def uniform(a, b):
    state = T.stack([some_rows(a) + 9 + word for word in range(6)], 1).astype("int32")
    return b + mrg_uniform.new(state, 2, "float32", a.shape)[1]


FORMS = [
    lambda a, b: a.T,
    lambda a, b: a[::-1] + b.mean(0),
    lambda a, b: T.tanh(a) * b,
    lambda a, b: a - T.dot(a.T, b) / 16,
    lambda a, b: b + (T.dot(a, b.T) + T.dot(b, b)) / 32,
    lambda a, b: T.nnet.softmax(a) - T.dot(b, a[0]) / 16,
    lambda a, b: T.set_subtensor(a[1:, ::2], b[:-1, ::-2]),
    lambda a, b: T.inc_subtensor(a[:, 3], b[5]),
    lambda a, b: T.inc_subtensor(a[some_rows(b)], b / 4),
    lambda a, b: T.inc_subtensor(a[T.arange(a.shape[0]), some_rows(b)], b[0]),
    lambda a, b: a[some_rows(b)] + b[some_rows(a)[:, None], T.arange(a.shape[0])],
    lambda a, b: T.concatenate([a[:, :5], b[:, 5:]], 1),
    lambda a, b: a.T.reshape((-1,))[::-1].reshape(b.shape),
    lambda a, b: T.batched_dot(T.stack([a, b.T]), T.stack([b, a]) / 16).sum(0),
    lambda a, b: T.batched_dot(T.stack([a, b]), a[:2])[1] / 16 + b,
    lambda a, b: T.nnet.conv2d(as_image(a), as_image(b[:3, :3]), border_mode="half")[0, 0] / 4,
    lambda a, b: b + a[some_index(b) : some_index(b) + 3, :].sum(0) - a[:, some_index(a)],
    lambda a, b: T.inc_subtensor(a[:, some_index(b) :], b[:, some_index(b) :]),
    lambda a, b: T.set_subtensor(a[some_index(b)], b[some_index(a)]),
    recurrence,
    lambda a, b: recurrence(a, b, until=True),
    drawn,
    grouped,
    with_taps,
    many_maps,
    wide_window,
    single_map,
    rectified_products,
    lambda a, b: back_through(lambda x: grouped(x, b) + single_map(a, x), a),
    lambda a, b: back_through(lambda x: many_maps(x, b) + wide_window(a, x), a),
    lambda a, b: T.erf(a) + a * b[0] / (2 + b[1] ** 2) + (1 + b**2) ** np.float32(-0.75),
    uniform,
    lambda a, b: back_through(lambda x: with_taps(x, b), a),
    lambda a, b: back_through(lambda x: spaced_out(x, b), a),
    lambda a, b: back_through(lambda x: spaced_out(a, x), b),
    lambda a, b: back_through(lambda x: pooled(x, "max"), a) + b,
    lambda a, b: back_through(lambda x: pooled(x, "average_exc_pad"), a) + b,
    lambda a, b: back_through(lambda x: normalised(x, b), a),
    lambda a, b: a - np.float32(0.5) * back_through(lambda x: x[some_rows(b)], a),
    lambda a, b: a - (T.dot(a.T, b) - T.dot(b[:3].T, a[:3]) * b[0, 0]) / 32,
    lambda a, b: a + (T.dot(T.stack([a, b]), b) / 16 + b[0])[1],
    lambda a, b: a - (T.stack([a, b]) * b[0] / (2 + a[1] ** 2)).sum(0),
    lambda a, b: bn.batch_normalization(a, b[0], b[1], a.mean(0), 1 + a.std(0)),
    lambda a, b: T.nnet.softsign(a) + T.arctan(b) + back_through(lambda x: x[:, :3].prod(1), a),
    lambda a, b: a + images2neibs(as_image(b), (3, 3), (1, 1), "half")[: a.shape[0], 4],
    lambda a, b: back_through(lambda x: log_loss(x, b), a),
    lambda a, b: back_through(lambda x: back_through(lambda y: pooled(y, "max"), x), a),
    lambda a, b: T.sort(a, 0) + b,  # which has no kernel
]


@pytest.mark.parametrize("seed", range(len(FORMS)))
def test_random_graphs_with_updates_agree_with_theano(monkeypatch, variable, rng, seed):
    if seed % 2:  # so that even these small arrays go through chains
        monkeypatch.setattr("dlt.kernels.chains.LARGE_BYTES", 1)
    monkeypatch.delattr(Region, "on_theano")  # so that no region can fall back
    choose = random.Random(seed).choice
    x, variables = T.fmatrix(), [variable(1, 1) for _ in range(3)]
    pool = [x, *variables]
    for _ in range(4):
        pool.append(choose(FORMS)(choose(pool), choose(pool)))
    output = FORMS[seed](choose(pool), choose(pool))
    new = [T.unbroadcast(choose([*pool[-3:], output]), 0, 1) for _ in variables]
    plain = theano.function([x], [output, *new], theano.Mode("py", None), on_unused_input="ignore")
    updates = list(zip(variables, new, strict=True))
    ours = theano.function([x], output, updates=updates, on_unused_input="ignore")
    for size, aliased in [(17, False), (17, True), (9, False), (17, False)]:
        argument, *values = rng.standard_normal((4, size, size), "float32")
        for shared, value in zip(variables, [argument.T] * 3 if aliased else values, strict=True):
            shared.set_value(value, borrow=aliased)
        wanted = [value.copy() for value in plain(argument)]
        got = [ours(argument), *(shared.get_value() for shared in variables)]
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)
