"""The copy of MNIST that ships with dlt."""

import gzip
import pickle
from pathlib import Path

from dlt.data.dataset import Dataset
from dlt.data.split import Split

MNIST_PATH = Path(__file__).with_name("mnist.pkl.gz")


def load_mnist(chunk_rows: int | None = None) -> Dataset:
    """50,000 training, 10,000 validation and 10,000 test digits, each 784 values in [0, 1)."""
    with gzip.open(MNIST_PATH) as file:
        pairs = pickle.load(file, encoding="latin1")
    train, valid, test = (Split(x, y, chunk_rows=chunk_rows) for x, y in pairs)
    return Dataset(train, valid, test, n_classes=10, image_shape=(1, 28, 28))
