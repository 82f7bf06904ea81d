"""The contractive autoencoder (Rifai and others, 2011)."""

from dlt.engine.device import Tensor, shared_floats
from dlt.errors import real_number
from dlt.losses import cross_entropy
from dlt.models.tied import TiedWeights
from dlt.objective import Objective

import theano.tensor as T


class ContractiveAutoencoder(TiedWeights):
    """Learns a code for rows of values in [0, 1], (rows, n_visible), that noise hardly moves."""

    def jacobian_norm(self, x: Tensor) -> Tensor:
        """The mean over rows of ‖∂h/∂x‖², the squared Frobenius norm; a scalar."""
        h = self.hidden_means(x)
        # ∂hⱼ/∂xᵢ = hⱼ(1 − hⱼ)Wᵢⱼ, so the sum factorises and the Jacobian is never built.
        return T.mean(T.sum((h * (1 - h)) ** 2 * T.sum(self.W**2, axis=0), axis=1))

    def objective(self, contraction: float = 0.1) -> Objective:
        """Minimise the reconstruction's cross-entropy + contraction · ‖∂h/∂x‖²."""
        x = T.matrix("x")
        weight = shared_floats(real_number("the contraction", contraction), "contraction")
        cost = cross_entropy(self.visible_scores(self.hidden_means(x)), x)
        return Objective(
            [x], cost + weight * self.jacobian_norm(x), self.params, expects=self.expects
        )
