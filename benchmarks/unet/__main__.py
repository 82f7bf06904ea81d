"""The U-Net's step in dlt, PyTorch and JAX: its time, its peak memory, and that they agree."""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np

from benchmarks.runner import CONTENDERS, KEEP_FREED_MEMORY, Result, Runner
from benchmarks.unet import CASES, ONE_STEP, Case

COST_TOLERANCE, STEP_TOLERANCE = 0.002, 1e-5
# Keeping freed memory saves time and costs memory. A peer has its best of each, from any variant.
VARIANTS: dict[str, list[tuple[str, dict]]] = {
    "torch": [("eager/2", {}), ("eager/2", KEEP_FREED_MEMORY), ("compile/2", KEEP_FREED_MEMORY)],
    "jax": [("jit/2", {}), ("jit/2", KEEP_FREED_MEMORY)],
}


def run(
    runner: Runner, contender: str, variant: str, case: Case, settings: dict, **more: str
) -> Result:
    job = {"case": asdict(case), "contender": contender, "style": variant.split("/")[0], **more}
    arguments = ["-m", "benchmarks.unet.worker", json.dumps(job)]
    report, megabytes = runner.process(contender, variant, arguments, settings)
    return Result(report["seconds"], report["cost"], variant, megabytes)


def compare_one_step(runner: Runner, name: str) -> bool:
    """Whether the probabilities, the cost and each variable's change are PyTorch's."""
    flags = {"THEANO_FLAGS": f"{os.environ.get('THEANO_FLAGS', '')},floatX=float64"}
    files = [str(runner.folder / f"{contender}.npz") for contender in ("dlt", "torch")]
    for contender, file in zip(("dlt", "torch"), files, strict=True):
        run(runner, contender, "eager/2", ONE_STEP[name], flags, results=file)
    pairs = zip(*(np.load(file).values() for file in files), strict=True)
    p, cost, *moves = (np.abs(a - b).max() / np.abs(b).max() for a, b in pairs)
    print(
        f"one step of {name}, relative to PyTorch's: probabilities differ by {p:.0e}, "
        f"the cost by {cost:.0e}, and the change of any variable by {max(moves):.0e}"
    )
    return max(p, cost, *moves) < STEP_TOLERANCE


def compare_speed(runner: Runner, name: str, peers: list[str]) -> bool:
    """Print a line for each contender. Return whether their costs agree."""
    case = CASES[name]
    ours = run(runner, "dlt", "", case, {})
    print(f"{name:10} {'dlt':8} {ours.seconds:9.4f} s {ours.megabytes:7,.0f} MB", flush=True)
    agree = True
    for peer in peers:
        results = [run(runner, peer, variant, case, env) for variant, env in VARIANTS[peer]]
        seconds, megabytes = min(r.seconds for r in results), min(r.megabytes for r in results)
        same = all(abs(r.answer / ours.answer - 1) < COST_TOLERANCE for r in results)
        ratios = (
            f"{seconds / ours.seconds:.2f}× the time, {megabytes / ours.megabytes:.2f}× the memory"
        )
        line = f"{name:10} {CONTENDERS[peer]:8} {seconds:9.4f} s {megabytes:7,.0f} MB  {ratios}"
        print(line if same else f"{line}, but another cost", flush=True)
        agree &= same
    return agree


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.unet", description=__doc__)
    everything = [*ONE_STEP, *CASES]
    parser.add_argument("--peer-python", default=sys.executable, help="one that has torch and jax")
    parser.add_argument("--cases", nargs="+", choices=everything, default=everything)
    parser.add_argument("--peers", nargs="*", choices=VARIANTS, default=VARIANTS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(args.peer_python, Path(folder))
        agree = [
            compare_speed(runner, name, args.peers)
            if name in CASES
            else compare_one_step(runner, name)
            for name in args.cases
        ]
    return 0 if all(agree) else 1


if __name__ == "__main__":
    sys.exit(main())
