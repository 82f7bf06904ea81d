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

    def bernoulli(self, p: Tensor) -> Tensor:
        """Ones with probability `p`, else zeros, in the shape of `p`."""
        # Seeded by NumPy, because MRG_RandomStreams takes seconds to space its streams out.
        state = shared(self._seeds.randint(1, M2, (STREAMS, 6), dtype="int32"), "random state")
        state.default_update, uniform = mrg_uniform.new(
            state, p.ndim, theano.config.floatX, p.shape
        )
        return T.cast(uniform < p, theano.config.floatX)
