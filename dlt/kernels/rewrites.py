"""Rewrites a region into the operations that have kernels, and puts them in order."""

import heapq
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dlt.engine.device import Tensor
from dlt.kernels.expansions import expand, update_rows
from dlt.kernels.factoring import factor_out, share_sum
from dlt.kernels.formula import fuse, never_stored
from dlt.kernels.indexing import Put, Take
from dlt.kernels.plan import RULES
from dlt.kernels.pooled_convolution import fuse_convolution
from dlt.kernels.product import Product, fold
from dlt.kernels.rectifier import rectify_after_pooling
from dlt.kernels.reversal import flatten_together
from dlt.kernels.static import Known, is_worked_out, static_values
from dlt.kernels.views import Merged
from dlt.kernels.windows import Window, as_window

import theano
import theano.tensor as T
from theano.gof import FunctionGraph, MergeOptimizer
from theano.tensor.nnet.abstract_conv import AbstractConv_gradWeights


@dataclass
class KernelGraph:
    """A rewritten region."""

    sources: list[Tensor]
    outputs: list[Tensor]
    nodes: list[theano.Apply]  # in the order in which they run
    static: set[Tensor]  # what follows from constants and shapes alone
    destinations: dict[Tensor, int]  # results that are best written where that output belongs
    fallible: set[theano.Apply]
    only_indexed: set[int]  # sources of which just some rows are read
    thunks: dict[theano.Apply, Any] = field(default_factory=dict)  # for the static nodes

    @cached_property
    def has_run_time_sizes(self) -> bool:
        return any(isinstance(node.op, Known) for node in self.fallible)


def rewrite(
    inputs: list[Tensor], outputs: list[Tensor], updates: dict[int, Any], known: Sequence[int] = ()
) -> KernelGraph:
    """`updates` has the numbers of the outputs that go into existing arrays, each with that of
    the input which it replaces, or None. A plan will have the values of the inputs in `known`.
    """
    fgraph = FunctionGraph(inputs, outputs)
    given = [fgraph.inputs[place] for place in known]
    for rule in (flatten_together, _restate, _combine, lambda node: _listed(fold(node))):
        static = static_values(fgraph.toposort(), given)
        _apply(rule, fgraph, static)
        MergeOptimizer().optimize(fgraph)
    static = static_values(fgraph.toposort(), given)
    absorbed = never_stored(fgraph.toposort())
    _apply(lambda node: _listed(fuse(node, static, absorbed)), fgraph, static)

    order = fgraph.toposort()
    fallible = {
        n for n in order if not is_worked_out(n, static) and RULES[type(n.op)].may_fail(n, static)
    }
    destinations = _destinations(fgraph.outputs, updates)
    writers = {
        value.owner
        for value, number in destinations.items()
        if updates[number] is not None
        and any(client is not value.owner for client, _ in fgraph.inputs[updates[number]].clients)
    }
    nodes = _schedule(order, fallible, writers, static)
    only_indexed = {
        number
        for number, source in enumerate(fgraph.inputs)
        if all(
            node != "output" and (node.outputs[0] in static or _reads_a_part(node))
            for node, _ in source.clients
        )
    }
    return KernelGraph(
        fgraph.inputs, fgraph.outputs, nodes, static, destinations, fallible, only_indexed
    )


def open_windows(fgraph: FunctionGraph, given: Sequence[Tensor] = ()) -> None:
    """Give kernels to the slices whose bounds come at run time."""
    static = static_values(fgraph.toposort(), given)
    _apply(lambda node: as_window(node, static), fgraph, static)


def _reads_a_part(node: theano.Apply) -> bool:
    return isinstance(node.op, Take | Merged) or isinstance(node.op, Window) and not node.op.writes


def _restate(node: theano.Apply) -> list[Tensor] | None:
    return expand(node) or update_rows(node) or rectify_after_pooling(node) or factor_out(node)


def _combine(node: theano.Apply) -> list[Tensor] | None:
    return fuse_convolution(node) or share_sum(node)


def _listed(variable: Tensor | None) -> list[Tensor] | None:
    return None if variable is None else [variable]


def _apply(
    rule: Callable[[theano.Apply], list[Tensor] | None], fgraph: FunctionGraph, static: set[Tensor]
) -> None:
    """Offer each node to `rule`, last first, so that it sees the largest patterns whole."""

    def visit(fgraph: FunctionGraph) -> None:
        for node in reversed(fgraph.toposort()):
            live = node in fgraph.apply_nodes and node.outputs[0] not in static
            replacements = rule(node) if live else None
            for old, new in zip(node.outputs, replacements or [], strict=False):
                if old.clients:
                    new = T.patternbroadcast(new.astype(old.dtype), old.broadcastable)
                    fgraph.replace(old, new)

    theano.gof.optimizer(visit).optimize(fgraph)


def _destinations(outputs: list[Tensor], updated: Collection[int]) -> dict[Tensor, int]:
    """Each new value, and the partial results that lead up to it."""
    destinations = {}
    for number in updated:
        value = outputs[number]
        destinations[value] = number
        while (value := _built_on(value)) is not None and len(value.clients) == 1:
            destinations[value] = number
    return destinations


def _built_on(value: Tensor) -> Tensor | None:
    node = value.owner
    if node and type(node.op) is Product and len(node.inputs) > 3:
        earlier = node.inputs[3]
    elif node and isinstance(
        getattr(node.op, "op", node.op), Put | T.IncSubtensor
    ):  # or its Window
        earlier = node.inputs[0]
    else:
        return None
    return earlier if earlier.owner else None


def _takes_no_room(node: theano.Apply, static: set[Tensor]) -> bool:
    """Shapes, views and sums. The sooner they run, the sooner their large operands are let go."""
    small = isinstance(node.op, T.DimShuffle | T.Subtensor | AbstractConv_gradWeights)
    return small or node.outputs[0] in static or bool(getattr(node.op, "reduction", None))


def _schedule(
    order: list[theano.Apply],
    fallible: set[theano.Apply],
    writers: set[theano.Apply],
    static: set[Tensor],
) -> list[theano.Apply]:
    """Depth first. What may fail comes early, and what overwrites an operand of others, late."""
    urgent = set(theano.gof.graph.io_toposort([], [node.outputs[0] for node in fallible]))
    rank = {
        n: (n not in urgent, n in writers, not _takes_no_room(n, static), i)
        for i, n in enumerate(order)
    }
    missing = {node: sum(v.owner is not None for v in node.inputs) for node in order}
    ready = sorted(rank[node] for node in order if not missing[node])
    scheduled = []
    while ready:
        scheduled.append(node := order[heapq.heappop(ready)[-1]])
        for client in (c for output in node.outputs for c, _ in output.clients if c != "output"):
            missing[client] -= 1
            if not missing[client]:
                heapq.heappush(ready, rank[client])
    return scheduled
