"""Plans a matrix product: its kernel, its tile and its tasks."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from dlt.kernels.cores import thread_count
from dlt.kernels.formula import copy, with_contiguous_rows
from dlt.kernels.native import Kernel, address_of, flatten
from dlt.kernels.plan import CallPlan, RowByRow, cut, finite_flag, identity, is_contiguous, strides
from dlt.kernels.processor import CPU
from dlt.kernels.product_kernels import LONG_SUM, SHORT_SUM, product_kernel
from dlt.kernels.simd import vector_length
from dlt.kernels.sparse_product import SAMPLES, Choice, Sparse, choosing_kernel, sparse_kernel
from dlt.kernels.tiles import (
    KEPT_Z,
    NO_Z,
    SCALED_Z,
    Cuts,
    Matrix,
    Operands,
    Size,
    Stack,
    Target,
    Tile,
)

FEWEST_PACKED = 240  # rows or columns that repay a task for packing all of the other operand
LARGE_B = 2**17  # numbers; no thread can keep more in its own cache
SHARE_UNIT = 12  # fits the tiles of all the products that a weight matrix takes part in
NARROW = 4  # vectors to a row of C, up to which a tile does better to skip zeros by itself
WORTH_CHOOSING = 5000  # cycles
RARELY_SPARSER = 0.12  # a kernel that needs a lower share of numbers other than zero is left out


def tile_for(
    m: int, n: int, dtype: Any, across_rows: bool = False, tallest: int = 10, widest: int = 256
) -> Tile:
    """The sums to hold in registers, for a result of shape (m, n)."""
    lanes = vector_length(dtype)
    most = min(widest // lanes, CPU.registers // (2 if m == 1 else 8))
    vectors = min(most, 1 << (math.ceil(n / lanes) - 1).bit_length())
    # Going across rows, LLVM's scheduler loads a column of A at once, and needs registers for it.
    tallest = min(
        tallest, (5 if across_rows and CPU.schedules else 6) * CPU.registers // 8 // vectors
    )
    # A little shorter, if that wastes fewer rows.
    heights = [tallest, tallest - 1, *[4] * (m <= 16 and tallest == 6)]
    height = 1 if m == 1 else min(heights, key=lambda h: math.ceil(m / h) * (h + 0.5))
    width = vectors * lanes
    return Tile(height, width, across_rows, edge=math.ceil(n % width / lanes), only_edge=n < width)


def is_dotted(a: np.ndarray, b: np.ndarray) -> bool:
    """Transposing B pays once many rows share the cost, or if dot products would be short."""
    depth, n = b.shape[-2:]
    few_rows = a.shape[-2] < min(256, max(depth // 2, 65))
    return is_contiguous(b, -2) and depth >= 64 and (few_rows or n == 1)


def _crowds_the_cache(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether B's rows fall into so few of the cache's sets that a padded copy pays."""
    return (
        b.ndim == 2 and b.strides[0] % 1024 == 0 and len(b) * b.strides[0] > 2**19 and len(a) > 48
    )


def _shared_copy(plan: CallPlan, b: np.ndarray) -> np.ndarray:
    """A Gibbs chain, for one, multiplies by the same transpose again and again."""
    if (key := identity(b)) not in plan.memo:
        plan.memo[key] = copy(plan, b)
    return plan.memo[key]


def product_of(plan: CallPlan, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """AB for two matrices, in C order without padding."""
    out = plan.empty((len(a), b.shape[1]), a.dtype, padded=False)
    multiply(plan, np.ones((), a.dtype), a, b, out)
    return out


def matrix(array: np.ndarray) -> Matrix:
    return Matrix(array, strides(array)[-2], strides(array)[-1])


def _cut_result(tile: Tile, size: Size, tasks: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """The cuts of its rows and of its columns. Only the last task may end on the tile's edge."""
    m, n, depth = size
    few_rows = m < min(n, FEWEST_PACKED if tile.packs and depth * n > LARGE_B else 64)
    if tile.packs:
        turns = (n if few_rows else m) // (FEWEST_PACKED * thread_count())
        tasks = min(tasks, thread_count() * max(1, turns))
    unit = SHARE_UNIT if tile.dotted else max(tile.width, 128 if m < 64 else 1)
    return cut(m, 1 if few_rows else tasks, tile.height), cut(n, tasks if few_rows else 1, unit)


def multiply(
    plan: CallPlan,
    alpha: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    c: np.ndarray,
    *addend: np.ndarray,
    keeps_z: bool = True,
) -> None:
    """Add the call, for matrices or stacks of them.

    If `c` has twice the rows of `a`, each half of it gets half of the sums.
    """
    (m, depth), n, count = a.shape[-2:], b.shape[-1], math.prod(a.shape[:-2])
    if dotted := c.shape[-2] == m and is_dotted(a, b):
        a = with_contiguous_rows(plan, a)
        height = 1 if m == 1 else 2 if m <= 4 and CPU.packs else CPU.dotted_rows
        tile = Tile(height, 8 if m == 1 else 4, dotted=True)
    else:
        if _crowds_the_cache(a, b) or not is_contiguous(b, -1):
            b = _shared_copy(plan, b)
        tile = tile_for(m, n, a.dtype, across_rows=not is_contiguous(a, -1))
        tile = tile._replace(skips=m == 1 or n <= NARROW * vector_length(a.dtype))

    cycles = count * (m * depth / 2 + m + depth) * math.ceil(n / vector_length(a.dtype))
    terms, parts = cut(depth, c.shape[-2] // m, SHARE_UNIT)
    share, stacks = cut(count, plan.task_count(cycles))
    tasks = plan.task_count(cycles) // parts // stacks
    (rows, down), (columns, across) = _cut_result(tile, Size(m, n, depth), tasks)
    z, decay = addend or (c, alpha)
    # Short sums are bound by the pass over C, which may as well be part of a chain.
    by_row = None
    if depth <= SHORT_SUM and c.ndim == 2 and parts == across == 1 and down > 1 and not dotted:
        passes = [(x, max(x.strides[0], 0)) for x in (c, z)]
        by_row = RowByRow(m, [*passes, *((x, 0) for x in (a, b, alpha, decay))], tile.height)
    to = Target(
        matrix(c)._replace(finite=finite_flag(c)),
        alpha,
        (KEPT_Z if keeps_z else SCALED_Z) if addend else NO_Z,
        matrix(z),
        decay,
    )
    operands = Operands(
        Cuts(Size(rows, columns, terms), m if by_row else down, across, parts),
        Size(m, n, depth),
        matrix(a),
        matrix(b)._replace(finite=finite_flag(b)),
        to,
        Stack(count, share, *(strides(x)[0] for x in (a, b, c))),
    )
    kernel: Kernel = (product_kernel, tile, dotted and depth > 2 * LONG_SUM)
    arguments = {}
    if (
        count == 1
        and cycles > WORTH_CHOOSING
        and (limits := dict(_limits(tile, operands.size, a.dtype)))
    ):
        form, samples = flatten({"operands": operands})[0], SAMPLES * vector_length(a.dtype)
        choices = (
            Choice(address_of((sparse_kernel, way), form), int(limit * samples))
            for way, limit in limits.items()
        )
        arguments = {"choices": tuple(choices), "dense": address_of(kernel, form)}
        kernel = (choosing_kernel, tuple(limits))
    plan.call(
        kernel, stacks * parts * down * across, cycles, by_row, operands=operands, **arguments
    )


def _limits(tile: Tile, size: Size, dtype: np.dtype) -> Iterator[tuple[Sparse, float]]:
    """The ways to go row by row, each with the share of numbers not zero below which it wins."""
    lanes, depth = vector_length(dtype), size.depth
    if (
        tile.skips
        or (size.m if tile.across_rows else depth) < lanes
        or tile.dotted
        and depth > LONG_SUM
    ):
        return
    for turned in (False, True) if tile.across_rows and size.m > NARROW * lanes else (False,):
        m, n = (size.n, size.m) if turned else size[:2]
        needed = math.ceil(n / lanes)
        vectors = min((8, 10, 12), key=lambda v: math.ceil(needed / 2 / v) * (v + 1))
        form = Sparse(vectors, tile.across_rows, tile.dotted, turned)
        # In cycles: a term loads its vectors and one number, two loads a cycle.
        panels, stretches = (
            math.ceil(needed / vectors),
            math.ceil(depth / form.depth_block(dtype.itemsize)),
        )
        all_terms = m * depth * panels * (vectors + 1) * 0.6
        ends = m * panels * stretches * (50 if turned else 30)
        lists = m * depth / lanes * (10 if tile.across_rows else 6)
        packing = depth * needed * (6 if tile.dotted else 2)
        dense = size.m * depth * math.ceil(size.n / lanes) * 0.56
        if (limit := (dense - ends - lists - packing) / all_terms) > RARELY_SPARSER:
            yield form, limit
