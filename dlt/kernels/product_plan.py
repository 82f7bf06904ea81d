"""Plans a matrix product: its kernel, its tile and its tasks."""

import math
from typing import Any

import numpy as np

from dlt.kernels.cores import thread_count
from dlt.kernels.fetching import runs
from dlt.kernels.formula import copy, with_contiguous_rows
from dlt.kernels.native import Arguments, Kernel
from dlt.kernels.outer_product import outer_product_kernel
from dlt.kernels.plan import (
    CallPlan,
    Pass,
    RowByRow,
    cut,
    finite_flag,
    identity,
    is_contiguous,
    strides,
)
from dlt.kernels.processor import CPU
from dlt.kernels.product_kernels import LONG_SUM, SHORT_SUM, product_kernel
from dlt.kernels.simd import vector_length
from dlt.kernels.sparse_choice import NARROW, with_choices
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
FEW_TERMS, FEW_ROWS = 8, 24
HUGE_B, LONG_ROW = 2**20, 256  # numbers; the processor does not see such rows coming
WORTH_CHOOSING, WORTH_STRETCHING = 5000, 500_000  # cycles


def tile_for(
    m: int, n: int, dtype: Any, across_rows: bool = False, tallest: int = 10, widest: int = 256
) -> Tile:
    """The sums to hold in registers, for a result of shape (m, n)."""
    lanes = vector_length(dtype)
    most = min(widest // lanes, CPU.registers // (2 if m == 1 else 8))
    vectors = min(most, 1 << (math.ceil(n / lanes) - 1).bit_length())
    tallest = min(tallest, 6 * CPU.registers // 8 // vectors)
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


def _leaves_lanes_idle(a: np.ndarray, b: np.ndarray) -> bool:
    """A few columns, such as ten classes, do better as dot products, which fill their vectors."""
    (m, depth), n = a.shape[-2:], b.shape[-1]
    idle = n < 16 and -n % vector_length(a.dtype) > n / 3
    return idle and a.ndim == 2 and m >= 16 and depth >= 192 and is_contiguous(a, 1)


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


def _cuts(tile: Tile, size: Size, tasks: int, parts: int) -> Cuts:
    """Into about that many `tasks`. Only the last piece may end on the tile's edge."""
    (m, n, depth), tasks = size, tasks // parts
    costly_b = tile.packs or depth * n > LARGE_B  # for each task to read
    few_rows = m < min(n, FEWEST_PACKED if depth * n > LARGE_B else 64)
    if costly_b:
        turns = (n if few_rows else m) // (FEWEST_PACKED * thread_count())
        tasks = min(tasks, thread_count() * max(1, turns))
    length, unit = (n, SHARE_UNIT if tile.dotted else tile.width) if few_rows else (m, tile.height)
    long_runs = few_rows and m < 64 and not tile.dotted
    share, pieces = cut(length, tasks, max(unit, 128 * long_runs))
    terms, parts = cut(depth, parts, SHARE_UNIT)
    return Cuts(share, unit, int(few_rows), pieces, parts, terms)


def _tiled(
    plan: CallPlan, a: np.ndarray, b: np.ndarray, halved: bool
) -> tuple[Tile, np.ndarray, np.ndarray]:
    """The tile, and the operands laid out for it."""
    m, n = a.shape[-2], b.shape[-1]
    if not (halved or plan.alone) and _leaves_lanes_idle(a, b):
        width = math.ceil(n / (panels := math.ceil(n / 5)))
        height = 4 * CPU.dotted_rows // max(width, 4)
        tile = Tile(height, width, dotted=True, rows_ahead=math.ceil(height / panels))
        return tile, a, b if is_contiguous(b, 0) else _shared_copy(plan, b.T).T
    if not halved and is_dotted(a, b):
        height = 1 if m == 1 else 2 if m <= 4 and CPU.packs else CPU.dotted_rows
        return Tile(height, 8 if m == 1 else 4, dotted=True), with_contiguous_rows(plan, a), b
    streams = m > FEW_ROWS and b.shape[-2] * n > HUGE_B and n >= LONG_ROW
    if (_crowds_the_cache(a, b) and not streams) or not is_contiguous(b, -1):
        b = _shared_copy(plan, b)
    tile = tile_for(m, n, a.dtype, across_rows=not is_contiguous(a, -1))
    # Going row by row would not repay a single row or a narrow result.
    slight = m == 1 or n <= NARROW * vector_length(a.dtype)
    return tile._replace(skips=CPU.tiles_skip or slight, streams=streams), a, b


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
    tile, a, b = _tiled(plan, a, b, halved=c.shape[-2] > m)
    cycles = count * (m * depth / 2 + m * 2 + depth) * math.ceil(n / vector_length(a.dtype))
    share, stacks = cut(count, plan.task_count(cycles))
    cuts = _cuts(tile, Size(m, n, depth), plan.task_count(cycles) // stacks, c.shape[-2] // m)
    z, decay = addend or (c, alpha)
    # Short sums are bound by the pass over C, which may as well be part of a chain.
    in_rows = c.ndim == 2 and cuts.parts == 1 and not cuts.by_columns and cuts.pieces > 1
    by_row = None
    if depth <= SHORT_SUM and in_rows and not tile.dotted:
        passes = [Pass(x, max(x.strides[0], 0)) for x in (c, z)]
        by_row = RowByRow(m, [*passes, *map(Pass, (a, b, alpha, decay))], tile.height)
    has_z = (KEPT_Z if keeps_z else SCALED_Z) if addend else NO_Z
    operands = Operands(
        cuts._replace(unit=1, pieces=m) if by_row else cuts,
        Size(m, n, depth),
        matrix(a),
        matrix(b)._replace(finite=finite_flag(b)),
        Target(matrix(c)._replace(finite=finite_flag(c)), alpha, has_z, matrix(z), decay),
        Stack(count, share, *(strides(x)[0] for x in (a, b, c))),
    )
    kernel: Kernel = (product_kernel, tile, tile.dotted and depth > 2 * LONG_SUM)
    further: Arguments = {}
    if depth < FEW_TERMS:
        kernel = (outer_product_kernel, Tile(1, 1, tile.across_rows), depth)
    elif count == 1 and cycles > WORTH_CHOOSING and not plan.alone:
        kernel, further = with_choices(kernel, tile, operands)
    elif plan.upcoming and not tile.dotted:
        turns = (
            math.ceil(m / tile.height)
            * math.ceil(n / tile.width)
            * math.ceil(depth / tile.depth_block)
        )
        further, plan.upcoming = {"upcoming": runs(plan.upcoming, turns)}, []
    tasks = stacks * cuts.parts * cuts.pieces
    plan.call(kernel, tasks, cycles, by_row, operands=operands, **further)
    # With few rows or terms, it matters more that each thread keeps to the weights in its cache.
    if count == 1 and cycles > WORTH_STRETCHING and min(m, n, depth) >= SHORT_SUM and not by_row:
        plan.stretch_last_call()
