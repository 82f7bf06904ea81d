"""A part of a graph that runs on the kernels, and its plans for the shapes that it meets."""

import functools
import operator
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from dlt.engine.device import Tensor
from dlt.engine.locks import compiling
from dlt.kernels.executable import Executable
from dlt.kernels.layout import Memory, is_moved, moved, settle
from dlt.kernels.plan import Surprise, Unsupported
from dlt.kernels.rewrites import KernelGraph, rewrite

import theano

MOST_PLANS = 4096
PLAN_BYTES = 2**26  # what the plans of one region may keep, in tables and constants
IDLE_ARENA_BYTES = 2**28
WORTH_MOVING = 32  # steps

Cell = list[Any]  # where Theano keeps a variable's value
_content, _shape = operator.itemgetter(0), operator.attrgetter("shape")


class Region(theano.Op):
    """Computes `outputs` from `inputs` by operations that all have kernels.

    `updates` maps the numbers of some outputs to the inputs that they replace.
    """

    def __init__(
        self, inputs: list[Tensor], outputs: list[Tensor], updates: dict[int, int], mode: Any
    ) -> None:
        self.inputs = [variable.type() for variable in inputs]
        twins = dict(zip(inputs, self.inputs, strict=True))
        twins = theano.gof.graph.clone_get_equiv(inputs, outputs, False, False, twins)
        self.outputs = [twins[variable] for variable in outputs]
        self.updates, self._mode = updates, mode
        self.graph: KernelGraph = rewrite(self.inputs, self._computed(), updates)

    def _computed(self) -> list[Tensor]:
        """What the kernels compute, from which `_finished` makes the outputs."""
        return self.outputs

    def _finished(self, results: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return results

    def __str__(self) -> str:
        return "Kernels"

    def summary(self) -> str:
        """Its operations, such as "3 Dot, 12 Elemwise"."""
        nodes = theano.gof.graph.io_toposort(self.inputs, self.outputs)
        counts = Counter(type(node.op).__name__ for node in nodes).most_common()
        return ", ".join(f"{count} {name}" for name, count in counts) or "copies"

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        return theano.Apply(self, inputs, [output.type() for output in self.outputs])

    def do_constant_folding(self, node: theano.Apply) -> bool:
        return False

    def make_thunk(
        self, node: theano.Apply, cells: dict, computed: dict, no_recycling: Any, impl: Any = None
    ) -> Callable[[], None]:
        runner = Runner(self, [cells[variable] for variable in node.inputs], state=())
        outputs = [(cells[variable], computed[variable]) for variable in node.outputs]

        def thunk() -> None:
            for (cell, done), value in zip(outputs, self._finished(runner()), strict=True):
                cell[0], done[0] = value, True

        vars(thunk).update(lazy=False, runner=runner)
        return thunk

    @functools.cached_property
    def on_theano(self) -> Callable[..., list[np.ndarray]]:
        """The same on Theano's own code, for shapes that are wrong or have no kernel."""
        with compiling:
            return theano.function(self.inputs, self.outputs, self._mode, on_unused_input="ignore")


class Runner:
    """Runs a region on what is in `cells`, of which those numbered in `state` last."""

    def __init__(self, region: Region, cells: Sequence[Cell], state: Collection[int]) -> None:
        self.region, self._cells = region, cells
        self.seconds: Counter[str] | None = None  # if set, it takes the time of each operation
        self.fell_back = False
        # Data that is only indexed is left where it lies: it may be large.
        movable = {*region.updates.values(), *(set(state) - region.graph.only_indexed)}
        self._movable = [cells[place] for place in movable]
        self._executables: dict[tuple, Executable | None] = {}
        self._latest: Executable | None = None
        self._by_shapes: dict[tuple, Executable] = {}  # those that are ready to run
        # The sizes that come at run time, and those that last came with each set of shapes.
        self._assumed: tuple[int, ...] = ()
        self._last_sizes: dict[tuple, tuple[int, ...]] = {}
        self._steps_unsettled = 0
        self._arena = Memory(0)

    def __call__(self) -> Sequence[np.ndarray]:
        """Apply the updates, and return the other outputs."""
        return self._advance(1)[0]

    def repeat(self, count: int) -> None:
        """Apply the updates `count` times."""
        while count > 0:
            count -= self._advance(count)[1]

    def _advance(self, wanted: int) -> tuple[list[np.ndarray], int]:
        """Take at least one of the `wanted` steps, and say how many it was."""
        self._steps_unsettled += wanted
        if self._steps_unsettled >= WORTH_MOVING:
            self._settle(insist=True)
            self._steps_unsettled = 0
        if self.region.graph.has_run_time_sizes:
            shapes = tuple(getattr(cell[0], "shape", None) for cell in self._cells)
            self._assumed = self._last_sizes.get(shapes, ())
        while True:
            try:
                return self._run_ready(wanted) or self._run(wanted)
            except Surprise as surprise:
                (self._assumed,), self._latest = surprise.args, None
                self._last_sizes[shapes] = self._assumed

    def _run_ready(self, wanted: int) -> tuple[list[np.ndarray], int] | None:
        """The quick way, for arrays like some that it has met. Native code checks that they are."""
        executable, given = self._latest, tuple(map(_content, self._cells))
        if len(self._by_shapes) > 1:
            with suppress(AttributeError):
                executable = self._by_shapes.get((self._assumed, *map(_shape, given)))
        if not executable or self.seconds is not None:
            return None
        fresh = [np.empty(*form) for form in executable.fresh.values()]
        steps = executable.steps_at_once(wanted) if wanted > 1 else 1
        if not executable.run((*given, *fresh), steps):
            return None
        for place in self.region.updates.values():  # another thread may have had one unpadded
            self._cells[place][0] = given[place]
        return fresh, steps

    def _settle(self, insist: bool = False) -> None:
        for cell in self._movable:
            settle(cell, insist)

    def _run(self, wanted: int) -> tuple[list[np.ndarray], int]:
        self._latest = None
        self._settle()
        for place in self.region.updates.values():
            cell, source = self._cells[place], self.region.graph.sources[place]
            if cell[0] is None and not source.clients:  # it has no value yet, and needs none
                cell[0] = np.zeros([1] * source.ndim, source.dtype)
            elif not _can_take_updates(cell[0]):
                cell[0] = moved(_readable(source, cell[0]))
        arrays = list(map(_readable, self.region.inputs, map(_content, self._cells)))
        return self._run_on(arrays, wanted)

    def _run_on(self, arrays: list[np.ndarray], wanted: int) -> tuple[list[np.ndarray], int]:
        if not (executable := self._executable(arrays)):
            self.fell_back = True
            self._last_sizes.clear()  # they may be to blame, and only a plan would correct them
            return self._hand_out(dict(enumerate(self.region.on_theano(*arrays)))), 1

        needed = executable.arena_bytes
        if not needed <= self._arena.size <= max(4 * needed, IDLE_ARENA_BYTES):
            self._arena = Memory(needed)
            self._by_shapes.clear()
        executable.use_arena(self._arena.address)
        results = {number: np.empty(*form) for number, form in executable.fresh.items()}
        keeps_shapes = results.keys().isdisjoint(self.region.updates)
        steps = executable.steps_at_once(wanted) if keeps_shapes else 1
        if keeps_shapes:
            self._latest = self._by_shapes[(self._assumed, *map(_shape, arrays))] = executable
        if self.seconds is None:
            ran = executable.run((*arrays, *results.values()), steps)
        else:
            ran = executable.run_timed((*arrays, *results.values()), self.seconds)
        if not ran:  # the layout is right, so what it writes overlaps another array
            return self._run_on(self._separated(arrays), 1)
        written = {number: arrays[place] for number, place in self.region.updates.items()}
        return self._hand_out(written | results), steps

    def _executable(self, arrays: list[np.ndarray]) -> Executable | None:
        layouts = ((a.shape, a.strides, a.dtype.char, type(a), is_moved(a)) for a in arrays)
        key = (self._assumed, *layouts)
        known = self._executables
        if key not in known:
            size = sum(plan.bytes for plan in known.values() if plan)
            while known and (len(known) >= MOST_PLANS or size > PLAN_BYTES):
                size -= getattr(known.pop(next(iter(known))), "bytes", 0)
                self._last_sizes.clear()
                self._by_shapes.clear()
            for variable, array in zip(self.region.inputs, arrays, strict=True):
                variable.type.filter(array)
            try:
                with compiling, theano.change_flags(compute_test_value="off"):
                    known[key] = Executable(
                        self.region.graph, arrays, self.region.updates, self._assumed
                    )
            except Unsupported:
                known[key] = None
        return known[key]

    def _separated(self, arrays: list[np.ndarray]) -> list[np.ndarray]:
        before = list(arrays)
        for place in self.region.updates.values():
            others = arrays[:place] + arrays[place + 1 :]
            if any(np.may_share_memory(arrays[place], other) for other in others):
                arrays[place] = moved(arrays[place])
        assert any(map(operator.is_not, before, arrays))
        return arrays

    def _hand_out(self, results: dict[int, np.ndarray]) -> list[np.ndarray]:
        for number, place in self.region.updates.items():
            self._cells[place][0] = results.pop(number)
        return list(results.values())


def _readable(variable: Tensor, value: Any) -> np.ndarray:
    if value is None:
        raise TypeError(f"expected an array of {variable.type}, not None")
    plain = type(value) in (np.ndarray, np.memmap) and value.dtype == variable.type.numpy_dtype
    value = value if plain else np.asarray(variable.type.filter(value))
    if value.dtype.byteorder not in "=|":  # the native order, by another name
        value = value.view(variable.dtype)
    return value if value.flags.aligned else value.copy()


def _can_take_updates(value: Any) -> bool:
    return isinstance(value, np.ndarray) and (value.flags.carray or is_moved(value))
