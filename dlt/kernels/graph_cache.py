"""Keeps optimised graphs on disk: for a deep network, Theano's optimiser takes seconds."""

import functools
import hashlib
import pickle
import time
from collections.abc import Callable
from typing import Any

from dlt.engine import cache
from dlt.engine.graph import Graph
from dlt.kernels.native import platform_key

import theano
from theano.compile.ops import FromFunctionOp
from theano.gof import FunctionGraph
from theano.scan_module.scan_op import Scan

WORTH_KEEPING = 0.05  # seconds
MOST_BYTES = 2**22
FLAGS = (
    "floatX cast_policy int_division optimizer_excluding optimizer_including optimizer_requiring"
)


def optimised(graph: Graph, optimise: Callable[[], FunctionGraph]) -> FunctionGraph:
    """What `optimise` makes of `graph`, or made of an equal one in an earlier run."""
    name = _name(graph)
    if name and (stored := cache.read(name)):
        return _rebuilt(*pickle.loads(stored))
    start = time.process_time()
    fgraph = optimise()
    slow = time.process_time() - start > WORTH_KEEPING
    if (
        name
        and slow
        and (stored := _pickled(_listed(fgraph.inputs, fgraph.outputs)))
        and len(stored) <= MOST_BYTES
    ):
        cache.write(name, stored)
    return fgraph


def _pickled(thing: Any) -> bytes | None:
    try:
        return pickle.dumps(thing)
    except (pickle.PicklingError, AttributeError, TypeError, RecursionError):
        return None


def _name(graph: Graph) -> str | None:
    flags = [getattr(theano.config, flag) for flag in FLAGS.split()]
    try:
        form = _form([*graph.inputs, *graph.state], [*graph.outputs, *graph.updates.values()])
    except _Unknown:
        return None
    key = _pickled((form, len(graph.inputs), list(graph.updates), flags, platform_key()))
    return key and f"graph_{hashlib.sha256(key).hexdigest()[:32]}"


class _Unknown(Exception):
    """The graph has code of the user's, which may change under the same name."""


def _form(inputs: list[Any], outputs: list[Any]) -> Any:
    """What pickles to the same bytes in every run. A `scan` itself does not."""

    def described(op: Any) -> Any:
        modules = (type(part).__module__ for part in (op, getattr(op, "scalar_op", op)))
        if isinstance(op, Scan) and op.mode is None:
            return sorted(op.info.items()), _form(op.inputs, op.outputs)
        if isinstance(op, Scan | FromFunctionOp | theano.OpFromGraph) or not all(
            m.startswith(("theano.", "dlt.")) for m in modules
        ):
            raise _Unknown
        return op

    types, nodes, results = _listed(inputs, outputs)
    return types, [(described(op), *rest) for op, *rest in nodes], results


def _listed(inputs: list[Any], outputs: list[Any]) -> tuple[list[Any], list[Any], list[Any]]:
    """With numbers for its variables, because pickle would follow a graph by recursion."""
    numbers = {variable: number for number, variable in enumerate(inputs)}
    once = functools.cache(lambda part: part)  # equal operations and types are stored once

    def refer(v: Any) -> Any:
        return (type(v), once(v.type), v.data) if isinstance(v, theano.Constant) else numbers[v]

    nodes = []
    for node in theano.gof.graph.io_toposort(inputs, outputs):
        nodes.append(
            (once(node.op), [*map(refer, node.inputs)], [once(v.type) for v in node.outputs])
        )
        numbers |= {output: number for number, output in enumerate(node.outputs, len(numbers))}
    return [once(variable.type) for variable in inputs], nodes, [*map(refer, outputs)]


def _rebuilt(types: list[Any], nodes: list[Any], outputs: list[Any]) -> FunctionGraph:
    variables = [type_.make_variable() for type_ in types]

    def find(references: list[Any]) -> list[Any]:
        return [variables[r] if isinstance(r, int) else r[0](*r[1:]) for r in references]

    for op, inputs, results in nodes:
        variables += theano.Apply(
            op, find(inputs), [type_.make_variable() for type_ in results]
        ).outputs
    return FunctionGraph(variables[: len(types)], find(outputs), clone=False)
