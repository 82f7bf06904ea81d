"""Every chapter and layer at a tiny size. Run as a script, this saves the CPU's results."""

import sys
from pathlib import Path

import numpy as np

import dlt
from dlt import layers

SIDE, CLASSES, BATCH, TOKENS = 14, 3, 10, 9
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
    "rnnrbm": lambda: dlt.RNNRBM(6, 5, 4),
    "adam": lambda: dlt.LogisticRegression(WIDTH, CLASSES),
    "convolutions": lambda: dlt.ClassificationModel(
        [
            layers.Reshape((1, SIDE, SIDE)),
            layers.Conv(0, 1, 2, 3, padding="same", stride=2),
            layers.BatchNorm(2, "tanh"),
            layers.TransposedConv(1, 2, 3, 2, "elu", stride=2),
            layers.AveragePool(7),
            layers.Dropout(2, 0.2),
            layers.Flatten(),
            layers.Softmax(12, CLASSES),
        ]
    ),
    "unet": lambda: dlt.UNet(1, 2, filters=2, levels=1, overlap=1),
    "tokens": lambda: dlt.ClassificationModel(
        [layers.Embedding(0, TOKENS, 4), layers.LSTM(1, 4, 3), layers.LastStep()]
        + [layers.Softmax(3, CLASSES)]
    ),
    "lstm": lambda: dlt.LSTMClassifier(TOKENS, CLASSES, size=3),
    "slu": lambda: dlt.ElmanTagger(TOKENS, CLASSES, size=2, window=3, hidden=3),
}
PENALTIES = {
    "mlp": {"l2": 0.01},
    "rbm": {"k": 2, "persistent_chains": BATCH},
    "rnnrbm": {"k": 2},
    "adam": {"class_weight": [1, 2, 0.5]},
}
SETTINGS = {
    "lstm": {"optimizer": "adadelta", "learning_rate": 1, "by_length": True},
    "unet": {"augment": dlt.cropped(3, flip=True, warp=1)},
    "adam": {
        "optimizer": "adam",
        "learning_rate": dlt.cosine(0.003, epochs=2),
        "shuffle": True,
        "clip": 1,
        "metric": "f1",
    },
}


def arrays(n_rows, seed):
    """Noisy copies of one picture for each class."""
    pictures = np.random.RandomState(0).rand(CLASSES, WIDTH) < 0.3
    rng = np.random.RandomState(seed)
    y = rng.randint(CLASSES, size=n_rows)
    return 0.2 * pictures[y] + 0.8 * rng.rand(n_rows, WIDTH), y


def data(name, n_rows, seed):
    """Texts of one length, ragged ones with a label each or a tag for each word, or pictures."""
    rng = np.random.RandomState(seed)
    words = rng.randint(TOKENS, size=(n_rows, 4))
    if name == "tokens":
        return words, words[:, -1] % CLASSES
    if name == "rnnrbm":
        return dlt.Sequences(rng.rand(rng.choice([1, 3], p=[0.9, 0.1]), 6) < 0.3 for _ in words)
    if name in ("lstm", "slu"):
        texts = [row[: rng.choice([1, 2, 3, 4], p=[0.6, 0.2, 0.1, 0.1])] for row in words]
        tags = dlt.Sequences([text % CLASSES for text in texts])
        return dlt.Sequences(texts), tags if name == "slu" else words[:, 0] % CLASSES
    if name == "unet":
        images = rng.rand(n_rows // 5, 1, 5, 4)  # few, as the CPU's side runs in Python
        return images, images[:, 0] > 0.5
    return arrays(n_rows, seed)


def objectives(name, model):
    """The stages of a chapter's training."""
    first = model.pretraining_objectives() if name in ("sda", "dbn") else []
    return [*first, model.objective(**PENALTIES.get(name, {}))]


def run(name, batches=35, chunk_rows=None):
    """Train on that many minibatches and an incomplete one. Return the model and its results."""
    train = dlt.shared_dataset(data(name, batches * BATCH + 3, seed=1), chunk_rows)
    valid = dlt.shared_dataset(data(name, 120, seed=2), chunk_rows)
    model, records = MODELS[name](), []
    settings = {"learning_rate": 0.05, "batch_size": BATCH, "epochs": 2, **SETTINGS.get(name, {})}
    for objective in objectives(name, model):
        scored = valid if len(objective.inputs) > 1 else None
        records += dlt.train(objective, train, scored, progress=False, **settings).records
    return model, {
        "costs": np.array([record.cost for record in records]),
        "errors": np.array([r.valid_error for r in records if r.valid_error is not None]),
        "parameters": np.concatenate([v.get_value().ravel() for v in model.variables]),
    }


if __name__ == "__main__":
    for name in MODELS:
        np.savez(Path(sys.argv[1]) / f"{name}.npz", **run(name)[1])
        print(name, flush=True)
