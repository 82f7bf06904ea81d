"""One contender on one case: `python -m benchmarks.unet.worker JOB`, where JOB is JSON."""

import json
import sys
from importlib import import_module
from statistics import median
from typing import Any

import numpy as np

from benchmarks.unet import Case, initial_weights, minibatch


def main(case: dict[str, Any], contender: str, style: str, results: str | None = None) -> None:
    """Print the time of a step and the last cost. Save what one step does as `results`."""
    workload = Case(**case)
    module = import_module(f"benchmarks.unet.with_{contender}")
    net, (x, y) = module.Net(workload, initial_weights(workload), style), minibatch(workload)
    before = net.probabilities(x) if results else None
    seconds, costs = zip(*net.train(x, y), strict=True)
    if results:
        moves = map(np.subtract, net.weights(), initial_weights(workload))
        # PyTorch averages the unbiased variance, and the original the plain one.
        np.savez(results, before, costs, *(move for i, move in enumerate(moves) if i % 5 != 4))
    print(json.dumps({"seconds": median(seconds[1:] or seconds), "cost": costs[-1]}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
