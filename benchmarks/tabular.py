"""Runs `dlt train mlp --data FILE` beside scikit-learn's MLP pipeline, on the same rows.

Run `python -m benchmarks.tabular TABLE.csv...` on an idle machine. Each table has a header, and
its label is named `label`. An error is the mean over the splits of `--seeds` seeds, and a time is
the median of the whole commands, pictures included, with a warm compile cache.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from dlt.data.splitting import plan_splits

PEER = Path(__file__).with_name("peer_mlp.py")


def timed(*arguments: object) -> tuple[str, float]:
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, time.perf_counter() - started


def compare(path: Path, y: np.ndarray, seed: int, options: list[str]) -> list[float]:
    """dlt's test error, scikit-learn's, and their times."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(split := Path(folder, "split.npz"), **plan_splits(len(y), y, (), seed).rows)
        options = ["--data", path, "--seed", seed, "--json", "--out", Path(folder, "run"), *options]
        ours, own_time = timed("-m", "dlt", "train", "mlp", *options)
        theirs, their_time = timed(PEER, path, "label", split)
    return [json.loads(ours)["test_error"], float(theirs), own_time, their_time]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    args, options = parser.parse_known_args()  # the rest go to dlt, such as --no-plots
    print("| Table | Rows | dlt, error | scikit-learn, error | dlt, s | scikit-learn, s | Ratio |")
    print("|---|---|---|---|---|---|---|")
    for path in args.tables:
        y, _ = pd.factorize(pd.read_csv(path, usecols=["label"])["label"], sort=True)
        runs = [compare(path, y, seed, options) for seed in range(args.seeds)]
        ours, theirs, *times = zip(*runs, strict=True)
        own, peer = map(statistics.median, times)
        errors = f"{100 * np.mean(ours):.1f} % | {100 * np.mean(theirs):.1f} %"
        print(
            f"| {path.stem} | {len(y):,} | {errors} | {own:.1f} | {peer:.1f} | {peer / own:.1f}× |",
            flush=True,
        )


if __name__ == "__main__":
    main()
