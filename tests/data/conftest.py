import csv

import numpy as np
import pytest


@pytest.fixture(scope="session")
def digits(mnist):
    """720 of MNIST's training digits as bytes, (720, 28, 28), and their labels."""
    x, y = mnist.train.arrays
    return (x[:720] * 256).astype("uint8").reshape(-1, 28, 28), y[:720].astype("uint8")


@pytest.fixture
def animals():
    """A header and 150 rows sorted by class, with features of very different scales."""
    rng = np.random.RandomState(0)
    y = np.repeat([0, 1, 2], 50)
    x = (rng.randn(150, 3) + 2 * np.eye(3)[y]) * [0.01, 1, 1000] + [0.5, -3, 20000]
    names = ["cat", "dog", "émeu"]
    rows = [[*(f"{value:.4f}" for value in row), names[k]] for row, k in zip(x, y, strict=True)]
    return [["ear", "tail", "body mass", "kind"], *rows]


@pytest.fixture
def write(tmp_path):
    """Saves rows of cells as a table, and returns its path."""

    def save(rows, name="table.csv", encoding="utf-8", **dialect):
        with open(tmp_path / name, "w", newline="", encoding=encoding) as file:
            csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
        return tmp_path / name

    return save
