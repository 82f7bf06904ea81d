"""What all models share: their settings, their checks on data, and running on arrays."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dlt.compiler import Function, compile_graph
from dlt.data.arrays import block_rows, finite_range
from dlt.data.inputs import check_prepared, check_width, prepare_rows
from dlt.data.schema import Schema
from dlt.data.split import Split
from dlt.engine.device import Shared
from dlt.errors import DltError, whole_number
from dlt.objective import Objective

import theano
import theano.tensor as T

_FLOATX = np.dtype(theano.config.floatX)


class Model(ABC):
    """A function of rows `n_in` wide. `type(model)(**model.settings)` builds one like it."""

    binary_inputs = False  # whether inputs are read as probabilities

    def __init__(self, width: int, /, **settings: Any) -> None:
        self.n_in = whole_number("the number of inputs", width)
        self.settings = settings
        self._functions: dict[str, Function] = {}
        self._schema: Schema | None = None
        self._has_met_data = False

    @property
    def schema(self) -> Schema | None:
        """How raw input becomes the model's rows, and its classes the user's labels.

        It is that of the first split that the model meets, and None if that held plain arrays.
        """
        return self._schema

    @schema.setter
    def schema(self, schema: Schema | None) -> None:
        if schema is not None:
            check_width(schema.n_features, self.n_in, "its schema")
        self._schema, self._has_met_data = schema, True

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
        """Raise unless the model can work on `split`. The first split gives it its schema."""
        check_prepared(split, self.n_in, self._schema)
        self._check_range(*split.value_range, split.name)
        if not self._has_met_data:
            self.schema = split.schema

    def _check_range(self, low: float, high: float, what: str) -> None:
        if self.binary_inputs and not 0 <= low <= high <= 1:
            raise DltError(
                f"{type(self).__name__} has binary units and needs values in [0, 1], but {what} "
                f"spans {low:g} to {high:g}; rescale it with (x - x.min()) / (x.max() - x.min())"
            )

    def _rows(self, x: Any) -> np.ndarray:
        """`x`, scaled, with shape (rows, n_in)."""
        return prepare_rows(x, self.n_in, self._schema)

    def _apply(self, method: str, x: ArrayLike | Split) -> np.ndarray:
        """Run the symbolic `method` of that name on `x`: raw input, or a split."""
        function = self._functions.get(method) or self._compile(method)
        schema = self._schema
        if (
            type(x) is np.ndarray
            and x.shape[1:] == (self.n_in,)
            and x.dtype == _FLOATX
            and not self.binary_inputs
            and (schema is None or schema.scaling.kind != "standard")
        ):
            # Such rows are nearly always ready as they are, and the run itself shows if not.
            result, excess = self._run(function, x)
            if excess == 0 or (schema is None and math.isfinite(excess)):
                return result
        rows = self._rows(x)
        result, excess = self._run(function, rows)
        if not math.isfinite(excess):
            finite_range(rows, "the input", theano.config.floatX)
        return result

    def _compile(self, method: str) -> Function:
        x = T.matrix("x")
        # While a block is in the cache anyway, this spots unscaled pixels, NaN and infinity.
        excess = T.sum(x * (x > 1), acc_dtype=x.dtype)
        self._functions[method] = compile_graph([x], [getattr(self, method)(x), excess])
        return self._functions[method]

    def _run(self, function: Function, rows: np.ndarray) -> tuple[np.ndarray, float]:
        """The function's result, a block at a time, and the sum of the values above 1."""
        if len(rows) == 0:
            return function(np.zeros((1, self.n_in), _FLOATX))[0][:0], 0
        if len(rows) == 1 or len(rows) <= (step := block_rows(self.n_in)):
            result, excess = function(np.ascontiguousarray(rows, _FLOATX))
            return result, float(excess)
        runs = [self._run(function, rows[i : i + step]) for i in range(0, len(rows), step)]
        return np.concatenate([result for result, _ in runs]), sum(excess for _, excess in runs)


def layer_sizes(name: str, sizes: int | Sequence[int]) -> tuple[int, ...]:
    """One size or several, as a tuple of positive ints."""
    return tuple(whole_number(name, size) for size in np.array(sizes, dtype=object, ndmin=1))
