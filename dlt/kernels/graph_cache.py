"""Keeps optimised graphs on disk: for a deep network, Theano's optimiser takes seconds."""

import functools
import hashlib
import io
import pickle
import time
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from dlt.engine import cache
from dlt.engine.graph import Graph
from dlt.kernels.native import platform_key

import theano
from theano.gof import FunctionGraph
from theano.gof.optdb import DB
from theano.scan_module.scan_op import Scan

WORTH_KEEPING = 0.05  # seconds
MOST_BYTES = 2**22
# Any other code may change under the same name, and the key would not.
KNOWN_CODE = "theano.", "dlt.engine.", "dlt.kernels.", "numpy.", "builtins.", "collections."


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


def _is_known(code: Any) -> bool:
    return f"{code.__module__}.".startswith(KNOWN_CODE)


class _Pickler(pickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, type | FunctionType) and not _is_known(thing):
            raise pickle.PicklingError
        return NotImplemented


def _pickled(thing: Any) -> bytes | None:
    """None if it holds code of the user's."""
    try:
        _Pickler(stream := io.BytesIO()).dump(thing)
    except (pickle.PicklingError, AttributeError, TypeError, RecursionError):
        return None
    return stream.getvalue()


def _flags() -> tuple[str, ...]:
    """Theano's settings, but for those that it works out on demand, such as where BLAS is."""
    settings = theano.configparser._config_var_list
    return tuple(str(flag.__get__(True, None)) for flag in settings if not callable(flag.default))


def _rewrites(database: DB) -> Iterator[tuple[str, Any]]:
    """The name and the code of each that is registered."""
    for name in sorted(database._names):
        if isinstance(rewrite := database[name], DB):
            yield from _rewrites(rewrite)
        else:
            code = vars(rewrite).get("transform") or vars(rewrite).get("apply")
            yield name, code if isinstance(code, FunctionType) else type(rewrite)


def _name(graph: Graph) -> str | None:
    rewrites = list(_rewrites(theano.compile.optdb))
    if not all(_is_known(code) for _, code in rewrites):
        return None
    form = _form([*graph.inputs, *graph.state], [*graph.outputs, *graph.updates.values()])
    settings = _flags(), [name for name, _ in rewrites], platform_key()
    key = _pickled((form, len(graph.inputs), list(graph.updates), repr(settings)))
    return f"graph_{hashlib.sha256(key).hexdigest()[:32]}" if key else None


def _form(inputs: list[Any], outputs: list[Any]) -> Any:
    """What pickles to the same bytes in every run. A `scan` itself does not."""

    def described(op: Any) -> Any:
        plain = type(op) is Scan and op.mode is None
        return (sorted(op.info.items()), _form(op.inputs, op.outputs)) if plain else op

    types, nodes, results = _listed(inputs, outputs)
    return types, [(described(op), *rest) for op, *rest in nodes], results


def _listed(inputs: list[Any], outputs: list[Any]) -> tuple[list[Any], list[Any], list[Any]]:
    """With numbers for its variables, because pickle would follow a graph by recursion."""
    numbers = {variable: number for number, variable in enumerate(inputs)}
    once = functools.cache(lambda part: part)  # equal operations and types are stored once

    def refer(v: Any) -> Any:
        return (type(v), once(v.type), v.data) if isinstance(v, theano.Constant) else numbers.get(v)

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
