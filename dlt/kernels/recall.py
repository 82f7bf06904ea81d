"""Lets a loop use the matrix products of an earlier one.

The gradient of a `scan` is a second `scan` that goes back through the steps and works each out
again. A value is known by its recipe: its operation, and so on down to the arrays that it reads.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from dlt.engine.device import Tensor
from dlt.kernels.product import Product
from dlt.kernels.rewrites import KernelGraph

import theano


def recipes(graph: KernelGraph, sources: Sequence[Hashable | None]) -> dict[Tensor, Hashable]:
    """Those of the step's products, given those of its `sources` that have one."""
    known = {v: recipe for v, recipe in zip(graph.sources, sources, strict=True) if recipe}
    for node in graph.nodes:
        known |= {v: v.signature() for v in node.inputs if isinstance(v, theano.Constant)}
        if len(node.outputs) == 1 and all(v in known for v in node.inputs):
            # A set keeps its hash, where nested tuples would be walked again for each use.
            known[node.outputs[0]] = frozenset([(node.op, *(known[v] for v in node.inputs))])
    products = (node.outputs[0] for node in graph.nodes if isinstance(node.op, Product))
    return {v: known[v] for v in products if v in known and not _is_partial_sum(v)}


def _is_partial_sum(product: Tensor) -> bool:
    readers = (getattr(node, "op", None) for node, place in product.clients if place == 3)
    return len(product.clients) == 1 and isinstance(next(readers, None), Product)


def given(graph: KernelGraph, values: list[Tensor]) -> KernelGraph:
    """`graph` with these `values` as further sources, and without the work that led to them."""
    needed, nodes = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if node in graph.fallible or needed.intersection(node.outputs).difference(values):
            needed.update(node.inputs)
            nodes.append(node)
    return replace(graph, sources=graph.sources + values, nodes=nodes[::-1])
