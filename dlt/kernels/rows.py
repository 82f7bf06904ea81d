"""Finds out whether a step treats the rows of a minibatch apart, so that threads can share them."""

from collections.abc import Sequence

from dlt.engine.device import Tensor
from dlt.kernels.formula import Formula
from dlt.kernels.product import Product
from dlt.kernels.rewrites import KernelGraph

import theano
import theano.tensor as T
from theano.compile.ops import Shape_i, ViewOp


def _with_rows(node: theano.Apply, operands: Sequence[Tensor]) -> list[Tensor]:
    ndim = max(x.ndim for x in (*operands, *node.outputs))
    return [x for x in operands if x.ndim == ndim and not x.broadcastable[0]]


def _operands_by_row(node: theano.Apply) -> list[Tensor] | None:
    """The operands of which some rows give the same rows of the result, if that is how it works.

    Among them may be a number of rows.
    """
    op, inputs = node.op, node.inputs
    if isinstance(op, Shape_i):
        return inputs if op.i == 0 else None
    if not getattr(node.outputs[0], "ndim", 0) or node.outputs[0].broadcastable[0]:
        return None
    if isinstance(op, ViewOp) or isinstance(op, Formula) and 0 not in op.axes:
        return _with_rows(node, inputs)
    if type(op) is Product and inputs[1].ndim == 2:
        return [inputs[1], *_with_rows(node, inputs[3:4])]
    if isinstance(op, T.DimShuffle) and op.new_order[0] == 0:
        return inputs
    if isinstance(op, T.Alloc):
        return [inputs[1], *_with_rows(node, inputs[:1])]
    if isinstance(op, T.Subtensor | T.IncSubtensor) and [*op.idx_list[:1]] == [slice(None)]:
        only_slices = all(isinstance(entry, slice) for entry in op.idx_list)
        arrays = inputs[: 1 + isinstance(op, T.IncSubtensor)]
        return _with_rows(node, arrays) if only_slices else None
    if isinstance(op, T.Join) and getattr(inputs[0], "data", 0) > 0:
        return inputs[1:]
    if isinstance(op, T.Split) and getattr(inputs[1], "data", 0) > 0:
        return inputs[:1]
    return None


def sources_by_row(graph: KernelGraph) -> tuple[set[Tensor], set[Tensor]] | None:
    """The sources that give some rows of the outputs from the same rows, and those needed whole."""
    if graph.fallible:
        return None
    by_row, whole = set(graph.outputs), set()
    for node in reversed(graph.nodes):
        if by_row.intersection(node.outputs):
            if (operands := _operands_by_row(node)) is None:
                return None
            by_row.update(operands)
            others = list(node.inputs)
            for operand in operands:
                others.remove(operand)  # only once: in x·x it is needed whole as well
            whole.update(others)
        elif not (isinstance(node.op, Shape_i) and node.op.i > 0):
            whole.update(node.inputs)
    if by_row & whole or any(isinstance(variable, theano.Constant) for variable in by_row):
        return None
    return by_row.intersection(graph.sources), whole.intersection(graph.sources)
