"""Rewrites a graph into the operations that have kernels, and puts them in order."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass

from dlt.engine.device import Tensor
from dlt.engine.graph import Graph
from dlt.kernels import indexing, uniform  # noqa: F401  (they register their emitters)
from dlt.kernels.convolution import fuse_convolution
from dlt.kernels.expansions import expand
from dlt.kernels.formula import fuse
from dlt.kernels.plan import EMITTERS
from dlt.kernels.product import Product, fold

import theano
import theano.tensor as T
from theano.compile.ops import Shape, Shape_i
from theano.gof import FunctionGraph, MergeOptimizer

# Theano simplifies and stabilises the mathematics. How to compute it is decided here.
LEFT_TO_KERNELS = [
    *("cxx_only", "BlasOpt", "fusion", "inplace", "gpuarray", "AbstractConvCheck"),
    *("conv_gemm", "local_conv2d_cpu", "local_reshape_lift"),
    *("local_conv2d_gradweight_cpu", "local_conv2d_gradinputs_cpu"),
]
DTYPES = {"bool", "float32", "float64", *T.integer_dtypes}


@dataclass
class Program:
    """A rewritten graph. `sources` are its inputs, then its state."""

    sources: list[Tensor]
    outputs: list[Tensor]
    updates: dict[int, Tensor]  # position in `sources` -> new value
    nodes: list[theano.Apply]  # in the order in which they run
    static: set[Tensor]  # what follows from constants and shapes alone
    destinations: dict[Tensor, int]  # results that are best written over one of the sources


@functools.lru_cache(maxsize=64)
def rewrite(graph: Graph) -> Program | None:
    """None if some operation has no kernel."""
    fgraph = FunctionGraph([*graph.inputs, *graph.state], [*graph.outputs, *graph.updates.values()])
    if not all(isinstance(source.type, T.TensorType) for source in fgraph.inputs):
        return None
    simplify = theano.compile.get_default_mode().excluding(*LEFT_TO_KERNELS).optimizer
    # Without a compiler, Theano folds constants in Python instead of building C for each.
    with theano.change_flags(cxx="", compute_test_value="off"):
        simplify.optimize(fgraph)
        fgraph = FunctionGraph(fgraph.inputs, fgraph.outputs)
        for rule in (expand, fuse_convolution, lambda node: _listed(fold(node))):
            _apply(rule, fgraph)
            MergeOptimizer().optimize(fgraph)
        static = _static(fgraph)
        _apply(lambda n: None if n.outputs[0] in static else _listed(fuse(n, static)), fgraph)

    if any(type(n.op) not in EMITTERS and n.outputs[0] not in static for n in fgraph.apply_nodes):
        return None
    if any(getattr(variable, "dtype", "") not in DTYPES for variable in fgraph.variables - static):
        return None
    n_outputs = len(graph.outputs)
    places = [len(graph.inputs) + position for position in graph.updates]
    updates = dict(zip(places, fgraph.outputs[n_outputs:], strict=True))
    destinations = _destinations(updates)
    nodes = _schedule(fgraph, destinations)
    return Program(fgraph.inputs, fgraph.outputs[:n_outputs], updates, nodes, static, destinations)


def _listed(variable: Tensor | None) -> list[Tensor] | None:
    return None if variable is None else [variable]


def _apply(rule: Callable[[theano.Apply], list[Tensor] | None], fgraph: FunctionGraph) -> None:
    """Offer each node to `rule`, last first, so that it sees the largest patterns whole."""

    def visit(fgraph: FunctionGraph) -> None:
        for node in reversed(fgraph.toposort()):
            replacements = rule(node) if node in fgraph.apply_nodes else None
            for old, new in zip(node.outputs, replacements or [], strict=False):
                if old.clients:
                    new = T.patternbroadcast(new.astype(old.dtype), old.broadcastable)
                    fgraph.replace(old, new)

    theano.gof.optimizer(visit).optimize(fgraph)


def _static(fgraph: FunctionGraph) -> set[Tensor]:
    static = {variable for variable in fgraph.variables if isinstance(variable, theano.Constant)}
    for node in fgraph.toposort():
        if isinstance(node.op, Shape | Shape_i) or static.issuperset(node.inputs):
            static.update(node.outputs)
    return static


def _destinations(updates: dict[int, Tensor]) -> dict[Tensor, int]:
    """Each new value, and the partial sums that lead up to it."""
    destinations = {}
    for source, value in updates.items():
        destinations[value] = source
        while value.owner and isinstance(value.owner.op, Product) and len(value.owner.inputs) > 3:
            value = value.owner.inputs[3]
            if len(value.clients) > 1:
                break
            destinations[value] = source
    return destinations


def _schedule(fgraph: FunctionGraph, destinations: dict[Tensor, int]) -> list[theano.Apply]:
    """Depth first, except that a node which overwrites what others read waits for them."""
    waiting, order, done = fgraph.toposort(), [], set()

    def overwrites(node: theano.Apply) -> bool:
        source = destinations.get(node.outputs[0])
        return source is not None and any(c is not node for c, _ in fgraph.inputs[source].clients)

    writers = set(filter(overwrites, waiting))
    while waiting:
        ready = (n for n in waiting if all(not v.owner or v.owner in done for v in n.inputs))
        first = next(ready)
        node = next((n for n in itertools.chain([first], ready) if n not in writers), first)
        waiting.remove(node)
        order.append(node)
        done.add(node)
    return order
