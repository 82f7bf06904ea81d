"""Numbers that come at run time but decide shapes, such as a `scan`'s number of steps.

A plan assumes their values, and checks them before it overwrites anything. If one differs, the
call starts again with a plan for that value.
"""

from typing import Any

import numpy as np

from dlt.engine.device import Tensor
from dlt.kernels.plan import RULES, CallPlan, Surprise, buffer_of, emits
from dlt.kernels.simd import Lanes, Pointer, finish
from dlt.kernels.static import Known, is_array, static_values

import theano
import theano.tensor as T
from theano.gof import FunctionGraph
from theano.scan_module.scan_op import Scan

SCALAR_ARITHMETIC = T.Elemwise, T.ScalarFromTensor, T.TensorFromScalar, theano.scalar.ScalarOp
SLICING = T.Subtensor, T.IncSubtensor


def _check_kernel(task: Lanes, value: Pointer, seen: Pointer, assumed: Lanes, code: Lanes) -> None:
    seen[0] = value[0].astype("int64")
    finish(seen[0].differs(assumed), code)


def _report_kernel(task: Lanes, value: Pointer, seen: Pointer, code: Lanes) -> None:
    seen[0] = value[0].astype("int64")
    finish(code > 0, code)


@emits(Known, may_fail=True)
def _assume(plan: CallPlan, node: theano.Apply, value: np.ndarray) -> list[np.ndarray]:
    if not buffer_of(value):
        return [value]
    earlier, seen = plan.assumed[: plan.assumptions_used], np.zeros(1, "int64")
    plan.failures.append(lambda: Surprise((*earlier, int(seen[0]))))
    if earlier == plan.assumed:
        plan.call((_report_kernel,), value=value, seen=seen, code=len(plan.failures))
        raise Surprise  # the plan ends here
    plan.assumptions_used += 1
    assumed = plan.assumed[len(earlier)]
    plan.call((_check_kernel,), value=value, seen=seen, assumed=assumed, code=len(plan.failures))
    return [np.array(assumed).astype(value.dtype)]


def _is_whole_number(variable: Tensor) -> bool:
    return is_array(variable) and variable.ndim == 0 and variable.dtype in T.integer_dtypes


def _is_arithmetic(node: Any) -> bool:
    return isinstance(getattr(node, "op", None), SCALAR_ARITHMETIC) and not any(
        getattr(output, "ndim", 0) for output in node.outputs
    )


def _sizes(node: theano.Apply) -> list[Tensor]:
    """The inputs of `node` that a plan must know, with a shape taken apart."""
    rule = RULES.get(type(node.op))
    inputs = (
        node.inputs[:1] if isinstance(node.op, Scan) else node.inputs[rule.known] if rule else []
    )
    listed = [isinstance(getattr(v.owner, "op", None), T.opt.MakeVector) for v in inputs]
    return [
        x
        for v, apart in zip(inputs, listed, strict=True)
        for x in (v.owner.inputs if apart else [v])
    ]


def _source_of_a_step_count(order: list[theano.Apply], static: set[Tensor]) -> Tensor | None:
    """Dozens of sizes follow from a number of steps. This is the last value that they all share."""
    sizes = {size for node in order for size in _sizes(node)}
    counts = {node.inputs[0] for node in order if isinstance(node.op, Scan)}
    leading = set(sizes)
    for node in filter(_is_arithmetic, reversed(order)):
        for group in (leading, counts):
            group.update(node.inputs if node.outputs[0] in group else ())
    for value in (v for node in order for v in node.inputs if v in counts and v not in static):
        if _is_arithmetic(value.owner):
            continue
        best = value
        while value not in sizes:
            users = {n.outputs[0] for n, _ in value.clients if _is_arithmetic(n)} & leading
            if len(users) > 1:
                break
            value = users.pop()
            best = value if _is_whole_number(value) else best
        if _is_whole_number(best) and best not in static:
            return best
    return None


def assume_sizes(fgraph: FunctionGraph) -> None:
    """Make every size that is a run-time number `Known`. The start of a slice is no size."""
    order = fgraph.toposort()
    static = static_values(order)
    size = _source_of_a_step_count(order, static)
    if size is None:
        sizes = (v for node in order if not isinstance(node.op, SLICING) for v in _sizes(node))
        size = next((v for v in sizes if v not in static and _is_whole_number(v)), None)
    if size is not None:
        fgraph.replace(size, Known()(size))
        assume_sizes(fgraph)
