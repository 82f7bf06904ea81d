"""The restricted Boltzmann machine, with binary units."""

import numpy as np
from numpy.typing import ArrayLike

from dlt.compiler import compile_graph
from dlt.data.split import Split
from dlt.engine.device import Tensor, Updates, shared_floats
from dlt.errors import random_seed, whole_number
from dlt.layers import Layer
from dlt.losses import cross_entropy
from dlt.models.tied import TiedWeights
from dlt.objective import Objective
from dlt.sampling import Sampler

import theano
import theano.tensor as T
from theano.gradient import disconnected_grad
from theano.tensor.nnet import sigmoid, softplus


class RBM(TiedWeights):
    """P(v) ∝ exp(−F(v)) over rows v of `n_visible` bits. Data may be anywhere in [0, 1]."""

    def free_energy(self, v: Tensor) -> Tensor:
        """F(v) = −v·b_visible − Σⱼ softplus(vW + b_hidden)ⱼ, from (rows, n_visible) to (rows,)."""
        return -T.dot(v, self.b_visible) - T.sum(softplus(self.hidden_scores(v)), axis=1)

    def gibbs_step(self, h: Tensor, sampler: Sampler) -> tuple[Tensor, Tensor, Tensor]:
        """From hidden bits, down and up again: the visible scores, visible bits and hidden bits."""
        scores = self.visible_scores(h)
        v = sampler.bernoulli(sigmoid(scores))
        return scores, v, sampler.bernoulli(self.hidden_means(v))

    def pseudo_likelihood(self, x: Tensor) -> tuple[Tensor, Updates]:
        """An estimate of Σᵢ log P(xᵢ | the other bits) from one i, and the update to the next i."""
        (n_visible,), bit = self.input_shape, shared_floats(0, "bit")
        chosen = T.eq(shared_floats(np.arange(n_visible)), bit)
        x = T.round(x, mode="half_to_even")
        flipped = T.switch(chosen, 1 - x, x)
        log_p = -softplus(self.free_energy(x) - self.free_energy(flipped))
        next_bit = T.switch(bit < n_visible - 1, bit + 1, 0)
        return T.mean(log_p) * np.array(n_visible, x.dtype), [(bit, next_bit)]

    def objective(
        self, k: int = 1, persistent_chains: int = 0, below: Layer | None = None
    ) -> Objective:
        """Contrastive divergence with `k` Gibbs steps.

        By default chains start from the data, and the reconstruction's log-likelihood is logged.
        With `persistent_chains`, usually the batch size, that many chains carry on from step to
        step, and the pseudo-likelihood is logged. For both, higher is better.
        In a stack, the input is the data after the layers `below`.
        """
        data = T.matrix("x")
        x, sampler = below(data) if below else data, Sampler(self.seed)
        if whole_number("the number of persistent chains", persistent_chains, least=0):
            h = chains = shared_floats(
                np.zeros((persistent_chains, len(self.b_hidden.get_value()))), "chains"
            )
        else:
            h = sampler.bernoulli(self.hidden_means(x))
        for _ in range(whole_number("the number of Gibbs steps", k)):
            scores, v, h = self.gibbs_step(h, sampler)
        cost = T.mean(self.free_energy(x)) - T.mean(self.free_energy(disconnected_grad(v)))

        if persistent_chains:
            logged, updates = self.pseudo_likelihood(x)
            updates.append((chains, h))
        else:
            logged, updates = -cross_entropy(scores, x), []
        # The cost is no measure of fit, so validation looks at the reconstruction.
        score = cross_entropy(self.visible_scores(self.hidden_means(x)), x)
        return Objective(
            [data], cost, self.params, score, logged, updates, loss=score, expects=self.expects
        )

    def sample(
        self, start: ArrayLike | Split | int, n_samples: int = 1, steps: int = 1000, seed: int = 0
    ) -> np.ndarray:
        """Visible means, (n_samples, rows, n_visible), taken `steps` Gibbs steps apart.

        One chain begins at each row of `start`, (rows, n_visible). If it is a number, that many
        chains begin from noise.
        """
        sampler = Sampler(random_seed(seed))
        rows = self._annealed(start, sampler) if isinstance(start, int) else self.prepare(start)
        steps = whole_number("the number of Gibbs steps", steps)
        shape = (whole_number("the number of samples", n_samples), *rows.shape)
        samples = np.empty(shape, theano.config.floatX)
        if len(rows):
            v, means = shared_floats(rows), shared_floats(rows)
            scores, new_v, _ = self.gibbs_step(sampler.bernoulli(self.hidden_means(v)), sampler)
            chain = compile_graph([], [], [(v, new_v), (means, sigmoid(scores))])
            for sample in samples:
                chain.repeat(steps)
                sample[:] = means.get_value()
        return samples

    def _annealed(self, chains: int, sampler: Sampler) -> np.ndarray:
        """Rows drawn while the weights fade in. From plain noise, many chains would get stuck."""
        size = whole_number("the number of chains", chains), *self.input_shape
        v, beta = shared_floats(np.zeros(size)), T.scalar("beta")
        h = sampler.bernoulli(sigmoid(beta * self.hidden_scores(v)))
        new_v = sampler.bernoulli(sigmoid(beta * T.dot(h, self.W.T) + self.b_visible))
        step = compile_graph([beta], [], [(v, new_v)])
        for value in np.linspace(0, 1, 200):
            step(np.array(value, beta.dtype))
        return v.get_value()
