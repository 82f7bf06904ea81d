"""Runs a divided graph: Theano's head, then the tail on the kernels."""

import time
from collections.abc import Collection, Sequence
from typing import Any

from dlt.kernels.assumptions import assume_sizes
from dlt.kernels.partition import divide
from dlt.kernels.region import Cell, Runner
from dlt.kernels.rewrites import open_windows

import theano
from theano.compile.function_module import FunctionMaker, Supervisor
from theano.gof import Container, FunctionGraph

# These are slow, and shape inference would warn of the shapes that a region hides from it.
DONE_ALREADY = ["scan_eqopt1", "scan_eqopt2", "scanOp_save_mem", "ShapeOpt"]


class Blueprint:
    """An optimised graph, ready to be bound to the cells that hold its inputs.

    Its last outputs replace the inputs numbered in `updated`. `query` has the optimisations for
    Theano's part. `twins` maps inputs to others that have the same cell, as the clones of a shared
    variable do.
    """

    def __init__(
        self, fgraph: FunctionGraph, updated: Sequence[int], query: Any, twins: dict[Any, Any]
    ) -> None:
        self.returned = len(fgraph.outputs) - len(updated)
        self.updates = dict(enumerate(updated, self.returned))
        kept = {v for f in fgraph._features if isinstance(f, Supervisor) for v in f.protected}
        mutable = {
            n: place for n, place in self.updates.items() if fgraph.inputs[place] not in kept
        }
        outputs = theano.clone(fgraph.outputs, twins) if twins else fgraph.outputs
        fgraph = FunctionGraph(fgraph.inputs, outputs)  # a copy, which gets operations of ours
        assume_sizes(fgraph)
        open_windows(fgraph)
        mode = theano.Mode(theano.config.linker, query).excluding(*DONE_ALREADY)
        self.parts = parts = divide(fgraph, mutable, mode)

        used = set(theano.gof.graph.inputs(parts.head_outputs))
        self.head_inputs = [place for place, v in enumerate(parts.inputs) if v in used]
        free = set(mutable.values()).difference(parts.tail_inputs)
        inputs = [
            theano.In(
                variable := parts.inputs[place],
                value=Container(variable, [None]),
                mutable=place in free,
                borrow=True,
                implicit=True,
                shared=True,
            )
            for place in self.head_inputs
        ]
        # What only the tail reads may be a view.
        outputs = [
            theano.Out(variable, borrow=place not in parts.outputs)
            for place, variable in enumerate(parts.head_outputs, len(parts.inputs))
        ]
        self.head = FunctionMaker(inputs, outputs, mode, accept_inplace=True) if outputs else None


class Machine:
    """Stands where Theano's virtual machine would. The inputs numbered in `state` last."""

    allow_gc = True
    need_update_inputs = False

    def __init__(
        self, blueprint: Blueprint, inputs: Sequence[Cell], state: Collection[int]
    ) -> None:
        parts = blueprint.parts
        self._passed: list[Cell] = [[None] for _ in parts.head_outputs]
        self._cells = [*inputs, *self._passed]
        self.head = self.tail = None
        if blueprint.head:
            containers = [Container(parts.inputs[i], inputs[i]) for i in blueprint.head_inputs]
            self.head = blueprint.head.create(containers)
            self.head.trust_input = self.head.fn.time_thunks = True
        if parts.tail:
            lasting = [i for i, place in enumerate(parts.tail_inputs) if place in state]
            self.tail = Runner(parts.tail, [self._cells[i] for i in parts.tail_inputs], lasting)
        self._returned = parts.outputs[: blueprint.returned]
        self._updates = [
            (inputs[place], parts.outputs[number])
            for number, place in blueprint.updates.items()
            if parts.outputs[number] is not None
        ]
        self.direct = self.tail if not (self.head or self._updates) else None
        self.calls, self.tail_seconds = 0, 0.0
        self.outputs: list[Cell] = [[None] for _ in parts.outputs]
        self.storage_map: dict[Any, Cell] = {}

    def __call__(self, output_subset: Any = None) -> list[Any]:
        """Run as Theano's functions and `scan` expect it."""
        results = self.run()
        padded = results + [None] * (len(self.outputs) - len(results))
        for cell, value in zip(self.outputs, padded, strict=True):
            cell[0] = value
        return padded

    def run(self) -> Any:
        """Apply the updates, and return the outputs."""
        start = time.perf_counter()
        results = self.direct() if self.direct else self._run_parts()
        self.calls += 1
        self.tail_seconds += time.perf_counter() - start
        return results

    def _run_parts(self) -> list[Any]:
        try:
            if self.head:
                start = time.perf_counter()
                for cell, value in zip(self._passed, self.head(), strict=True):
                    cell[0] = value
                self.tail_seconds -= time.perf_counter() - start
            results = self.tail() if self.tail else ()
            values: Any = [*(cell[0] for cell in self._cells), *results]
        finally:
            for cell in self._passed:
                cell[0] = None
        for cell, place in self._updates:
            cell[0] = values[place]
        return [values[place] for place in self._returned]

    def repeat(self, count: int) -> None:
        """Apply the updates `count` times; without Python, if the kernels do everything."""
        if self.direct:
            return self.direct.repeat(count)
        for _ in range(count):
            self.run()
