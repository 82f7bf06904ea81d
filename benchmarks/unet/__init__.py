"""The U-Net's cases, with the weights and the minibatch that every contender starts from."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

LEVELS, EPSILON, AVERAGING = 4, 1e-4, 0.1


@dataclass(frozen=True)
class Case:
    """`steps` steps on one minibatch. The first is not timed."""

    filters: int
    batch: int
    height: int
    width: int
    steps: int
    channels: int = 1
    classes: int = 2
    optimizer: str = "adam"
    rate: float = 1e-4
    dtype: str = "float32"


CASES = {
    "narrow": Case(8, 4, 128, 128, steps=21),
    "short": Case(16, 4, 128, 128, steps=15),
    "colour": Case(24, 2, 160, 240, steps=8, channels=3, classes=5),
    "published": Case(64, 5, 224, 224, steps=3),
}
# In double precision, so that any difference is one of mathematics.
ONE_STEP = {
    name: Case(64, 2, 32, 48, steps=1, optimizer=name, dtype="float64") for name in ("sgd", "adam")
}


def initial_weights(case: Case) -> list[np.ndarray]:
    """In the order of dlt's variables: the way down, the enlargements, the way up, the last layer.

    Filters are followed by batch normalisation's scale, shift, mean and variance.
    """
    rng = np.random.default_rng(0)

    def normalised(n_in: int, n_out: int, side: int) -> list[np.ndarray]:
        W = rng.standard_normal((n_out, n_in, side, side), "float32") * (2 / n_in) ** 0.5 / side
        return [W, *(centre + rng.uniform(-0.1, 0.1, n_out) for centre in (1, 0, 0, 1))]

    maps = [case.filters * 2**level for level in range(LEVELS + 1)]
    layers = [(n, b, 3) for a, b in pairwise([case.channels, *maps]) for n in (a, b)]
    layers += [(n, n, 2) for n in maps[:0:-1]]
    layers += [(n, b, 3) for b in maps[-2::-1] for n in (3 * b, b)]
    arrays = [array for layer in layers for array in normalised(*layer)]
    arrays += [rng.normal(0, 0.1, (case.classes, case.filters, 1, 1)), np.zeros(case.classes)]
    return [array.astype(case.dtype, copy=False) for array in arrays]


def minibatch(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Noise, in which a pixel's brightness is its class."""
    x = np.random.default_rng(1).random((case.batch, case.channels, case.height, case.width))
    return x.astype(case.dtype), (x[:, 0] * case.classes).astype("int32")


def in_layers(arrays: list) -> tuple[list, list, list, list]:
    """The arrays of each layer down, of each enlargement, of each layer up, and of the last."""
    layers = [arrays[start : start + 5] for start in range(0, len(arrays), 5)]
    down, enlarged = 2 * (LEVELS + 1), 2 * (LEVELS + 1) + LEVELS
    return layers[:down], layers[down:enlarged], layers[enlarged:-1], layers[-1]
