"""The benchmark's Markdown tables. Each row is measured when it is about to be printed."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks.cases import Case
from benchmarks.runner import CONTENDERS, PEER_STYLES, Result, Runner, busy_process, median_turn

DISAGREE = "DISAGREE"


@dataclass(frozen=True)
class Table:
    """For each row's name, a function that measures it and returns its other cells."""

    title: str
    columns: list[str]
    rows: dict[str, Callable[[], list[str]]]


def duration(seconds: float) -> str:
    """Three digits, in a unit that suits them."""
    unit, scale = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def gap(answers: list) -> float:
    """The largest relative difference from the first cost, or the share of labels that differ."""
    first = answers[0]
    if isinstance(first, list):
        differences = [len(set(labels)) > 1 for labels in zip(*answers, strict=True)]
        return sum(differences) / len(differences)
    if not all(map(math.isfinite, answers)):
        return math.inf
    return max(abs(answer / first - 1) for answer in answers)


def compare(results: dict[str, Result], tolerance: float) -> list[str]:
    """Each contender's time, how many times faster dlt is, and whether the answers agree."""

    def cell(result: Result) -> str:
        memory = f", {result.megabytes:.0f} MB" if result.megabytes else ""
        variant = f" ({result.variant})" if result.variant else ""
        return duration(result.seconds) + memory + variant

    def speed_up(*others: str) -> str:
        times = [results[name].seconds for name in others if name in results]
        return f"{min(times) / results['dlt'].seconds:.2f}×" if times and "dlt" in results else ""

    answers = [result.answer for result in results.values()]
    difference = gap(answers)
    verdict = f"{difference:.2%}" if len(results) > 1 else ""
    if difference > tolerance:
        verdict += f" {DISAGREE}" + ("" if isinstance(answers[0], list) else f" {answers}")
    return [*map(cell, results.values()), speed_up(*PEER_STYLES), speed_up("off"), verdict]


def comparison_columns(contenders: list[str]) -> list[str]:
    """The headings of what `compare` returns."""
    names = [CONTENDERS[name] for name in contenders]
    return [*names, "Speed-up on the faster peer", "On kernels off", "Answers differ by"]


def race(title: str, cases: dict[str, Case], runner: Runner, contenders: list[str]) -> Table:
    """Every contender on each of `cases`."""

    def row(case: Case) -> list[str]:
        return compare(runner.race(contenders, case), case.tolerance)

    rows = {name: partial(row, case) for name, case in cases.items()}
    return Table(title, comparison_columns(contenders), dict(rows))


def whole_command(runner: Runner, contenders: list[str]) -> Table:
    """The median of three runs of the logreg experiment, for which the contenders take turns."""

    def warm(name: str) -> Result:
        cache = runner.folder / name
        if not cache.exists():
            runner.logreg_command(name, cache)
        return runner.logreg_command(name, cache)

    def cold(name: str) -> Result:
        return runner.logreg_command(name, Path(tempfile.mkdtemp(dir=runner.folder)))

    def row(measure: Callable[[str], Result]) -> list[str]:
        turns = [[measure(name) for name in contenders] for _ in range(3)]
        results = {name: median_turn(own) for name, *own in zip(contenders, *turns, strict=True)}
        return compare(results, tolerance=0.003)

    return Table(
        "The whole logreg command, from start to exit, with peak memory",
        comparison_columns(contenders),
        {"command-cold": partial(row, cold), "command-warm": partial(row, warm)},
    )


def beside_busy(chapters: dict[str, Case], runner: Runner) -> Table:
    """dlt alone on the cores, then sharing them."""

    def row(case: Case) -> list[str]:
        idle = runner.alone(case)
        with busy_process():
            busy = runner.alone(case)
        same = "yes" if idle.answer == busy.answer else DISAGREE
        slow_down = f"{busy.seconds / idle.seconds:.2f}×"
        return [duration(idle.seconds), duration(busy.seconds), slow_down, same]

    return Table(
        "dlt beside one busy process, per epoch of 50,000 rows",
        ["Idle", "Busy", "Slow-down", "Identical cost"],
        {f"busy-{name}": partial(row, case) for name, case in chapters.items()},
    )


def ten_times_the_rows(chapters: dict[str, Case], runner: Runner) -> Table:
    """dlt's unscaled time per epoch, on each chapter's rows and on ten times as many."""

    def row(case: Case) -> list[str]:
        sizes = [replace(case, rows=n, scaled_to=n, epochs=4) for n in (case.rows, 10 * case.rows)]
        few, many = (result.seconds for result in runner.in_turns([("dlt", "", x) for x in sizes]))
        return [f"{case.rows:,}", duration(few), duration(many), f"{many / few:.2f}×"]

    return Table(
        "dlt on ten times the rows, per epoch",
        ["Rows", "Time", "Time on ten times the rows", "Ratio"],
        {f"rows-{name}": partial(row, case) for name, case in chapters.items()},
    )
