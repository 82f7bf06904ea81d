"""What the plots share: grids of images, heat maps and names along an axis."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dlt.errors import DltError

Shape = Sequence[int]

MOST_NAMES = 30  # more than this many names along an axis would overlap
LONGEST_NAME = 20
CHARACTER_INCHES, LINE_INCHES = 0.06, 0.16  # roughly what a caption takes up


def short(name: Any) -> str:
    """`name` on one line, cut to fit a caption."""
    text = " ".join(str(name).split())
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"


def stretch(values: np.ndarray) -> np.ndarray:
    """`values`, scaled to fill [0, 1]."""
    return (values - values.min()) / (np.ptp(values) or 1)


def as_pictures(rows: np.ndarray, shape: Shape) -> np.ndarray:
    """`rows` as (rows, height, width, 3). Channels other than RGB are averaged to grey."""
    if len(rows) == 0 or rows[0].size != math.prod(shape):
        raise DltError(f"an array of shape {rows.shape} holds no images of shape {tuple(shape)}")
    images = rows.reshape(len(rows), -1, *shape[-2:]).transpose(0, 2, 3, 1).astype("float32")
    return images if images.shape[3] == 3 else images.mean(axis=3, keepdims=True).repeat(3, axis=3)


def mosaic(
    ax: Axes, images: np.ndarray, columns: int | None = None, captions: list[str] | None = None
) -> Axes:
    """Draw `images` as one picture, in which the image in row i and column j lies at (j, i)."""
    count, height, width, _ = images.shape
    if columns is None:
        side = math.ceil(math.sqrt(count))
        columns = min(count, max(10, side) if count <= 10 or count % 10 == 0 else side)
    above = gap = max(1, width // 14)
    margin = 0
    if captions:
        columns, above, margin = _room_for(captions, ax, columns, height, width)
    rows = math.ceil(count / columns)
    in_range = 0 <= images.min() <= images.max() <= 1
    padding = [(0, rows * columns - count), (above, 0), (gap + margin, margin), (0, 0)]
    cells = np.pad(images if in_range else stretch(images), padding, constant_values=1)
    picture = np.vstack([np.hstack(list(row)) for row in np.split(cells, rows)])
    extent = (-0.5, columns - 0.5, rows - 0.5, -0.5)
    aspect = cells.shape[1] / cells.shape[2]
    ax.imshow((255 * picture).astype("uint8"), extent=extent, aspect=aspect, interpolation="none")
    for i, caption in enumerate(captions or []):
        x, y = i % columns + gap / cells.shape[2] / 2, i // columns - 0.5 + above / cells.shape[1]
        ax.text(x, y, caption, ha="center", va="bottom", size=9, parse_math=False, in_layout=False)
    ax.set(xticks=[], yticks=[], frame_on=False)
    return ax


def _room_for(
    captions: list[str], ax: Axes, columns: int, height: int, width: int
) -> tuple[int, int, int]:
    """How many of the `columns` fit, and the pixels to leave above and to each side of an image."""
    lines = [caption.split("\n") for caption in captions]
    text_width = CHARACTER_INCHES * (1 + max(len(line) for some in lines for line in some))
    text_height = LINE_INCHES * max(map(len, lines))
    across, down = np.divide(ax.bbox.size, ax.figure.dpi)
    columns = max(1, min(columns, int(across / text_width)))
    image_height = max(LINE_INCHES, down / math.ceil(len(captions) / columns) - text_height)
    per_inch = max(height / image_height, width * columns / across)
    margin = max(0, math.ceil((text_width * per_inch - width) / 2))
    return columns, math.ceil(text_height * per_inch), margin


def in_strips(ax: Axes, strips: np.ndarray, names: list[str], shape: Shape | None) -> Axes:
    """Draw `strips`, (len(names), rows, features), one under another."""
    _, rows, features = strips.shape
    if shape is None:
        return heat_map(ax, strips.transpose(1, 0, 2).reshape(-1, features), "", names * rows)
    mosaic(ax, as_pictures(strips.reshape(-1, features), shape), columns=rows)
    name_ticks(ax, down=names)
    return ax


def heat_map(
    ax: Axes, table: np.ndarray, what: str, down: list[str] | None, across: list[str] | None = None
) -> Axes:
    """Draw `table`, whose rows are `what`, with a column for each feature."""
    ax.figure.colorbar(ax.imshow(table, aspect="auto", interpolation="nearest"), ax=ax)
    name_ticks(ax, across, down)
    ax.set(xlabel="feature", ylabel=what)
    return ax


def name_ticks(ax: Axes, across: list[str] | None = None, down: list[str] | None = None) -> None:
    """Put names along the axes, or else whole numbers."""
    for axis, names in [(ax.xaxis, across), (ax.yaxis, down)]:
        if names:
            shown = range(0, len(names), math.ceil(len(names) / MOST_NAMES))
            crowded = axis is ax.xaxis and len(shown) * max(map(len, names)) > 40
            labels = [names[i] for i in shown]
            axis.set_ticks(shown, labels, parse_math=False, rotation=90 if crowded else 0)
        elif len(axis.get_majorticklocs()):
            axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
