"""Pictures at their own size, as (channels, height, width), and their scaling."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from dlt.data.formats.pictures import flatten, opened
from dlt.data.scaling import BYTE, DEEP_UNITS, Scaling
from dlt.data.schema import Schema
from dlt.errors import DltError

LUMA = np.array([0.299, 0.587, 0.114], "float32")  # how bright red, green and blue look


def pages(path: Path, contents: bytes | None = None) -> Iterator[Image.Image]:
    """Each slice of a TIFF stack, or any other file's one picture, upright."""
    with opened(path, contents) as file:
        for page in ImageSequence.Iterator(file) if file.format == "TIFF" else [file]:
            upright = ImageOps.exif_transpose(page)
            upright.format = file.format
            yield upright


def pixels_of(picture: Image.Image, what: str) -> np.ndarray:
    """One channel or three: of 8 or 16 bits, or else as floats."""
    if picture.mode.startswith(("I", "F")):
        # Older versions of Pillow give a PNG's 16 bits the mode of 32.
        deep = picture.mode.startswith("I;16") or picture.format in ("PNG", "PPM")
        pixels = np.asarray(picture).astype("uint16" if deep else "float32")
        if not np.isfinite(pixels).all():
            raise DltError(f"{what} has pixels that are not finite")
        return pixels[None]
    if picture.mode not in ("L", "RGB"):
        picture = flatten(picture.convert("RGBA"), "RGB")
    pixels = np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1)
    return pixels[:1].copy() if all(np.array_equal(p, pixels[0]) for p in pixels[1:]) else pixels


def fit_scaling(pictures: Sequence[np.ndarray]) -> Scaling:
    """What brings the training pictures into [0, 1]. Many cameras fill only 12 bits of 16."""
    if floats := [pixels for pixels in pictures if pixels.dtype.kind == "f"]:
        low, high = float(min(map(np.min, floats))), float(max(map(np.max, floats)))
        low, high = (0, 1) if 0 <= low <= high <= 1 else (low, high)
        return Scaling("pixels", offset=low, unit=high - low or 1, depth=0)
    if deep := [pixels.max() for pixels in pictures if pixels.dtype == np.uint16]:
        return Scaling("pixels", unit=min(u for u in DEEP_UNITS if u > int(max(deep))), depth=16)
    return Scaling("pixels")


def scaled(pixels: np.ndarray, schema: Schema, what: str) -> np.ndarray:
    """`pixels` in the scale and with the channels of the training pictures."""
    offset, unit = _units(pixels.dtype, schema.scaling)
    x = (pixels.astype("float32") - offset) / unit
    if x.max() > 2 and schema.scaling.depth and pixels.dtype.kind == "f":
        raise DltError(
            f"{what} holds floats up to {pixels.max():g}, but the model learnt from whole pixels; "
            "give it those, as uint8 or uint16, or floats in [0, 1]"
        )
    channels = (schema.image_shape or x.shape)[0]
    if len(x) == len(LUMA) != channels:
        x = np.tensordot(LUMA, x, 1)[None]
    return np.broadcast_to(x, (channels, *x.shape[1:]))


def _units(dtype: np.dtype, scaling: Scaling) -> tuple[float, float]:
    """Pictures of the training pictures' type are scaled as those were; others by their type."""
    if dtype == np.uint8:
        return 0, BYTE
    if dtype == np.uint16 and (scaling.depth == 8 or scaling.unit == 1):
        return 0, DEEP_UNITS[-1]
    if dtype.kind in "fb" and scaling.depth:
        return 0, 1
    return scaling.offset, scaling.unit
