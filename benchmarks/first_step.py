"""How soon the first step comes: `python -m benchmarks.first_step [CASE...]`.

A time is that of a whole process that builds the model and takes two steps. Programs start from an
empty cache, on the kernels and on Theano's own code, which is C only with NumPy 1.26 and g++.
Chapters start from a warm cache.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from time import perf_counter

from benchmarks.cases import CHAPTERS, PROGRAMS, UNTUNED, Case
from benchmarks.runner import ROOT
from benchmarks.sequences import SEQUENCES
from benchmarks.tables import duration

PATIENCE = 2  # Theano's own code is stopped once it has taken this many times as long
WARM = CHAPTERS | {name: UNTUNED[name] for name in ("sda-pretrain", "dbn-pretrain")}
WARM |= {name: SEQUENCES[name] for name in ("lstm-reviews", "slu", "rnnrbm")}


def seconds(
    case: Case, cache: str, kernels: str = "on", limit: float | None = None
) -> float | None:
    """None if it took longer than `limit`."""
    short = asdict(replace(case, rows=case.batch, epochs=2))
    job = {"case": short, "folder": cache, "framework": "dlt", "style": ""}
    flags = f"{os.environ.get('THEANO_FLAGS', '')},base_compiledir={cache}"
    command = [sys.executable, "-m", "benchmarks.worker", json.dumps(job)]
    environment = os.environ | {"THEANO_FLAGS": flags, "DLT_KERNELS": kernels}
    start = perf_counter()
    try:
        subprocess.run(
            command,
            cwd=ROOT,
            env=environment,
            input=b"",
            capture_output=True,
            check=True,
            timeout=limit,
        )
    except subprocess.TimeoutExpired:
        return None
    return perf_counter() - start


def cold(case: Case) -> list[str]:
    """The cells for the kernels and for Theano's own code."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        ours = seconds(case, f"{cache}/on") or 0
        theirs = seconds(case, f"{cache}/off", "off", PATIENCE * ours)
    return [duration(ours), duration(theirs) if theirs else f"over {duration(PATIENCE * ours)}"]


def warm(case: Case) -> list[str]:
    """The cells for a first run and for a second."""
    with tempfile.TemporaryDirectory() as cache:
        return [duration(seconds(case, cache) or 0) for _ in range(2)]


def main(names: list[str]) -> None:
    """Print the tables' rows of those names, or all."""
    import dlt  # noqa: F401

    import theano

    own = "Theano's C" if theano.config.cxx else "Theano's Python"
    for heading, cases, measure in [
        (f"Program | Kernels | {own}", PROGRAMS, cold),
        ("Chapter | Empty cache | Warm cache", WARM, warm),
    ]:
        print(f"\n| {heading} |\n|---|---|---|")
        for name in [name for name in cases if name in names or not names]:
            print(f"| {name} | {' | '.join(measure(cases[name]))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
