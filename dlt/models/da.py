"""The denoising autoencoder (Vincent and others, 2008)."""

from dlt.engine.device import Tensor, shared_floats
from dlt.errors import real_number
from dlt.layers import Layer
from dlt.losses import cross_entropy
from dlt.models.tied import TiedWeights
from dlt.objective import Objective
from dlt.sampling import Sampler

import theano.tensor as T


class DenoisingAutoencoder(TiedWeights):
    """Learns to restore rows of values in [0, 1], (rows, n_visible), from damaged copies."""

    def corrupt(self, x: Tensor, corruption: float) -> Tensor:
        """`x` with each value set to zero with probability `corruption`."""
        if not real_number("the corruption", corruption, below=1):
            return x
        keep = T.fill(x, shared_floats(1 - corruption, "keep"))
        return x * Sampler(self.seed).bernoulli(keep)

    def objective(self, corruption: float = 0.3, below: Layer | None = None) -> Objective:
        """Minimise the cross-entropy between the clean input and its reconstruction.

        In a stack, the input is the data after the layers `below`.
        """
        data = T.matrix("x")
        x = below(data) if below else data
        h = self.hidden_means(self.corrupt(x, corruption))
        cost = cross_entropy(self.visible_scores(h), x)
        return Objective([data], cost, self.params, expects=self.expects)
