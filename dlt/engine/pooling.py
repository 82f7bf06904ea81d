"""Pooling in NumPy. Theano's own Python version indexes in a way that NumPy has dropped."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from theano.tensor.signal.pool import AveragePoolGrad, MaxPoolGrad, Pool


def replace_python_code() -> None:
    """Theano runs these where it has no C compiler."""
    Pool.perform, MaxPoolGrad.perform = _pool, _gradient_of_maxima
    AveragePoolGrad.perform = _gradient_of_means


class _Windows:
    """The windows of `op` on arrays like `x`, once those are padded to cover every window."""

    def __init__(self, op: Any, x: np.ndarray, size: Any, stride: Any, pad: Any) -> None:
        self._size, self._stride, self._pad = (np.array(each, int) for each in (size, stride, pad))
        self._sides = np.array(x.shape[-op.ndim :])
        self.shape = Pool.out_shape(
            x.shape, self._size, op.ignore_border, self._stride, self._pad, op.ndim
        )
        self._counts = np.array(self.shape[-op.ndim :])
        reach = np.maximum(self._counts - 1, 0) * self._stride + self._size
        self._padded_sides = np.maximum(reach, self._sides + 2 * self._pad)
        self.inside: Any = (..., *map(slice, self._pad, self._pad + self._sides))

    def padded(self, x: np.ndarray, fill: Any) -> np.ndarray:
        padded = np.full((*x.shape[: -len(self._sides)], *self._padded_sides), fill, x.dtype)
        padded[self.inside] = x
        return padded

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        """For each place in a window, the index that picks it from every window."""
        for place in np.ndindex(*self._size):
            yield (..., *map(slice, place, place + self._counts * self._stride, self._stride))

    def divisors(self, mode: str) -> Any:
        """How many values each window's sum is divided by."""
        counted = np.zeros(self._padded_sides, int)
        with_padding: Any = tuple(map(slice, self._sides + 2 * self._pad))
        counted[self.inside if mode == "average_exc_pad" else with_padding] = 1
        return 1 if mode == "sum" else sum(counted[place] for place in self)


def _pool(op: Any, node: Any, inputs: list[Any], outputs: list[Any], params: Any = None) -> None:
    x, windows = inputs[0], _Windows(op, *inputs)
    if op.mode == "max":
        padded = windows.padded(x, -np.inf if x.dtype.kind == "f" else x.min(initial=0))
        result = functools.reduce(np.maximum, (padded[place] for place in windows))
    else:
        padded = windows.padded(x, 0)
        result = sum(padded[place] for place in windows)
        result = result if op.mode == "sum" else result / windows.divisors(op.mode)
    outputs[0][0] = np.array(result, x.dtype)


def _gradient_of_maxima(op: Any, node: Any, inputs: list[Any], outputs: list[Any]) -> None:
    x, maxima, gradient, *settings = inputs
    windows = _Windows(op, x, *settings)
    padded, result = windows.padded(x, 0), windows.padded(np.zeros_like(x), 0)
    for place in windows:
        result[place] += np.where(padded[place] == maxima, gradient, 0)
    outputs[0][0] = result[windows.inside].copy()


def _gradient_of_means(op: Any, node: Any, inputs: list[Any], outputs: list[Any]) -> None:
    x, gradient, *settings = inputs
    windows = _Windows(op, x, *settings)
    result, share = windows.padded(np.zeros_like(x), 0), gradient / windows.divisors(op.mode)
    for place in windows:
        result[place] += share
    outputs[0][0] = result[windows.inside].copy()
