"""Recognises the gradient of `E[rows]`, so that a step need change only those rows."""

from dlt.engine.device import Tensor

import theano
import theano.tensor as T


def is_gradient_of_rows(x: Tensor) -> bool:
    """Whether it is zeros with something added to some rows. Its node has these three inputs."""
    op = getattr(x.owner, "op", None)
    if not isinstance(op, T.AdvancedIncSubtensor1) or op.set_instead_of_inc:
        return False
    base = T.extract_constant(x.owner.inputs[0])
    return not isinstance(base, theano.Variable) and bool(base == 0)
