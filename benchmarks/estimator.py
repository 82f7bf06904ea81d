"""Times `dlt.Classifier.fit` on MNIST beside scikit-learn's `MLPClassifier`, settings equal.

Run `python -m benchmarks.estimator` on an idle machine. A time is that of a whole `fit`, input
checks included, divided by its epochs: the median of three, taken in turn, after one warm-up.
scikit-learn gets the better of one and two BLAS threads.
"""

import statistics
import time
import warnings
from typing import Any

from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import dlt

EPOCHS, REPEATS, L2 = 3, 3, 1e-4

# Hidden units, activation, optimizer, learning rate and batch size.
CASES = {
    "the mlp chapter": (500, "tanh", "sgd", 0.01, 20),
    "scikit-learn's defaults": (100, "relu", "adam", 0.001, 200),
}


def estimators(hidden: int, activation: str, optimizer: str, rate: float, batch: int) -> list[Any]:
    common = {"activation": activation, "batch_size": batch, "shuffle": True, "random_state": 0}
    ours = dlt.Classifier(
        hidden=hidden, optimizer=optimizer, learning_rate=rate, l2=L2, epochs=EPOCHS, **common
    )
    theirs = MLPClassifier(
        (hidden,),
        solver=optimizer,
        learning_rate_init=rate,
        momentum=0,
        nesterovs_momentum=False,
        alpha=2 * batch * L2,  # it halves its penalty and divides it by the batch size
        max_iter=EPOCHS,
        **common,
    )
    return [ours, theirs]


def seconds_per_epoch(estimator: Any, arrays: list, threads: int | None = None) -> float:
    with threadpool_limits(threads):
        started = time.perf_counter()
        estimator.fit(*arrays)
        return (time.perf_counter() - started) / EPOCHS


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    mnist = dlt.load_mnist()
    print("| Settings | dlt, s | scikit-learn, s | Ratio | Validation errors |")
    print("|---|---|---|---|---|")
    for name, settings in CASES.items():
        ours, theirs = estimators(*settings)
        for estimator in (ours, theirs):
            estimator.fit(*(array[:2000] for array in mnist.train.arrays))
        runs = [(ours, None), (theirs, 1), (theirs, 2)]
        times = [
            [seconds_per_epoch(estimator, mnist.train.arrays, n) for estimator, n in runs]
            for _ in range(REPEATS)
        ]
        own, *peers = map(statistics.median, zip(*times, strict=True))
        errors = ", ".join(f"{1 - e.score(*mnist.valid.arrays):.2%}" for e in (ours, theirs))
        print(f"| {name} | {own:.3f} | {min(peers):.3f} | {min(peers) / own:.1f}× | {errors} |")


if __name__ == "__main__":
    main()
