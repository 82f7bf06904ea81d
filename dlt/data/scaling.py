"""How raw features become a model's inputs."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dlt.data.arrays import blocks
from dlt.errors import DltError

KINDS = {
    "none": "left alone, being within [0, 1]",
    "pixels": "pixels in [0, 1]; bytes are divided by 256",
    "standard": "standardised on the training rows",
}
BRIGHT = 16  # above this, a pixel is on the scale of bytes and not a noisy value near [0, 1]


@dataclass(frozen=True)
class Scaling:
    """One of `KINDS`. "standard" has a `mean` and a `std` for each feature."""

    kind: str = "none"
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()

    def __repr__(self) -> str:
        return f"Scaling({self.kind!r})"

    def changes(self, x: np.ndarray) -> bool:
        """Whether `x` needs scaling. Pixels that are already within [0, 1] do not."""
        if self.kind != "pixels" or x.size == 0:
            return self.kind == "standard"
        high = x.max()
        if 256 < high < math.inf:
            raise DltError(f"pixels must be bytes or lie in [0, 1], but the input reaches {high:g}")
        return high > BRIGHT or (high > 1 and _whole(x))

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Raw rows that need it, (rows, features), scaled."""
        if self.kind == "pixels":
            return x / np.result_type(x, np.float32).type(256)
        mean, std = self._moments
        return (x - mean) / std

    @cached_property
    def _moments(self) -> np.ndarray:
        return np.array([self.mean, self.std])


def infer_scaling(x: np.ndarray, rows: np.ndarray | slice, images: bool) -> Scaling:
    """The scaling that suits `x[rows]`. `images` says whether they could be pictures."""
    low, high, whole, total, count = math.inf, np.array(-math.inf), True, np.zeros(()), 0
    for block in blocks(x, rows):
        low, high = min(low, block.min()), np.maximum(high, block.max(axis=0))
        whole = whole and _whole(block)
        total, count = total + block.sum(axis=0, dtype="float64"), count + len(block)
    if low >= 0 and high.max() <= 1:
        return Scaling("pixels" if images else "none")
    if images and low >= 0 and high.max() <= 255:
        # Flat rows must look the part: a table of small counts can have a square width too.
        bright = np.mean(high > 127) >= 0.1
        if (bright and whole) if x.ndim == 2 else (bright or x.dtype == np.uint8):
            return Scaling("pixels")
    mean = total / count
    std = np.sqrt(sum(np.sum((block - mean) ** 2, axis=0) for block in blocks(x, rows)) / count)
    std = np.where(std > 1e-12 * np.abs(mean), std, 1)  # a constant feature becomes 0
    return Scaling("standard", tuple(mean.tolist()), tuple(std.tolist()))


def _whole(x: np.ndarray) -> bool:
    return x.dtype.kind != "f" or bool((x == np.rint(x)).all())
