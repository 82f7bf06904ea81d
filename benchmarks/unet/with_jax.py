"""The U-Net's training step in JAX, as one compiled function. Imports nothing from dlt."""

from functools import partial
from time import perf_counter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.unet import AVERAGING, EPSILON, Case, in_layers

LAYOUT = ("NHWC", "HWIO", "NHWC")


def cost(weights: list[Any], x: Any, y: Any) -> tuple[Any, dict[int, Any]]:
    """The mean negative log-likelihood, and the minibatch's statistics by their places."""
    down, enlarge, up, (W_last, b) = in_layers(list(range(len(weights))))
    statistics = {}

    def layer(h: Any, W: int, gamma: int, beta: int, mean: int, variance: int) -> Any:
        if len(weights[W]) == 3:
            a = jax.lax.conv_general_dilated(h, weights[W], (1, 1), "SAME", None, None, LAYOUT)
        else:  # as one product, which is much faster than lax.conv_transpose
            a = jnp.einsum("nhwi,yxio->nhywxo", h, weights[W])
            a = a.reshape(len(h), 2 * h.shape[1], 2 * h.shape[2], -1)
        statistics[mean], statistics[variance] = a.mean((0, 1, 2)), a.var((0, 1, 2))
        scale = weights[gamma] * jax.lax.rsqrt(statistics[variance] + EPSILON)
        return jax.nn.elu((a - statistics[mean]) * scale + weights[beta])

    def pooled(h: Any) -> Any:
        return h.reshape(len(h), h.shape[1] // 2, 2, h.shape[2] // 2, 2, -1).max((2, 4))

    skips: list[Any] = []
    for first, second in zip(down[::2], down[1::2], strict=True):
        skips.append(layer(layer(pooled(skips[-1]) if skips else x, *first), *second))
    h = skips.pop()
    for wider, first, second in zip(enlarge, up[::2], up[1::2], strict=True):
        h = layer(layer(jnp.concatenate([layer(h, *wider), skips.pop()], -1), *first), *second)
    log_p = jax.nn.log_softmax(h @ weights[W_last][0, 0] + weights[b])
    return -jnp.take_along_axis(log_p, y[..., None], -1).mean(), statistics


@partial(jax.jit, donate_argnums=0)
def step(state: Any, x: Any, y: Any, t: Any, rate: Any) -> Any:
    """One step of Adam. `state` holds each weight with its two moments."""
    (value, statistics), gradients = jax.value_and_grad(cost, has_aux=True)(
        [w for w, _, _ in state], x, y
    )
    new = []
    for place, ((w, m, v), g) in enumerate(zip(state, gradients, strict=True)):
        if place in statistics:
            w += AVERAGING * (statistics[place] - w)
        else:
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
            w -= rate * m / (1 - 0.9**t) / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8)
        new.append((w, m, v))
    return new, value


class Net:
    def __init__(self, case: Case, weights: list[np.ndarray], style: str) -> None:
        arrays = (w[:, :, ::-1, ::-1].transpose(2, 3, 1, 0) if w.ndim == 4 else w for w in weights)
        self.case = case
        self.state = [(jnp.array(w), jnp.zeros(w.shape), jnp.zeros(w.shape)) for w in arrays]

    def train(self, x: np.ndarray, y: np.ndarray) -> list[tuple[float, float]]:
        """The seconds and the cost of each step."""
        images, labels, steps = jnp.array(x.transpose(0, 2, 3, 1)), jnp.array(y), []
        for t in range(1, self.case.steps + 1):
            start = perf_counter()
            both = step(self.state, images, labels, float(t), self.case.rate)
            self.state, value = jax.block_until_ready(both)
            steps.append((perf_counter() - start, float(value)))
        return steps
