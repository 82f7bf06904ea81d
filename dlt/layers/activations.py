"""The activations that have names. Any other function of a tensor serves as well."""

from collections.abc import Callable

from dlt.engine.device import Tensor
from dlt.errors import one_of

import theano.tensor as T

Activation = str | Callable[[Tensor], Tensor] | None


def softmax(a: Tensor) -> Tensor:
    """exp(aₖ) / Σⱼ exp(aⱼ), along the last axis."""
    if a.ndim == 2:
        return T.nnet.softmax(a)
    return T.nnet.softmax(a.reshape((-1, a.shape[-1]))).reshape(a.shape, a.ndim)


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": T.tanh,
    "sigmoid": T.nnet.sigmoid,
    "relu": lambda a: T.maximum(a, 0),
    "leaky_relu": lambda a: T.maximum(a, 0.01 * a),
    "elu": lambda a: T.switch(a > 0, a, T.exp(T.minimum(a, 0)) - 1),
    "softplus": T.nnet.softplus,
    "softmax": softmax,
}


def checked(activation: Activation) -> Activation:
    """Return `activation`, provided that it is a function, a name in `ACTIVATIONS` or None."""
    if activation is T.nnet.softmax:  # by its name it can be saved, and takes any rank
        return "softmax"
    if activation is None or callable(activation):
        return activation
    return one_of("the activation", activation, ACTIVATIONS)


def activate(activation: Activation, a: Tensor) -> Tensor:
    """`activation` of `a`. None leaves it as it is."""
    function = activation if callable(activation) else ACTIVATIONS.get(str(checked(activation)))
    return a if function is None else function(a)
