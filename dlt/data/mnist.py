"""The copy of MNIST that ships with dlt."""

from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from dlt.data.formats.pickles import read_pairs
from dlt.data.formats.source import Pair
from dlt.data.scaling import Scaling
from dlt.data.schema import Schema

if TYPE_CHECKING:
    from dlt.data.dataset import Dataset

MNIST_PATH = Path(__file__).with_name("mnist.pkl.gz")
if not MNIST_PATH.exists():  # in a clone; only a wheel has it in the package
    MNIST_PATH = Path(__file__).parents[2] / "data" / MNIST_PATH.name
MNIST_SCHEMA = Schema(
    784, Scaling("pixels"), tuple(range(10)), (1, 28, 28), handwriting=True, ground=0
)

_in_use: "WeakValueDictionary[int | None, Dataset]" = WeakValueDictionary()


def read_mnist() -> dict[str, Pair]:
    """MNIST's arrays. This needs no Theano, so it can run while Theano starts."""
    return read_pairs(MNIST_PATH)


def load_mnist(chunk_rows: int | None = None, arrays: dict[str, Pair] | None = None) -> "Dataset":
    """50,000 training, 10,000 validation and 10,000 test digits, each 784 values in [0, 1).

    While the result is in use, a further call returns it again rather than a second copy.
    `arrays` is the result of `read_mnist`, if that has been called already.
    """
    from dlt.data.dataset import Dataset
    from dlt.data.split import Split

    dataset = _in_use.get(chunk_rows)
    if dataset is None:
        train, valid, test = (
            Split(x, y, chunk_rows=chunk_rows, name=f"MNIST's {name} split")
            for name, (x, y) in (arrays or read_mnist()).items()
        )
        dataset = _in_use[chunk_rows] = Dataset(
            train, valid, test, MNIST_SCHEMA, "MNIST", builtin=True
        )
    return dataset
