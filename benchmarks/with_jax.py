"""The models in JAX. Imports nothing from dlt."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from benchmarks.cases import Case

Params = list[Array]


class State(NamedTuple):
    """Everything that a step changes."""

    params: Params
    moments: Params  # Adam's
    chain: Any  # persistent CD's hidden units
    steps: Array
    total: Array  # of the logged cost, this epoch


def logits(case: Case, params: Params, x: Array) -> Array:
    """Class scores (rows, classes) of a dense network or LeNet."""
    layers = list(zip(params[::2], params[1::2], strict=True))
    if case.model == "lenet":
        x = x.reshape(-1, 28, 28, 1)
        for W, b in layers[:2]:
            x = lax.conv_general_dilated(
                x, W, (1, 1), "VALID", None, None, ("NHWC", "HWIO", "NHWC")
            )
            rows, side, _, maps = x.shape
            # The gradient of a reshaped max is much faster than that of reduce_window.
            x = jnp.tanh(x.reshape(rows, side // 2, 2, side // 2, 2, maps).max((2, 4)) + b)
        x, layers = x.transpose(0, 3, 1, 2).reshape(len(x), -1), layers[2:]
    for W, b in layers[:-1]:
        x = getattr(jax.nn, case.activation)(x @ W + b)
    W, b = layers[-1]
    return x @ W + b


def cross_entropy(scores: Array, x: Array) -> Array:
    """Between x and sigmoid(scores), summed over inputs and averaged over rows."""
    return (jax.nn.softplus(scores) - x * scores).sum(1).mean()


def free_energy(params: Params, v: Array) -> Array:
    """An RBM's free energy of each row."""
    W, b_h, b_v = params
    return -(v @ b_v) - jax.nn.softplus(v @ W + b_h).sum(1)


def uniform(state: State, shape: tuple[int, ...]) -> Array:
    """All the random numbers of one step, in one draw."""
    return jax.random.uniform(jax.random.fold_in(jax.random.key(0), state.steps), shape)


# Each cost returns what is minimised, what is logged, and the next state of a persistent chain.


def classifier_cost(params: Params, case: Case, x: Array, y: Array, state: State) -> Any:
    """Negative log-likelihood. The L2 penalty is the update's weight decay."""
    log_p = jax.nn.log_softmax(logits(case, params, x))
    cost = -(log_p * jax.nn.one_hot(y, log_p.shape[1])).sum(1).mean()
    return cost, (cost, None)


def da_cost(params: Params, case: Case, x: Array, y: Array, state: State) -> Any:
    """Reconstruction of x from a corrupted copy."""
    W, b_h, b_v = params
    h = jax.nn.sigmoid((x * (uniform(state, x.shape) >= case.corruption)) @ W + b_h)
    cost = cross_entropy(jnp.inner(h, W) + b_v, x)
    return cost, (cost, None)


def rbm_cost(params: Params, case: Case, x: Array, y: Array, state: State) -> Any:
    """Contrastive divergence, logging the pseudo-likelihood or the reconstruction."""
    W, b_h, b_v = fixed = lax.stop_gradient(params)
    rows, width = x.shape
    noise = uniform(state, (case.gibbs_steps, rows, width + len(b_h)))

    def sample_hidden(v: Array, step: int) -> Array:
        return (noise[step, :, width:] < jax.nn.sigmoid(v @ W + b_h)).astype(x.dtype)

    v = x
    for step in range(case.gibbs_steps):
        h = state.chain if case.persistent and step == 0 else sample_hidden(v, step)
        scores = jnp.inner(h, W) + b_v
        v = (noise[step, :, :width] < jax.nn.sigmoid(scores)).astype(x.dtype)
    data, chain = free_energy(params, jnp.concatenate([x, v])).reshape(2, rows)
    cost = (data - chain).mean()
    if not case.persistent:
        return cost, (-cross_entropy(scores, x), None)
    bit, rounded = jax.nn.one_hot(state.steps % width, width), x.round()
    clean, flipped = free_energy(fixed, jnp.vstack([rounded, abs(rounded - bit)])).reshape(2, rows)
    pseudo_likelihood = width * jax.nn.log_sigmoid(flipped - clean).mean()
    return cost, (pseudo_likelihood, sample_hidden(v, 0))  # step 0's hidden noise is still unused


COSTS = {"classifier": classifier_cost, "lenet": classifier_cost, "da": da_cost, "rbm": rbm_cost}


def train_step(case: Case, state: State, x: Array, y: Array) -> State:
    """One minibatch of SGD or Adam."""
    grads, (logged, chain) = jax.grad(COSTS[case.model], has_aux=True)(
        state.params, case, x, y, state
    )
    t, moments = state.steps + 1, state.moments
    if case.optimizer == "adam":
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, moments[0], grads)
        squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, moments[1], grads)
        # Without the barrier, XLA raises the decay rates to the power t once per element.
        a, b = lax.optimization_barrier((1 / (1 - 0.9**t), 1 / (1 - 0.999**t)))
        grads = jax.tree.map(lambda m, v: a * m / (jnp.sqrt(b * v) + 1e-8), means, squares)
        moments = [means, squares]
    shrink = 1 - 2 * case.rate * case.l2
    params = [
        (shrink if param.ndim > 1 else 1) * param - case.rate * grad
        for param, grad in zip(state.params, grads, strict=True)
    ]
    return State(params, moments, chain, t, state.total + logged)


def train_batch(case: Case, state: State, batch: Any, data: Any) -> State:
    """A step on `batch`, which is (x, y) or, when shuffling, row numbers into `data`."""
    x, y = (data[0][batch], data[1][batch]) if case.shuffle else batch
    return train_step(case, state, x, y)


def train_epoch(case: Case, state: State, batches: Any, data: Any) -> State:
    """A step for each of `batches`, which are stacked along their first axis."""
    return lax.scan(lambda s, batch: (train_batch(case, s, batch, data), None), state, batches)[0]


class Model:
    """A case's model on `device`, in one of two styles, both with donated buffers.

    `scan` compiles a whole epoch. `jit` compiles a step and loops in Python.
    """

    def __init__(self, case: Case, weights: list[np.ndarray], style: str, device: str = "cpu"):
        self.case, self.device, self.scan = case, jax.devices(device)[0], style == "scan"
        self.rng = np.random.default_rng(0)
        # XLA correlates with filters (5, 5, in, out), and the tutorial convolves.
        params = [w[:, :, ::-1, ::-1].transpose(2, 3, 1, 0) if w.ndim == 4 else w for w in weights]
        adam = case.optimizer == "adam"
        moments = [[np.zeros_like(param) for param in params] for _ in range(2 * adam)]
        chain = np.zeros((case.batch, case.hidden[0]), np.float32) if case.persistent else None
        state = (params, moments, chain, np.int32(0), np.float32(0))
        self.state = State(*self.put(jax.tree.map(np.array, state)))
        self.train = jax.jit(
            partial(train_epoch if self.scan else train_batch, case), donate_argnums=0
        )
        self.labels = jax.jit(lambda params, x: logits(case, params, x).argmax(1))

    def put(self, arrays: Any) -> Any:
        """The arrays on the device."""
        return jax.device_put(arrays, self.device)

    def load(self, x: np.ndarray, y: np.ndarray) -> None:
        """Keep the training rows on the device."""
        self.shape = (len(x) // self.case.batch, self.case.batch)
        self.data = self.put((x, y)) if self.case.shuffle else None
        if not self.case.shuffle:
            x, y = self._batched(x), self._batched(y)
            self.batches = self.put((x, y) if self.scan else list(zip(x, y, strict=True)))

    def epoch(self) -> float:
        """Train on every whole minibatch and return the mean logged cost."""
        if self.data:
            self.batches = self._batched(self.rng.permutation(len(self.data[0])))
        state = self.state._replace(total=self.put(np.float32(0)))
        for batch in [self.batches] if self.scan else self.batches:
            state = self.train(state, batch, self.data)
        self.state = state
        return float(state.total) / self.shape[0]

    def predict(self, x: Any, block: int = 1000) -> np.ndarray:
        """Labels (rows,) for an array or the result of `put`, `block` rows at a time."""
        params = self.state.params
        if len(x) <= block:
            return np.asarray(self.labels(params, x))
        starts = range(0, len(x), block)
        return np.concatenate([self.labels(params, x[start : start + block]) for start in starts])

    def weights(self) -> list[np.ndarray]:
        """A copy of the parameters."""
        return [np.array(param) for param in self.state.params]

    def _batched(self, rows: np.ndarray) -> np.ndarray:
        return rows[: self.shape[0] * self.shape[1]].reshape(*self.shape, *rows.shape[1:])
