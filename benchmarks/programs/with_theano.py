"""The programs on plain `theano.function`. Importing dlt is all that they do with it."""

from collections.abc import Callable
from typing import Any

import numpy as np

import dlt  # noqa: F401
from benchmarks.cases import Case
from benchmarks.programs import HEADS, MOMENTUM

import theano
import theano.tensor as T
from theano.sandbox.rng_mrg import MRG_RandomStreams
from theano.tensor.nnet import conv2d, relu, sigmoid, softmax
from theano.tensor.signal.pool import pool_2d

random = MRG_RandomStreams(1)


def nll(scores, y):
    return -T.mean(T.log(softmax(scores))[T.arange(y.shape[0]), y])


def dropout(x, p):
    return x * random.binomial(x.shape, p=1 - p, dtype=x.dtype) / np.float32(1 - p)


def per_map(vector):
    return vector.dimshuffle("x", 0, "x", "x")


def normalised(x, W, scale, shift, stride=1):
    x = conv2d(x, W, border_mode="half", subsample=(stride, stride), filter_flip=False)
    mean, variance = x.mean((0, 2, 3)), x.var((0, 2, 3))
    return (x - per_map(mean)) * per_map((1 + scale) / T.sqrt(variance + 1e-5)) + per_map(shift)


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / T.sqrt(x.var(-1, keepdims=True) + 1e-5)


def sgd_loop(p, x, y):
    return nll(T.dot(T.tanh(T.dot(x, p[0]) + p[1]), p[2]) + p[3], y)


def dropout_mlp(p, x, y):
    h = dropout(x, 0.2)
    for W, b in zip(p[:-2:2], p[1:-2:2], strict=True):
        h = dropout(relu(T.dot(h, W) + b), 0.5)
    return nll(T.dot(h, p[-2]) + p[-1], y)


def dropout_cnn(p, x, y):
    for W, b in (p[:2], p[2:4]):
        x = pool_2d(relu(conv2d(x, W, filter_flip=False) + per_map(b)), (2, 2), ignore_border=True)
    h = relu(T.dot(dropout(x.flatten(2), 0.5), p[4]) + p[5])
    return nll(T.dot(dropout(h, 0.5), p[6]) + p[7], y)


def vgg(p, x, y):
    for i in (0, 6):
        x = relu(normalised(relu(normalised(x, *p[i : i + 3])), *p[i + 3 : i + 6]))
        x = pool_2d(x, (2, 2), ignore_border=True)
    return nll(T.dot(x.flatten(2), p[-2]) + p[-1], y)


def resnet(p, x, y):
    for i in range(0, len(p) - 2, 9):
        x = relu(normalised(x, *p[i : i + 3], stride=2 if i else 1))
        x = relu(x + normalised(relu(normalised(x, *p[i + 3 : i + 6])), *p[i + 6 : i + 9]))
    return nll(T.dot(x.mean((2, 3)), p[-2]) + p[-1], y)


def gru(p, x, y):
    W, U, b, V, c = p
    n = V.get_value().shape[0]

    def step(x_t, h, U):
        from_h = T.dot(h, U)
        r, z = (sigmoid(x_t[:, i : i + n] + from_h[:, i : i + n]) for i in (0, n))
        return (1 - z) * T.tanh(x_t[:, 2 * n :] + r * from_h[:, 2 * n :]) + z * h

    h, _ = theano.scan(step, T.dot(x, W) + b, T.zeros((x.shape[1], n)), U)
    return nll(T.dot(h[-1], V) + c, y)


def lstm(p, words, y):
    E, W, U, b, V, c = p
    n = V.get_value().shape[0]

    def step(x_t, h, cell, U):
        z = x_t + T.dot(h, U)
        i, f, g, o = (z[:, k * n : (k + 1) * n] for k in range(4))
        cell = sigmoid(f) * cell + sigmoid(i) * T.tanh(g)
        return sigmoid(o) * T.tanh(cell), cell

    zeros = T.zeros((words.shape[1], n))
    (h, _), _ = theano.scan(step, T.dot(E[words], W) + b, [zeros, zeros], U)
    return nll(T.dot(h.mean(0), V) + c, y)


def vae(p, x):
    codes = p[4].get_value().shape[0]
    both = T.dot(relu(T.dot(x, p[0]) + p[1]), p[2]) + p[3]
    mean, log_variance = both[:, :codes], both[:, codes:]
    z = mean + T.exp(log_variance / 2) * random.normal(mean.shape)
    decoded = sigmoid(T.dot(relu(T.dot(z, p[4]) + p[5]), p[6]) + p[7])
    divergence = T.sum(mean**2 + T.exp(log_variance) - 1 - log_variance, 1) / 2
    return T.mean(T.nnet.binary_crossentropy(decoded, x).sum(1) + divergence)


def attention(p, x, y):
    rows, steps, size = x.shape[0], x.shape[1], len(p[0].get_value()) // HEADS

    def heads(W):
        split = T.dot(x, W).reshape((rows, steps, HEADS, size))
        return split.dimshuffle(0, 2, 1, 3).reshape((rows * HEADS, steps, size))

    q, k, v = map(heads, p[:3])
    scores = T.batched_dot(q, k.dimshuffle(0, 2, 1)) / np.float32(size**0.5)
    mixed = T.batched_dot(softmax(scores.reshape((-1, steps))).reshape(scores.shape), v)
    mixed = mixed.reshape((rows, HEADS, steps, size)).dimshuffle(0, 2, 1, 3).reshape(x.shape)
    h = layer_norm(x + T.dot(mixed, p[3]))
    h = layer_norm(h + T.dot(relu(T.dot(h, p[4]) + p[5]), p[6]) + p[7])
    return nll(T.dot(h.mean(1), p[8]) + p[9], y)


def build(case: Case, weights: list[np.ndarray], batches: list) -> tuple[Any, list]:
    """The training function, and its arguments for each minibatch."""
    p, rate = [theano.shared(weight) for weight in weights], np.float32(case.rate)
    inputs = [T.tensor(array.dtype, [False] * array.ndim) for array in batches[0]]
    if case.model == "factorisation":
        picked = [table[index] for table, index in zip(p, inputs, strict=False)]
        cost = T.mean((T.sum(picked[0] * picked[1], 1) - inputs[2]) ** 2)
        steps = [T.inc_subtensor(rows, -rate * T.grad(cost, rows)) for rows in picked]
        return theano.function(inputs, cost, updates=list(zip(p, steps, strict=True))), batches

    cost, updates = globals()[case.model.replace("-", "_")](p, *inputs), []
    for param, step in zip(p, T.grad(cost, p), strict=True):
        if case.optimizer == "momentum":
            velocity = theano.shared(np.zeros_like(param.get_value()))
            updates.append((velocity, step := np.float32(MOMENTUM) * velocity + step))
        updates.append((param, param - rate * step))
    if case.model != "sgd-loop":
        return theano.function(inputs, cost, updates=updates), batches

    index, size = T.lscalar(), case.batch
    data = [theano.shared(np.concatenate(arrays)) for arrays in zip(*batches, strict=True)]
    givens = {
        x: rows[index * size : (index + 1) * size] for x, rows in zip(inputs, data, strict=True)
    }
    function = theano.function([index], cost, updates=updates, givens=givens)
    return function, [(number,) for number in range(len(batches))]


def epoch(case: Case, weights: list[np.ndarray], batches: list, style: str) -> Callable[[], float]:
    """A function that takes a step for each minibatch, and returns the mean cost."""
    function, calls = build(case, weights, batches)
    return lambda: float(np.mean([function(*arguments) for arguments in calls]))
