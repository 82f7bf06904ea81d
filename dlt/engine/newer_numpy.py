"""Theano's Python code, where it leans on what NumPy has since changed."""

import copy
import functools
from importlib import import_module
from typing import Any

import numpy as np

from theano.sandbox import multinomial, rng_mrg
from theano.scalar.basic import Inv, NumpyAutocaster, Scalar
from theano.tensor import Split, TensorType, Tri, extra_ops, raw_random
from theano.tensor.var import _tensor_py_operators

# After their first input, these take counts, sizes or bounds, and do sums with them in Python.
_COUNTING = [
    Split,
    Tri,
    extra_ops.FillDiagonalOffset,
    multinomial.ChoiceFromUniform,
    multinomial.MultinomialFromUniform,
    raw_random.RandomFunction,
]


class _ExactFloat(float):
    """Compares with an array without first being rounded to its precision."""

    def __eq__(self, other: Any) -> bool:
        return float(self) == float(other)

    __hash__ = float.__hash__


def keep_theanos_meaning() -> None:
    """Make these repairs to Theano, which is imported already."""
    # A Python float now takes on the type of a NumPy number beside it. A constant must get
    # the narrowest type in which it stays equal to itself.
    cast = NumpyAutocaster.__call__
    NumpyAutocaster.__call__ = lambda self, x: cast(self, _ExactFloat(x) if type(x) is float else x)
    Inv.impl = lambda self, x: np.float64(1) / x
    for op in _COUNTING:
        op.perform = functools.partialmethod(_with_wide_counts, op.perform)
    # Theano passes its own types and variables where NumPy expects a dtype.
    for kind in (Scalar, TensorType, _tensor_py_operators):
        kind.__numpy_dtype__ = property(lambda self: np.dtype(self.dtype))
    raw_random.copy = copy.deepcopy  # a shallow copy of a RandomState now shares its generator
    vars(import_module("theano.tensor.sort"))["_topk_py_impl"] = _top_k
    rng_mrg.mrg_next_value = functools.partial(_next_mrg_number, rng_mrg.mrg_next_value)


def _top_k(op: Any, x: np.ndarray, k: int, axis: int, index_type: str) -> Any:
    """The `k` greatest values, or the `-k` least, in any order. Theano's indexes with a list."""
    k = int(k)
    if not 0 < abs(k) <= x.shape[axis]:
        raise ValueError(f"topk: kth cannot be {k} on an axis of {x.shape[axis]} values")
    ranks = np.arange(-k, 0) if k > 0 else np.arange(-k)
    places = np.argpartition(x, -k if k > 0 else -k - 1, axis).take(ranks, axis)
    values, indices = np.take_along_axis(x, places, axis), places.astype(index_type)
    if op.return_values and op.return_indices:
        return values, indices
    return values if op.return_values else indices


def _next_mrg_number(original: Any, *states: Any, NORM: Any, mask: int, offset: int) -> Any:
    """The mask now overflows as a Python integer. The rounding is that of Theano's C code."""
    whole = original(*states, 1, np.int64(mask), offset)
    return (np.float64 if type(NORM) is float else np.float32)(whole) * NORM


def _with_wide_counts(op: Any, perform: Any, node: Any, inputs: list[Any], *rest: Any) -> None:
    """A constant below 128 is an int8, and now stays one when a Python integer is added to it."""
    wide = [x.astype("int64") if x.dtype.kind == "i" else x for x in map(np.asarray, inputs[1:])]
    perform(op, node, [inputs[0], *wide], *rest)
