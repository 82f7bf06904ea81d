"""The chapters on sequences in JAX, compiled for each length. Each returns an epoch's function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.nn import log_softmax, sigmoid, softplus

from benchmarks.cases import Case
from benchmarks.sequences import Row, padded, windows

Epoch = Callable[[], float]  # which returns the mean cost


def nll(scores, y):
    return -jnp.take_along_axis(log_softmax(scores), y[:, None], 1).mean()


def epoch(step: Callable, state: Any, batches: list) -> Epoch:
    """`step(state, batch)` for each batch, which the host sends without waiting for the last."""
    compiled, state, batches = jax.jit(step, donate_argnums=0), *jax.device_put((state, batches))

    def run() -> float:
        nonlocal state
        costs = []
        for batch in batches:
            state, cost = compiled(state, batch)
            costs.append(cost)
        return float(np.mean(jax.device_get(costs)))

    return run


def lstm(case: Case, weights: list[np.ndarray], rows: list[Row], style: str) -> Epoch:
    def cost(params, words, mask, y):
        E, W, U, b, V, d = params

        def recur(state, a):
            i, f, o, candidate = jnp.split(a + state[0] @ U, 4, 1)
            c = sigmoid(f) * state[1] + sigmoid(i) * jnp.tanh(candidate)
            h = sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        zeros = jnp.zeros((len(y), len(U)))
        _, h = lax.scan(recur, (zeros, zeros), E[words] @ W + b)
        return nll((h * mask[:, :, None]).sum(0) / mask.sum(0)[:, None] @ V + d, y)

    def adadelta(t, param, v, u, g):
        v = 0.95 * v + 0.05 * g**2
        step = jnp.sqrt((u + 1e-6) / (v + 1e-6)) * g
        return param - case.rate * step, v, 0.95 * u + 0.05 * step**2

    def adam(t, param, m, v, g):
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        return param - case.rate * m / (1 - 0.9**t) / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8), m, v

    def step(state, batch):
        t, each = state
        value, gradients = jax.value_and_grad(cost)([param for param, _, _ in each], *batch)
        rule = partial(adam if case.optimizer == "adam" else adadelta, t)
        return (t + 1, [rule(*own, g) for own, g in zip(each, gradients, strict=True)]), value

    start = np.float32(1), [(weight, 0 * weight, 0 * weight) for weight in weights]
    return epoch(step, start, padded(case, rows))


def slu(case: Case, weights: list[np.ndarray], rows: list[Row], style: str) -> Epoch:
    """In the style "scan", an epoch is one call, with a branch for each length of sentence."""

    def cost(x, params, y):
        W, U, b, h0, V, d = params
        _, h = lax.scan(lambda h, a: (sigmoid(a + h @ U),) * 2, h0, x.reshape(len(y), -1) @ W + b)
        return nll(h @ V + d, y)

    def step(state, sentence, length=None):
        (E, *params), (words, y) = state, (array[:length] for array in sentence)
        value, (dx, gradients) = jax.value_and_grad(cost, (0, 1))(E[words], params, y)
        E = E.at[words].add(-case.rate * dx)
        E = E.at[words].set(E[words] / jnp.linalg.norm(E[words], axis=-1, keepdims=True))
        return [E, *(p - case.rate * g for p, g in zip(params, gradients, strict=True))], value

    if style != "scan":
        return epoch(step, weights, [(windows(case, x), y) for x, y in rows])
    lengths, branch = np.unique([len(x) for x, _ in rows], return_inverse=True)
    steps = [partial(step, length=length) for length in lengths]
    beyond = partial(np.pad, constant_values=case.hidden[0])
    words = np.stack([windows(case, beyond(x, (0, lengths[-1] - len(x)))) for x, _ in rows])
    y = np.stack([np.pad(y, (0, lengths[-1] - len(y))) for _, y in rows])
    scan = partial(lax.scan, lambda state, row: lax.switch(row[0], steps, state, row[1:]))
    return epoch(scan, weights, [(branch, words, y)])


def rnnrbm(case: Case, weights: list[np.ndarray], rows: list[Row], style: str) -> Epoch:
    def cost(params, v, key):
        W, Wuh, Wuv, Wvu, Wuu, bv, bh, bu = params
        _, u = lax.scan(lambda u, a: (jnp.tanh(a + u @ Wuu), u), 0 * bu, v @ Wvu + bu)
        visible, hidden = bv + u @ Wuv, bh + u @ Wuh

        def gibbs(state, uniform):
            h = (uniform[:, len(bv) :] < sigmoid(state[0] @ W + hidden)).astype(v.dtype)
            scores = h @ W.T + visible
            new = (uniform[:, : len(bv)] < sigmoid(scores)).astype(v.dtype)
            return (new, state[0], scores), ()

        uniforms = jax.random.uniform(key, (case.gibbs_steps + 1, len(v), len(bv) + len(bh)))
        _, fantasy, scores = lax.stop_gradient(lax.scan(gibbs, (v, v, v), uniforms)[0])
        real, dreamt = (softplus(x @ W + hidden).sum() for x in (v, fantasy))
        monitor = (v * scores - softplus(scores)).sum() / len(v)
        return (((fantasy - v) * visible).sum() + dreamt - real) / len(v), monitor

    def step(state, v):
        params, (key, now) = state[0], jax.random.split(state[1])
        gradients, monitor = jax.grad(cost, has_aux=True)(params, v, now)
        return ([p - case.rate * g for p, g in zip(params, gradients, strict=True)], key), monitor

    return epoch(step, (weights, jax.random.key(0)), [piece for piece, _ in rows])
