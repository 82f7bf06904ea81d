"""Time dlt, dlt with its kernels off, PyTorch and JAX on two cores, and print Markdown tables.

Exits with status 1 if a contender fails or the contenders' answers disagree.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from benchmarks import tables
from benchmarks.cases import CHAPTERS, OTHER_PROGRAMS, PREDICTION, PROGRAMS, UNTUNED, Case
from benchmarks.runner import CONTENDERS, PEER_STYLES, ContenderError, Runner
from benchmarks.sequences import SEQUENCES


def parser() -> argparse.ArgumentParser:
    """The command's options."""
    options = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = options.add_argument
    add("cases", nargs="*", default=["*"], help="names or patterns, such as mlp or 'busy-*'")
    add("--list", action="store_true", help="name the cases and run nothing")
    add("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS, help="the contenders to run")
    add("--peer-python", default=sys.executable, help="a Python that has torch and jax")
    add("--all-variants", action="store_true", help="try each peer's every style and thread count")
    add("--smoke", action="store_true", help="two minibatches an epoch, to check that cases run")
    return options


def tiny(case: Case) -> Case:
    """Two epochs of two minibatches, whose sampled costs are much noisier."""
    return replace(
        case, rows=min(case.rows, 2 * case.batch), epochs=2, tolerance=5 * case.tolerance
    )


def all_tables(runner: Runner, contenders: list[str], smoke: bool) -> list[tables.Table]:
    """Every table, with nothing measured yet."""

    def sized(cases: dict[str, Case]) -> dict[str, Case]:
        return {name: tiny(case) if smoke else case for name, case in cases.items()}

    races = {
        "The chapters, per epoch of 50,000 rows": CHAPTERS,
        "Other data and settings, per epoch of 50,000 rows": UNTUNED,
        "The chapters on sequences, per epoch": SEQUENCES,
        "Prediction, from a NumPy array to NumPy labels": PREDICTION,
        "Programs on plain theano.function, per step": PROGRAMS,
        "The same programs with other shapes, per step": OTHER_PROGRAMS,
    }
    found = [tables.race(title, sized(cases), runner, contenders) for title, cases in races.items()]
    found.append(tables.whole_command(runner, contenders))
    if "dlt" in contenders:
        found.append(tables.beside_busy(sized(CHAPTERS), runner))
        found.append(tables.ten_times_the_rows(sized(CHAPTERS), runner))
    return found


def peer_versions(python: str, peers: list[str]) -> str:
    """The peers' versions as a Markdown list, or an exit that says how to install them."""
    code = f"from importlib.metadata import version\nfor p in {peers}: print('-', p, version(p))"
    try:
        return subprocess.check_output([python, "-c", code], text=True, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        sys.exit(
            f"{python} cannot run {' and '.join(peers)}. Install benchmarks/requirements.txt in "
            "an environment of its own and pass --peer-python, or pass --only dlt off."
        )


def print_table(table: tables.Table, names: list[str]) -> bool:
    """Measure and print the rows of those names. Return whether all ran and agreed."""
    print(f"\n### {table.title}\n\n| Case | {' | '.join(table.columns)} |")
    print("|---" * (1 + len(table.columns)) + "|", flush=True)
    sound = True
    for name in names:
        try:
            cells = " | ".join(table.rows[name]())
        except ContenderError as error:
            print(error, file=sys.stderr)
            cells, sound = "FAILED", False
        sound &= tables.DISAGREE not in cells
        print(f"| {name} | {cells} |", flush=True)
    return sound


def main() -> int:
    """Run the chosen cases, and return the exit status."""
    args = parser().parse_args()
    contenders = [name for name in CONTENDERS if name in args.only]
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(args.peer_python, Path(folder), args.all_variants)
        found = all_tables(runner, contenders, args.smoke)
        known = [name for table in found for name in table.rows]
        for pattern in args.cases:
            if not any(fnmatch(name, pattern) for name in known):
                sys.exit(f"no case matches {pattern!r}; --list names them")
        chosen = [name for name in known if any(fnmatch(name, pattern) for pattern in args.cases)]
        if args.list:
            print(*chosen, sep="\n")
            return 0

        if peers := [name for name in contenders if name in PEER_STYLES]:
            print(peer_versions(args.peer_python, peers), end="")
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        sound = True
        for table in found:
            if names := [name for name in table.rows if name in chosen]:
                sound &= print_table(table, names)
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
