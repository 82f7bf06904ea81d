"""Sums over the steps of a loop's gradient in the order in which they lie in memory.

Theano takes Σ hₜᵀgₜ as one product of two histories, last step first. A history that runs
backwards could only be flattened by a copy.
"""

import numpy as np

from dlt.engine.device import Tensor
from dlt.kernels.plan import CallPlan, emits
from dlt.kernels.product import is_product
from dlt.kernels.views import new_shape, reshaped

import theano
import theano.tensor as T


class Flattened(theano.Op):
    """Two operands of three axes, reshaped for their product. Its terms may change places."""

    __props__ = ()
    label = "Reshape"

    def make_node(self, a: Tensor, a_shape: Tensor, b: Tensor, b_shape: Tensor) -> theano.Apply:
        matrices = [T.matrix(dtype=x.dtype) for x in (a, b)]
        return theano.Apply(self, [a, a_shape, b, b_shape], matrices)


def _flattens(variable: Tensor) -> bool:
    node = variable.owner
    reshapes = node and isinstance(node.op, T.Reshape) and len(variable.clients) == 1
    return bool(reshapes) and (node.inputs[0].ndim, variable.ndim) == (3, 2)


def flatten_together(node: theano.Apply) -> list[Tensor] | None:
    if not (is_product(node) and all(map(_flattens, node.inputs))):
        return None
    return [T.dot(*Flattened()(*(x for matrix in node.inputs for x in matrix.owner.inputs)))]


@emits(Flattened)
def _emit(plan: CallPlan, node: theano.Apply, *operands: np.ndarray) -> list[np.ndarray]:
    a, a_shape, b, b_shape = operands
    (m, depth), (terms, n) = new_shape(a.shape, a_shape, 2), new_shape(b.shape, b_shape, 2)
    if a.shape == (m, *b.shape[:2]) and b.shape[2] == n and b.strides[0] < 0:
        a, b = a[:, ::-1], b[::-1]
    return [reshaped(plan, a, (m, depth)), reshaped(plan, b, (terms, n))]
