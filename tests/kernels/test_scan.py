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


def gru(x, W, mode):
    def step(x_t, h):
        gate = T.nnet.sigmoid(x_t + T.dot(h, W))
        return gate * h + (1 - gate) * T.tanh(T.dot(x_t, W) + T.dot(gate * h, W.T))

    return theano.scan(step, x, x[-1] / 2, mode=mode)[0]


def rows_that_meet(x, W, mode):
    step = lambda x_t, h: T.tanh(x_t + T.dot(h - h.mean(0), W)) / h.shape[0].astype(h.dtype)  # noqa: E731
    return theano.scan(step, x, x[0] / 2, mode=mode)[0]


def indexed_by_step(x, W, mode):
    step = lambda t, h: T.tanh(x[t] + T.dot(h, W))  # noqa: E731
    return theano.scan(step, T.arange(x.shape[0]), x[0] / 2, mode=mode)[0]


def nested(x, W, mode):
    def rows(x_t, total):
        inner, _ = theano.scan(lambda row, h: T.tanh(row + T.dot(h, W)), x_t, total, mode=mode)
        return inner[-1]

    return theano.scan(rows, x, x[0, 0], mode=mode)[0]


def projected(x, W, mode):
    """Its sequence is the loop's to overwrite, and Theano sums W's gradient after the loop."""
    step = lambda x_t, h, W: T.tanh(x_t + T.dot(h, W))  # noqa: E731
    return theano.scan(step, T.dot(x, W) + W[0], T.zeros_like(x[0]), W, mode=mode)[0]


def passing_its_sequence_on(x, W, mode):
    step = lambda a, b: (T.tanh(T.dot(a, W)) + b, a, a * b, b.T)  # noqa: E731
    first, a, product, b = theano.scan(step, [T.sin(x), T.cos(x)], mode=mode)[0]
    return first + 2 * a + 3 * product + b.dimshuffle(0, 2, 1)


def sequence_read_again(x, W, mode):
    """Afterwards, at another tap, and by each turn of a loop around it."""
    y, z = T.sin(x), T.cos(x)
    later = theano.map(lambda a: T.dot(a, W), y, mode=mode)[0] + y
    pairs = {"input": T.exp(x / 4), "taps": [-1, 0]}
    tapped = theano.map(lambda a, b: T.dot(a * b, W), pairs, mode=mode)[0]
    inner = lambda a: theano.map(lambda b: T.dot(a * b, W), z, mode=mode)[0].sum(0)  # noqa: E731
    return later + tapped.sum(0) + theano.map(inner, x, mode=mode)[0]


BUILDS = [lstm, last_state_only, taps, gru, rows_that_meet, indexed_by_step, nested, projected]


@pytest.mark.parametrize("build", [*BUILDS, passing_its_sequence_on, sequence_read_again])
def test_recurrences_and_their_gradients(on_kernels, rng, build):
    x, W = T.ftensor3(), T.fmatrix()

    def outputs(mode):
        y = build(x, W, mode)
        return [y, *T.grad(T.sum(y**2), [x, W])]

    ours = on_kernels([x, W], outputs(None))
    theirs = theano.function([x, W], outputs(PLAIN), mode=PLAIN)
    for steps, rows, width in [(4, 3, 5), (7, 11, 11), (5, 3, 5)]:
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


@pytest.mark.parametrize("kept", [slice(None), -1, slice(-3, None)])
def test_until(rng, kept):
    x, limit = T.fmatrix(), T.fscalar()

    def build(mode):
        def step(x_t, h):
            return [h + abs(x_t), h.sum()], theano.scan_module.until(h.sum() > limit)

        (h, sums), _ = theano.scan(step, x, [x[0] / 2, None], mode=mode)
        gradients = [T.grad(h[-1].sum(), x)] * (kept == slice(None))
        return theano.function([x, limit], [h[kept], sums[kept], *gradients], mode)

    ours, theirs, values = build(None), build(PLAIN), rng.standard_normal((9, 3), "float32")
    for bound in (10, -99, 5, 12 if kept == slice(None) else 99):  # Theano has no gradient for 99
        for got, wanted in zip(ours(values, bound), theirs(values, bound), strict=True):
            assert got.shape == wanted.shape
            np.testing.assert_allclose(got, wanted, 1e-5)
    assert ("kernels", "Scan with until") in [(p.place, p.what) for p in dlt.explain(ours).parts]


def test_a_number_of_steps_that_comes_at_run_time(on_kernels):
    x, calls, n = T.fvector(), theano.shared(0), T.iscalar()
    powers, _ = theano.scan(lambda p: p * x, None, T.ones_like(x), n_steps=n + calls // 1000)
    function = on_kernels([x, n], [powers, T.grad(powers[-1].sum(), x)], [(calls, calls + 1)])
    for steps in [3, 1, 5] * 4:
        got, gradient = function(np.float32([2, 3]), steps)
        assert got.tolist() == [[2**k, 3**k] for k in range(1, steps + 1)]
        assert gradient.tolist() == [steps * 2 ** (steps - 1), steps * 3 ** (steps - 1)]
    assert calls.get_value() == 12
    assert len(function.fn.tail._executables) < 12  # not one for each value of `calls`


def test_a_number_of_steps_that_changes_with_the_sequence(on_kernels, monkeypatch):
    x, steps = T.fvector(), T.lscalar()
    sums, _ = theano.scan(lambda term, total: total + term, x, np.float32(0), n_steps=steps)
    function = on_kernels([x, steps], [sums, x.reshape((steps, 1))])

    def check(lengths):
        for n in lengths:
            terms = np.arange(n, dtype="float32")
            np.testing.assert_equal(function(terms, n), [terms.cumsum(), terms[:, None]])

    check([9, 4, 6, 2])
    monkeypatch.delattr("dlt.kernels.region.Executable")  # so that nothing can be planned again
    check([4, 9, 2, 6, 9, 6])


def test_a_call_with_too_many_steps_leaves_later_calls_on_the_kernels():
    x, steps = T.fvector(), T.lscalar()
    sums, _ = theano.scan(lambda term, total: total + term, x, np.float32(0), n_steps=steps)
    function = theano.function([x, steps], sums)
    with pytest.raises(ValueError, match="shorter"):
        function(np.ones(3, "float32"), 5)
    function.fn.tail.fell_back = False
    np.testing.assert_equal(function(np.ones(3, "float32"), 2), [1, 2])
    assert not function.fn.tail.fell_back
