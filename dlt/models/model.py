"""What all models share: their settings, their checks on data, and running on arrays."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dlt.compiler import Function, compile_graph
from dlt.data.arrays import as_numbers, as_rows, block_rows, finite_range
from dlt.data.split import Split
from dlt.engine.device import Shared
from dlt.errors import DltError, whole_number
from dlt.objective import Objective

import theano
import theano.tensor as T


class Model(ABC):
    """A function of rows `n_in` wide. `type(model)(**model.settings)` builds one like it."""

    binary_inputs = False  # whether inputs are read as probabilities

    def __init__(self, width: int, /, **settings: Any) -> None:
        self.n_in = whole_number("the number of inputs", width)
        self.settings = settings
        self._functions: dict[str, Function] = {}

    @property
    @abstractmethod
    def params(self) -> list[Shared]:
        """The shared variables that `objective` trains."""

    @property
    def variables(self) -> list[Shared]:
        """Every shared variable that the model learns, in a fixed order."""
        return self.params

    @abstractmethod
    def objective(self) -> Objective:
        """The graph to hand to `dlt.train`."""

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return f"{type(self).__name__}({settings})"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_functions": {}}

    def accept(self, split: Split) -> None:
        """Raise unless the model can work on `split`."""
        self._check_width(split.n_features, split.name)
        self._check_range(*split.value_range, split.name)

    def _check_width(self, width: int, what: str) -> None:
        if width != self.n_in:
            raise DltError(f"the model takes {self.n_in} features a row, but {what} has {width}")

    def _check_range(self, low: float, high: float, what: str) -> None:
        if self.binary_inputs and not 0 <= low <= high <= 1:
            raise DltError(
                f"{type(self).__name__} has binary units and needs values in [0, 1], but {what} "
                f"spans {low:g} to {high:g}; rescale it with (x - x.min()) / (x.max() - x.min())"
            )

    def _rows(self, x: ArrayLike) -> np.ndarray:
        """`x` with shape (rows, n_in). A lone row or image counts as one row."""
        rows = as_numbers(x, "the input")
        if rows.ndim != 2 or rows.shape[1] != self.n_in:
            lone = rows.ndim < 2 or rows.size == self.n_in
            rows = rows.reshape(1, -1) if lone else as_rows(rows, "the input")
            self._check_width(rows.shape[1], "the input")
        return rows

    def _apply(self, method: str, x: ArrayLike) -> np.ndarray:
        """Run the symbolic `method` of that name on the rows of `x`, a block at a time."""
        if method not in self._functions:
            symbol = T.matrix("x")
            # The sum spots NaN and infinity while the block is in the cache anyway.
            outputs = [getattr(self, method)(symbol), symbol.sum(acc_dtype=symbol.dtype)]
            self._functions[method] = compile_graph([symbol], outputs)
        function, rows, floatX = self._functions[method], self._rows(x), theano.config.floatX
        if len(rows) == 0:
            return function(np.zeros((1, self.n_in), floatX))[0][:0]
        results, step = [], block_rows(self.n_in)
        for start in range(0, len(rows), step):
            result, checksum = function(np.ascontiguousarray(rows[start : start + step], floatX))
            if not math.isfinite(checksum):
                finite_range(rows, "the input", floatX)
            results.append(result)
        return results[0] if len(results) == 1 else np.concatenate(results)


def layer_sizes(name: str, sizes: int | Sequence[int]) -> tuple[int, ...]:
    """One size or several, as a tuple of positive ints."""
    return tuple(whole_number(name, size) for size in np.array(sizes, dtype=object, ndmin=1))
