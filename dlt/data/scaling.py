"""How raw features become a model's inputs. The training rows decide, once."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

KINDS = ("none", "standard", "pixels", "pixels-1")
BYTE = 256
DEEP_UNITS = [2**bits for bits in (8, 10, 12, 14, 16)]
ROUNDING = 1e-6  # how far past [0, 1] another program's scaling may land


@dataclass(frozen=True)
class Scaling:
    """One of `KINDS`.

    "standard" has a `mean` and a `std` for each column, and the `low` and `high` seen in training.
    "pixels" ran from `offset` over a span of `unit`. `depth` is their bits, or 0 if they came as
    floats or in a table. "pixels-1" is of models in format 1, which recorded none of these.
    `first_rows` are checksums of scaled rows, by which `dlt.data.copies` knows a split's copy.
    """

    kind: str = "none"
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    offset: float = 0
    unit: float = BYTE
    depth: int = 8
    first_rows: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Scaling({self.kind!r})"

    def describe(self) -> str:
        """In a few words."""
        if self.kind == "standard":
            return "standardised on the training rows"
        if self.kind == "none" or (self.offset, self.unit) == (0, 1):
            return "left alone, being within [0, 1]"
        if self.offset:
            return f"pixels from {self.offset:g} to {self.offset + self.unit:g}, brought to [0, 1]"
        if self.depth == 8:
            return "pixels in [0, 1]; bytes are divided by 256"
        return f"pixels, divided by {self.unit:g}"

    def units(self, dtype: np.dtype | None) -> tuple[float, float]:
        """The offset and unit of pixels of that type. A table has none: it is as in training."""
        if dtype is None or (dtype.kind in "iu") == (self.depth > 0):
            return self.offset, self.unit
        return (0, BYTE) if dtype.kind in "iu" else (0, 1)

    def keeps(self, dtype: np.dtype | None) -> bool:
        """Whether `apply` leaves every value of that type as it is."""
        return self.kind == "none" or (self.kind == "pixels" and self.units(dtype) == (0, 1))

    def apply(self, x: np.ndarray, dtype: np.dtype | None) -> np.ndarray:
        """Raw rows, (rows, columns), scaled. `dtype` is as for `units`."""
        if self.keeps(dtype):
            return x
        if self.kind == "standard":
            mean, std = self.moments
            return (x - mean) / std
        real = np.result_type(x, np.float32).type
        if self.kind == "pixels":
            offset, unit = self.units(dtype)
            return (x - real(offset) if offset else x) / real(unit)
        high = x.max(axis=1, keepdims=True)
        is_bytes = (high > 16) | ((high > 1) & (x == np.rint(x)).all(axis=1, keepdims=True))
        return x / np.where(is_bytes, BYTE, 1).astype(real)

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The `mean` and the `std`, as arrays."""
        return np.array(self.mean), np.array(self.std)

    @cached_property
    def raw_range(self) -> tuple[np.ndarray, np.ndarray]:
        """The `low` and the `high`, which format 1 did not record."""
        mean, std = self.moments
        low, high = mean - 4 * std, mean + 4 * std
        return np.array(self.low or low), np.array(self.high or high)

    @cached_property
    def scaled_range(self) -> tuple[np.ndarray, np.ndarray]:
        """What that range becomes, with a margin of one deviation."""
        low, high = (self.apply(bound, None) for bound in self.raw_range)
        return low - 1, high + 1

    @cached_property
    def has_short_numbers(self) -> bool:
        """Whether some training column may have been written with few digits."""
        return not self.high or any(float(f"{value:.7g}") == value for value in self.high)


def infer_scaling(
    blocks: Callable[[], Iterator[np.ndarray]], texts: np.ndarray, images: str | None
) -> Scaling:
    """The scaling that suits the training rows, which `blocks` yields as (rows, columns).

    texts:  which columns are categories, and so are not scaled.
    images: "files", "arrays", "rows" or "table" if only their width suggests it, or None.
    """
    low, high, total = np.array(math.inf), np.array(-math.inf), np.zeros(())
    whole, count = True, 0
    for block in blocks():
        low, high = np.minimum(low, block.min(axis=0)), np.maximum(high, block.max(axis=0))
        whole = whole and (block.dtype.kind != "f" or bool((block == np.rint(block)).all()))
        total, count = total + block.sum(axis=0, dtype="float64"), count + len(block)
    if images and (pixels := _pixels(low, high, block.dtype, whole, images)):
        return pixels
    if np.all(texts | ((low >= -ROUNDING) & (high <= 1 + ROUNDING))):
        return Scaling("none")
    mean = total / count
    std = np.sqrt(sum(np.sum((block - mean) ** 2, axis=0) for block in blocks()) / count)
    std = np.where(std > 1e-12 * np.abs(mean), std, 1)  # a constant feature becomes 0
    figures = np.array([np.where(texts, 0, mean), np.where(texts, 1, std), low, high])
    means, stds, lows, highs = map(tuple, figures.tolist())
    return Scaling("standard", means, stds, lows, highs)


def _pixels(
    low: np.ndarray, high: np.ndarray, dtype: np.dtype, whole: bool, images: str
) -> Scaling | None:
    least, most, integers = float(low.min()), float(high.max()), dtype.kind in "iu"
    flat = images in ("rows", "table")
    if integers and dtype.itemsize == 2 and least >= 0 and not flat:
        if images == "files" or most > 255:  # a sensor may fill only some of the 16 bits
            return Scaling("pixels", unit=min(u for u in DEEP_UNITS if u > most), depth=16)
    elif images == "files" and integers:
        return Scaling("pixels")
    if least >= -ROUNDING and most <= 1 + ROUNDING:
        if whole and images != "files":
            return None
        return Scaling("pixels", unit=1, depth=0) if images == "table" else Scaling("pixels")
    # Flat rows must look the part: a table of small counts can have a square width too.
    bright = np.mean(high > 127) >= 0.1
    convincing = (bright and whole) if flat else (bright or dtype == np.uint8)
    if least >= 0 and most <= 255 and convincing:
        return Scaling("pixels", depth=8 if integers else 0)
    if most <= 1 and least == -1 and np.mean(low == -1) >= 0.5:
        return Scaling("pixels", offset=-1, unit=2, depth=0)
    if images == "files":
        return Scaling("pixels", offset=min(least, 0), unit=max(most, 0) - min(least, 0), depth=0)
    return None
