"""Which nodes the kernels can take."""

from dlt.engine.device import Tensor
from dlt.kernels import (  # noqa: F401  (they register their rules)
    convolution,
    indexing,
    multinomial,
    neighbours,
    pooling,
    uniform,
)
from dlt.kernels.expansions import can_expand
from dlt.kernels.formula import is_formula
from dlt.kernels.plan import RULES
from dlt.kernels.product import is_product
from dlt.kernels.static import is_array

import theano


def has_kernel(node: theano.Apply, static: set[Tensor]) -> bool:
    if not all(is_array(v) or v in static and hasattr(v, "dtype") for v in node.outputs):
        return False
    if not all(is_array(v) or v in static and _is_number(v) for v in node.inputs):
        return False
    if rule := RULES.get(type(node.op)):
        return rule.applies(node, static) and static.issuperset(node.inputs[rule.known])
    return is_formula(node) or is_product(node) or can_expand(node)


def _is_number(variable: Tensor) -> bool:
    return isinstance(variable.type, theano.scalar.Scalar)
