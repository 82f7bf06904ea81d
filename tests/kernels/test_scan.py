"""`scan` as a native loop, against Theano's Python loop on the same graph."""

import numpy as np
import pytest

import dlt

import theano
import theano.tensor as T
from theano.sandbox.rng_mrg import MRG_RandomStreams

PLAIN = theano.Mode("py", None)


def lstm(x, W, mode):
    mask = x[:, :, 0] > -1

    def step(x_t, keep, h, c):
        z = T.dot(T.concatenate([x_t, h], 1), T.tile(W, (2, 4)))
        i, f, o, g = (z[:, n * W.shape[1] : (n + 1) * W.shape[1]] for n in range(4))
        new_c = T.nnet.sigmoid(f) * c + T.nnet.sigmoid(i) * T.tanh(g)
        new_h = T.nnet.sigmoid(o) * T.tanh(new_c)
        return T.switch(keep[:, None], new_h, h), T.switch(keep[:, None], new_c, c)

    return theano.scan(step, [x, mask], [T.zeros_like(x[0])] * 2, mode=mode)[0][0]


def last_state_only(x, W, mode):
    step = lambda x_t, h: T.tanh(x_t + T.dot(h, W))  # noqa: E731
    return theano.scan(step, x, x[0] / 2, go_backwards=True, mode=mode)[0][-1]


def taps(x, W, mode):
    def step(before, now, h3, h1):
        return T.tanh(T.dot(h1, W) + h3 * before) + now, (h1 * now).sum()

    sequence, start = (
        {"input": x, "taps": [-1, 0]},
        {"initial": x[:3] / 2, "taps": [-3, -1]},
    )
    (h, sums), _ = theano.scan(step, sequence, [start, None], mode=mode)
    return h[-2:] + sums.mean()


def nested(x, W, mode):
    def rows(x_t, total):
        inner, _ = theano.scan(lambda row, h: T.tanh(row + T.dot(h, W)), x_t, total, mode=mode)
        return inner[-1]

    return theano.scan(rows, x, x[0, 0], mode=mode)[0]


@pytest.mark.parametrize("build", [lstm, last_state_only, taps, nested])
def test_recurrences_and_their_gradients(on_kernels, rng, build):
    x, W = T.ftensor3(), T.fmatrix()

    def outputs(mode):
        y = build(x, W, mode)
        return [y, *T.grad(T.sum(y**2), [x, W])]

    ours = on_kernels([x, W], outputs(None))
    theirs = theano.function([x, W], outputs(PLAIN), mode=PLAIN)
    for steps, rows, width in [(4, 3, 5), (7, 2, 20), (5, 3, 5)]:
        shapes = (steps, rows, width), (width, width)
        case = [rng.standard_normal(shape, "float32") / 2 for shape in shapes]
        for got, wanted in zip(ours(*case), theirs(*case), strict=True):
            np.testing.assert_allclose(got, wanted, 1e-3, 1e-4)


def test_random_numbers_and_updates_inside_the_loop(on_kernels):
    def run(compile_, mode):
        streams, total = MRG_RandomStreams(3), theano.shared(np.float32(0))

        def step(v):
            return v + streams.uniform((2, 3), nstreams=4), {total: total + v.sum()}

        values, updates = theano.scan(step, outputs_info=T.zeros((2, 3)), n_steps=5, mode=mode)
        function = compile_([], [values], updates=list(updates.items()))
        return [*function(), *function(), total.get_value()]

    theirs = run(lambda *a, **k: theano.function(*a, mode=PLAIN, **k), PLAIN)
    for got, wanted in zip(run(on_kernels, None), theirs, strict=True):
        np.testing.assert_allclose(got, wanted, 1e-6)


def test_a_loop_with_until_has_theano_call_the_kernels_for_each_step():
    limit = T.fscalar()
    step = lambda n: (2 * n, theano.scan_module.until(2 * n > limit))  # noqa: E731
    powers = theano.function([limit], theano.scan(step, None, T.ones(()), n_steps=99)[0])
    assert powers(10).tolist() == [2, 4, 8, 16]
    assert "Theano Python" in str(dlt.explain(powers))
