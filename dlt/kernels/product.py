"""Matrix products, with the sums and scalings around them folded in."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import filterfalse
from typing import Any

import numpy as np

from dlt.engine.device import Tensor
from dlt.kernels.cores import thread_count
from dlt.kernels.formula import apply_steps, copy, stretched, with_contiguous_rows
from dlt.kernels.formula_kernel import Step
from dlt.kernels.llvm import AVX512
from dlt.kernels.plan import (
    WORTH_SHARING,
    CallPlan,
    RowByRow,
    Unsupported,
    buffer_of,
    cut,
    emits,
    finite_flag,
    identity,
    is_contiguous,
    strides,
)
from dlt.kernels.product_kernels import (
    LONG_SUM,
    SHORT_SUM,
    Cuts,
    Matrix,
    Size,
    Stack,
    Target,
    Tile,
    product_kernel,
)
from dlt.kernels.simd import REGISTERS, vector_length

import theano
import theano.tensor as T
from theano import scalar

FEWEST_PACKED = 120  # rows or columns that repay a task for packing all of the other operand
LARGE_B = 2**17  # numbers; no thread can keep more in its own cache
SHARE_UNIT = 12  # fits the tiles of all the products that a weight matrix takes part in

Term = tuple[Tensor, tuple[Tensor, ...]]  # a tensor, and the scalars that multiply it


class Product(theano.Op):
    """alpha · AB, or with two more inputs, Z + (alpha · AB + decay · Z)."""

    __props__ = ("result",)
    label = "matrix product"

    def __init__(self, result: Any) -> None:
        self.result = result

    def make_node(self, *alpha_a_b_z_decay: Tensor) -> theano.Apply:
        return theano.Apply(self, alpha_a_b_z_decay, [self.result()])


def is_product(node: theano.Apply | None) -> bool:
    return node is not None and type(node.op) is T.Dot and node.outputs[0].dtype in T.float_dtypes


def terms(variable: Tensor, root: Tensor, factors: tuple[Tensor, ...] = ()) -> Iterator[Term]:
    """`variable` as a sum of scaled tensors. What is needed elsewhere is not taken apart."""
    node, minus = variable.owner, T.constant(-1, dtype=root.dtype)
    private = variable is root or len(variable.clients) == 1
    opens = private and variable.type == root.type and node and isinstance(node.op, T.Elemwise)
    operation = node.op.scalar_op if opens else None
    tensors = [x for x in node.inputs if not all(x.broadcastable)] if opens else []
    if isinstance(operation, scalar.Add | scalar.Sub | scalar.Neg):
        for operand in node.inputs[:-1]:
            yield from terms(operand, root, factors)
        sign = () if isinstance(operation, scalar.Add) else (minus,)
        yield from terms(node.inputs[-1], root, factors + sign)
    elif isinstance(operation, scalar.Mul) and len(tensors) == 1:
        scalars = tuple(x.dimshuffle() for x in node.inputs if all(x.broadcastable))
        yield from terms(tensors[0], root, factors + scalars)
    else:
        yield variable, factors


def _stacked(products: list[tuple[Tensor, ...]]) -> list[tuple[Tensor, ...]]:
    """XᵀG + YᵀH, the gradient of weights that are used twice, is [X; Y]ᵀ[G; H]: one pass."""

    def is_gradient(product: tuple[Tensor, ...]) -> bool:
        _, a, b = product
        return b.ndim == 2 and getattr(a.owner and a.owner.op, "new_order", None) == (1, 0)

    gradients = list(filter(is_gradient, products))
    if len(gradients) < 2:
        return products
    x = T.concatenate([a.owner.inputs[0] for _, a, _ in gradients])
    g = T.concatenate([alpha * b for alpha, _, b in gradients])
    return [*filterfalse(is_gradient, products), (T.constant(1, dtype=g.dtype), x.T, g)]


def fold(node: theano.Apply) -> Tensor | None:
    """Restate a sum that holds products as a chain of `Product`s.

    So W − rate · (XᵀG + 2λW) becomes one pass over W, and the gradient is never stored.
    """
    root = node.outputs[0]
    if root.dtype not in ("float32", "float64"):
        return None

    def scale(*products: tuple[Tensor, ...]) -> Tensor:
        zero, one = (T.constant(number, dtype=root.dtype) for number in (0, 1))
        floats = [[T.cast(factor, root.dtype) for factor in factors] for factors in products]
        total = [T.mul(*factors) if factors else one for factors in floats] or [zero]
        return T.cast(total[0] if len(total) == 1 else T.add(*total), root.dtype)

    products, others = [], defaultdict(list)
    for tensor, factors in terms(root, root):
        private = tensor is root or len(tensor.clients) == 1
        if is_product(tensor.owner) and tensor.type == root.type and private:
            products.append((scale(factors), *(x.astype(root.dtype) for x in tensor.owner.inputs)))
        else:
            others[tensor].append(factors)
    if not products:
        return None

    addend: tuple[Tensor, ...] = ()
    if len(others) == 1 and () in (scalings := next(iter(others.values()))):
        scalings.remove(())
        addend = (next(iter(others)).astype(root.dtype), scale(*scalings))
    elif others:
        total = T.add(*(tensor * scale(*scalings) for tensor, scalings in others.items()))
        addend = (total.astype(root.dtype), scale())
    for product in _stacked(products):
        addend = (Product(root.type)(*product, *addend), scale())
    return addend[0]


def tile_for(
    m: int, n: int, dtype: Any, across_rows: bool = False, tallest: int = 10, widest: int = 256
) -> Tile:
    """The sums to hold in registers, for a result of shape (m, n)."""
    lanes = vector_length(dtype)
    most = min(widest // lanes, REGISTERS // (2 if m == 1 else 8))
    vectors = min(most, 1 << (math.ceil(n / lanes) - 1).bit_length())
    # Going across rows, LLVM's scheduler loads a column of A at once, and needs registers for it.
    tallest = min(tallest, (5 if across_rows and AVX512 else 6) * REGISTERS // 8 // vectors)
    # A little shorter, if that wastes fewer rows.
    heights = [tallest, tallest - 1, *[4] * (m <= 16 and tallest == 6)]
    height = 1 if m == 1 else min(heights, key=lambda h: math.ceil(m / h) * (h + 0.5))
    width = vectors * lanes
    return Tile(height, width, across_rows, edge=math.ceil(n % width / lanes), only_edge=n < width)


@emits(Product)
def _emit(
    plan: CallPlan,
    node: theano.Apply,
    alpha: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    *addend: Any,
) -> list[np.ndarray]:
    shape = a.shape[:-1] + b.shape[1:]
    if a.shape[-1] != b.shape[0] or not a.size or not b.size:
        raise Unsupported
    z = [stretched(node.inputs[3], addend[0], shape)] if addend else []
    out = plan.in_place(shape, z, [a, b])
    out = plan.empty(shape, a.dtype) if out is None else out

    if b.ndim == 1:
        a, b = b, a.T if a.ndim == 2 else a[:, None]  # a vector of results is always a row
    a, c, *z = np.atleast_2d(a, out, *z)
    a, b = (x if is_contiguous(x, 0) or is_contiguous(x, 1) else copy(plan, x) for x in (a, b))
    if plan.alone or not _is_halved(a, b):
        _multiply(plan, alpha, a, b, c, *(with_contiguous_rows(plan, x) for x in z), *addend[1:])
        return [out]

    if -b.shape[1] % vector_length(a.dtype) > b.shape[1] / 3 and not is_contiguous(a, 1):
        # A narrow result would leave lanes idle, and adding the halves turns it back for free.
        a, b, c, z = b.T, a.T, c.T, [x.T for x in z]
    halves = plan.empty((2 * len(c), c.shape[1]), c.dtype)
    _multiply(plan, alpha, a, b, halves)
    inputs, operations = [*np.split(halves, 2), *z], [("Add", (0, 1))]
    if addend and (buffer_of(addend[1]) or addend[1]):  # a decay that may not be zero
        inputs.append(np.broadcast_to(addend[1], c.shape))
        operations += [("Mul", (2, 3)), ("Add", (4, 5)), ("Add", (2, 6))]
    elif addend:
        operations.append(("Add", (2, 3)))
    apply_steps(plan, tuple(Step(name, c.dtype.name, xs) for name, xs in operations), c, inputs)
    return [out]


def _is_dotted(a: np.ndarray, b: np.ndarray) -> bool:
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


def _is_halved(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether to cut the sums in two, so that each thread keeps to its half of a large operand.

    The shapes alone decide, not the number of threads, because it affects the rounding.
    """
    (m, depth), n = a.shape, b.shape[1]
    small_result = depth >= max(64, 8 * min(m, n)) and m * n * depth >= 16 * WORTH_SHARING
    return small_result and (n > m or not is_contiguous(a, 1)) and not _is_dotted(a, b)


def _is_batched_float(node: theano.Apply, static: set[Any]) -> bool:
    return (
        len({v.dtype for v in (*node.inputs, *node.outputs)}) == 1
        and "float" in node.outputs[0].dtype
    )


@emits(T.blas.BatchedDot, applies=_is_batched_float)
def _batched(plan: CallPlan, node: theano.Apply, a: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
    if (len(a), a.shape[-1]) != b.shape[:2] or not a.size or not b.size:
        raise Unsupported
    out = plan.empty(a.shape[:-1] + b.shape[2:], a.dtype)
    if b.ndim == 2:
        a, b = b, a.transpose(0, 2, 1) if a.ndim == 3 else a[:, :, None]
    a = a if a.ndim == 3 else a[:, None]
    a, b = (x if is_contiguous(x, 1) or is_contiguous(x, 2) else copy(plan, x) for x in (a, b))
    c = out[(slice(None), *[None] * (3 - out.ndim))]
    _multiply(plan, np.ones((), a.dtype), a, b, c)
    return [out]


def product_of(plan: CallPlan, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """AB for two matrices, in C order without padding."""
    out = plan.empty((len(a), b.shape[1]), a.dtype, padded=False)
    _multiply(plan, np.ones((), a.dtype), a, b, out)
    return out


def matrix(array: np.ndarray) -> Matrix:
    return Matrix(array, strides(array)[-2], strides(array)[-1])


def _cut_result(tile: Tile, size: Size, tasks: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """The cuts of its rows and of its columns. Only the last task may end on the tile's edge."""
    m, n, depth = size
    few_rows = m < min(n, 2 * FEWEST_PACKED if tile.packs and depth * n > LARGE_B else 64)
    if tile.packs:
        turns = (n if few_rows else m) // (FEWEST_PACKED * thread_count())
        tasks = min(tasks, thread_count() * max(1, turns))
    unit = SHARE_UNIT if tile.dotted else max(tile.width, 128 if m < 64 else 1)
    return cut(m, 1 if few_rows else tasks, tile.height), cut(n, tasks if few_rows else 1, unit)


def _multiply(
    plan: CallPlan,
    alpha: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    c: np.ndarray,
    *addend: np.ndarray,
) -> None:
    """Add the call, for matrices or stacks of them.

    If `c` has twice the rows of `a`, each half of it gets half of the sums.
    """
    (m, depth), n, count = a.shape[-2:], b.shape[-1], math.prod(a.shape[:-2])
    if dotted := c.shape[-2] == m and _is_dotted(a, b):
        a = with_contiguous_rows(plan, a)
        height = 1 if m == 1 else 5 if AVX512 else 3 if m > 4 else 2
        tile = Tile(height, 8 if m == 1 else 4, dotted=True)
    else:
        if _crowds_the_cache(a, b) or not is_contiguous(b, -1):
            b = _shared_copy(plan, b)
        tile = tile_for(m, n, a.dtype, across_rows=not is_contiguous(a, -1))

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
    plan.call(
        (product_kernel, tile, dotted and depth > 2 * LONG_SUM),
        stacks * parts * down * across,
        cycles,
        by_row,
        cuts=Cuts(Size(rows, columns, terms), m if by_row else down, across, parts),
        size=Size(m, n, depth),
        a=matrix(a),
        b=matrix(b)._replace(finite=() if dotted else finite_flag(b)),
        to=Target(
            matrix(c)._replace(finite=finite_flag(c)), alpha, int(bool(addend)), matrix(z), decay
        ),
        stack=Stack(count, share, *(strides(x)[0] for x in (a, b, c))),
    )
