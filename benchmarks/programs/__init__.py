"""Programs as users write them: their parameters and minibatches, the same for every contender."""

from itertools import pairwise

import numpy as np

from benchmarks.cases import Case

CLASSES, HEADS, MOMENTUM = 10, 4, 0.9
Shape = tuple[int, ...]


def _dense(*sizes: int) -> list[Shape]:
    return [shape for pair in pairwise(sizes) for shape in (pair, pair[1:])]


def _normalised(n_in: int, n_out: int) -> list[Shape]:
    """3 × 3 filters, then batch normalisation's scale (less one) and shift."""
    return [(n_out, n_in, 3, 3), (n_out,), (n_out,)]


def _parameter_shapes(case: Case) -> list[Shape]:
    match case.model, case.hidden:
        case "sgd-loop" | "dropout-mlp", sizes:
            return _dense(*sizes, CLASSES)
        case "dropout-cnn", (side, maps, units):
            flat = maps * (((side - 4) // 2 - 4) // 2) ** 2
            filters = [(maps, 1, 5, 5), (maps,), (maps, maps, 5, 5), (maps,)]
            return filters + _dense(flat, units, CLASSES)
        case "vgg", (side, a, b):
            layers = [shape for pair in pairwise((3, a, a, b, b)) for shape in _normalised(*pair)]
            return layers + _dense(b * (side // 4) ** 2, CLASSES)
        case "resnet", (_, *widths):
            pairs = [pair for a, b in pairwise((3, *widths)) for pair in [(a, b), (b, b), (b, b)]]
            layers = [shape for pair in pairs for shape in _normalised(*pair)]
            return layers + _dense(widths[-1], CLASSES)
        case "gru", (_, n_in, n):
            return [(n_in, 3 * n), (n, 3 * n), (3 * n,), *_dense(n, CLASSES)]
        case "lstm", (_, words, n):
            return [(words, n), (n, 4 * n), (n, 4 * n), (4 * n,), *_dense(n, CLASSES)]
        case "vae", (n_in, n, codes):
            return _dense(n_in, n, 2 * codes) + _dense(codes, n, n_in)
        case "attention", (_, n):
            return [*[(n, n)] * 4, *_dense(n, 4 * n, n), *_dense(n, CLASSES)]
        case "factorisation", (users, items, rank):
            return [(users, rank), (items, rank)]
    raise ValueError(case.model)


def initial_weights(case: Case) -> list[np.ndarray]:
    """Zeros for vectors, and for the rest, normal numbers over the root of the fan-in."""
    rng = np.random.RandomState(0)

    def draw(shape: Shape) -> np.ndarray:
        fan_in = np.prod(shape[1:]) if len(shape) == 4 else min(shape[0], 1000)
        return rng.standard_normal(shape) / np.sqrt(fan_in) * (len(shape) > 1)

    return [draw(shape).astype("float32") for shape in _parameter_shapes(case)]


def minibatches(case: Case) -> list[tuple[np.ndarray, ...]]:
    """Random inputs with no zeros to skip, and their targets. Sequences have time first."""
    rng, n, (first, *rest) = np.random.RandomState(1), case.batch, case.hidden

    def draw() -> tuple[np.ndarray, ...]:
        labels = rng.randint(CLASSES, size=n)
        if case.model == "factorisation":
            ratings = rng.standard_normal(n).astype("float32")
            return rng.randint(first, size=n), rng.randint(rest[0], size=n), ratings
        if case.model == "lstm":
            return rng.randint(rest[0], size=(first, n)), labels
        shape = {
            "dropout-cnn": (n, 1, first, first),
            "vgg": (n, 3, first, first),
            "resnet": (n, 3, first, first),
            "gru": (first, n, rest[0]),
            "attention": (n, first, rest[0]),
        }.get(case.model, (n, first))
        x = rng.uniform(size=shape).astype("float32")
        return (x,) if case.model == "vae" else (x, labels)

    return [draw() for _ in range(case.rows // n)]
