"""Hamiltonian Monte Carlo (Neal, 2011): samples of P(x) ∝ exp(−E(x)), for any energy E."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from dlt.compiler import compile_graph
from dlt.data.arrays import as_numbers
from dlt.engine.device import Tensor, shared
from dlt.errors import DltError, random_seed, real_number, whole_number
from dlt.sampling import Sampler

import theano
import theano.tensor as T

GROW, SHRINK = 1.02, 0.98  # of the step size, in the burn-in
MEMORY = 0.9  # of the running acceptance rate
JITTER = 0.2  # without it, a path that happens to be a full orbit would lead nowhere


class HMC:
    """One chain from each row of `start`, (chains, dimensions).

    energy:            from a symbolic matrix of such rows to a vector, the energy of each.
    step_size:         ε to begin with. The burn-in adapts it towards the `target_acceptance`.
    leapfrog_steps:    the length of a path.

    Afterwards `step_size` is the adapted ε, and `acceptance` each chain's share of moves taken.
    """

    def __init__(
        self,
        energy: Callable[[Tensor], Tensor],
        start: ArrayLike,
        step_size: float = 0.01,
        leapfrog_steps: int = 20,
        target_acceptance: float = 0.9,
        seed: int = 12345,
    ) -> None:
        self.energy = energy
        self.step_size = real_number("the step size", step_size, positive=True)
        self.leapfrog_steps = whole_number("the number of leapfrog steps", leapfrog_steps)
        self.target = real_number("the target", target_acceptance, positive=True, below=1)
        self.acceptance: np.ndarray | None = None
        self._x = x = _positions(energy, start)
        self._epsilon = shared(np.array(step_size, x.dtype), "step size")
        self._moves = moves = shared(np.zeros(len(x.get_value())), "moves")
        moved, accepted = self.move(x, self._epsilon, Sampler(random_seed(seed)))
        self._move = compile_graph([], [], [(x, moved), (moves, moves + accepted)])
        self._is_burnt_in = False

    def hamiltonian(self, x: Tensor, v: Tensor) -> Tensor:
        """H = E(x) + v·v / 2, for each chain."""
        return self.energy(x) + T.sum(v**2, axis=1) / 2

    def leapfrog(self, x: Tensor, v: Tensor, epsilon: Tensor) -> tuple[Tensor, Tensor]:
        """Follow dx/dt = v and dv/dt = −∂E/∂x, with v half a step ahead of x on the way."""

        def slope(x: Tensor) -> Tensor:
            return T.cast(theano.grad(T.sum(self.energy(x)), x), x.dtype)

        def step(x: Tensor, v: Tensor, epsilon: Tensor) -> tuple[Tensor, Tensor]:
            x = x + epsilon * v
            return x, v - epsilon * slope(x)

        first = [x, v - epsilon / 2 * slope(x)]
        (xs, vs), _ = theano.scan(step, [], first, [epsilon], n_steps=self.leapfrog_steps)
        end = xs[-1]
        return end, vs[-1] + epsilon / 2 * slope(end)

    def move(self, x: Tensor, epsilon: Tensor, sampler: Sampler) -> tuple[Tensor, Tensor]:
        """The chains' next positions, and which of them moved."""
        v = sampler.normal(x)
        jitter = 1 + JITTER * (2 * sampler.uniform(x[:, 0]) - 1)
        new_x, new_v = self.leapfrog(x, v, T.cast(epsilon * jitter[:, None], x.dtype))
        # Metropolis: accept with probability min(1, exp(H − H′)), and never a path that blew up.
        gain = self.hamiltonian(x, v) - self.hamiltonian(new_x, new_v)
        accepted = (T.log(sampler.uniform(gain)) < gain) & (gain < np.inf)
        return T.switch(accepted[:, None], new_x, x), accepted

    def burn_in(self, moves: int = 1000) -> None:
        """Let the chains forget their start, and adapt ε. It then stays, so that P is exact."""
        running, sizes = self.target, []
        for _ in range(whole_number("the burn-in", moves, least=0)):
            running = MEMORY * running + (1 - MEMORY) * self._advance(1).mean()
            self.step_size *= GROW if running > self.target else SHRINK
            sizes.append(self.step_size)
        if sizes:  # ε swings about the right size, so take its mean over the last third
            self.step_size = float(np.exp(np.mean(np.log(sizes[2 * len(sizes) // 3 :]))))
        self._is_burnt_in = True

    def sample(self, n_samples: int = 1000, thin: int = 1) -> np.ndarray:
        """(n_samples, chains, dimensions), `thin` moves apart. If need be, it burns in first."""
        start, thin = self._x.get_value(), whole_number("thin", thin)
        shape = whole_number("the number of samples", n_samples), *start.shape
        if not self._is_burnt_in:
            self.burn_in()
        samples, moves = np.empty(shape, start.dtype), np.zeros(len(start))
        for sample in samples:
            moves += self._advance(thin)
            sample[:] = self._x.get_value()
        self.acceptance = moves / (n_samples * thin)
        return samples

    def _advance(self, count: int) -> np.ndarray:
        """Try that many moves, and return how many each chain took."""
        self._epsilon.set_value(np.array(self.step_size, self._epsilon.dtype))
        before = self._moves.get_value()
        self._move.repeat(count)
        return self._moves.get_value() - before


def _positions(energy: Callable[[Tensor], Tensor], start: ArrayLike) -> Tensor:
    """`start` as a shared variable, provided that `energy` is finite at each of its rows."""
    rows = as_numbers(start, "the start")
    if rows.ndim != 2 or rows.size == 0:
        raise DltError(f"the start must have shape (chains, dimensions), not {rows.shape}")
    x = shared(np.array(rows, "float32" if rows.dtype == "float32" else "float64"), "x")
    E = energy(x)
    values = compile_graph([], [E])()[0] if isinstance(E, theano.Variable) else np.zeros(())
    if values.shape != (len(rows),) or x not in theano.gof.graph.inputs([E]):
        raise DltError("the energy must be a Theano expression of x, with a value for each row")
    for chain in np.flatnonzero(~np.isfinite(values))[:1]:
        raise DltError(f"the energy is not finite where chain {chain} starts, at {rows[chain]}")
    return x
