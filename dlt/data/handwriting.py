"""Prepares a picture of a digit as MNIST's were: light on dark, within 20×20, centred by mass."""

from collections.abc import Callable
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from dlt.data.schema import Schema
from dlt.errors import DltError

SIDE, BOX = 28, 20
CENTRE = 14  # where MNIST's digits have their centre of mass, to the nearest pixel
WORKING_SIDE = 400  # a photograph is reduced to this first, which also averages out its grain
MIN_CONTRAST = 32  # of 255; anything fainter is paper or noise
STROKE = 0.11  # the least width of a stroke, as a share of the digit's size
CROWDED, TOO_CROWDED = 4, 6  # the `_crowding` of 3 in 1,000 of MNIST's digits, and of none seen
INK = 0.25  # the share of the strongest mark from which a pixel counts as part of one


def find_frame(images: np.ndarray) -> dict[str, Any]:
    """A schema's fields for 28×28 `images` within [0, 1], if they are framed as characters."""
    images = np.asarray(images, "float64").reshape(-1, SIDE, SIDE)
    if np.median(images) != 0:
        return {}
    if np.mean(np.abs(_centres(images) - CENTRE).max(axis=1) < 0.75) > 0.9:
        return {"handwriting": True}
    inked = [images.max(axis=axis) > INK for axis in (2, 1)]
    first = np.array([lines.argmax(axis=1) for lines in inked])
    last = np.array([SIDE - 1 - lines[:, ::-1].argmax(axis=1) for lines in inked])
    sides = (last - first + 1).max(axis=0)
    box, centred = int(np.median(sides)), np.abs(first + last - (SIDE - 1)).max(axis=0) <= 2
    if BOX / 2 < box < SIDE - 1 and np.mean(centred & (np.abs(sides - box) <= 2)) > 0.9:
        return {"handwriting": True, "box": box, "by_mass": False}  # as EMNIST's are
    return {}


def prepare_digit(path: Path, schema: Schema, warn: Callable[[str], None]) -> np.ndarray:
    """The one character in the picture at `path`, framed as `schema` says, in bytes: (28, 28)."""
    from PIL import Image

    ink, box = _ink(path), schema.box
    speck = max(4, max(ink.shape) // 50)
    if ink.max() < MIN_CONTRAST or max((ink := _crop(ink / ink.max())).shape) <= speck:
        raise DltError(f"found no digit in {path}: the picture is blank")
    if problem := _not_one_digit(ink > INK):
        raise DltError(f"{path} {problem}; crop it to one digit on plain paper")
    crowding = _crowding(ink > INK) if len(schema.classes) <= 10 else 0  # an m or a W is crowded
    if crowding > TOO_CROWDED:
        raise DltError(f"{path} has too many strokes for one digit; do several touch?")
    if crowding > CROWDED:
        warn(f"{path} has many strokes for one digit; if several touch, its label is wrong")
    ink = _thicken(ink)
    height, width = (max(1, round(side * box / max(ink.shape))) for side in ink.shape)
    small = np.asarray(Image.fromarray(ink).resize((width, height), Image.Resampling.LANCZOS))
    small = np.clip(small / small.max(), 0, 1)
    middle = _centres(small[None])[0] if schema.by_mass else np.array([height, width]) / 2
    top, left = np.clip(np.rint(CENTRE - middle).astype(int), 0, (SIDE - height, SIDE - width))
    digit = np.zeros((SIDE, SIDE), "uint8")
    digit[top : top + height, left : left + width] = np.rint(255 * small)
    return digit


def _ink(path: Path) -> np.ndarray:
    """How far each pixel stands out from the paper, whether darker or lighter, from 0 to 255."""
    from dlt.data.formats.pictures import flatten, open_picture

    picture = open_picture(path)
    deep = picture.mode in ("I", "F")
    picture.thumbnail((WORKING_SIDE, WORKING_SIDE))
    grey = np.asarray(picture if deep else flatten(picture, "L", contrasting=True), "float32")
    if deep:  # only contrast counts here, and a sensor may fill few of the bits
        grey = grey * (255 / (np.abs(grey).max() or 1))
    difference = grey - _paper(grey)
    difference *= _clear_of_lines(np.abs(difference))
    ink = np.maximum(difference if difference.max() > -difference.min() else -difference, 0)
    # What is left of the paper is noise, and MNIST's ground is exactly zero.
    noise = 3 * np.median(np.abs(difference[_border(grey.shape)]))
    return np.maximum(ink - noise, 0).astype("float32")


def _clear_of_lines(contrast: np.ndarray) -> np.ndarray:
    """A mask without the lines that cross the picture: a window's edge, a page's, or its ruling."""
    from scipy import ndimage

    marks = contrast > max(INK * contrast.max(), MIN_CONTRAST / 2)
    lines = (marks.mean(axis=1) > 0.9)[:, None] | (marks.mean(axis=0) > 0.9)
    clear = ~ndimage.binary_dilation(lines, iterations=2)
    rest = marks & clear
    # In a tight crop the digit's own strokes cross the picture, and the rest reaches its edge.
    inside = rest[1:-1, 1:-1].sum() == rest.sum() > marks.size / 1000
    return clear if inside else np.ones_like(clear)


def _not_one_digit(strokes: np.ndarray) -> str | None:
    """Why the cropped `strokes` cannot be one digit. A pen may lift, so only large marks count."""
    from scipy import ndimage

    height, width = strokes.shape
    marks, _ = ndimage.label(strokes, structure=np.ones((3, 3)))
    boxes = [(r.start, r.stop, c.start, c.stop) for r, c in ndimage.find_objects(marks)]
    large = [box for box in boxes if max(box[1] - box[0], box[3] - box[2]) > max(height, width) / 8]
    for (top, bottom, left, right), (above, below, start, stop) in permutations(large[:30], 2):
        tall = min(bottom - top, below - above)
        if tall > 0.55 * height and start - right > (0.05 if width > height else 0.2) * height:
            return "holds several digits side by side"
        if tall > 0.25 * height and above - bottom > 0.08 * height:
            return "holds several digits, one above another"
        if top < above and below < bottom and left < start and stop < right and tall > height / 4:
            return "holds a frame round the digit"
    if width > 2 * height:
        return "holds marks too wide to be one digit"
    if strokes.mean() > 0.75 and min(height, width) > 0.6 * max(height, width):
        return "holds a filled shape, such as a page on a desk"
    return None


def _crowding(strokes: np.ndarray) -> float:
    """The strokes that a level line meets on average, squared, times the width over the height."""
    from scipy import ndimage

    height, width = strokes.shape
    solid = ndimage.maximum_filter(strokes, max(1, height // 20))  # without a pencil's grain
    crossings = np.count_nonzero(np.diff(solid, prepend=False, append=False)) / 2 / height
    return crossings**2 * width / height


def _paper(grey: np.ndarray) -> np.ndarray:
    """The paper's brightness at each pixel: a smooth surface, since light is seldom even."""
    v, u = np.meshgrid(*(np.linspace(-1, 1, side, dtype="f") for side in grey.shape), indexing="ij")
    terms = np.stack([np.ones_like(u), u, v, u * v, u**2, v**2], axis=-1)
    sample = _border(grey.shape)
    paper = np.full_like(grey, np.median(grey[sample]))
    for _ in range(3):  # fit to the pixels that agree best, which leaves out the ink
        misfit = np.abs(grey - paper)
        agree = sample & (misfit <= 2 * np.median(misfit[sample]) + 1)
        some = np.flatnonzero(agree)[:: max(1, agree.sum() // 2000)]
        offset = np.linalg.lstsq(terms.reshape(-1, 6)[some], (grey - paper).flat[some], None)[0]
        paper, sample = paper + terms @ offset, np.ones_like(sample)
    return paper


def _border(shape: tuple[int, ...]) -> np.ndarray:
    border, width = np.ones(shape, bool), max(1, min(shape) // 20)
    border[width:-width, width:-width] = False
    return border


def _crop(ink: np.ndarray) -> np.ndarray:
    """The box around the digit's strokes, leaving out specks."""
    from scipy import ndimage

    marks, _ = ndimage.label(ink > INK, structure=np.ones((3, 3)))
    sizes = np.bincount(marks.ravel())
    sizes[0] = 0
    rows, columns = np.nonzero((sizes >= sizes.max() / 20)[marks])
    return ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def _thicken(ink: np.ndarray) -> np.ndarray:
    """Widen the strokes of a fine pen, which would fade as the picture shrinks."""
    from scipy import ndimage

    strokes = np.pad(ink > INK, 1)
    outline = np.sum(strokes & ~ndimage.binary_erosion(strokes))
    width = 2 * strokes.sum() / outline  # a stroke's area over its length
    reach = int((STROKE * max(ink.shape) - width) / 2)
    return ndimage.maximum_filter(np.pad(ink, reach), 2 * reach + 1) if reach > 0 else ink


def _centres(images: np.ndarray) -> np.ndarray:
    """The (row, column) of each image's centre of mass, (images, 2)."""
    mass = np.maximum(images.sum(axis=(1, 2)), 1e-12)
    profiles = images.sum(axis=2), images.sum(axis=1)
    return np.stack([p @ np.arange(p.shape[1]) / mass for p in profiles], axis=1)
