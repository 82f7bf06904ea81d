"""Takes out of a sum the factors that are the same for all its terms: Σ c·x = c·Σx.

In the gradient of a normalisation, such a factor is itself the result of a sum. Without it all the
sums can be taken in one pass, and some turn out to be the same.
"""

from collections.abc import Iterator

from dlt.engine.device import Tensor
from dlt.kernels.formula import operands_of

import theano
import theano.tensor as T
from theano import scalar


def _factors(variable: Tensor, dtype: str) -> Iterator[tuple[Tensor, bool]]:
    """Each with whether it divides. A product of arrays that is needed elsewhere stays whole."""
    operands = variable.owner.inputs if variable.owner else []
    arrays = sum(getattr(x, "broadcastable", None) == variable.broadcastable for x in operands)
    opens = variable.dtype == dtype and (len(variable.clients) == 1 or arrays == 1)
    if opens and (operands := operands_of(variable, scalar.Mul)):
        for operand in operands:
            yield from _factors(operand, dtype)
    elif opens and (operands := operands_of(variable, scalar.TrueDiv)):
        yield from _factors(operands[0], dtype)
        yield operands[1], True
    else:
        yield variable, False


def _quotient(factors: list[tuple[Tensor, bool]], dtype: str) -> Tensor:
    first, *rest = (x.astype(dtype) for x, divides in factors if not divides)
    result = T.mul(first, *rest) if rest else first
    for divisor in (x for x, divides in factors if divides):
        result = result / divisor.astype(dtype)
    return result


def _wide_sum(node: theano.Apply) -> T.elemwise.Sum | None:
    """For a sum of floats that is taken in float64, the same without its final rounding."""
    if type(node.op) is not T.elemwise.Sum or node.op.acc_dtype != "float64":
        return None
    floats = node.inputs[0].dtype == node.outputs[0].dtype in T.float_dtypes
    return T.elemwise.Sum(node.op.axis, "float64", "float64") if floats else None


def factor_out(node: theano.Apply) -> list[Tensor] | None:
    """Σx stays in float64, because it may be too large for float32 where Σ c·x is not."""
    if not (wide := _wide_sum(node)):
        return None
    (terms,) = node.inputs
    axes = range(terms.ndim) if node.op.axis is None else [a % terms.ndim for a in node.op.axis]
    kept = [axis for axis in range(terms.ndim) if axis not in axes]
    common, own = [], []
    for x, divides in _factors(terms, terms.dtype):
        if all(x.broadcastable[axis] for axis in axes):
            common.append((x.dimshuffle(*kept), divides))
        else:
            own.append((x, divides))
    if not common or all(divides for _, divides in own):
        return None
    return [_quotient([(wide(_quotient(own, terms.dtype)), False), *common], "float64")]


def share_sum(node: theano.Apply) -> list[Tensor] | None:
    """A sum that `factor_out` has taken as well need only be rounded."""
    if not (wide := _wide_sum(node)) or wide == node.op:
        return None
    readers = (reader for reader, _ in node.inputs[0].clients if reader != "output")
    return next((reader.outputs for reader in readers if reader.op == wide), None)
