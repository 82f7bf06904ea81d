"""Draws up the plan for a program, given the arrays that it will run on."""

import math
from collections.abc import Sequence

import numpy as np

from dlt.engine.device import Tensor
from dlt.kernels.formula import copy
from dlt.kernels.plan import EMITTERS, Plan, Unsupported, same_view
from dlt.kernels.rewrites import Program

import theano


def lower(program: Program, arrays: Sequence[np.ndarray]) -> tuple[Plan, list[np.ndarray]]:
    """The plan, and the buffers in which it leaves the outputs."""
    plan = Plan(arrays)
    last_use: dict[Tensor, float] = {
        variable: position
        for position, node in enumerate(program.nodes)
        for variable in node.inputs
    }
    last_use |= dict.fromkeys([*program.outputs, *program.updates.values()], math.inf)
    values: dict[Tensor, np.ndarray] = {}

    def define(variables: Sequence[Tensor], results: Sequence[np.ndarray]) -> None:
        for variable, value in zip(variables, results, strict=True):
            values[variable] = value
            if buffer := plan.buffer_of(value):
                buffer.last_use = max(buffer.last_use, last_use.get(variable, -1))

    def value_of(variable: Tensor) -> np.ndarray:
        return variable.data if isinstance(variable, theano.Constant) else values[variable]

    define(program.sources, plan.sources)
    for plan.position, node in enumerate(program.nodes):
        inputs = [value_of(variable) for variable in node.inputs]
        if node.outputs[0] in program.static:
            define(node.outputs, _evaluate(node, inputs))
            continue
        source = program.destinations.get(node.outputs[0])
        plan.destination = None if source is None else plan.sources[source]
        define(node.outputs, EMITTERS[type(node.op)](plan, node, *inputs))

    plan.position += 1

    def out_of_harm(value: np.ndarray) -> np.ndarray:
        buffer = plan.buffer_of(value)
        return copy(plan, value) if buffer and buffer.source is not None else value

    outputs = [out_of_harm(value_of(variable)) for variable in program.outputs]
    pending = [
        (out_of_harm(value_of(variable)), plan.sources[source])
        for source, variable in program.updates.items()
        if not same_view(value_of(variable), plan.sources[source])
    ]
    for value, target in pending:
        if value.shape != target.shape:
            raise Unsupported
        copy(plan, value, target)
    return plan, outputs


def _evaluate(node: theano.Apply, inputs: list[np.ndarray]) -> list[np.ndarray]:
    """Compute a node that depends only on constants and shapes, with Theano's Python code."""
    storage = {variable: [value] for variable, value in zip(node.inputs, inputs, strict=True)}
    storage |= {variable: [None] for variable in node.outputs}  # type: ignore[list-item]
    computed = {variable: [False] for variable in storage}
    node.op.make_thunk(node, storage, computed, [], impl="py")()
    return [np.asarray(storage[variable][0]) for variable in node.outputs]
