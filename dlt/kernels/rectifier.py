"""Moves `relu` behind the max-pooling that follows it, so that pooling fuses with convolution.

The largest of the rectified values is the rectified largest. Where a window is all negative, its
places no longer tie, but they get no gradient either way.
"""

from typing import Any

from dlt.engine.device import Tensor
from dlt.kernels.formula import operands_of
from dlt.kernels.pooled_convolution import fused_forward

import theano
import theano.tensor as T
from theano import scalar
from theano.tensor.signal.pool import MaxPoolGrad, Pool


def _halved(variable: Tensor) -> list[Tensor]:
    """The other factors, if it is a product that starts with ½."""
    half, *factors = operands_of(variable, scalar.Mul) or [None]
    return factors if isinstance(half, T.Constant) and (half.data == 0.5).all() else []


def _rectified(variable: Tensor, pooling: theano.Apply) -> Tensor | None:
    """z, if `variable` is Theano's ½(z + |z|), and z can fuse with the pooling."""
    match [operands_of(factor, scalar.Add) for factor in _halved(variable)]:
        case [[z, size]] if operands_of(size, scalar.Abs) == [z] and z.type == variable.type:
            return z if fused_forward(z, pooling, variable.type) else None
    return None


def _is(variable: Tensor, kind: Any) -> bool:
    return isinstance(getattr(variable.owner, "op", None), kind)


def rectify_after_pooling(node: theano.Apply) -> list[Tensor] | None:
    if isinstance(node.op, Pool) and len(node.inputs[0].clients) == 1:
        z = _rectified(node.inputs[0], node)
        return None if z is None else [T.nnet.relu(node.op(z, *node.inputs[1:]))]
    # The gradient is ½u + ½u·sgn(z), where u has come back through the pooling.
    match sorted(map(_halved, operands_of(node.outputs[0], scalar.Add)), key=len):
        case [[u], [again, sign]] if u is again and _is(u, MaxPoolGrad):
            rectified, _, gradient, *settings = u.owner.inputs
            z = _rectified(rectified, u.owner)
            if z is not None and operands_of(sign, scalar.Sgn) == [z]:
                pooled = Pool(ignore_border=True, ndim=2)(z, *settings)
                return [u.owner.op(z, pooled, gradient * (1 + T.sgn(pooled)) * 0.5, *settings)]
    return None
