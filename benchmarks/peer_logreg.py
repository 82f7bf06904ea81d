"""A peer's counterpart of `scripts/train_logreg.py`: load, stop early, score and save.

python -m benchmarks.peer_logreg torch|jax STYLE FOLDER
"""

import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.cases import CHAPTERS
from benchmarks.inputs import initial_weights, read_mnist


def main(peer: str, style: str, folder: str) -> None:
    """Run the published experiment and print its test error."""
    case, Model = CHAPTERS["logreg"], import_module(f"benchmarks.with_{peer}").Model
    train, valid, test = read_mnist()
    model = Model(case, initial_weights(case), style)
    model.load(*train)
    rows = len(valid[0]) // case.batch * case.batch
    valid_x, valid_y = model.put(valid[0][:rows]), valid[1][:rows]

    patience, best_error, per_epoch = 5000, np.inf, len(train[0]) // case.batch
    for step in range(per_epoch - 1, 1000 * per_epoch, per_epoch):
        model.epoch()
        if patience < step:
            break
        error = np.mean(model.predict(valid_x, rows) != valid_y)
        if error < 0.995 * best_error:
            patience = max(patience, 2 * step)
        if error < best_error:
            best_error, best = error, model.weights()

    np.savez(Path(folder) / "model.npz", *best)
    labels = Model(case, best, style).predict(test[0], len(test[0]))
    print(json.dumps({"test_error": np.mean(labels != test[1])}))


if __name__ == "__main__":
    main(*sys.argv[1:])
