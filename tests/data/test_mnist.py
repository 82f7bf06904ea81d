import hashlib
import subprocess
import sys

import numpy as np

import dlt
from dlt.data.mnist import MNIST_PATH


def test_the_file_is_the_published_one():
    digest = hashlib.sha256(MNIST_PATH.read_bytes()).hexdigest()
    assert digest == "f11bb9e41d6c1b6c124aa38fd605497bdcfe2ee08cf7c2bb5a41ab5d759e1416"


def test_splits(mnist):
    assert [len(mnist.train), len(mnist.valid), len(mnist.test)] == [50000, 10000, 10000]
    assert mnist.train.labels()[:5].tolist() == [5, 0, 4, 1, 9]
    assert np.bincount(mnist.test.labels())[:2].tolist() == [980, 1135]
    assert mnist.train.value_range == (0, 255 / 256)
    assert "50,000 training" in repr(mnist)


def test_loading_again_makes_no_copy(mnist):
    assert dlt.load_mnist() is mnist


def test_reading_it_imports_nothing_heavy():
    code = "import sys, dlt.data.mnist; print({'theano', 'PIL', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
