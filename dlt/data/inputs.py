"""From raw input to a model's rows. What is done to a row depends on the schema and the input's
type alone. Its values can only get it refused.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dlt.data import pixels
from dlt.data.arrays import as_images, as_numbers, as_rows, blocks, finite_range
from dlt.data.copies import is_scaled_copy
from dlt.data.encoding import one_hot
from dlt.data.prepared import Prepared
from dlt.data.scaling import Scaling
from dlt.data.schema import Schema, find_columns
from dlt.data.split import Split
from dlt.data.splitting import Rows
from dlt.errors import DltError

import theano

REMEDY = "read it with dlt.load_test_split(path, model.schema)"
_FLOATX = np.dtype(theano.config.floatX)


def is_ready(x: Any, width: int, schema: Schema | None) -> bool:
    """Whether `prepare_rows` would leave `x` as it is, provided that it lies within [0, 1]."""
    if type(x) is not np.ndarray or x.shape[1:] != (width,) or x.dtype.kind != "f":
        return False
    if schema is None:
        return True
    if schema.ground is not None and len(x):
        corner = x.item(0) if len(x) == 1 else x[:, 0].min() if schema.ground else x[:, 0].max()
        if abs(corner - schema.ground) > pixels.OPPOSITE:
            return False
    return schema.takes_own_rows


def prepare_rows(x: Any, width: int, schema: Schema | None) -> np.ndarray:
    """Raw input, or a split, as scaled rows, (rows, width). A lone row or image is one row."""
    if isinstance(x, Split):
        check_width(x.n_features, width, x.name)
        if x.schema is not None:
            return _adopted(x.arrays[0], x.schema, schema, x.name)
        check_prepared(x, width, schema)
        return np.asarray(x.arrays[0])
    if isinstance(x, list | tuple) and x and all(isinstance(row, Prepared) for row in x):
        x = np.stack(x)
    if schema is None or isinstance(x, Prepared):
        rows = _shaped(as_numbers(x, "the input"), width, schema, "the input")
        return _adopted(rows, getattr(x, "schema", None), schema, "the input") if schema else rows
    raw, dtype = raw_rows(x, schema, "the input")
    return _prepared(raw, schema, dtype, "the input", 0) if len(raw) else np.empty((0, width))


def raw_rows(x: Any, schema: Schema, what: str) -> tuple[np.ndarray, np.dtype | None]:
    """`x` with one number for each column of the training data, and its type if it is an array."""
    if hasattr(x, "to_frame") and x.ndim == 1:  # one row of a frame, or its only column
        x = x.to_frame().T if len(schema.features) > 1 else x.to_frame()
    is_frame = hasattr(x, "columns") or isinstance(x, dict)
    if is_frame and schema.all_numbers and hasattr(x, "iloc"):  # the quick way, for plain numbers
        names = list(x.columns)
        if schema.columns and names != list(range(len(names))) and tuple(names) != schema.columns:
            x = x.iloc[:, find_columns(schema.columns, names, what)]
        values = x.to_numpy()
        if values.dtype.kind in "biuf" and values.shape[1] == schema.n_features:
            return values, None
    if not is_frame and schema.all_numbers:
        array = np.asarray(x) if schema.layout and isinstance(x, np.ndarray) else None
        if array is None or array.dtype.kind not in "OUS":
            array = _shaped(as_numbers(x, what), schema.n_features, schema, what)
            _check_unscaled(array, schema, what)
            return array, array.dtype

    from dlt.data.formats import frames, matching

    return matching.read_features(frames.from_python(x, what), schema), None


def prepared_blocks(
    raw: np.ndarray, schema: Schema, dtype: np.dtype | None, what: str, rows: Rows = slice(None)
) -> Iterator[np.ndarray]:
    """`raw[rows]` filled, scaled and encoded, a block at a time. `dtype` is None for a table."""
    start = 0
    for block in blocks(raw, rows, schema.n_features):
        yield _prepared(block, schema, dtype, what, start)
        start += len(block)


def _prepared(
    block: np.ndarray, schema: Schema, dtype: np.dtype | None, what: str, start: int
) -> np.ndarray:
    scaled = schema.scaling.apply(block, dtype).astype(_FLOATX, copy=False)
    if block.dtype.kind == "f" and np.count_nonzero(np.isfinite(scaled)) < scaled.size:
        scaled = schema.scaling.apply(schema.filled(block), dtype).astype(_FLOATX)
        finite_range(scaled, what, _FLOATX.name, start)
    if schema.scaling.kind != "standard":
        pixels.check_scale(block, scaled, schema, dtype, what, start)
    if schema.image_shape and schema.ground is not None:
        for row in pixels.on_other_ground(scaled, schema.image_shape, schema.ground):
            raise DltError(
                f"the model learnt from images on a {pixels.SHADES[schema.ground]} ground, but "
                f"row {start + row} of {what} is on a {pixels.SHADES[1 - schema.ground]} one; "
                "invert it, as in 255 - x"
            )
    if not schema.all_numbers:
        scaled = one_hot(scaled, schema.features, _FLOATX.name)
    return schema.squeezed(scaled)


def check_prepared(split: Split, width: int, schema: Schema | None) -> None:
    """Raise unless the rows of `split` mean what those of a model with `schema` do."""
    check_width(split.n_features, width, split.name)
    theirs = split.schema or getattr(split.arrays[0], "schema", None)
    if schema is None or theirs is schema:
        return
    if theirs is not None:
        _check_same(theirs, schema, split.name)
    elif schema.scaling.kind == "standard" or schema.unit_range:
        raise DltError(
            f"the model takes standardised rows, and {split.name} holds plain arrays; "
            f"{REMEDY}, or pass the raw rows to model.predict"
        )
    elif schema.scaling.kind != "none":
        if split.value_range[1] > pixels.BRIGHT:
            raise DltError(
                f"the model takes pixels in [0, 1], but {split.name} reaches "
                f"{split.value_range[1]:g}; divide it by 256"
            )
        if split.value_range[0] < 0:
            unscaled, at = Schema(width, Scaling("pixels")), 0
            for block in blocks(split.arrays[0]):
                pixels.check_scale(block, block, unscaled, _FLOATX, split.name, at)
                at += len(block)


def check_width(width: int, expected: int, what: str) -> None:
    """Raise unless `what`, which has `width` features, suits a model that takes `expected`."""
    if width != expected:
        raise DltError(f"the model takes {expected} features a row, but {what} has {width}")


def _adopted(rows: np.ndarray, theirs: Schema | None, ours: Schema | None, what: str) -> np.ndarray:
    """`rows`, which were prepared under `theirs`, for a model of `ours`."""
    rows = np.asarray(rows)
    if ours is None or theirs is None or theirs is ours:
        return rows
    if ours.unit_range and not theirs.unit_range:
        _check_same(replace(theirs, unit_range=ours.unit_range), ours, what)
        return ours.squeezed(rows)
    _check_same(theirs, ours, what)
    return rows


def _check_same(theirs: Schema, ours: Schema, what: str) -> None:
    if difference := ours.difference(theirs):
        raise DltError(f"{what} differs from the model's data in {difference}; {REMEDY}")


def _check_unscaled(raw: np.ndarray, schema: Schema, what: str) -> None:
    if is_scaled_copy(raw, schema.scaling):
        scaled = "standardised" if schema.scaling.kind == "standard" else "scaled"
        raise DltError(
            f"{what} has been {scaled} already, as a split's rows are; "
            "pass the split itself, as in model.predict(data.test), or raw rows. "
            "A data frame is always taken as raw"
        )


def _shaped(x: np.ndarray, width: int, schema: Schema | None, what: str) -> np.ndarray:
    if x.shape[1:] == (width,):
        return x
    is_image = x.ndim > 1 and x.size == width and 1 < len(x) < width
    if x.ndim < 2 or (is_image and not (schema and schema.layout and not schema.image_shape)):
        x = x[None]
    if schema and schema.image_shape:
        x = as_images(x, schema.image_shape, what)
    rows = as_rows(np.atleast_2d(x), what)
    check_width(rows.shape[1], width, what)
    return rows
