"""Layers that make training easier, without a product of their own."""

import numpy as np

from dlt.engine.device import Shared, Tensor, shared_floats
from dlt.errors import DltError, real_number, whole_number
from dlt.layers.activations import Activation, activate, checked
from dlt.layers.initial import Rng, generator
from dlt.layers.layer import Layer, parameter, state, with_updates
from dlt.sampling import Sampler

import theano
import theano.tensor as T


class Dropout(Layer):
    """In training, zeroes each value with probability `p` (Srivastava and others, 2014).

    The rest are divided by 1 − p, so that inference has nothing to do.
    """

    p: float
    seed: int
    input_shape = None

    def __init__(self, rng: Rng, p: float = 0.5) -> None:
        self.p = real_number("the share that is dropped", p, below=1)
        self.seed = generator(rng).randint(2**30)

    @property
    def acts_in_training(self) -> bool:
        """Whether `training` makes a difference."""
        return self.p > 0

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        if not training or not self.p:
            return x
        if not hasattr(self, "_sampler"):  # kept, so that each use of the layer draws other masks
            self._sampler = Sampler(self.seed)
        keep = shared_floats(1 - self.p, "keep")
        return x * self._sampler.bernoulli(T.fill(x, keep)) / keep


class BatchNorm(Layer):
    """activation(γ · (x − μ) / √(σ² + ε) + β), for `n` units or maps (Ioffe and Szegedy, 2015).

    In training μ and σ² are the minibatch's. Inference uses their running averages, `mean` and
    `variance`, which each step moves by the share `rate`.
    """

    gamma: Shared
    beta: Shared
    mean: Shared
    variance: Shared
    activation: Activation
    rate: float
    epsilon: float
    input_shape = None
    acts_in_training = True

    def __init__(
        self, n: int, activation: Activation = None, rate: float = 0.1, epsilon: float = 1e-4
    ) -> None:
        n = whole_number("the number of units", n)
        self.gamma, self.beta = parameter(np.ones(n), "gamma"), parameter(np.zeros(n), "beta")
        self.mean, self.variance = state(np.zeros(n), "mean"), state(np.ones(n), "variance")
        self.activation = checked(activation)
        self.rate = real_number("the rate of averaging", rate, positive=True, below=1)
        self.epsilon = real_number("epsilon", epsilon, positive=True)

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        if x.ndim not in (2, 4):
            raise DltError(
                "BatchNorm takes rows or images; in sequences it would count the padding"
            )
        others = [0, *range(2, x.ndim)]
        rate, epsilon = np.array([self.rate, self.epsilon], theano.config.floatX)

        def spread(vector: Tensor) -> Tensor:
            return vector.dimshuffle("x", 0, *["x"] * (x.ndim - 2))

        mean = T.mean(x, others) if training else self.mean
        centred = x - spread(mean)
        variance = T.mean(centred**2, others) if training else self.variance
        scale = self.gamma / T.sqrt(variance + epsilon)
        if training:
            averages = [(self.mean, mean), (self.variance, variance)]
            scale = with_updates(scale, [(old, old + rate * (new - old)) for old, new in averages])
        return activate(self.activation, centred * spread(scale) + spread(self.beta))


class Standardise(Layer):
    """(x − mean) / std, with a fixed `mean` and `std` for each feature."""

    mean: Shared
    std: Shared
    input_shape = None

    def __init__(self, mean: np.ndarray, std: np.ndarray) -> None:
        self.mean, self.std = state(mean, "mean"), state(std, "std")

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        return (x - self.mean) / self.std
