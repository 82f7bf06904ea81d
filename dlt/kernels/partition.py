"""Divides a graph between the kernels and Theano.

Every node with a kernel waits for as long as it can, so that the regions are few and large. The
last one, the tail, has all that no operation of Theano's needs. Only it updates in place.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from dlt.engine.device import Tensor
from dlt.kernels.region import Region
from dlt.kernels.static import is_array, static_values
from dlt.kernels.support import has_kernel
from dlt.kernels.until import Until, is_native_until

import theano
import theano.tensor as T
from theano.compile.function_module import alias_root
from theano.gof import FunctionGraph
from theano.ifelse import IfElse


class Home(NamedTuple):
    """When a node runs. Stages count back from the tail, and Theano has the odd ones."""

    stage: int
    branches: frozenset = frozenset()  # of `ifelse`s, if only these need it


TAIL = Home(0)


@dataclass
class Parts:
    """A graph as a head, which Theano runs with regions among its nodes, and a tail."""

    inputs: list[Tensor]  # the head's, one for each of the graph's
    head_outputs: list[Tensor]
    tail: Region | None
    # Places number the graph's inputs, then the head's outputs, then the tail's.
    tail_inputs: list[int]
    outputs: list[int | None]  # None for an update that the tail applies by itself


def divide(fgraph: FunctionGraph, updates: dict[int, int], mode: Any) -> Parts:
    """`updates` maps outputs to the inputs that they may overwrite. `mode` is Theano's own."""
    order = fgraph.toposort()
    static = static_values(order)
    homes = _homes(order, static)
    # The tail also copies whatever is, or is a view of, an array that it may overwrite.
    in_tail = [
        number
        for number, output in enumerate(fgraph.outputs)
        if homes.get(output.owner) == TAIL or is_array(output) and not alias_root(output).owner
    ]
    tail_outputs = [fgraph.outputs[number] for number in in_tail]
    targets = {i: fgraph.inputs[updates[n]] for i, n in enumerate(in_tail) if n in updates}
    tail_inputs = _inputs(tail_outputs, TAIL, homes, static, list(targets.values()))
    tail_updates = {i: tail_inputs.index(target) for i, target in targets.items()}
    tail = Region(tail_inputs, tail_outputs, tail_updates, mode) if in_tail else None

    others = [output for number, output in enumerate(fgraph.outputs) if number not in in_tail]
    needed = [*(variable for variable in tail_inputs if variable.owner), *others]
    twins = {variable: variable.type(variable.name) for variable in fgraph.inputs}
    _build_head(order, homes, static, needed, twins, mode)

    places = {
        variable: i for i, variable in enumerate([*fgraph.inputs, *needed[: -len(others) or None]])
    }
    from_head = iter(range(len(places), len(places) + len(others)))
    from_tail = iter(range(len(places) + len(others), len(places) + len(others) + len(in_tail)))
    outputs = [
        next(from_head) if number not in in_tail else None if number in updates else next(from_tail)
        for number in range(len(fgraph.outputs))
    ]
    return Parts(
        [twins[variable] for variable in fgraph.inputs],
        [twins.get(variable, variable) for variable in needed],
        tail,
        [places[variable] for variable in tail_inputs],
        outputs,
    )


def _homes(order: list[theano.Apply], static: set[Tensor]) -> dict[theano.Apply, Home]:
    ours = {node for node in order if node.outputs[0] in static or has_kernel(node, static)}
    homes: dict[theano.Apply, Home] = {}
    for node in reversed(order):
        clients = [pair for output in node.outputs for pair in output.clients]
        needs = [_need(client, place, homes) for client, place in clients]
        stage = max(need.stage for need in needs)
        conditional = all(need.branches for need in needs)
        branches = frozenset().union(*(need.branches for need in needs if conditional))
        handed_over = any(client == "output" or homes[client].stage % 2 for client, _ in clients)
        if handed_over and not is_array(node.outputs[0]) or stage % 2 and _is_free(node, ours):
            ours.discard(node)
        homes[node] = Home(stage + (stage % 2 == (node in ours)), branches)
    return homes


def _need(client: Any, place: int, homes: dict[theano.Apply, Home]) -> Home:
    if client == "output":
        return TAIL
    if isinstance(client.op, IfElse) and place:
        return Home(homes[client].stage, frozenset([(client, place > client.op.n_outs)]))
    return homes[client]


def _is_free(node: theano.Apply | None, ours: set[theano.Apply]) -> bool:
    """Whether it only makes a view of what Theano has anyway, which a region would copy."""
    if node not in ours or node is None:
        return True
    viewing = isinstance(node.op, T.DimShuffle | T.Subtensor | T.Reshape | T.Rebroadcast)
    return viewing and node.outputs[0].ndim > 0 and _is_free(node.inputs[0].owner, ours)


def _inputs(
    outputs: list[Tensor],
    home: Home,
    homes: dict[theano.Apply, Home],
    static: set[Tensor],
    also: list[Tensor],
) -> list[Tensor]:
    """What a region reads. It works out static values for itself, wherever their home is."""

    def inside(variable: Tensor) -> list[Tensor] | None:
        own = variable.owner and (variable in static or homes[variable.owner] == home)
        return variable.owner.inputs[::-1] if own else None

    found = theano.gof.graph.stack_search(theano.gof.graph.deque(outputs), inside, "dfs")
    read = [v for v in found if inside(v) is None and not isinstance(v, theano.Constant)]
    return list(dict.fromkeys([*read, *also]))


def _build_head(
    order: list[theano.Apply],
    homes: dict[theano.Apply, Home],
    static: set[Tensor],
    needed: list[Tensor],
    twins: dict[Tensor, Tensor],
    mode: Any,
) -> None:
    """Add to `twins` the head's version of all that is `needed`."""
    groups = defaultdict(list)
    for node in order:
        if homes[node] != TAIL:
            groups[homes[node].stage, None if homes[node].stage % 2 else homes[node]].append(node)

    def lateness(group: tuple[int, Home | None]) -> tuple[int, float]:
        # Within a stage, what more branches need is computed sooner.
        return group[0], group[1] and len(group[1].branches) or float("inf")

    wanted, steps = set(needed), []
    for group in sorted(groups, key=lateness):
        if (home := group[1]) is None:
            for node in reversed(groups[group]):
                if wanted.intersection(node.outputs):
                    maker, inputs = node, node.inputs
                    if is_native_until(node, static):
                        alone = defaultdict(lambda: TAIL, {node: homes[node]})
                        inputs = _inputs(node.outputs, homes[node], alone, static, [])
                        maker = Until(inputs, node.outputs, {}, mode)
                    steps.append((maker, inputs, node.outputs))
                    wanted.update(inputs)
        elif outputs := [v for node in groups[group] for v in node.outputs if v in wanted]:
            inputs = _inputs(outputs, home, homes, static, [])
            steps.append((Region(inputs, outputs, {}, mode), inputs, outputs))
            wanted.update(inputs)
    for maker, inputs, outputs in reversed(steps):
        operands = [twins[v] if v in twins else twins.setdefault(v, v.clone()) for v in inputs]
        build = maker.make_node if isinstance(maker, Region) else None
        twin = build(*operands) if build else maker.clone_with_new_inputs(operands)
        twins.update(zip(outputs, twin.outputs, strict=True))
