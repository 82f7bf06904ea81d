"""Shows where each part of a Theano function runs, and how long it takes."""

import copy
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from dlt.engine.device import on_cpu
from dlt.errors import DltError

import theano

TRIALS = 5


@dataclass
class Part:
    """`place` is "kernels", "Theano C" or "Theano Python"; with a GPU, "GPU" or "host"."""

    place: str
    what: str
    seconds: float | None  # for one call
    details: dict[str, float] = field(default_factory=dict)  # seconds by kind of operation


@dataclass(repr=False)
class Explanation:
    """The parts of a function, in the order in which they run. It prints as a table."""

    parts: list[Part]

    def __repr__(self) -> str:
        total = sum(part.seconds or 0 for part in self.parts)

        def line(place: str, seconds: float | None, what: str) -> str:
            time = f"{seconds * 1e6:12,.1f} {seconds / total:6.0%}" if total and seconds else ""
            return f"{place:14}{time:19}  {what}"

        lines = [f"{'Runs on':14}{'µs a call':>12}  Share  Part"]
        for part in self.parts:
            lines.append(line(part.place, part.seconds, part.what))
            lines += [line("", seconds, f"  {kind}") for kind, seconds in part.details.items()]
        if not total:
            lines.append("For the times, give arguments to try: dlt.explain(function, x, y).")
        return "\n".join(lines)


def explain(function: Any, *arguments: Any) -> Explanation:
    """What runs where in a compiled `theano.function`, with the time of each part.

    Given `arguments`, or if it needs none, it is timed on a few calls whose updates are undone.
    Otherwise the times are the means of its own calls so far, if it runs on the kernels.
    """
    if not isinstance(function, theano.compile.Function):
        raise DltError(f"explain takes the result of theano.function, not {function!r}")
    machine = function.fn
    inner = machine.head if (ours := hasattr(machine, "tail")) else function
    thunks = getattr(inner and inner.fn, "thunks", [])
    runners = [thunk.runner for thunk in thunks if hasattr(thunk, "runner")]
    runners += [machine.tail] if ours and machine.tail else []

    def clock() -> list[float]:
        """The calls so far, the seconds in the tail, and those in each of Theano's nodes."""
        own = [machine.calls, machine.tail_seconds] if ours else [0, 0]
        return [*own, *getattr(inner and inner.fn, "call_times", [])]

    details: dict[Any, Counter[str]] = {runner: Counter() for runner in runners}
    if arguments or not any(container.required for container in function.input_storage):
        _, tail_seconds, *seconds = _trial(function, arguments, clock, details)
        calls = TRIALS
    else:
        calls, tail_seconds, *seconds = clock()  # type: ignore[assignment]

    def region(runner: Any, total: float) -> Part:
        kinds = {kind: time / TRIALS for kind, time in details[runner].most_common()}
        place = "Theano C" if runner.fell_back else "kernels"
        return Part(place, runner.region.summary(), total / calls if calls else None, kinds)

    parts = []
    nodes = getattr(inner and inner.fn, "nodes", inner.maker.fgraph.toposort() if inner else [])
    for number, node in enumerate(nodes):
        thunk = thunks[number] if thunks else None
        if runner := getattr(thunk, "runner", None):
            parts.append(region(runner, seconds[number]))
        else:
            time = seconds[number] / calls if calls and seconds else None
            parts.append(Part(_place(node, thunk), _name(node.op), time))
    if ours and machine.tail:
        parts.append(region(machine.tail, tail_seconds))
    return Explanation(parts)


def _trial(function: Any, arguments: Any, clock: Any, details: dict[Any, Any]) -> list[float]:
    """How far `clock` moves in `TRIALS` calls. As many again fill in the regions' `details`."""
    pairs = zip(function.maker.inputs, function.input_storage, strict=True)
    cells = [container.storage for input_, container in pairs if input_.update is not None]
    originals = [cell[0] for cell in cells]
    was_timed = getattr(function.fn, "time_thunks", False)
    try:
        for cell in cells:
            cell[0] = copy.deepcopy(cell[0])
        function(*arguments)  # which may compile
        function.fn.time_thunks, start = True, clock()
        for _ in range(TRIALS):
            function(*arguments)
        elapsed = [after - before for before, after in zip(start, clock(), strict=True)]
        for runner, seconds in details.items():
            runner.seconds = seconds
        for _ in range(TRIALS if details else 0):
            function(*arguments)
        return elapsed
    finally:
        function.fn.time_thunks = was_timed
        for runner in details:
            runner.seconds = None
        for cell, original in zip(cells, originals, strict=True):
            cell[0] = original


def _place(node: Any, thunk: Any) -> str:
    if on_cpu():
        return "Theano C" if hasattr(thunk, "cthunk") else "Theano Python"
    on_device = (isinstance(v.type, theano.gpuarray.GpuArrayType) for v in node.outputs)
    return "GPU" if any(on_device) else "host"


def _name(op: Any) -> str:
    name = str(op)
    return name if len(name) <= 60 else f"{name[:57]}..."
