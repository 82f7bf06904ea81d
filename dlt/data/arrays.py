"""Checks on the arrays that users hand in. Rows are counted from 0, as NumPy counts them."""

import hashlib
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from dlt.errors import DltError

BLOCK_VALUES = 2**20  # scans go block by block, so that they suit arrays larger than memory


def as_numbers(values: ArrayLike, what: str) -> np.ndarray:
    """`values` as an array of real numbers, without a copy where it already is one."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "OUS":
            array = array.astype("float64")
    except (TypeError, ValueError) as error:
        raise DltError(f"{what} must be a rectangular array of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise DltError(f"{what} must be real numbers, not {array.dtype}")
    return array


def as_rows(values: ArrayLike, what: str) -> np.ndarray:
    """`values` with shape (rows, features). Images are flattened."""
    array = as_numbers(values, what)
    if array.ndim < 2:
        raise DltError(f"{what} must have shape (rows, features), not {array.shape}")
    return array.reshape(len(array), math.prod(array.shape[1:]))


def finite_range(array: np.ndarray, what: str, dtype: str, start: int = 0) -> tuple[float, float]:
    """The least and greatest value in `array`, all of which must be finite as `dtype`.

    `start` is the number of its first row.
    """
    limit = float(np.finfo(dtype).max)
    low, high = math.inf, -math.inf
    for block in blocks(array):
        least, greatest = float(block.min()), float(block.max())
        if not -limit <= least <= greatest <= limit:
            where = tuple(np.argwhere(~(np.abs(block.astype("float64")) <= limit))[0])
            value = "NaN" if np.isnan(block[where]) else block[where]
            raise DltError(
                f"row {start + where[0]} of {what} holds {value}, which is not a finite {dtype}; "
                "remove that row or fill the value in"
            )
        low, high, start = min(low, least), max(high, greatest), start + len(block)
    return low, high


def block_rows(n_features: int) -> int:
    """How many rows to put through a model at once when only the results matter."""
    return max(1, min(500, BLOCK_VALUES // n_features))


def blocks(
    x: np.ndarray, rows: np.ndarray | slice = slice(None), grows_to: int = 1
) -> Iterator[np.ndarray]:
    """`x[rows]` a little at a time, each block with shape (rows, features).

    `grows_to` is the width that a row is about to take, if that is greater.
    """
    width = math.prod(x.shape[1:])
    step = max(1, BLOCK_VALUES // max(grows_to, width))
    if isinstance(rows, slice):
        x = x[rows]
        pieces = (x[start : start + step] for start in range(0, len(x), step))
    else:
        pieces = (x[rows[start : start + step]] for start in range(0, len(rows), step))
    return (np.asarray(piece).reshape(-1, width) for piece in pieces)


def as_images(x: np.ndarray, shape: tuple[int, int, int] | None, what: str) -> np.ndarray:
    """A stack of images as (rows, channels, height, width), of that `shape` if one is given.

    Channels may come first or last. Anything but a stack of images passes through.
    """
    if x.ndim not in (3, 4):
        return x
    images = x[:, None] if x.ndim == 3 else x
    channels_last = images.shape[3] <= 4 < images.shape[1]
    if images.shape[1:] != shape and x.ndim == 4 and (shape or channels_last):
        images = np.moveaxis(images, 3, 1)
    if shape and images.shape[1:] != shape and max(x.shape[1:]) != math.prod(shape):
        raise DltError(
            f"the model takes images of {shape[1]}×{shape[2]} pixels with {shape[0]} channel(s), "
            f"but {what} has shape {x.shape}"
        )
    return images


def checksum(*parts: np.ndarray | str) -> str:
    """A SHA-256 by which to know data again, whatever the type and the layout of its arrays."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            digest.update(part.encode(errors="replace"))
        else:
            for block in blocks(part):
                digest.update(np.ascontiguousarray(block, "float32").data)
    return digest.hexdigest()
