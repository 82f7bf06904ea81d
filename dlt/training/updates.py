"""Update rules: from parameters and their gradients to Theano's (variable, new value) pairs."""

from collections.abc import Sequence

import numpy as np

from dlt.engine.device import Shared, Tensor, Updates, shared, shared_floats

import theano.tensor as T


def sgd(params: Sequence[Shared], gradients: Sequence[Tensor], rate: Tensor) -> Updates:
    """θ ← θ − rate · g"""
    return [(param, param - rate * g) for param, g in zip(params, gradients, strict=True)]


def momentum(
    params: Sequence[Shared], gradients: Sequence[Tensor], rate: Tensor, decay: float = 0.9
) -> Updates:
    """v ← decay · v + g;  θ ← θ − rate · v"""
    updates = []
    for param, g in zip(params, gradients, strict=True):
        v = zeros_like(param, "velocity")
        new_v = decay * v + g
        updates += [(v, new_v), (param, param - rate * new_v)]
    return updates


def adam(
    params: Sequence[Shared],
    gradients: Sequence[Tensor],
    rate: Tensor,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
) -> Updates:
    """Adam (Kingma and Ba, 2015): the mean gradient over its root mean square."""
    steps = shared_floats(0, "steps")
    t = steps + 1
    # The means start at zero. These factors take that bias out.
    unbias_m = 1 / (1 - T.exp(t * np.log(beta1).astype(t.dtype)))
    unbias_v = 1 / (1 - T.exp(t * np.log(beta2).astype(t.dtype)))
    updates = [(steps, t)]
    for param, g in zip(params, gradients, strict=True):
        m, v = zeros_like(param, "mean"), zeros_like(param, "mean square")
        new_m = beta1 * m + (1 - beta1) * g
        new_v = beta2 * v + (1 - beta2) * g**2
        step = rate * unbias_m * new_m / (T.sqrt(unbias_v * new_v) + epsilon)
        updates += [(m, new_m), (v, new_v), (param, param - step)]
    return updates


def zeros_like(param: Shared, name: str) -> Shared:
    return shared(np.zeros(param.get_value(borrow=True).shape, param.dtype), name)


UPDATE_RULES = {"sgd": sgd, "momentum": momentum, "adam": adam}
