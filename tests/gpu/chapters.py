"""Every chapter at a tiny size. Run as a script, this records what the CPU makes of them."""

import sys
from pathlib import Path

import numpy as np

import dlt

SIDE, CLASSES, BATCH = 14, 3, 10
WIDTH = SIDE * SIDE
MODELS = {
    "logreg": lambda: dlt.LogisticRegression(WIDTH, CLASSES),
    "mlp": lambda: dlt.MLP(WIDTH, 7, CLASSES),
    "lenet": lambda: dlt.LeNet((SIDE, SIDE), CLASSES, filters=(2, 3), hidden=7),
    "da": lambda: dlt.DenoisingAutoencoder(WIDTH, 7),
    "ca": lambda: dlt.ContractiveAutoencoder(WIDTH, 7),
    "rbm": lambda: dlt.RBM(WIDTH, 7),
    "sda": lambda: dlt.SdA(WIDTH, (7, 5), CLASSES),
    "dbn": lambda: dlt.DBN(WIDTH, (7, 5), CLASSES),
    "adam": lambda: dlt.LogisticRegression(WIDTH, CLASSES),
}
PENALTIES = {"mlp": {"l2": 0.01}, "rbm": {"k": 2, "persistent_chains": BATCH}}
SETTINGS = {"adam": {"optimizer": "adam", "learning_rate": 0.003, "shuffle": True}}


def arrays(n_rows, seed):
    """Noisy copies of one picture for each class."""
    pictures = np.random.RandomState(0).rand(CLASSES, WIDTH) < 0.3
    rng = np.random.RandomState(seed)
    y = rng.randint(CLASSES, size=n_rows)
    return 0.2 * pictures[y] + 0.8 * rng.rand(n_rows, WIDTH), y


def objectives(name, model):
    """The stages of a chapter's training."""
    first = model.pretraining_objectives() if name in ("sda", "dbn") else []
    return [*first, model.objective(**PENALTIES.get(name, {}))]


def run(name, batches=3, chunk_rows=None):
    """Train on that many minibatches and an incomplete one. Return the model and its results."""
    train = dlt.shared_dataset(arrays(batches * BATCH + 3, seed=1), chunk_rows)
    valid = dlt.shared_dataset(arrays(120, seed=2), chunk_rows)
    model, records = MODELS[name](), []
    settings = {"learning_rate": 0.05, "batch_size": BATCH, "epochs": 2, **SETTINGS.get(name, {})}
    for objective in objectives(name, model):
        scored = valid if len(objective.inputs) == 2 else None
        records += dlt.train(objective, train, scored, progress=False, **settings).records
    return model, {
        "costs": np.array([record.cost for record in records]),
        "errors": np.array([r.valid_error for r in records if r.valid_error is not None]),
        "parameters": np.concatenate([v.get_value().ravel() for v in model.variables]),
    }


if __name__ == "__main__":
    for name in MODELS:
        np.savez(Path(sys.argv[1]) / f"{name}.npz", **run(name, int(sys.argv[2]))[1])
        print(name, flush=True)
