"""Symbolic random numbers that are the same on every device."""

import numpy as np

from dlt.engine.device import Tensor, shared

import theano
import theano.tensor as T
from theano.sandbox.rng_mrg import M2, mrg_uniform

STREAMS = 1024  # generators that advance side by side


class Sampler:
    """Draws from Theano's MRG31k3p generator. A compiled graph draws afresh at each call."""

    def __init__(self, seed: int) -> None:
        self._seeds = np.random.RandomState(seed)

    def uniform(self, like: Tensor) -> Tensor:
        """Numbers between 0 and 1, in the shape of `like`."""
        # Seeded by NumPy, because MRG_RandomStreams takes seconds to space its streams out.
        state = shared(self._seeds.randint(1, M2, (STREAMS, 6), dtype="int32"), "random state")
        state.default_update, uniform = mrg_uniform.new(
            state, like.ndim, theano.config.floatX, like.shape
        )
        return uniform

    def bernoulli(self, p: Tensor) -> Tensor:
        """Ones with probability `p`, else zeros, in the shape of `p`."""
        return T.cast(self.uniform(p) < p, theano.config.floatX)

    def normal(self, like: Tensor) -> Tensor:
        """Standard Gaussian numbers in the shape and type of `like` (Box and Muller, 1958)."""
        radius, angle = T.sqrt(-2 * T.log(self.uniform(like))), 2 * np.pi * self.uniform(like)
        return T.cast(radius * T.cos(angle), like.dtype)
