"""Chooses at run time between tiles and going row by row, from a sample of the zeros."""

import math
from typing import Any, NamedTuple

import numpy as np

from dlt.kernels.native import Arguments, Kernel, code_of, flatten
from dlt.kernels.processor import CPU
from dlt.kernels.product_kernels import LONG_SUM, SHORT_SUM
from dlt.kernels.simd import Lanes, Register, constant, hand_over, loop, vector_length, when, where
from dlt.kernels.sparse_product import Sparse, sparse_kernel
from dlt.kernels.tiles import Matrix, Operands, Size, Tile, has_only_finite

NARROW = 4  # vectors to a row of the result, up to which a tile does better to skip zeros itself
SAMPLES = 32  # vectors by which to judge an operand
RARELY_SPARSER = 0.12  # a way that needs a lower share of numbers other than zero is left out


class Choice(NamedTuple):
    """A `kernel` that is the fastest if fewer than `limit` of the numbers sampled are not zero."""

    kernel: Any
    limit: Any


def _sampled(a: Matrix, rows: Lanes, columns: Lanes) -> Lanes:
    """How many numbers are not zero, in vectors spread over `a`."""
    lanes, count = vector_length(a.start.dtype), Register(0)
    with loop(0, SAMPLES, rolled=True) as sample:
        scattered = (sample * 40503 & 0xFFFF) * (columns - lanes + 1) >> 16  # by the golden ratio
        vector = a.below(sample * rows // SAMPLES, scattered).start.load(lanes)
        count.set(count.get() + vector.differs(0).count())
    return count.get()


def _choosing_kernel(
    forms: tuple[Sparse, ...],
    task: Lanes,
    operands: Operands,
    choices: tuple[Choice, ...],
    dense: Lanes,
) -> None:
    """Every task samples the whole operand, so the cuts have no say in the rounding."""
    whole = operands.laid_out(forms[0].layout)
    best, margin = Register(dense), Register(0)
    for form, choice in zip(forms, choices, strict=True):
        (m, _, depth), a, _ = form.oriented(whole.size, whole.a, whole.b)
        used = _sampled(a.transposed(), depth, m) if form.across_rows else _sampled(a, m, depth)
        with when(choice.limit - used > margin.get()):
            finite = Register(constant(True, bool))
            for own in whole.pieces(task):
                (_, n, depth), _, b = form.oriented(own.size, own.a, own.b)
                by_rows = (b.transposed(), n, depth) if form.dotted else (b, depth, n)
                finite.set(finite.get() & has_only_finite(*by_rows))
            best.set(where(finite.get(), choice.kernel, best.get()))
            margin.set(choice.limit - used)
    hand_over(best.get(), task)


def _break_even(form: Sparse, size: Size, dtype: np.dtype) -> float:
    """The share of numbers other than zero at which `form` takes as many cycles as tiles do."""
    lanes, depth = vector_length(dtype), size.depth
    m, n = (size.n, size.m) if form.turned else size[:2]
    panels = math.ceil(n / lanes / form.vectors)
    stretches = math.ceil(depth / form.depth_block(dtype))
    all_terms = m * depth * panels * (form.vectors + 1) * 0.6  # two loads a cycle, at best
    ends = m * panels * stretches * (50 if form.turned else 30) * CPU.vector_bytes / 32
    lists = m * depth / lanes * (10 if form.across_rows else 6)
    packing = depth * n / lanes * (6 if form.dotted else 3.5)
    tiles = size.m * depth * math.ceil(size.n / lanes) * 0.56
    return (tiles - ends - lists - packing) / all_terms


def _forms(tile: Tile, size: Size, dtype: np.dtype) -> list[Sparse]:
    (m, n, depth), lanes = size, vector_length(dtype)
    if m == 1 or (m if tile.across_rows else depth) < lanes or n <= NARROW * lanes:
        return []
    if (tile.dotted and depth > LONG_SUM) or (CPU.tiles_skip and min(m, depth) <= SHORT_SUM):
        return []

    def form(columns: int, turned: bool) -> Sparse:
        half = columns / lanes / 2  # tasks often share the columns
        vectors = min(CPU.row_vectors, key=lambda count: math.ceil(half / count) * (count + 1))
        return Sparse(vectors, tile.across_rows, tile.dotted, turned)

    return [form(n, False), *[form(m, True)] * (tile.across_rows and m > NARROW * lanes)]


def with_choices(dense: Kernel, tile: Tile, operands: Operands) -> tuple[Kernel, Arguments]:
    """What to call in place of the `dense` kernel, and its further arguments."""
    dtype, (arguments, _) = operands.a.start.dtype, flatten({"operands": operands})
    choices = {
        form: Choice(
            code_of((sparse_kernel, form), arguments),
            int(limit * SAMPLES * vector_length(dtype)),
        )
        for form in _forms(tile, operands.size, dtype)
        if (limit := _break_even(form, operands.size, dtype)) > RARELY_SPARSER
    }
    if not choices:
        return dense, {}
    further = {"choices": tuple(choices.values()), "dense": code_of(dense, arguments)}
    return (_choosing_kernel, tuple(choices)), further
