"""The mathematics again, in float64 NumPy, as answers that owe nothing to dlt or Theano."""

import itertools

import numpy as np
from scipy.signal import convolve2d
from scipy.special import expit, log_softmax

ACTIVATIONS = {"tanh": np.tanh, "sigmoid": expit, "relu": lambda a: np.maximum(a, 0)}


def blobs(rows, features=6, classes=3, seed=0):
    """Overlapping classes of rows in (0, 1), the same classes for every seed."""
    centres = np.random.RandomState(99).normal(size=(classes, features))
    rng = np.random.RandomState(seed)
    y = rng.randint(classes, size=rows)
    return expit(centres[y] + rng.normal(size=(rows, features))).astype("float32"), y


def values(params):
    return [np.array(param.get_value(), "float64") for param in params]


def randomise(params, seed=0, scale=0.5):
    """Move shared variables off zero, where many wrong formulae agree with the right one."""
    rng = np.random.RandomState(seed)
    for param in params:
        param.set_value(rng.normal(0, scale, param.get_value().shape).astype(param.dtype))
    return values(params)


def finite_differences(cost, theta, h=1e-6):
    gradients = [np.zeros_like(array) for array in theta]
    for array, gradient in zip(theta, gradients, strict=True):
        for index in np.ndindex(array.shape):
            centre = array[index]
            array[index] = centre + h
            above = cost(theta)
            array[index] = centre - h
            gradient[index] = (above - cost(theta)) / (2 * h)
            array[index] = centre
    return gradients


def conv_pool(images, W, b, pool):
    """True convolution, max-pooling and the bias, on (rows, channels, height, width)."""
    maps = np.array(
        [
            [sum(map(convolve2d, image, kernel, itertools.repeat("valid"))) for kernel in W]
            for image in images
        ]
    )
    height, width = maps.shape[2] // pool[0], maps.shape[3] // pool[1]
    whole = maps[:, :, : height * pool[0], : width * pool[1]]
    windows = whole.reshape(*maps.shape[:2], height, pool[0], width, pool[1])
    return windows.max(axis=(3, 5)) + b[:, None, None]


def log_probabilities(theta, x, activation="tanh"):
    """A classifier with the parameters [W, b, W, b, ...]. For a LeNet, `x` holds images."""
    h = np.asarray(x, "float64")
    for W, b in zip(theta[:-2:2], theta[1:-2:2], strict=True):
        if W.ndim == 4:
            h = conv_pool(h, W, b, pool=np.minimum(2, h.shape[2:]))
        else:
            h = h.reshape(len(h), -1) @ W + b
        h = ACTIVATIONS[activation](h)
    return log_softmax(h.reshape(len(h), -1) @ theta[-2] + theta[-1], axis=1)


def classifier_cost(theta, x, y, activation="tanh", l1=0, l2=0):
    nll = -log_probabilities(theta, x, activation)[np.arange(len(y)), y].mean()
    return nll + sum(l1 * abs(W).sum() + l2 * (W**2).sum() for W in theta[::2])


def logreg_gradients(theta, x, y, l1=0, l2=0):
    W, b = theta
    residual = (np.exp(log_probabilities(theta, x)) - np.eye(len(b))[y]) / len(y)
    return [x.T @ residual + l1 * np.sign(W) + 2 * l2 * W, residual.sum(axis=0)]


def error_rate(theta, x, y):
    return np.mean(log_probabilities(theta, x).argmax(axis=1) != y)


def encode(theta, x):
    """The hidden means under the parameters [W, b_hidden, b_visible]."""
    return expit(x @ theta[0] + theta[1])


def decode(theta, h):
    return expit(h @ theta[0].T + theta[2])


def reconstruction_cost(theta, x, shown=None):
    z = decode(theta, encode(theta, x if shown is None else shown))
    return -(x * np.log(z) + (1 - x) * np.log(1 - z)).sum(axis=1).mean()


def bit_patterns(n):
    return np.array(list(itertools.product([0.0, 1.0], repeat=n)))


def free_energy(theta, v):
    """−log Σₕ exp(−E(v, h)), by listing every h."""
    W, b_hidden, b_visible = theta
    h = bit_patterns(len(b_hidden))
    energy = -(v @ b_visible)[:, None] - h @ b_hidden - v @ W @ h.T
    return -np.log(np.exp(-energy).sum(axis=1))
