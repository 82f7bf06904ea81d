"""The RNN-RBM (Boulanger-Lewandowski, Bengio and Vincent, 2012): an RBM for each frame of music.

A recurrent network reads the frames so far, and its state sets the next RBM's biases.
"""

import numpy as np

from dlt.compiler import compile_graph
from dlt.engine.device import Shared, Tensor, shared_floats
from dlt.errors import random_seed, whole_number
from dlt.layers import parameter
from dlt.layers.initial import generator
from dlt.layers.layer import shape_of
from dlt.model import Model
from dlt.objective import Objective
from dlt.sampling import Sampler

import theano
import theano.tensor as T
from theano.gradient import disconnected_grad
from theano.tensor.nnet import sigmoid, softplus


class RNNRBM(Model):
    """P(vₜ | earlier frames) ∝ exp(−Fₜ(vₜ)), for sequences of frames of `n_visible` bits.

    `Wuh` leads from the recurrent units u to the hidden units h, and so on.
    """

    W: Shared
    Wuh: Shared
    Wuv: Shared
    Wvu: Shared
    Wuu: Shared
    bv: Shared
    bh: Shared
    bu: Shared
    input_shape: tuple[None, int]
    seed: int  # of the sampling
    input_range = (0, 1)
    takes_mask = True

    def __init__(
        self, n_visible: int = 88, n_hidden: int = 150, n_recurrent: int = 100, seed: int = 0xBEEF
    ) -> None:
        v = whole_number("the number of visible units", n_visible)
        h = whole_number("the number of hidden units", n_hidden)
        u = whole_number("the number of recurrent units", n_recurrent)
        rng = generator(seed)
        self.seed, self.input_shape = rng.randint(2**30), (None, v)
        self.W = parameter(rng.normal(0, 0.01, (v, h)), "W")
        self.Wuh = parameter(rng.normal(0, 0.0001, (u, h)), "Wuh")
        self.Wuv = parameter(rng.normal(0, 0.0001, (u, v)), "Wuv")
        self.Wvu = parameter(rng.normal(0, 0.0001, (v, u)), "Wvu")
        self.Wuu = parameter(rng.normal(0, 0.0001, (u, u)), "Wuu")
        self.bv = parameter(np.zeros(v), "bv")
        self.bh = parameter(np.zeros(h), "bh")
        self.bu = parameter(np.zeros(u), "bu")

    def next_state(self, v: Tensor, u: Tensor) -> Tensor:
        """uₜ = tanh(vₜWvu + uₜ₋₁Wuu + bu)"""
        return T.tanh(T.dot(v, self.Wvu) + self.bu + T.dot(u, self.Wuu))

    def biases(self, u: Tensor) -> tuple[Tensor, Tensor]:
        """bvₜ = bv + uₜ₋₁Wuv and bhₜ = bh + uₜ₋₁Wuh"""
        return self.bv + T.dot(u, self.Wuv), self.bh + T.dot(u, self.Wuh)

    def free_energy(self, v: Tensor, bv: Tensor, bh: Tensor) -> Tensor:
        """Fₜ(v) = −v·bvₜ − Σⱼ softplus(vW + bhₜ)ⱼ, for each frame."""
        return -T.sum(v * bv, axis=-1) - T.sum(softplus(T.dot(v, self.W) + bh), axis=-1)

    def gibbs(
        self, v: Tensor, bv: Tensor, bh: Tensor, steps: int, sampler: Sampler
    ) -> tuple[Tensor, Tensor]:
        """The visible scores and bits after going up and down that many times from `v`."""
        for _ in range(whole_number("the number of Gibbs steps", steps)):
            h = sampler.bernoulli(sigmoid(T.dot(v, self.W) + bh))
            scores = T.dot(h, self.W.T) + bv
            v = sampler.bernoulli(sigmoid(scores))
        return scores, v

    def __call__(self, x: Tensor, training: bool = False, mask: Tensor = None) -> Tensor:
        """uₜ₋₁, the state before each frame of `x`: (rows, time, n_recurrent), from u₀ = 0."""
        first = T.unbroadcast(T.zeros((x.shape[0], self.bu.shape[0]), x.dtype), 0, 1)
        u, _ = theano.scan(self.next_state, x.dimshuffle(1, 0, 2), first)
        return T.concatenate([T.shape_padleft(first), u[:-1]]).dimshuffle(1, 0, 2)

    def objective(self, k: int = 15) -> Objective:
        """CD-`k` for each frame. The log-likelihood of a frame's reconstruction is logged."""
        x, mask = self.inputs()
        # Once the states are known the frames are independent, so they are all taken as rows.
        v, u = (a.reshape((-1, a.shape[2])) for a in (x, self(x)))
        share = (mask / T.sum(mask, axis=1, keepdims=True)).flatten() / x.shape[0].astype(x.dtype)

        (bv, bh), sampler = self.biases(u), Sampler(self.seed)
        fantasy = disconnected_grad(self.gibbs(v, bv, bh, k, sampler)[1])
        cost = T.sum(share * (self.free_energy(v, bv, bh) - self.free_energy(fantasy, bv, bh)))
        scores, _ = self.gibbs(fantasy, bv, bh, 1, sampler)
        log_p = T.sum(share * T.sum(v * scores - softplus(scores), axis=1))
        return Objective(
            [x, mask], cost, self.params, -log_p, log_p, log_likelihood=log_p, expects=self.expects
        )

    def sample(self, frames: int = 200, steps: int = 25, seed: int = 0) -> np.ndarray:
        """A new piano roll, (frames, n_visible). Each frame is `steps` Gibbs steps from silence."""
        n_visible, n_recurrent = shape_of(self.Wvu)
        u = shared_floats(np.zeros((1, n_recurrent)), "u")
        bv, bh = self.biases(u)
        _, v = self.gibbs(T.zeros_like(bv), bv, bh, steps, Sampler(random_seed(seed)))
        next_frame = compile_graph([], [v], [(u, self.next_state(v, u))])
        roll = np.empty((whole_number("the number of frames", frames), n_visible), "uint8")
        for frame in roll:
            frame[:] = next_frame()[0]
        return roll
