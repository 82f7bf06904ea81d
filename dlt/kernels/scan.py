"""`scan` as a loop in the plan. Its step is planned once, over views that move along the arrays."""

import weakref
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice, pairwise
from typing import Any

import numpy as np

from dlt.engine.device import Tensor
from dlt.kernels import recall
from dlt.kernels.cores import thread_count
from dlt.kernels.cursors import Stepper, side_by_side
from dlt.kernels.formula import copy
from dlt.kernels.histories import is_spent, own_ring, room_for, unwound
from dlt.kernels.lowering import lower
from dlt.kernels.plan import CallPlan, Unsupported, buffer_of, emits, identity, strides
from dlt.kernels.rewrites import KernelGraph, open_windows, rewrite
from dlt.kernels.rows import sources_by_row
from dlt.kernels.static import Known, is_array, static_values
from dlt.kernels.support import has_kernel

import theano
import theano.tensor as T
from theano.scan_module.scan_op import Scan

FEWEST_ROWS = 4  # that repay a thread's pass over the weights
MOST_ROWS = 256  # with more, each call of a step is long enough to be shared
CACHED_BYTES = 2**20  # of weights, which every thread then keeps in its own cache

_graphs: weakref.WeakKeyDictionary[Any, dict] = weakref.WeakKeyDictionary()


def _step(op: Scan, known: Sequence[bool]) -> KernelGraph | None:
    """The step, if it can run on the kernels. `known` flags the non-sequences known to a plan."""
    fixed = op.inputs[len(op.inputs) - len(known) :]
    flags = zip(fixed, known, strict=True)
    places = tuple(op.inputs.index(v) for v, flag in flags if flag and _is_integer(v))
    graphs = _graphs.setdefault(op.mode_instance, {})  # which no other op has
    key = (places, *op.inputs, *op.outputs)
    if key not in graphs:
        fgraph = theano.gof.FunctionGraph(op.inputs, op.outputs)
        op.mode_instance.optimizer(fgraph)
        given = [fgraph.inputs[place] for place in places]
        open_windows(fgraph, given)
        static = static_values(order := fgraph.toposort(), given)
        fits = all(node.outputs[0] in static or has_kernel(node, static) for node in order)
        fits &= all(map(is_array, fgraph.outputs))
        fits &= not any(isinstance(node.op, Known) for node in order)  # it may vary with the step
        updates = dict.fromkeys(range(len(op.outputs)))
        graphs[key] = rewrite(fgraph.inputs, fgraph.outputs, updates, places) if fits else None
    return graphs[key]


def _is_integer(variable: Tensor) -> bool:
    return getattr(variable, "dtype", "") in T.integer_dtypes


def has_native_step(node: theano.Apply, static: set[Tensor]) -> bool:
    op = node.op
    if op.profile or not hasattr(op.mode_instance.linker, "blueprint"):  # it has another mode
        return False
    lengths = [node.inputs[0], *op.outer_nitsot(node)]
    known = [variable in static for variable in op.outer_non_seqs(node)]
    return static.issuperset(lengths) and _step(op, known) is not None


class Counted(theano.Op):
    """The `scan` of a node with its rings left as they are, and the number of steps it took."""

    label = "Scan"

    def __init__(self, node: theano.Apply) -> None:
        self.scan, self._types = node.op, [*(output.type for output in node.outputs), T.lscalar]

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        return theano.Apply(self, inputs, [type_() for type_ in self._types])


@dataclass
class _Place:
    """What a step sees of `array`: the row at `first` + step, or without a `first`, all of it."""

    array: np.ndarray
    first: int | None = None

    def recipe(self, steps: int, order: int) -> Hashable | None:
        if self.first is None:
            return "whole", identity(self.array)
        rows = self.array[self.first : self.first + steps]
        return identity(rows[::order]) if len(rows) == steps else None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape[self.first is not None :]


class _Loop:
    """The arrays of one `scan`, and the calls that take it through its steps."""

    def __init__(
        self, plan: CallPlan, op: Scan, steps: int, operands: Sequence[np.ndarray]
    ) -> None:
        rest = iter(operands)
        sequences, histories, carried, lengths = (
            list(islice(rest, n)) for n in (op.n_seqs, op.n_outs, op.n_shared_outs, op.n_nit_sot)
        )
        fixed = list(rest)
        graph = _step(op, [buffer_of(array) is None for array in fixed])
        short = any(len(sequence) < steps for sequence in sequences)
        if not graph or short or min([steps, *map(len, histories), *map(int, lengths)]) < 1:
            raise Unsupported
        self._plan, self._op, self._steps, self._graph = plan, op, steps, graph

        # A history is a ring, whose present step starts out just after its initial values.
        self.histories = [own_ring(plan, array, operands) for array in histories]
        self.carried = [copy(plan, array)[None] for array in carried]
        states = [_Place(array, 0) for array in self.carried]
        taps = self._taps(op.tap_array)
        self._sources = [*(_Place(x, 0) for x in sequences), *taps, *states, *map(_Place, fixed)]
        written = self._taps([*op.mit_mot_out_slices, *[[0]] * (op.n_outs - op.n_mit_mot)])
        self._targets = dict(enumerate(written)) | dict(
            enumerate(states, len(written) + len(lengths))
        )
        # The other outputs have no shape until the step is planned.
        self._lengths = dict(enumerate(map(int, lengths), len(written)))
        self.collected: dict[int, np.ndarray] = {}
        self._operands, self._sequences = operands, sequences
        self._spent: list[np.ndarray] = []  # sequences that they may be written over

    def _taps(self, lists: Sequence[Sequence[int]]) -> list[_Place]:
        each = zip(self.histories, self._op.mintaps, lists, strict=False)
        return [_Place(ring, tap - oldest) for ring, oldest, taps in each for tap in taps]

    def _recipes(self, order: int) -> dict[Tensor, Hashable]:
        """For the steps taken forwards, or with an `order` of -1, backwards."""
        rewritten = set(map(id, [*self.histories[: self._op.n_mit_mot], *self.carried]))
        sources = [
            None if id(place.array) in rewritten else place.recipe(self._steps, order)
            for place in self._sources
        ]
        return recall.recipes(self._graph, sources)

    def run(self, keeps_products: bool) -> np.ndarray:
        """Add the calls, and return the number of steps that they take."""
        plan, known = self._plan, self._plan.products
        recalled = {v: known.pop(key) for v, key in self._recipes(-1).items() if key in known}
        self._graph = graph = recall.given(self._graph, list(recalled))
        self._sources += [_Place(rows[::-1], 0) for rows in recalled.values()]
        kept = self._recipes(1) if keeps_products else {}
        self._lengths |= dict.fromkeys(
            range(len(graph.outputs), len(graph.outputs) + len(kept)), self._steps
        )
        self._graph = replace(graph, outputs=[*graph.outputs, *kept])

        rows_multiplied = self._steps * max(
            [1, *(h.shape[1] for h in self.histories if h.ndim > 2)]
        )
        used = {variable for node in graph.nodes for variable in node.inputs}
        for variable, place in zip(graph.sources, self._sources, strict=True):
            if variable in used and place.first is None and rows_multiplied > 64:
                place.array = _by_rows(plan, place.array)
        memo, (rows, by_row) = plan.memo, self._rows_to_share()
        plan.products = {}  # a loop within this one would spend them at the first step
        self._find_spent(by_row if rows else used, recalled)
        if rows:
            parts = min(thread_count(), rows // FEWEST_ROWS)
            shares = list(pairwise(rows * part // parts for part in range(parts + 1)))
            for part in side_by_side(plan, parts):
                taken = self._run_rows(slice(*shares[part]), rows, by_row)
        else:
            taken = self._run_rows(slice(None), 0, set())
        plan.memo, plan.products, plan.label = memo, known, "Scan"
        for number, recipe in enumerate(kept.values(), len(graph.outputs)):
            known[recipe] = self.collected.pop(number)
        return taken

    def _find_spent(self, own: set[Tensor], recalled: Collection[Tensor]) -> None:
        """Among the sources that are read, and by each thread only in its `own` rows."""
        for variable, place in zip(self._graph.sources, self._sources, strict=True):
            given = any(place.array is x for x in self._sequences) and place.first == 0
            if variable in own and (
                variable in recalled or given and is_spent(self._plan, place.array, self._operands)
            ):
                self._spent.append(place.array)

    def _rows_to_share(self) -> tuple[int, set[Tensor]]:
        """If threads can each run the loop on some rows, how many there are and what has them."""
        found = None if self._op.as_while or self._plan.alone else sources_by_row(self._graph)
        by_row, whole = found or (set(), set())
        places = dict(zip(self._graph.sources, self._sources, strict=True))
        written = {id(place.array) for place in self._targets.values()}
        counts = {
            _row_count(place) for place in (*map(places.get, by_row), *self._targets.values())
        }
        rows = counts.pop() if found and len(counts) == 1 else 0
        small = (
            sum(places[v].array.nbytes for v in whole if places[v].first is None) <= CACHED_BYTES
        )
        apart = not any(id(places[v].array) in written for v in whole)
        return (
            (rows, by_row)
            if small and apart and 2 * FEWEST_ROWS <= rows < MOST_ROWS
            else (0, set())
        )

    def _run_rows(self, share: slice, rows: int, by_row: set[Tensor]) -> np.ndarray:
        """The loop for a `share` of the `rows`, or if there are none, for everything."""
        plan, stepper = self._plan, Stepper(self._plan, self._steps)
        shares: dict[int, np.ndarray] = {}

        def seen(place: _Place, divided: bool) -> np.ndarray:
            array = place.array
            if place.first is not None:
                array = shares.setdefault(id(array), array[:, share]) if divided else array
                return stepper.at(array, place.first)
            if divided and not array.ndim:
                return np.array(share.stop - share.start, array.dtype)
            return array[share] if divided else array

        pairs = zip(self._graph.sources, self._sources, strict=True)
        sources = [seen(place, variable in by_row) for variable, place in pairs]
        targets = {number: seen(place, rows > 0) for number, place in self._targets.items()}
        divided = compress(sources, map(by_row.__contains__, self._graph.sources))
        plan.upcoming = stepper.upcoming([*divided, *targets.values()] if rows else [])
        outputs = lower(plan, self._graph, sources, targets)
        plan.upcoming = []
        if any(outputs[number].shape != target.shape for number, target in targets.items()):
            raise Unsupported
        for number, length in self._lengths.items():
            value = outputs[number]
            if number not in self.collected:
                shape = (rows, *value.shape[1:]) if rows else value.shape
                order = -1 if self._op.n_mit_mot else 1  # a gradient's will be turned round
                needed = [*outputs, *self.collected.values()]
                self.collected[number] = room_for(
                    plan, (length, *shape), value.dtype, order, self._spent, needed
                )
            copy(plan, value, seen(_Place(self.collected[number], 0), rows > 0))
        stepper.close((outputs[len(self._op.outputs) - 1],) if self._op.as_while else ())
        return stepper.step


def _row_count(place: Any) -> int:
    """The rows that a step sees, or for a number that a plan knows, its value."""
    is_count = place.first is None and not place.shape and not buffer_of(place.array)
    return int(place.array) if is_count else (*place.shape, 0)[0]


def _by_rows(plan: CallPlan, array: np.ndarray) -> np.ndarray:
    """Products are faster on contiguous rows, and all the steps share the cost of a copy."""
    transposed = array.ndim == 2 and strides(array)[0] == 1 and strides(array)[1] > 1
    if transposed and (buffer := buffer_of(array := copy(plan, array))):
        buffer.readers += 1  # or a step might overwrite it
    return array


def _later_scans(variables: Sequence[Tensor]) -> Iterator[theano.Apply]:
    """Those that read slices of `variables`, as a gradient does."""
    for node in (
        node for variable in variables for node, _ in variable.clients if node != "output"
    ):
        if isinstance(node.op, Scan):
            yield node
        elif isinstance(node.op, T.Subtensor):
            yield from _later_scans(node.outputs)


def _is_native(node: theano.Apply, static: set[Tensor]) -> bool:
    return not node.op.as_while and has_native_step(node, static)


def _may_fail(node: theano.Apply, static: set[Tensor]) -> bool:
    step = _step(node.op, [variable in static for variable in node.op.outer_non_seqs(node)])
    return not step or bool(step.fallible)


@emits(Scan, applies=_is_native, may_fail=_may_fail)
def _scan(
    plan: CallPlan, node: theano.Apply, count: Any, *operands: np.ndarray
) -> list[np.ndarray]:
    op, steps = node.op, int(count)
    loop = _Loop(plan, op, steps, operands)
    loop.run(keeps_products=any(later.op.n_mit_mot for later in _later_scans(node.outputs)))
    rings = [*loop.histories, *loop.collected.values()]
    for number in range(op.n_mit_mot, len(rings)):
        rings[number] = unwound(plan, rings[number], steps - op.mintaps[number])
    return [*rings, *(array[0, ...] for array in loop.carried)]


@emits(Counted, may_fail=True)
def _counted(
    plan: CallPlan, node: theano.Apply, count: Any, *operands: np.ndarray
) -> list[np.ndarray]:
    loop = _Loop(plan, node.op.scan, int(count), operands)
    taken = loop.run(keeps_products=False)
    return [*loop.histories, *loop.collected.values(), *(x[0, ...] for x in loop.carried), taken]
