"""A Theano graph detached from its shared variables, so that one compilation serves many."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from dlt.engine.device import Shared, Tensor, Updates

import theano
from theano.compile.pfunc import rebuild_collect_shared
from theano.gof.graph import Constant, io_toposort
from theano.scan_module.scan_op import Scan
from theano.tensor import TensorConstant


@dataclass(frozen=True)
class Graph:
    """Outputs and updates over placeholders. Graphs of the same structure are equal."""

    structure: Hashable
    inputs: list[Tensor] = field(compare=False)
    state: list[Tensor] = field(compare=False)  # one placeholder per shared variable
    outputs: list[Tensor] = field(compare=False)
    updates: dict[int, Tensor] = field(compare=False)  # position in `state` -> new value


def detach(
    inputs: Sequence[Tensor], outputs: Sequence[Tensor], updates: Updates, givens: Updates
) -> tuple[Graph, list[Shared]]:
    """Split a computation into its `Graph` and the shared variables that fill its `state`."""
    inputs, outputs, (_, new_values, _, shared) = rebuild_collect_shared(
        list(outputs), list(inputs), replace=givens, updates=updates, copy_inputs_over=True
    )
    updated = [i for i, variable in enumerate(shared) if variable in new_values]
    results = [*outputs, *(new_values[shared[i]] for i in updated)]
    roots = [*inputs, *shared]
    placeholders = [root.type() for root in roots]
    # A constant is the user's own array, which may change while the graph serves others.
    copies = [
        (v, type(v)(v.type, v.data.copy()))
        for v in theano.gof.graph.inputs(results)
        if isinstance(v, TensorConstant)
    ]
    results = theano.clone(results, replace=[*zip(roots, placeholders, strict=True), *copies])
    graph = Graph(
        structure=(len(inputs), tuple(updated), _structure(placeholders, results)),
        inputs=placeholders[: len(inputs)],
        state=placeholders[len(inputs) :],
        outputs=results[: len(outputs)],
        updates=dict(zip(updated, results[len(outputs) :], strict=True)),
    )
    return graph, shared


def _structure(roots: list[Tensor], results: list[Tensor], copied: bool = True) -> Hashable:
    """Arrays that were not `copied`, as in the step of a `scan`, equal only themselves."""
    numbers = {root: i for i, root in enumerate(roots)}

    def name(variable: Tensor) -> Hashable:
        if isinstance(variable, TensorConstant):
            data = variable.data
            owner = None if copied or data.size == 1 else id(data)
            return variable.type, data.shape, hashlib.sha256(data.tobytes()).digest(), owner
        return variable.signature() if isinstance(variable, Constant) else numbers.get(variable)

    nodes = []
    for node in io_toposort(roots, results):
        op = node.op
        step = _structure(op.inputs, op.outputs, False) if isinstance(op, Scan) else None
        nodes.append((op, step, tuple(map(name, node.inputs))))
        for output in node.outputs:
            numbers[output] = len(numbers)
    return tuple(root.type for root in roots), tuple(nodes), tuple(map(name, results))
