"""The data and the initial weights that every contender starts from."""

import gzip
import pickle
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.cases import Case

MNIST = Path(__file__).parent.parent / "data" / "mnist.pkl.gz"
FASHION = Path("/usr/share/datasets/fashion-mnist")
WIDTH, CLASSES = 784, 10

Pair = tuple[np.ndarray, np.ndarray]


def read_mnist() -> tuple[Pair, Pair, Pair]:
    """The training, validation and test pairs of the repository's own copy of MNIST."""
    with gzip.open(MNIST) as file:
        return pickle.load(file, encoding="latin1")


def read_fashion() -> Pair:
    """Fashion-MNIST's training set, from Debian's dataset-fashion-mnist, scaled as MNIST is."""
    images = gzip.decompress((FASHION / "train-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FASHION / "train-labels-idx1-ubyte.gz").read_bytes())
    x = np.frombuffer(images, np.uint8, offset=16).reshape(-1, WIDTH).astype(np.float32) / 256
    return x, np.frombuffer(labels, np.uint8, offset=8).astype(np.int64)


def draw_gaussian() -> Pair:
    """Standard normal features, labelled by a random linear map."""
    rng = np.random.RandomState(0)
    x = rng.standard_normal((50_000, WIDTH)).astype(np.float32)
    return x, np.argmax(x @ rng.standard_normal((WIDTH, CLASSES)).astype(np.float32), axis=1)


DATA = {"mnist": lambda: read_mnist()[0], "fashion": read_fashion, "gaussian": draw_gaussian}


def rows_for(case: Case, folder: Path) -> Pair:
    """The case's rows, repeating its data if need be. The first caller saves them in `folder`."""
    paths = [folder / f"{case.data}-{part}.npy" for part in "xy"]
    if not paths[-1].exists():
        for path, array in zip(paths, DATA[case.data](), strict=True):
            np.save(path, array)
    x, y = (np.load(path, mmap_mode="r") for path in paths)
    rows = np.arange(case.rows) % len(x)
    return np.asarray(x[rows]), np.asarray(y[rows])


def initial_weights(case: Case) -> list[np.ndarray]:
    """Float32 parameters in the tutorial's order and layout.

    A classifier has W (in, out) and b for each layer. LeNet's first two W are filters
    (out, in, 5, 5), to be flipped. An autoencoder or RBM ends with its visible bias.
    """
    rng = np.random.RandomState(0)
    weights: list[np.ndarray] = []

    def add_layer(shape: tuple[int, ...], fans: int, units: int, gain: float) -> None:
        bound = gain * np.sqrt(6 / fans)
        weights.extend([rng.uniform(-bound, bound, shape), np.zeros(units)])

    width = WIDTH
    if case.model == "lenet":
        for n_in, n_out in pairwise((1, 20, 50)):
            add_layer((n_out, n_in, 5, 5), n_in * 25 + n_out * 25 // 4, n_out, 1)
        width = 50 * 4 * 4
    unsupervised = case.model in ("da", "rbm")
    gain = 4 if unsupervised or case.activation == "sigmoid" else 1
    for units in case.hidden:
        add_layer((width, units), width + units, units, gain)
        width = units
    if unsupervised:
        weights.append(np.zeros(len(weights[-2])))
    else:
        # Training starts the softmax at zero, which would predict one label for every row.
        add_layer((width, CLASSES), width + CLASSES, CLASSES, 1 if case.predict else 0)
    return [weight.astype(np.float32) for weight in weights]
