"""Update rules: from parameters and their gradients to Theano's (variable, new value) pairs."""

from collections.abc import Callable, Sequence

import numpy as np

from dlt.engine.device import Shared, Tensor, Updates, shared, shared_floats
from dlt.errors import real_number
from dlt.layers.layer import shape_of

import theano.tensor as T

UpdateRule = Callable[[Sequence[Shared], Sequence[Tensor], Tensor], Updates]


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


def adadelta(
    params: Sequence[Shared],
    gradients: Sequence[Tensor],
    rate: Tensor,
    decay: float = 0.95,
    epsilon: float = 1e-6,
) -> Updates:
    """Adadelta (Zeiler, 2012): the gradient, times the RMS of past steps over that of gradients."""
    updates = []
    for param, g in zip(params, gradients, strict=True):
        v, u = zeros_like(param, "mean square"), zeros_like(param, "mean square step")
        new_v = decay * v + (1 - decay) * g**2
        step = T.sqrt((u + epsilon) / (new_v + epsilon)) * g
        new_u = decay * u + (1 - decay) * step**2
        updates += [(v, new_v), (u, new_u), (param, param - rate * step)]
    return updates


def rmsprop(
    params: Sequence[Shared],
    gradients: Sequence[Tensor],
    rate: Tensor,
    decay: float = 0.9,
    epsilon: float = 1e-8,
) -> Updates:
    """RMSProp (Tieleman and Hinton, 2012): the gradient over its root mean square."""
    updates = []
    for param, g in zip(params, gradients, strict=True):
        v = zeros_like(param, "mean square")
        new_v = decay * v + (1 - decay) * g**2
        updates += [(v, new_v), (param, param - rate * g / (T.sqrt(new_v) + epsilon))]
    return updates


def slowed(rule: UpdateRule, slow: Sequence[Shared], share: float) -> UpdateRule:
    """`rule`, with only that `share` of the rate for the parameters in `slow`."""
    factor = shared_floats(real_number("the share of the rate", share), "share")

    def at_two_rates(
        params: Sequence[Shared], gradients: Sequence[Tensor], rate: Tensor
    ) -> Updates:
        gradient, updates = dict(zip(params, gradients, strict=True)), []
        for is_slow, own_rate in [(False, rate), (True, factor * rate)]:
            group = [param for param in params if (param in slow) == is_slow]
            updates += rule(group, [gradient[param] for param in group], own_rate)
        return updates

    return at_two_rates


def clipped(gradients: Sequence[Tensor], norm: float) -> list[Tensor]:
    """`gradients`, scaled down if, as one vector, they are longer than `norm`."""
    limit = shared_floats(norm, "greatest norm")
    # The squares of an exploding gradient would overflow in float32.
    length = T.sqrt(sum(T.sum(g.astype("float64") ** 2) for g in gradients))
    return [g * (limit / T.maximum(length, limit)).astype(g.dtype) for g in gradients]


def zeros_like(param: Shared, name: str | None = None) -> Shared:
    """A shared variable in which a rule can remember something about each entry of `param`."""
    return shared(np.zeros(shape_of(param), param.dtype), name)


UPDATE_RULES: dict[str, UpdateRule] = {
    rule.__name__: rule for rule in (sgd, momentum, adam, adadelta, rmsprop)
}
