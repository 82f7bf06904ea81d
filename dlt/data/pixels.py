"""Notices images that are unlike a model's training images. Each is judged by itself."""

from collections.abc import Iterable

import numpy as np

from dlt.data.scaling import BYTE
from dlt.data.schema import ImageShape, Schema
from dlt.errors import DltError

MIN_SIDE = 8  # smaller images have no border to speak of
BRIGHT = 16  # above this, a pixel is on the scale of bytes and not a noisy value near [0, 1]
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
    (suspects,) = (rows[:, 0] < 1 - OPPOSITE if ground else rows[:, 0] > OPPOSITE).nonzero()
    if len(suspects) == 0:
        return suspects
    some = rows[suspects]
    opposite = np.abs(border(some, shape) - ground) > OPPOSITE
    return suspects[opposite & (np.ptp(some, axis=1) > 0.25)]


def check_scale(
    raw: np.ndarray, rows: np.ndarray, schema: Schema, dtype: np.dtype | None, what: str, at: int
) -> None:
    """Raise if `raw`, which begins at row `at` and scales to `rows`, has another scale."""
    scaling = schema.scaling
    # Zeros and ones of a square width may be counts, so they are refused only as bytes.
    if scaling.kind == "none" and not (schema.image_shape and rows.max() > BRIGHT):
        return
    pixels = scaling.kind == "pixels"
    offset, unit = scaling.units(dtype) if pixels else (0, 1)
    if scaling.depth == 16 and dtype == np.uint8:
        raise DltError(f"the model takes 16-bit pixels, but {what} holds bytes")
    wrong = []
    if not (pixels and raw.dtype == np.uint8) and (rows.min() < 0 or rows.max() > 1):
        outside = np.mean(np.abs(rows - np.clip(rows, 0, 1)), axis=1)
        wrong = np.flatnonzero(outside > OUTSIDE).tolist()
    if unit == BYTE and (schema.handwriting or raw.dtype.kind == "f"):
        for i, high in enumerate(raw.max(axis=1).tolist()):
            if 0 < high <= 1 and (schema.handwriting or np.any(raw[i] % 1)):
                wrong.append(i)  # as bytes, this is all but black
    if wrong:
        row = raw[min(wrong)]
        kind = "a table" if dtype is None else f"an array of {dtype}"
        remedy = "bring them to that range"
        if dtype is not None and pixels and scaling.depth != 16:
            remedy += ", or pass bytes as uint8 and values in [0, 1] as floats"
        raise DltError(
            f"in {kind} the model takes pixels from {offset:g} to {offset + unit:g}, but row "
            f"{at + min(wrong)} of {what} runs from {row.min():g} to {row.max():g}; {remedy}"
        )
