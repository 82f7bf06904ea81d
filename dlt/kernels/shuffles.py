"""Moving numbers between the lanes of vectors."""

import numpy as np
from llvmlite import ir

from dlt.kernels.processor import CPU
from dlt.kernels.simd import Lanes, byte_table, intrinsic, join, ramp


def true_lanes(mask: Lanes) -> Lanes:
    """A vector that begins with the numbers of the lanes where `mask` is true."""
    if CPU.has_masks:
        return _compress(ramp(mask.width), mask)
    unset = ~np.arange(2**mask.width)[:, None] >> np.arange(mask.width) & 1
    answers = byte_table(unset.argsort(kind="stable"))
    return (answers + mask.bits() * mask.width).load(mask.width).astype("int32")


def compressed(numbers: Lanes, mask: Lanes) -> tuple[Lanes, Lanes]:
    """`true_lanes`, and a vector that begins with the `numbers` in them."""
    lanes = true_lanes(mask)
    if CPU.has_masks:
        return lanes, _compress(numbers, mask)
    return lanes, join([numbers.lane(lanes.lane(i)) for i in range(mask.width)])


def _compress(x: Lanes, mask: Lanes) -> Lanes:
    arguments = x.value, mask.value, x.value.type(ir.Undefined)
    return Lanes(intrinsic("experimental.vector.compress", x.value.type, *arguments), x.dtype)


def sum_each(vectors: list[Lanes]) -> Lanes:
    """A vector of the sums of `vectors`, whose number is a power of two."""
    if len(vectors) > vectors[0].width:
        half = len(vectors) // 2
        return sum_each(vectors[:half]).pick(range(2 * half), sum_each(vectors[half:]))
    parts = vectors
    while len(parts) > 1 or parts[0].width > len(vectors):
        pairs = zip(parts[::2], parts[1::2] or parts, strict=True)
        lanes = range(parts[0].width * min(2, len(parts)))
        parts = [a.pick(lanes[::2], b) + a.pick(lanes[1::2], b) for a, b in pairs]
    return parts[0]


def transposed(square: list[Lanes]) -> list[Lanes]:
    """The columns of a square of vectors. Each round swaps the corners of blocks half as large."""
    width = side = len(square)
    while side := side // 2:
        upper = [lane + (width - side) * bool(lane & side) for lane in range(width)]
        lower = [lane + side for lane in upper]
        square = [
            square[row & ~side].pick(lower if row & side else upper, square[row | side])
            for row in range(width)
        ]
    return square
