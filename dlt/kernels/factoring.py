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


def factor_out(node: theano.Apply) -> list[Tensor] | None:
    if type(node.op) is not T.elemwise.Sum:
        return None
    (terms,), (total,) = node.inputs, node.outputs
    if terms.dtype not in T.float_dtypes or terms.dtype != total.dtype:
        return None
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
    return [_quotient([(node.op(_quotient(own, terms.dtype)), False), *common], terms.dtype)]
