"""Draws up the plan for a graph, given the arrays that it will run on."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from dlt.engine.device import Tensor
from dlt.kernels.formula import copy
from dlt.kernels.plan import RULES, CallPlan, Unsupported, buffer_of, same_view
from dlt.kernels.rewrites import KernelGraph
from dlt.kernels.static import is_worked_out

import theano


def lower(
    plan: CallPlan,
    graph: KernelGraph,
    sources: Sequence[np.ndarray],
    targets: dict[int, np.ndarray],
) -> list[np.ndarray]:
    """Add the graph's calls to `plan`, and return its outputs.

    An output whose number is in `targets` is written there, if their shapes are equal.
    """
    uses = Counter([*(v for node in graph.nodes for v in node.inputs), *graph.outputs])
    values: dict[Tensor, np.ndarray] = {}

    def define(variables: Sequence[Tensor], results: Sequence[np.ndarray]) -> None:
        for variable, value in zip(variables, results, strict=True):
            values[variable] = value
            _count_readers([value], uses[variable])

    def value_of(variable: Tensor) -> np.ndarray:
        if isinstance(variable, theano.Constant):
            return np.require(np.asarray(variable.data), requirements=["A"])
        return values[variable]

    plan.memo = {}
    define(graph.sources, sources)
    may_yet_fail = len(graph.fallible)
    for node in graph.nodes:
        inputs = [value_of(variable) for variable in node.inputs]
        if is_worked_out(node, graph.static):
            define(node.outputs, _evaluate(graph, node, inputs))
        else:
            # A call that fails must leave the shared variables as they were.
            number = -1 if may_yet_fail else graph.destinations.get(node.outputs[0], -1)
            plan.destination, plan.operands = targets.get(number), inputs
            plan.label = getattr(node.op, "label", type(node.op).__name__)
            define(node.outputs, RULES[type(node.op)].emit(plan, node, *inputs))
            if node in graph.fallible:
                may_yet_fail, plan.safe_from = may_yet_fail - 1, len(plan.calls)
        _count_readers(inputs, -1)

    plan.label = "copying results"
    outputs = list(map(value_of, graph.outputs))
    _count_readers(outputs, -1)
    return _deliver(plan, outputs, targets)


def _count_readers(arrays: Sequence[np.ndarray], change: int) -> None:
    for buffer in filter(None, map(buffer_of, arrays)):
        buffer.readers += change


def _deliver(
    plan: CallPlan, outputs: list[np.ndarray], targets: dict[int, np.ndarray]
) -> list[np.ndarray]:
    pending = {
        number: target
        for number, target in targets.items()
        if target.shape == outputs[number].shape and not same_view(outputs[number], target)
    }
    doomed = set(map(buffer_of, pending.values()))
    outputs = [copy(plan, value) if buffer_of(value) in doomed else value for value in outputs]
    for number, target in pending.items():
        outputs[number] = copy(plan, outputs[number], target)
    return outputs


def _evaluate(graph: KernelGraph, node: theano.Apply, inputs: list[np.ndarray]) -> list[np.ndarray]:
    """Compute a node that depends only on constants and shapes, with Theano's Python code."""
    if node not in graph.thunks:
        cells = {variable: [None] for variable in (*node.inputs, *node.outputs)}
        computed = {variable: [False] for variable in cells}
        graph.thunks[node] = node.op.make_thunk(node, cells, computed, [], impl="py")
    thunk = graph.thunks[node]
    try:
        for cell, variable, value in zip(thunk.inputs, node.inputs, inputs, strict=True):
            cell[0] = value if isinstance(variable.type, theano.tensor.TensorType) else value[()]
        with np.errstate(all="ignore", divide="raise"):
            thunk()
        return [np.asarray(thunk.outputs[0][0], node.outputs[0].dtype)]
    except Exception as error:  # Theano will raise it in its own words
        raise Unsupported from error
    finally:
        for cell in (*thunk.inputs, *thunk.outputs):
            cell[0] = None
