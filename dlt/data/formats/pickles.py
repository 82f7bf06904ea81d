"""The tutorial's pickle, three (x, y) pairs of NumPy arrays.

A pickle can call any function that it names. Here it is given only stand-ins for the few that
NumPy's arrays name, so no code of the file's choosing runs, not even NumPy's.
"""

import math
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from dlt.data.arrays import as_numbers
from dlt.data.formats.files import check_size, checked_size, open_bytes, reading
from dlt.data.formats.source import Pair
from dlt.data.splitting import SPLITS
from dlt.errors import DltError

LAYOUT = "((train_x, train_y), (valid_x, valid_y), (test_x, test_y))"


def read_pairs(path: Path) -> dict[str, Pair]:
    """The three splits in a pickle whose size is known to be within the limits."""
    return as_pairs(load(path, trusted=True), path)


def load(path: Path, trusted: bool = False, others: type | None = None) -> Any:
    """What the pickle at `path` holds. Its arrays are stand-ins, for `as_array`.

    Any other class or function that it names is refused, or else replaced by `others`.
    """
    # Pickle documents no bound on what a damaged file raises.
    with reading(path), open_bytes(path) as file, reading(path, Exception):
        if not trusted:
            checked_size(path)
        try:  # as bytes, Python 2's strings become the arrays' memory without a copy
            unpickler = _ArraysOnly(file, encoding="bytes")
            unpickler.others = others
            content = unpickler.load()
        except DltError as error:
            raise DltError(f"{path} is refused: {error}") from None
        file.read(1)  # gzip verifies its checksum on reaching the end
    if isinstance(content, dict):  # Python 2 wrote its keys as bytes
        return {k.decode("latin1") if type(k) is bytes else k: v for k, v in content.items()}
    return content


def as_pairs(content: Any, path: Path) -> dict[str, Pair]:
    """The three splits in what `load` returned."""
    if not _sequence(content, 3) or not all(_sequence(pair, 2) for pair in content):
        raise DltError(f"{path} must have the layout {LAYOUT}, but holds {_outline(content)}")
    splits = zip(SPLITS, content, strict=True)
    return {
        name: (as_array(x, path), None if y is None else as_array(y, path))
        for name, (x, y) in splits
    }


class _Dtype:
    def __init__(self, code: Any, *_: Any) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufSUO":
            raise DltError(f"it holds an array of {self.dtype}, which is neither numbers nor text")

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    def __init__(self, *_: Any) -> None:
        self.array = np.empty(0)

    def __setstate__(self, state: tuple) -> None:
        shape, kind, fortran, content = state[-4:]
        if kind.dtype.hasobject:
            self.array = _flat_list(content).reshape(shape, order="C")
        else:
            self.array = np.empty(0)
            self.array.__setstate__((1, shape, kind.dtype, fortran, content))


def _from_buffer(content: bytes, kind: _Dtype, shape: tuple[int, ...], order: Any) -> _Array:
    result = _Array()
    result.array = np.frombuffer(content, kind.dtype).reshape(shape, order=order)
    return result


class _ArraysOnly(pickle.Unpickler):
    others: type | None

    def find_class(self, module: str, name: str) -> Any:
        match module.replace("numpy._core", "numpy.core"), name:  # NumPy 2 moved them
            case ("numpy.core.multiarray", "_reconstruct") | ("numpy", "ndarray"):
                return _Array
            case "numpy.core.numeric", "_frombuffer":
                return _from_buffer
            case "numpy.core.multiarray", "scalar":
                return lambda kind, content: np.frombuffer(content, kind.dtype).item()
            case "numpy", "dtype":
                return _Dtype
            case "_codecs", "encode":  # with the next, how protocols 0 to 2 spell bytes
                return lambda text, _: str.encode(text, "latin1")
            case "__builtin__" | "builtins", "bytes":
                return lambda: b""
        if self.others:
            return self.others
        raise DltError(f"it names {module}.{name}, and a data pickle may hold only NumPy arrays")


def _flat_list(values: list) -> np.ndarray:
    if not all(isinstance(value, int | float | str | bytes) for value in values):
        raise DltError("it holds an array of Python objects other than numbers and text")
    return np.array(values, dtype=object)


def is_array(value: Any) -> bool:
    """Whether `value`, from `load`, stands for an array."""
    return isinstance(value, _Array)


def as_array(value: Any, path: Path) -> np.ndarray:
    """An array or list from `load`, as an array."""
    if isinstance(value, _Array):
        return value.array
    if isinstance(value, list | tuple):
        if all(isinstance(item, int | float | str | bytes) for item in value):
            return np.array(value, dtype=object)
        if all(isinstance(item, _Array | list | tuple) for item in value):
            rows = [item.array if isinstance(item, _Array) else item for item in value]
            # A pickle can name one row, or one list of rows, any number of times.
            shape, first = [len(rows)], rows[0]
            while isinstance(first, list | tuple) and first and len(shape) < 5:
                shape, first = [*shape, len(first)], first[0]
            check_size(path, math.prod(shape) * getattr(first, "nbytes", 8))
            return as_numbers(rows, f"each list of rows in {path}")
    raise DltError(f"{path} must hold NumPy arrays as {LAYOUT}, but one is {_outline(value)}")


def _sequence(value: Any, length: int) -> bool:
    return isinstance(value, tuple | list) and len(value) == length


def _outline(value: Any) -> str:
    if isinstance(value, _Array):
        return "a single array"
    size = f" of {len(value)} items" if isinstance(value, tuple | list | dict) else ""
    return f"a {type(value).__name__}{size}"
