"""Matrix products, with the sums and scalings around them folded in."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import filterfalse
from typing import Any

import numpy as np

from dlt.engine.device import Tensor
from dlt.kernels.formula import apply_steps, copy, stretched, with_contiguous_rows
from dlt.kernels.formula_kernel import Step
from dlt.kernels.layout import has_good_rows
from dlt.kernels.plan import WORTH_SHARING, CallPlan, Unsupported, buffer_of, emits, is_contiguous
from dlt.kernels.product_plan import is_dotted, multiply
from dlt.kernels.simd import vector_length
from dlt.kernels.views import new_shape, reshaped

import theano
import theano.tensor as T
from theano import scalar

Term = tuple[Tensor, tuple[Tensor, ...]]  # a tensor, and the scalars that multiply it


class Product(theano.Op):
    """alpha · AB. With two more inputs, alpha · AB + decay · Z, and Z itself if it `keeps_z`."""

    __props__ = ("result", "keeps_z")
    label = "matrix product"

    def __init__(self, result: Any, keeps_z: bool) -> None:
        self.result, self.keeps_z = result, keeps_z

    def make_node(self, *alpha_a_b_z_decay: Tensor) -> theano.Apply:
        return theano.Apply(self, alpha_a_b_z_decay, [self.result()])


class ReshapedProduct(Product):
    """The same, with AB in the shape that comes last. Theano's `dot` of tensors ends so."""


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
        _, a, b, *shape = product
        transposed = getattr(a.owner and a.owner.op, "new_order", None) == (1, 0)
        return transposed and b.ndim == 2 and not shape

    gradients = list(filter(is_gradient, products))
    if len(gradients) < 2:
        return products
    x = T.concatenate([a.owner.inputs[0] for _, a, _ in gradients])
    g = T.concatenate([alpha * b for alpha, _, b in gradients])
    return [*filterfalse(is_gradient, products), (T.constant(1, dtype=g.dtype), x.T, g)]


def _factors_of(term: Tensor, root: Tensor) -> list[Tensor]:
    """A, B and any new shape, if `term` is a product that only `root` needs."""
    if term.type != root.type or (term is not root and len(term.clients) > 1):
        return []
    shape = []
    if term is not root and isinstance(getattr(term.owner, "op", None), T.Reshape):
        term, *shape = term.owner.inputs
    if not is_product(term.owner) or (shape and len(term.clients) > 1):
        return []
    return [*(x.astype(root.dtype) for x in term.owner.inputs), *shape]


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
        if operands := _factors_of(tensor, root):
            products.append((scale(factors), *operands))
        else:
            others[tensor].append(factors)
    if not products:
        return None

    addend: tuple[Tensor, ...] = ()
    keeps_z = True
    if len(others) == 1:
        ((z, scalings),) = others.items()
        if keeps_z := () in scalings:
            scalings.remove(())
        addend = (z.astype(root.dtype), scale(*scalings))
    elif others:
        total = T.add(*(tensor * scale(*scalings) for tensor, scalings in others.items()))
        addend = (total.astype(root.dtype), scale())
    for alpha, a, b, *shape in _stacked(products):
        op = (ReshapedProduct if shape else Product)(root.type, keeps_z)
        addend, keeps_z = (op(alpha, a, b, *addend, *shape), scale()), True
    return addend[0]


@emits(Product, ReshapedProduct)
def _emit(
    plan: CallPlan,
    node: theano.Apply,
    alpha: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    *addend: Any,
) -> list[np.ndarray]:
    shape = final = a.shape[:-1] + b.shape[1:]
    if a.shape[-1] != b.shape[0] or not a.size or not b.size:
        raise Unsupported
    if isinstance(node.op, ReshapedProduct):
        addend, final = addend[:-1], new_shape(shape, addend[-1], node.outputs[0].ndim)
    z = [reshaped(plan, stretched(node.inputs[3], x, final), shape) for x in addend[:1]]
    out = plan.in_place(shape, z, [a, b])
    if out is None and not (z or plan.alone) and _is_better_turned(a, b):
        out = _product(plan, alpha, b.T, a.T, plan.empty(shape[::-1], a.dtype)).T
    else:
        out = _room_for(plan, shape, z, [a, b]) if out is None else out
        _product(plan, alpha, a, b, out, *z, *addend[1:], keeps_z=node.op.keeps_z)
    return [reshaped(plan, out, final)]


def _room_for(
    plan: CallPlan, shape: tuple[int, ...], z: list[np.ndarray], factors: list[np.ndarray]
) -> np.ndarray:
    """Z, if it is done with: it has to be read anyway."""
    if z and len(shape) == 2 and has_good_rows(z[0]) and plan.may_overwrite(z[0], factors):
        return z[0]
    return plan.empty(shape, factors[0].dtype)


def _is_better_turned(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether to leave the result by columns, as B is: so `tensordot` keeps channels last."""
    by_columns = a.ndim == b.ndim == 2 and not is_contiguous(b, 1)
    return by_columns and b.shape[1] >= 64 * len(a) and len(b) < 256 and len(a) <= 2 * len(b)


def _product(
    plan: CallPlan,
    alpha: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    out: np.ndarray,
    *addend: Any,
    keeps_z: bool = True,
) -> np.ndarray:
    """Fill `out` as `Product` would, and return it."""
    if b.ndim == 1:
        a, b = b, a.T if a.ndim == 2 else a[:, None]  # a vector of results is always a row
    a, c, *z = np.atleast_2d(a, out, *addend[:1])
    a, b = (x if is_contiguous(x, 0) or is_contiguous(x, 1) else copy(plan, x) for x in (a, b))
    if plan.alone or not _is_halved(a, b):
        rows = [with_contiguous_rows(plan, x) for x in z]
        multiply(plan, alpha, a, b, c, *rows, *addend[1:], keeps_z=keeps_z)
        return out

    if -b.shape[1] % vector_length(a.dtype) > b.shape[1] / 3 and not is_contiguous(a, 1):
        # A narrow result would leave lanes idle, and adding the halves turns it back for free.
        a, b, c, z = b.T, a.T, c.T, [x.T for x in z]
    halves = plan.empty((2 * len(c), c.shape[1]), c.dtype)
    multiply(plan, alpha, a, b, halves)
    inputs, operations = [*np.split(halves, 2), *z], [("Add", (0, 1))]
    if addend and (buffer_of(addend[1]) or addend[1] or not keeps_z):  # Z may be scaled
        inputs.append(np.broadcast_to(addend[1], c.shape))
        operations += [("Mul", (2, 3)), ("Add", (4, 5)), *[("Add", (2, 6))] * keeps_z]
    elif addend:
        operations.append(("Add", (2, 3)))
    apply_steps(plan, tuple(Step(name, c.dtype.name, xs) for name, xs in operations), c, inputs)
    return out


def _is_halved(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether to cut the sums in two, so that each thread keeps to its half of a large operand.

    The shapes alone decide, not the number of threads, because it affects the rounding.
    """
    (m, depth), n = a.shape, b.shape[1]
    small_result = (
        depth >= max(64, (3 if is_contiguous(a, 1) else 8) * min(m, n))
        and m * n * depth >= 16 * WORTH_SHARING
    )
    return small_result and (n > m or not is_contiguous(a, 1)) and not is_dotted(a, b)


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
    multiply(plan, np.ones((), a.dtype), a, b, c)
    return [out]
