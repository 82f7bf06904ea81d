"""Makes sure that what reaches a model is scaled as its training data was: once."""

from typing import Any

import numpy as np

from dlt.data.arrays import as_images, as_numbers, as_rows, blocks
from dlt.data.scaling import BRIGHT
from dlt.data.schema import Schema
from dlt.data.split import Split
from dlt.data.standardised import already_scaled
from dlt.errors import DltError

REMEDY = "read it with dlt.load_test_split(path, model.schema)"


def prepare_rows(x: Any, width: int, schema: Schema | None) -> np.ndarray:
    """Raw input, or a split, as scaled rows, (rows, width). A lone row or image is one row."""
    if isinstance(x, Split):
        check_prepared(x, width, schema)
        return x.arrays[0]
    if schema is None:
        return _rows(as_numbers(x, "the input"), width, None)
    rows = _rows(as_numbers(schema.select_columns(x), "the input"), width, schema)
    scaling = schema.scaling
    if scaling.kind == "standard" and already_scaled(rows, scaling):
        raise DltError(
            "these rows come from a split and are standardised already; "
            "pass the split itself, as in model.predict(data.test), or raw rows"
        )
    return scaling.apply(rows) if any(map(scaling.changes, blocks(rows))) else rows


def check_prepared(split: Split, width: int, schema: Schema | None) -> None:
    """Raise unless the rows of `split` mean what those of a model with `schema` do."""
    check_width(split.n_features, width, split.name)
    if schema is None or split.schema is schema:
        return
    scaling, rows = schema.scaling, split.arrays[0]
    if split.schema is not None:
        if difference := schema.difference(split.schema):
            raise DltError(f"{split.name} differs from the model's data in {difference}; {REMEDY}")
    elif scaling.kind == "pixels" and split.value_range[1] > BRIGHT:
        raise DltError(
            f"the model takes pixels in [0, 1], but {split.name} reaches "
            f"{split.value_range[1]:g}; divide it by 256"
        )
    elif scaling.kind == "standard" and not already_scaled(rows, scaling):
        raise DltError(
            f"the model takes standardised rows, and {split.name} holds plain arrays; "
            f"{REMEDY}, or pass the raw rows to model.predict"
        )


def check_width(width: int, expected: int, what: str) -> None:
    """Raise unless `what`, which has `width` features, suits a model that takes `expected`."""
    if width != expected:
        raise DltError(f"the model takes {expected} features a row, but {what} has {width}")


def _rows(x: np.ndarray, width: int, schema: Schema | None) -> np.ndarray:
    if x.shape[1:] == (width,):
        return x
    if x.ndim < 2 or (x.size == width and (x.ndim == 2 or len(x) > 1)):
        x = x[None]
    if schema and schema.image_shape:
        x = as_images(x, schema.image_shape, "the input")
    rows = as_rows(np.atleast_2d(x), "the input")
    check_width(rows.shape[1], width, "the input")
    return rows
