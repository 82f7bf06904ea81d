"""Runs a model's symbolic methods on raw input, a block of rows at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dlt.compiler import Function, compile_graph
from dlt.data.arrays import as_numbers, block_rows, finite_range
from dlt.data.inputs import is_ready, prepare_rows
from dlt.data.sequences import Sequences
from dlt.data.split import Split
from dlt.data.text import words
from dlt.engine.device import Tensor
from dlt.errors import DltError, blame_sizes
from dlt.expectations import Expectations, row_shape_for
from dlt.fitting import input_of
from dlt.layers.layer import Layer, apply, parts

import theano
import theano.tensor as T

_FLOATX = np.dtype(theano.config.floatX)


class Predictor:
    """The compiled methods of `model`, whose symbolic input is `inputs`, as the model is now."""

    def __init__(self, model: Layer, inputs: list[Tensor], expects: Expectations) -> None:
        self._inputs, self._expects = inputs, expects
        self._functions: dict[str, Function] = {}
        fitted = input_of(model)
        self.schema = fitted.schema
        self._dtype = np.dtype(inputs[0].dtype)
        self._takes_rows = inputs[0].ndim == 2 and not expects.masked
        self._width = expects.width or (self.schema and self.schema.n_features)
        if not self._width and self._takes_rows and fitted.row_shape:
            self._width = math.prod(fitted.row_shape)
        self._hurries = self._takes_rows and self._dtype == _FLOATX and not expects.limits
        self._each_step = expects.masked and apply(model, inputs[0], False, inputs[1]).ndim > 2
        self._watched: list[Any] = []
        self._as_they_were: list[Any] = []

    def watch(self, model: Layer) -> None:
        """Remember the model's attributes, and the notes that training leaves on its variables."""
        for part in parts(model):
            holder = part.tag if isinstance(part, theano.Variable) else part
            if not isinstance(holder, tuple):
                self._watched.append(holder if isinstance(holder, list | dict) else vars(holder))
        self._as_they_were = [container.copy() for container in self._watched]

    def is_current(self) -> bool:
        """Whether the model is still as `watch` found it. Its parameters' values may differ."""
        try:
            return self._watched == self._as_they_were
        except ValueError:  # an attribute has become another NumPy array
            return False

    def run(self, method: Callable[..., Tensor], x: Any) -> Any:
        """The symbolic `method` of the model for `x`: raw input, or a split."""
        run = self._run_sequences if self._expects.masked else self._run_rows
        try:
            return run(self.function(method), x)
        except ValueError as error:
            blame_sizes(error)
            raise

    def _run_rows(self, function: Function, x: Any) -> np.ndarray:
        schema = self.schema
        if self._hurries and is_ready(x, self._width or 0, schema):
            # Such rows are nearly always ready as they are, and the run itself shows if not.
            result, excess = self._run(function, x)
            if excess == 0 or (schema is None and math.isfinite(excess)):
                return result
        rows = self.rows(x)
        result, excess = self._run(function, rows)
        if not math.isfinite(excess):
            finite_range(rows, "the input", theano.config.floatX)
        return result

    def function(self, method: Callable[..., Tensor]) -> Function:
        """`method`, compiled. The first of its results is the method's."""
        return self._functions.get(method.__name__) or self._compile(method)

    def rows(self, x: Any) -> np.ndarray:
        """`x`, checked and scaled, in the shape that the model takes."""
        ndim, schema = self._inputs[0].ndim, self.schema
        if isinstance(x, Split) and schema and schema.unit_range:
            rows = prepare_rows(x, schema.n_features, schema)  # which brings it into that range
        elif isinstance(x, Split):
            self._expects.check_inputs(x, schema)
            rows, schema = np.asarray(x.arrays[0]), schema or x.schema
        elif self._width and (schema or self._takes_rows):
            rows = prepare_rows(x, self._width, schema)
        else:
            rows = np.atleast_2d(as_numbers(x, "the input"))
        image_shape = (schema and schema.image_shape) or self._expects.shape
        shape = row_shape_for(rows.shape[1:], ndim, image_shape, "the input")
        self._expects.check_sides(shape, "the input")
        self._check_values(rows)
        return rows.reshape(len(rows), *shape)

    def _check_values(self, values: np.ndarray) -> None:
        if self._expects.limits and values.size:
            low, high = finite_range(values, "the input", theano.config.floatX)
            self._expects.check_range(low, high, "the input")
        if self._dtype.kind != "f" and values.dtype.kind == "f" and np.any(values % 1):
            raise DltError(f"{self._expects.owner} takes whole numbers, but the input has others")

    def _compile(self, method: Callable[..., Tensor]) -> Function:
        x = self._inputs[0].astype(theano.config.floatX)
        # While a block is in the cache anyway, this spots unscaled pixels, NaN and infinity.
        excess = T.sum(abs(x - T.clip(x, 0, 1)), acc_dtype=x.dtype)
        function = compile_graph(self._inputs, [method(*self._inputs), excess])
        return self._functions.setdefault(method.__name__, function)

    def _run(self, function: Function, rows: np.ndarray) -> tuple[np.ndarray, float]:
        """The function's result, a block at a time, and how far its values lie outside [0, 1]."""
        if len(rows) == 0:
            return function(np.zeros((1, *rows.shape[1:]), self._dtype))[0][:0], 0
        if len(rows) == 1 or len(rows) <= (step := block_rows(rows[0].size)):
            result, excess = function(np.ascontiguousarray(rows, self._dtype))
            return result, float(excess)
        runs = [self._run(function, rows[i : i + step]) for i in range(0, len(rows), step)]
        return np.concatenate([result for result, _ in runs]), sum(excess for _, excess in runs)

    def _run_sequences(self, function: Function, x: Any) -> Any:
        """An array, or `Sequences` if the result has an entry for each step."""
        if isinstance(x, Split):
            self._expects.check_inputs(x, self.schema)
            x = x.arrays[0]
        x = x if isinstance(x, Sequences) else words.encode(x, self.schema)
        x = x if isinstance(x, Sequences) else Sequences(x)
        if len(x.shape) == 2 and self._inputs[0].ndim == 3:
            x = Sequences(row[:, None] for row in x)
        if len(x.shape) != self._inputs[0].ndim:
            raise DltError(f"{self._expects.owner} cannot take steps of shape {x.shape[2:]}")
        finite_range(x.values, "the input", theano.config.floatX)
        self._check_values(x.values)

        results: list[Any] = [None] * len(x)
        for section, size in x.of_like_length(np.arange(len(x))):
            for rows in np.split(section, range(size, len(section), size)):
                padded, mask = x.padded(rows).astype(self._dtype), x.mask(rows).astype(_FLOATX)
                for row, result in zip(rows, function(padded, mask)[0], strict=True):
                    results[row] = result[: x.lengths[row]] if self._each_step else result
        if self._each_step:
            return Sequences.cut(np.concatenate(results), x.lengths)
        return np.array(results)
