"""How near a step is to the machine's limits: `python -m benchmarks.floors [CASE...]`.

The floor counts only the dense products. Each takes as long as its arithmetic at the peak rate, or
as one pass over its weights, whichever is longer. The first also has to read its minibatch.
Skipping zeros can get a step under the floor.
"""

import math
import sys
import tempfile
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from timeit import repeat
from typing import NamedTuple

import numpy as np

from benchmarks.cases import CHAPTERS, PROGRAMS, UNTUNED, Case
from benchmarks.inputs import CLASSES, WIDTH
from benchmarks.runner import Runner
from benchmarks.sequences import SEQUENCES, WINDOW
from benchmarks.tables import duration
from dlt.compiler import compile_graph

import theano
import theano.tensor as T

WINOGRAD = {3: (16 / 36 * 2 + 1 / 4) / 3, 5: 36 / 100}  # the share of multiplications left


class Products(NamedTuple):
    """`count` products of `rows` rows with that many `weights`."""

    weights: int
    rows: float
    count: int = 3  # forwards, and the gradients of both operands


def _dense(rows: float, *sizes: int) -> list[Products]:
    """The first layer's input needs no gradient."""
    return [Products(a * b, rows, 2 + (i > 0)) for i, (a, b) in enumerate(pairwise(sizes))]


def products(case: Case) -> list[Products]:
    """Those of one step."""
    n = case.batch
    match case.model, case.hidden:
        case "classifier", hidden:
            return _dense(n, WIDTH, *hidden, CLASSES)
        case "lenet", (units,):
            maps = [Products(25 * 20, n * 24**2, 2), Products(25 * 20 * 50, n * 8**2 * WINOGRAD[5])]
            return [*maps, Products(800 * units, n), Products(units * CLASSES, n)]
        case "da" | "rbm", hidden:  # the layers below need not be computed again
            count = 5 if case.model == "da" else 3 + 2 * case.gibbs_steps + 2 * case.persistent
            return [Products(math.prod((WIDTH, *hidden)[-2:]), n, count)]
        case "sgd-loop" | "dropout-mlp", sizes:
            return _dense(n, *sizes, CLASSES)
        case "vae", (n_in, units, codes):
            return [*_dense(n, n_in, units, 2 * codes), Products((codes + n_in) * units, n)]
        case "attention", (steps, size):  # three of its twelve blocks of weights read the input
            rows = n * steps
            weights = [Products(3 * size**2, rows, 2), Products(9 * size**2, rows)]
            return [*weights, Products(2 * steps * size, rows)]
        case "gru", (steps, n_in, size):
            return [Products(n_in * 3 * size, n * steps, 2), Products(3 * size**2, n * steps)]
        case "lstm", (steps, _, size) | (_, _, steps, _, size):  # with no padding
            return [Products(8 * size**2, n * steps)]
        case "slu", (_, tags, steps, size, units):
            around = Products((WINDOW * size + tags) * units, steps)
            return [around, Products(units**2, steps, 1), Products(units**2, 1, 2 * steps)]
        case "resnet", (side, *widths):
            layers = []
            for level, (a, b) in enumerate(pairwise((3, *widths))):
                rows = n * (side >> level) ** 2
                layers += [Products(9 * a * b, rows, 2 + (level > 0))]
                layers += [Products(9 * b * b, rows * WINOGRAD[3])] * 2
            return layers
    raise ValueError(case.model)


def _seconds(state: list[np.ndarray], new: Callable) -> float:
    """For the best of several steps that replace the first of `state` by `new(*state)`."""
    variables = [theano.shared(array) for array in state]
    step = compile_graph([], [], [(variables[0], new(*variables))])
    return min(repeat(lambda: step.repeat(32), number=1, repeat=5)) / 32


def peak() -> float:
    """Multiply-adds a second, in a product of the shape that suits the processor best."""
    m, n, depth = 960, 512, 128
    arrays = [np.ones(shape, "float32") for shape in [(m, n), (m, depth), (depth, n)]]
    return m * n * depth / _seconds(arrays, lambda _, a, b: T.dot(a, b))


def reading(weights: int) -> float:
    """Weights a second, in passes over that many."""
    state = [np.ones(weights // 256, "float32"), np.ones((weights // 256, 256), "float32")]
    return weights / _seconds(state, lambda _, W: T.sum(W, 1, acc_dtype=W.dtype))


def main(names: list[str]) -> None:
    """Print a row for each case of those names, or for those that are short of their targets."""
    cases = CHAPTERS | UNTUNED | PROGRAMS | SEQUENCES
    print(
        "| Case | MFLOP a step | Peak GFLOP/s | Weights are read at | Floor | dlt | dlt / floor |"
    )
    print("|---" * 7 + "|")
    short = "mlp lenet sda-pretrain dbn-pretrain sgd-loop dropout-mlp resnet lstm vae attention"
    with tempfile.TemporaryDirectory() as folder:
        for name in names or [*short.split(), "lstm-reviews", "slu"]:
            case, parts = cases[name], products(cases[name])
            result = Runner(sys.executable, Path(folder)).alone(case)
            # The limits are measured beside each step, because a shared machine's speed drifts.
            rate, speed = peak(), reading(sum(part.weights for part in parts))
            floor = sum(p.count * p.weights * max(p.rows / rate, 1 / speed) for p in parts)
            if case.data == "mnist":
                loading = case.batch * WIDTH / reading(case.rows * WIDTH)
                floor += max(0, loading - parts[0].weights * parts[0].rows / rate)
            work = sum(2 * math.prod(part) for part in parts)
            step = result.seconds * case.batch / case.scaled_to
            limits = [f"{2 * rate / 1e9:.0f}", f"{4 * speed / 1e9:.0f} GB/s"]
            cells = [f"{work / 1e6:,.0f}", *limits, duration(floor)]
            print(
                f"| {name} | {' | '.join(cells)} | {duration(step)} | {step / floor:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
