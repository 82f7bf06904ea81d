"""Initial weights."""

from collections.abc import Callable

import numpy as np

from dlt.errors import random_seed

Rng = np.random.RandomState | int
Initial = Callable[[Rng, tuple[int, ...], int, int], np.ndarray]  # (rng, shape, fan_in, fan_out)


def generator(rng: Rng) -> np.random.RandomState:
    """`rng` itself, or a generator that starts from that seed."""
    if isinstance(rng, np.random.Generator):
        return np.random.RandomState(rng.bit_generator)
    return (
        rng if isinstance(rng, np.random.RandomState) else np.random.RandomState(random_seed(rng))
    )


def glorot_uniform(rng: Rng, shape: tuple[int, ...], fan_in: int, fan_out: int) -> np.ndarray:
    """Weights that keep activations and gradients at one scale (Glorot and Bengio, 2010)."""
    bound = np.sqrt(6 / (fan_in + fan_out))
    return generator(rng).uniform(-bound, bound, shape)


def he_normal(rng: Rng, shape: tuple[int, ...], fan_in: int, fan_out: int) -> np.ndarray:
    """Weights that keep rectified activations at one scale (He and others, 2015)."""
    return generator(rng).normal(0, np.sqrt(2 / fan_in), shape)


def orthogonal(rng: Rng, size: int) -> np.ndarray:
    """A random square matrix that keeps the length of every vector (Saxe and others, 2014)."""
    return np.linalg.svd(generator(rng).randn(size, size))[0]
