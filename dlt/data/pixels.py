"""Notices images that are unlike a model's training images. Each is judged by itself."""

from collections.abc import Iterable

import numpy as np

from dlt.data.scaling import BYTE
from dlt.data.schema import ImageShape, Schema
from dlt.errors import DltError

MIN_SIDE = 8  # smaller images have no border to speak of
OUTSIDE = 0.2  # the mean distance from [0, 1] that added noise does not reach
OPPOSITE = 0.65  # how far a border must be from the training images' ground to be another
SHADES = {0: "dark", 1: "light"}


def find_ground(blocks: Iterable[np.ndarray], shape: ImageShape | None) -> int | None:
    """0 if scaled grey images lie on a dark ground, 1 if on a light one, else None."""
    if shape and shape[0] == 1 and min(shape[1:]) >= MIN_SIDE:
        shade = np.concatenate([border(rows, shape) for rows in blocks])
        for ground in SHADES:
            distance = np.abs(shade - ground)
            if np.mean(distance < 0.25) >= 0.9 and distance.max() < OPPOSITE:
                return ground
    return None


def border(rows: np.ndarray, shape: ImageShape) -> np.ndarray:
    """The mean brightness round the edge of each grey image, (rows,)."""
    images = rows.reshape(-1, *shape[1:])
    edges = images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]
    return np.hstack(edges).mean(axis=1)


def on_other_ground(rows: np.ndarray, shape: ImageShape, ground: int) -> np.ndarray:
    """The numbers of the scaled `rows` that hold ink on the opposite of `ground`."""
    (suspects,) = np.nonzero(np.abs(rows[:, 0] - ground) > OPPOSITE)
    if len(suspects) == 0:
        return suspects
    some = rows[suspects]
    opposite = np.abs(border(some, shape) - ground) > OPPOSITE
    return suspects[opposite & (np.ptp(some, axis=1) > 0.25)]


def check_scale(
    raw: np.ndarray,
    rows: np.ndarray | None,
    schema: Schema,
    dtype: np.dtype | None,
    what: str,
    at: int,
) -> None:
    """Raise if `raw`, which begins at row `at`, is on another scale than the schema's.

    `rows` is `raw` scaled, or None if that lies within [0, 1].
    """
    scaling = schema.scaling
    pixels = scaling.kind == "pixels"
    offset, unit = scaling.units(dtype) if pixels else (0, 1)
    if scaling.depth == 16 and dtype == np.uint8:
        raise DltError(f"the model takes 16-bit pixels, but {what} holds bytes")
    wrong = np.zeros(len(raw), bool)
    if rows is not None:
        wrong = np.mean(np.abs(rows - np.clip(rows, 0, 1)), axis=1) > OUTSIDE
    if unit == BYTE and (schema.handwriting or raw.dtype.kind == "f"):
        high = raw.max(axis=1)
        (faint,) = np.nonzero((high > 0) & (high <= 1))  # as bytes, these are all but black
        if len(faint):
            wrong[faint] |= schema.handwriting or np.any(raw[faint] % 1, axis=1)
    if wrong.any():
        row = raw[wrong.argmax()]
        kind = "a table" if dtype is None else f"an array of {dtype}"
        remedy = "bring them to that range"
        if dtype is not None and pixels and scaling.depth != 16:
            remedy += ", or pass bytes as uint8 and values in [0, 1] as floats"
        raise DltError(
            f"in {kind} the model takes pixels from {offset:g} to {offset + unit:g}, but row "
            f"{at + wrong.argmax()} of {what} runs from {row.min():g} to {row.max():g}; {remedy}"
        )
