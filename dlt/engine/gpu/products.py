"""Small matrix products, spread over the whole GPU.

A minibatch's product has too few results to occupy a GPU, and each is a long sum. So the sum is
cut into parts, which cuBLAS computes side by side, and the next elementwise kernel adds them up.
"""

import functools
import math
from typing import Any

import numpy as np

from dlt.engine.gpu.libgpuarray import strided
from dlt.engine.gpu.parts import ElementwiseOnParts, SumOfParts

import pygpu.blas
import theano
from theano.gof import local_optimizer
from theano.gpuarray.blas import GpuDot22
from theano.gpuarray.elemwise import GpuElemwise

MOST_PARTS = 20
SHORTEST_PART, LONGEST_PART = 24, 128  # cuBLAS does better with a longer sum by itself
MOST_RESULTS = 2**18  # in all the parts together; this many keep a large GPU busy
FEW_RESULTS = 2**12
MOST_INPUTS = 64  # of a kernel, with every part counted


class ProductParts(theano.Op):
    """(parts, rows, columns), whose sum over the first axis is the product of two matrices."""

    __props__ = ()

    def make_node(self, x: Any, y: Any) -> Any:
        parts = x.type.clone(broadcastable=(False, x.broadcastable[0], y.broadcastable[1]))()
        return theano.Apply(self, [x, y], [parts])

    def perform(self, node: Any, inputs: list[Any], outputs: list[Any]) -> None:
        x, y = inputs
        (rows, length), (y_length, columns) = x.shape, y.shape
        if length != y_length:
            raise ValueError(f"Shape mismatch: cannot multiply {x.shape} by {y.shape}.")
        if x.size and y.size:
            outputs[0][0] = _multiply(x, y)
        else:
            outputs[0][0] = pygpu.zeros((1, rows, columns), x.dtype, context=x.context)


def _multiply(x: Any, y: Any) -> Any:
    (rows, length), columns = x.shape, y.shape[1]
    count = count_parts(length, rows * columns)
    x, y = _in_parts(_dense(x).T, count).transpose(0, 2, 1), _in_parts(_dense(y), count)
    parts = pygpu.empty((count, rows, columns), x.dtype, context=x.context)
    parts = pygpu.blas.gemmBatch_3d(1, x, y, 0, parts, overwrite_c=True)
    if count <= MOST_PARTS:
        return parts
    fewer = _multiply(_ones(x.context, x.dtype)[:, :count], parts.reshape((count, rows * columns)))
    return fewer.reshape((len(fewer), rows, columns))


def count_parts(length: int, results: int) -> int:
    """Into how many equal parts to cut sums of `length` terms. It depends on shapes alone."""
    few_and_long = results <= FEW_RESULTS and length > MOST_PARTS * LONGEST_PART
    if (
        few_and_long
    ):  # as a first layer's filters' gradient is. These parts are added in two rounds.
        counts = range(MOST_PARTS * 2, min(MOST_PARTS**2, length // SHORTEST_PART) + 1)
    else:
        most = min(MOST_PARTS, length // SHORTEST_PART, MOST_RESULTS // results)
        counts = range(math.ceil(length / LONGEST_PART), most + 1)
    return max((count for count in counts if length % count == 0), default=1)


@functools.cache
def _ones(context: Any, dtype: np.dtype) -> Any:
    return pygpu.array(np.ones((1, MOST_PARTS**2), dtype), context=context)


def _dense(matrix: Any) -> Any:
    return matrix if matrix.flags.forc else matrix.copy()


def _in_parts(matrix: Any, count: int) -> Any:
    (rows, columns), (down, across) = matrix.shape, matrix.strides
    return strided(matrix, (count, rows // count, columns), (rows // count * down, down, across))


@local_optimizer([GpuDot22])
def multiply_in_parts(node: Any) -> list[Any] | None:
    if not isinstance(node.op, GpuDot22) or node.outputs[0].dtype == "float16":
        return None
    return [SumOfParts()(ProductParts()(*node.inputs))]


@local_optimizer([GpuElemwise])
def add_parts_while_reading(node: Any) -> list[Any] | None:
    """This saves a kernel, if nothing but elementwise kernels reads the product."""
    if not isinstance(node.op, GpuElemwise):
        return None
    products = [x for x in node.inputs if _is_read_elementwise(x)]
    if not products or len(node.inputs) + MOST_PARTS * len(products) > MOST_INPUTS:
        return None
    if any(node.inputs[i] in products for i in node.op.inplace_pattern.values()):
        node = GpuElemwise(node.op.scalar_op).make_node(*node.inputs)
    return [
        ElementwiseOnParts(node)(*(x.owner.inputs[0] if x in products else x for x in node.inputs))
    ]


def _is_read_elementwise(x: Any) -> bool:
    readers = [getattr(reader, "op", None) for reader, _ in x.clients]
    is_product = x.owner and isinstance(x.owner.op, SumOfParts)
    return is_product and all(isinstance(op, GpuElemwise) for op in readers)
