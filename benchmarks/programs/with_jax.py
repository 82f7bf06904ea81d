"""The programs in JAX, with channels last. `key` is a step's source of random numbers."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, random
from jax.nn import relu, sigmoid

from benchmarks.cases import Case
from benchmarks.programs import HEADS, MOMENTUM


def nll(scores, y):
    return -jnp.mean(jax.nn.log_softmax(scores)[jnp.arange(len(y)), y])


def dropout(key, number, x, p):
    return x * (random.uniform(random.fold_in(key, number), x.shape) >= p) / (1 - p)


def conv(x, W, stride=1, pad=0):
    layouts = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, W, (stride,) * 2, [(pad, pad)] * 2, None, None, layouts)


def pool(x):
    rows, side, _, maps = x.shape
    return x.reshape(rows, side // 2, 2, side // 2, 2, maps).max((2, 4))


def flat(x):
    return x.transpose(0, 3, 1, 2).reshape(len(x), -1)


def standardised(x, axes):
    return (x - x.mean(axes, keepdims=True)) * lax.rsqrt(x.var(axes, keepdims=True) + 1e-5)


def normalised(x, W, scale, shift, stride=1):
    return standardised(conv(x, W, stride, 1), (0, 1, 2)) * (1 + scale) + shift


def sgd_loop(p, key, x, y):
    return nll(jnp.tanh(x @ p[0] + p[1]) @ p[2] + p[3], y)


def dropout_mlp(p, key, x, y):
    h = dropout(key, 1, x, 0.2)
    for i in range(0, len(p) - 2, 2):
        h = dropout(key, i, relu(h @ p[i] + p[i + 1]), 0.5)
    return nll(h @ p[-2] + p[-1], y)


def dropout_cnn(p, key, x, y):
    for i in (0, 2):
        x = pool(relu(conv(x, p[i]) + p[i + 1]))
    h = relu(dropout(key, 0, flat(x), 0.5) @ p[4] + p[5])
    return nll(dropout(key, 1, h, 0.5) @ p[6] + p[7], y)


def vgg(p, key, x, y):
    for i in (0, 6):
        x = pool(relu(normalised(relu(normalised(x, *p[i : i + 3])), *p[i + 3 : i + 6])))
    return nll(flat(x) @ p[-2] + p[-1], y)


def resnet(p, key, x, y):
    for i in range(0, len(p) - 2, 9):
        x = relu(normalised(x, *p[i : i + 3], stride=2 if i else 1))
        x = relu(x + normalised(relu(normalised(x, *p[i + 3 : i + 6])), *p[i + 6 : i + 9]))
    return nll(x.mean((1, 2)) @ p[-2] + p[-1], y)


def gru(p, key, x, y):
    W, U, b, V, c = p

    def step(h, x_t):
        (xr, xz, xn), (hr, hz, hn) = jnp.split(x_t, 3, 1), jnp.split(h @ U, 3, 1)
        z = sigmoid(xz + hz)
        return (1 - z) * jnp.tanh(xn + sigmoid(xr + hr) * hn) + z * h, None

    return nll(lax.scan(step, jnp.zeros((len(y), len(U))), x @ W + b)[0] @ V + c, y)


def lstm(p, key, words, y):
    E, W, U, b, V, c = p

    def step(state, x_t):
        i, f, g, o = jnp.split(x_t + state[0] @ U, 4, 1)
        cell = sigmoid(f) * state[1] + sigmoid(i) * jnp.tanh(g)
        h = sigmoid(o) * jnp.tanh(cell)
        return (h, cell), h

    zeros = jnp.zeros((len(y), len(U)))
    return nll(lax.scan(step, (zeros, zeros), E[words] @ W + b)[1].mean(0) @ V + c, y)


def vae(p, key, x):
    mean, log_variance = jnp.split(relu(x @ p[0] + p[1]) @ p[2] + p[3], 2, 1)
    z = mean + jnp.exp(log_variance / 2) * random.normal(key, mean.shape)
    scores = relu(z @ p[4] + p[5]) @ p[6] + p[7]
    divergence = jnp.sum(mean**2 + jnp.exp(log_variance) - 1 - log_variance) / 2
    return (jnp.sum(jax.nn.softplus(scores) - x * scores) + divergence) / len(x)


def attention(p, key, x, y):
    q, k, v = ((x @ W).reshape(*x.shape[:2], HEADS, -1) for W in p[:3])
    h = standardised(x + jax.nn.dot_product_attention(q, k, v).reshape(x.shape) @ p[3], -1)
    h = standardised(h + relu(h @ p[4] + p[5]) @ p[6] + p[7], -1)
    return nll(h.mean(1) @ p[8] + p[9], y)


def factorisation_step(rate, p, users, items, ratings):
    def cost(u, v):
        return jnp.mean((jnp.sum(u * v, 1) - ratings) ** 2)

    value, (du, dv) = jax.value_and_grad(cost, (0, 1))(p[0][users], p[1][items])
    return [p[0].at[users].add(-rate * du), p[1].at[items].add(-rate * dv)], value


def epoch(case: Case, weights: list[np.ndarray], batches: list, style: str) -> Callable[[], float]:
    """A function that takes a step for each minibatch, and returns the mean cost."""

    def step(state: tuple, batch: list) -> tuple:
        p, velocities, key = state
        if case.model == "factorisation":
            p, value = factorisation_step(case.rate, p, *batch)
            return (p, velocities, key), value
        key, own = random.split(key)
        value, steps = jax.value_and_grad(globals()[case.model.replace("-", "_")])(p, own, *batch)
        if velocities:
            steps = velocities = [MOMENTUM * v + g for v, g in zip(velocities, steps, strict=True)]
        return ([x - case.rate * g for x, g in zip(p, steps, strict=True)], velocities, key), value

    def arrays(values: list, order: tuple[int, ...]) -> list:
        return [jnp.asarray(x.transpose(order) if x.ndim == 4 else x) for x in values]

    p, data = arrays(weights, (2, 3, 1, 0)), [arrays(batch, (0, 2, 3, 1)) for batch in batches]
    state = p, [jnp.zeros_like(x) for x in p if case.optimizer == "momentum"], random.key(0)
    if style == "scan":
        step, data = partial(lax.scan, step), [[jnp.stack(x) for x in zip(*data, strict=True)]]
    compiled = jax.jit(step, donate_argnums=0)

    def run() -> float:
        nonlocal state
        values = []
        for batch in data:
            state, value = compiled(state, batch)
            values.append(value)
        return float(np.mean(values))

    return run
