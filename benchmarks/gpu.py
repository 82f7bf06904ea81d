"""Time an epoch of each chapter in dlt, PyTorch and JAX on one NVIDIA GPU, and print a table.

Run it as `python -m benchmarks.gpu`. The contenders compile side by side, then take turns.
Exits with status 1 if one fails, or if their costs disagree.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.cases import CHAPTERS, Case
from benchmarks.inputs import initial_weights, rows_for
from benchmarks.worker import timed

CASES = {name: replace(case, rows=50_000, epochs=6) for name, case in CHAPTERS.items()}
CASES["logreg"] = replace(CASES["logreg"], epochs=40)
CASES["rbm"] = replace(CASES["rbm"], rows=10_000, epochs=4)
PEERS = {
    "torch/eager": "PyTorch",
    "torch/eager+graph": "PyTorch, CUDA graph",
    "torch/compile+graph": "torch.compile, CUDA graph",
    "jax/scan": "JAX scan",
}

Timing = Callable[[], tuple[float, float]]  # gives an epoch's seconds, and the last one's cost


def prepare_dlt(case: Case, x: np.ndarray, y: np.ndarray) -> Timing:
    """Fill the compile cache with a throwaway model."""
    from benchmarks.with_dlt import build, train

    train(replace(case, epochs=1), build(case, initial_weights(case)), x, y)

    def measure() -> tuple[float, float]:
        records = train(case, build(case, initial_weights(case)), x, y).records
        return median(record.seconds for record in records[1:]), records[-1].cost

    return measure


def prepare_peer(case: Case, x: np.ndarray, y: np.ndarray, peer: str, style: str) -> Timing:
    """Run the first epoch, which compiles."""
    style, _, graph = style.partition("+")
    module = import_module(f"benchmarks.with_{peer}")
    model = module.Model(case, initial_weights(case), style, "cuda")
    model.load(x, y)
    model.epoch()
    epoch = as_cuda_graph(model) if graph else model.epoch

    def penalty() -> float:  # part of dlt's cost, where the peers only decay their weights
        return case.l2 * sum(float(np.sum(W**2)) for W in model.weights() if W.ndim > 1)

    def measure() -> tuple[float, float]:
        seconds, _ = timed(epoch, case.epochs - 2)
        before = penalty()
        last, cost = timed(epoch, 1)
        return median(seconds + last), cost + (before + penalty()) / 2

    return measure


def as_cuda_graph(model: Any) -> Callable[[], float]:
    """A PyTorch model's whole epoch as a single graph, with each minibatch's address fixed."""
    import torch

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model.total.zero_()
        state = model.state
        for x, y in model.batches:
            state = model.step(x, y, state)
        for kept, new in zip(model.state, state, strict=True):
            kept.copy_(new)

    def epoch() -> float:
        graph.replay()
        return float(model.total) / len(model.batches)

    return epoch


def work(contender: str, name: str, folder: str) -> None:
    """Get ready, wait for a line on standard input, and print the measurement."""
    case = CASES[name]
    x, y = rows_for(case, Path(folder))
    peer, _, style = contender.partition("/")
    measure = prepare_peer(case, x, y, peer, style) if style else prepare_dlt(case, x, y)
    print("ready", flush=True)
    input()
    seconds, cost = measure()
    print(json.dumps([seconds * case.scaled_to / case.rows, cost]), flush=True)


def start(python: str, contender: str, name: str, folder: str) -> subprocess.Popen[str]:
    """A process that runs `work`."""
    settings = {
        # Processes that share a compile cache would wait for each other.
        "THEANO_FLAGS": f"device=cuda,base_compiledir={folder}/{name}",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "OMP_NUM_THREADS": "1",
    }
    code = f"from benchmarks.gpu import work; work({contender!r}, {name!r}, {folder!r})"
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    root = Path(__file__).parent.parent
    return subprocess.Popen(
        [python, "-c", code], cwd=root, env=os.environ | settings, text=True, **pipes
    )


def race(names: list[str], peer_python: str) -> dict[tuple[str, str], list[float]]:
    """The seconds and the cost for each (case, contender) that ran."""
    pythons = {"dlt": sys.executable} | dict.fromkeys(PEERS, peer_python)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        rows_for(CASES[names[0]], Path(folder))  # unpack the data once
        workers: dict[tuple[str, str], Any] = {
            (name, contender): stack.enter_context(start(python, contender, name, folder))
            for name in names
            for contender, python in pythons.items()
        }
        ready = [key for key, worker in workers.items() if worker.stdout.readline()]
        results = {}
        for key in ready:
            print(file=workers[key].stdin, flush=True)
            if line := workers[key].stdout.readline():
                results[key] = json.loads(line)
        return results


def main() -> int:
    """Print the table, and return the exit status."""
    options = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    options.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options.add_argument("--peer-python", default="python3", help="one with CUDA torch and jax")
    args = options.parse_args()
    results = race(args.cases, args.peer_python)
    print("Milliseconds per 50,000 rows. In brackets, how many times as fast dlt is.\n")
    print(f"| Chapter | dlt | {' | '.join(PEERS.values())} |\n{'|---' * (len(PEERS) + 2)}|")
    sound = True
    for name in args.cases:
        ours, our_cost = results.get((name, "dlt"), (np.nan, np.nan))
        cells = [f"{1000 * ours:.1f}"]
        for peer in PEERS:
            seconds, cost = results.get((name, peer), (np.nan, np.nan))
            agree = abs(cost - our_cost) <= CASES[name].tolerance * abs(our_cost)
            remark = "" if agree else f", but cost {cost:.5g} against {our_cost:.5g}"
            cells.append(f"{1000 * seconds:.1f} ({seconds / ours:.2f}×){remark}")
            sound &= agree
        print(f"| {name} | {' | '.join(cells)} |")
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
