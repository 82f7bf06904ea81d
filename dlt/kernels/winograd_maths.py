"""Winograd's convolution (Lavin and Gray, 2016), as three transforms of short rows of numbers.

A block of the maps is Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A, for a filter g and a block d of the images. G and
A evaluate polynomials at 0, at some points and their negatives, and at ∞. Bᵀ interpolates.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dlt.kernels.simd import Lanes

Row = Sequence[Lanes]


def _weighted(terms: Iterable[tuple[Lanes, float]]) -> Lanes:
    (first, weight), *rest = sorted(terms, key=lambda term: term[1] != 1)
    return functools.reduce(lambda total, t: t[0].times_plus(t[1], total), rest, first * weight)


def _without_roots(d: Row, point: float) -> Row:
    """`d` filtered by x² − point². With a point of 1, equal numbers cancel exactly."""
    return [low.times_plus(-(point**2), high) for low, high in zip(d, d[2:], strict=False)]


class Method(NamedTuple):
    """Blocks of `side` × `side` results, for filters of `window` × `window`."""

    side: int
    window: int
    points: tuple[float, ...]
    divisor: int = 1  # taken out of G to leave whole numbers, so that whole results are exact

    @property
    def reach(self) -> int:
        return self.side + self.window - 1

    @property
    def planes(self) -> int:
        """The multiplications for a block. Summed over the channels, each is a matrix product."""
        return self.reach**2

    def of_filters(self, divisor: int) -> np.ndarray:
        """G ⊗ G, times `divisor`."""
        nodes = [0, *(sign * point for point in self.points for sign in (1, -1))]
        scales = [math.prod(p - q for q in nodes if q != p) for p in nodes]
        powers = np.vander(nodes, self.window, increasing=True) / np.c_[scales]
        g = np.vstack([powers, np.eye(self.window)[-1]])
        return np.kron(g, g) * divisor

    def of_images(self, d: Row) -> Row:
        """Bᵀd."""
        pairs = []
        for point in self.points:
            others = (other for other in self.points if other != point)
            _, odd, even, _ = functools.reduce(_without_roots, others, d)
            pairs += [odd.times_plus(point, even), odd.times_plus(-point, even)]
        zero, infinity = functools.reduce(_without_roots, self.points, d)
        return [zero, *pairs, infinity]

    def of_gradient(self, y: Row) -> Row:
        """Ay."""
        pairs = []
        for point in self.points:
            even, odd = (
                _weighted((x, point ** (2 * i)) for i, x in enumerate(y[k::2])) for k in (0, 1)
            )
            pairs += [odd.times_plus(point, even), odd.times_plus(-point, even)]
        return [y[0], *pairs, y[-1]]

    def to_maps(self, m: Row) -> Row:
        """Aᵀm."""
        pairs = [
            (plus + minus, plus - minus) for plus, minus in zip(m[1:-1:2], m[2::2], strict=True)
        ]
        ends = {0: [(m[0], 1.0)], self.side - 1: [(m[-1], 1.0)]}
        return [
            _weighted(
                [
                    *((x[i % 2], p**i) for x, p in zip(pairs, self.points, strict=True)),
                    *ends.get(i, []),
                ]
            )
            for i in range(self.side)
        ]


def both_ways(transform: Callable[[Row], Row], columns: Iterable[Row]) -> Iterator[Lanes]:
    """A square block transformed down its `columns` and then along its rows, row by row."""
    for row in zip(*map(transform, columns), strict=True):
        yield from transform(row)


# A result of these depends on its own patch alone, and flat patches give equal results.
SMALL_BLOCKS = {3: Method(2, 3, (1,)), 5: Method(2, 5, (1, 2), divisor=576)}
# Not so here, where the rounding is that of the whole block, so only the filters' gradient,
# which sums over all blocks anyway, takes it. These points keep the rounding low.
LARGE_BLOCKS = Method(4, 3, (0.75, 1.5))
