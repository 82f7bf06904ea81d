"""Time one contender on one case: `python -m benchmarks.worker JOB`, where JOB is JSON.

It measures once, and again for each line on its standard input.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks import programs, sequences
from benchmarks.cases import Case
from benchmarks.inputs import initial_weights, rows_for

Passes = tuple[list[float], Any]  # the seconds of each pass, and the last one's cost or labels
Turn = Callable[[], Passes]


def timed(function: Callable[[], Any], calls: int) -> Passes:
    """Call `function` that many times."""
    seconds = []
    for _ in range(calls):
        start = perf_counter()
        result = function()
        seconds.append(perf_counter() - start)
    return seconds, result


def _passes(history: Any) -> Passes:
    return [record.seconds for record in history.records], history.records[-1].cost


def with_dlt(case: Case, x: np.ndarray, y: np.ndarray) -> Turn:
    """Train or predict through dlt's public interface."""
    from benchmarks.with_dlt import build, train

    if case.predict:
        model = build(case, initial_weights(case))
        return partial(timed, lambda: model.predict(x), case.epochs)
    return lambda: _passes(train(case, build(case, initial_weights(case)), x, y))


def with_peer(case: Case, x: np.ndarray, y: np.ndarray, peer: str, style: str) -> Turn:
    """Train or predict with `peer`, which is torch or jax."""
    weights = initial_weights(case)
    while case.model in ("da", "rbm") and len(case.hidden) > 1:
        # The layers below do not change, so the peers compute their output once, untimed.
        W, b, *weights = weights
        x, case = 1 / (1 + np.exp(-(x @ W + b))), replace(case, hidden=case.hidden[1:])
    model = import_module(f"benchmarks.with_{peer}").Model(case, weights, style)
    if case.predict:
        return partial(timed, lambda: model.predict(x), case.epochs)

    def penalty() -> float:
        return case.l2 * sum(float(np.sum(W**2)) for W in model.weights() if W.ndim > 1)

    def turn() -> Passes:
        # dlt's cost includes the penalty. The peers only decay weights, so it is added untimed.
        seconds, _ = timed(model.epoch, case.epochs - 1)
        before = penalty()
        last, cost = timed(model.epoch, 1)
        return seconds + last, cost + (before + penalty()) / 2

    model.load(x, y)
    return turn


def with_program(case: Case, framework: str, style: str) -> Turn:
    """Train one of the programs that use nothing of dlt's but its mode."""
    module = import_module(
        f"benchmarks.programs.with_{'theano' if framework == 'dlt' else framework}"
    )
    epoch = module.epoch(case, programs.initial_weights(case), programs.minibatches(case), style)
    return partial(timed, epoch, case.epochs)


def with_sequences(case: Case, framework: str, style: str) -> Turn:
    """Train one of the chapters on sequences."""
    module = import_module(f"benchmarks.sequences.with_{framework}")
    inputs = case, sequences.initial_weights(case), sequences.rows(case)
    if framework != "dlt":
        return partial(timed, getattr(module, case.model)(*inputs, style), case.epochs)
    return lambda: _passes(module.train(*inputs))


def main(case: dict[str, Any], folder: str, framework: str, style: str) -> None:
    """Print the median seconds of the passes after the first, and the last cost or labels."""
    workload = Case(**case)
    if workload.data == "random":
        turn = with_program(workload, framework, style)
    elif workload.data == "sequences":
        turn = with_sequences(workload, framework, style)
    elif framework == "dlt":
        turn = with_dlt(workload, *rows_for(workload, Path(folder)))
    else:
        turn = with_peer(workload, *rows_for(workload, Path(folder)), framework, style)
    for _ in chain([""], sys.stdin):
        seconds, answer = turn()
        report = {"seconds": median(seconds[1:]), "answer": np.asarray(answer).tolist()}
        print(json.dumps(report), flush=True)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
