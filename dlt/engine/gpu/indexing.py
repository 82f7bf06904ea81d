"""Indexing with arrays, as in `p[arange(n), y]` or `W[words]`, without a visit to the host.

Theano's GPU kernels take rows of a matrix, or add to them, by one vector. So make it that.
"""

import math
from typing import Any

import theano.tensor as T
from theano.gof import local_optimizer
from theano.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedIncSubtensor1,
    AdvancedSubtensor,
    advanced_subtensor1,
)


@local_optimizer([AdvancedSubtensor])
def take_rows(node: Any) -> list[Any] | None:
    if not (isinstance(node.op, AdvancedSubtensor) and _are_arrays(node.inputs[1:])):
        return None
    x, *indices = node.inputs
    matrix, rows, shape = _as_rows(x, indices)
    result = advanced_subtensor1(matrix, rows).reshape(shape)
    return [T.patternbroadcast(result, node.outputs[0].broadcastable)]


@local_optimizer([AdvancedIncSubtensor, AdvancedIncSubtensor1])
def change_rows(node: Any) -> list[Any] | None:
    if not isinstance(node.op, AdvancedIncSubtensor | AdvancedIncSubtensor1):
        return None
    x, values, *indices = node.inputs
    suits_theano = isinstance(node.op, AdvancedIncSubtensor1) and x.ndim == values.ndim == 2
    if suits_theano or not _are_arrays(indices):
        return None
    matrix, rows, shape = _as_rows(x, indices)
    values = T.alloc(values.astype(x.dtype), *shape).reshape((rows.shape[0], matrix.shape[1]))
    change = AdvancedIncSubtensor1(set_instead_of_inc=node.op.set_instead_of_inc)
    result = change(matrix, values, rows).reshape(x.shape, x.ndim)
    return [T.patternbroadcast(result, node.outputs[0].broadcastable)]


def _are_arrays(indices: list[Any]) -> bool:
    integers = all(getattr(index, "dtype", None) in T.integer_dtypes for index in indices)
    return integers and any(index.ndim for index in indices)


def _as_rows(x: Any, indices: list[Any]) -> tuple[Any, Any, list[Any]]:
    """`x` as a matrix, the rows that `indices` pick, and the shape of `x[indices]`."""
    sizes = [x.shape[axis] for axis in range(x.ndim)]
    indexed, rest = sizes[: len(indices)], sizes[len(indices) :]
    rows = indices[0].astype("int64")
    for index, size in zip(indices[1:], indexed[1:], strict=True):
        # An index past the end of its own axis must not land in the next row.
        in_range = (index >= -size) & (index < size)
        rows = T.switch(in_range, rows * size + index % T.maximum(size, 1), math.prod(indexed))
    matrix = x.reshape((math.prod(indexed), math.prod(rest)))
    return matrix, rows.flatten(), [*(rows.shape[axis] for axis in range(rows.ndim)), *rest]
