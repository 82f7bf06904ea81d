"""Pictures of data, models and runs. Each draws on `ax`, or on a new figure, and returns the axes.

An `image_shape` is (channels, height, width) or (height, width). Left out, it is that of the data
set that the model learnt from; failing that, rows of 64, 81, 100, ... values are taken for square
images. Rows that are not images are drawn as a heat map with one column per feature.
"""

import math
import os
from collections.abc import Callable, Sequence
from typing import IO, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from dlt.data.arrays import as_rows
from dlt.data.split import Split
from dlt.errors import DltError, whole_number
from dlt.expectations import fitted_to
from dlt.figures import FIGURE_INCHES, axes
from dlt.layers import ConvPool, Reshape
from dlt.metrics import confusion as count_pairs
from dlt.model import ClassificationModel, Model, RegressionModel
from dlt.models.rbm import RBM
from dlt.training.checks import check_splits
from dlt.training.history import History

Shape = Sequence[int]

MOST_NAMES = 30  # more than this many names along an axis would overlap
MOST_COUNTS = 15  # and so would the counts in a larger confusion matrix
LONGEST_NAME = 20
CHARACTER_INCHES, LINE_INCHES = 0.06, 0.16  # roughly what a caption takes up


def save(
    path: str | os.PathLike | IO[bytes], draw: Callable[..., Axes], *args: Any, **kwargs: Any
) -> None:
    """Write `draw(*args, **kwargs)`, any plot of this module, to `path`. It needs no display."""
    figure = Figure(figsize=FIGURE_INCHES, layout="constrained")
    draw(*args, **kwargs, ax=figure.add_subplot())
    figure.savefig(path, dpi=125)


def digits(
    x: ArrayLike,
    labels: Sequence[Any] | np.ndarray | None = None,
    image_shape: Shape | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The rows of `x`, (rows, features), as a grid of images, each under its entry in `labels`."""
    rows = as_rows(x, "the images")
    if labels is not None and len(labels) != len(rows):
        raise DltError(f"there are {len(rows)} images but {len(labels)} labels")
    names = None if labels is None else [_short(label) for label in labels]
    shape = image_shape or _square(rows.shape[1])
    if shape is None:
        return _heat_map(axes(ax), rows, "row", names)
    return _mosaic(axes(ax), _images(rows, shape), captions=names)


def filters(
    model: Model,
    count: int = 100,
    image_shape: Shape | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The incoming weights of the first `count` units in the first layer, dark to light."""
    if not model.weights:
        raise DltError(f"{type(model).__name__} has no weights to draw")
    ax, W = axes(ax), model.weights[0].get_value()
    units = (W if W.ndim == 4 else W.T)[: whole_number("the number of filters", count)]
    # With no hidden layer, each unit stands for a class.
    names = None
    if isinstance(model, ClassificationModel) and len(model.weights) == 1:
        names = _class_names(model, W.shape[-1])[:count]
    shape = W.shape[1:] if W.ndim == 4 else image_shape or _image_shape(model)
    if shape is None:
        _heat_map(ax, units, "class" if names else "hidden unit", names, _feature_names(model))
    else:
        _mosaic(ax, np.array([_stretch(image) for image in _images(units, shape)]), captions=names)
    ax.set_title("Weights of each class" if names else f"{len(units)} filters of the first layer")
    return ax


def reconstructions(
    model: Model, split: Split, image_shape: Shape | None = None, ax: Axes | None = None
) -> Axes:
    """The first 10 rows of `split`, each above the model's copy of it."""
    head = _head(model, split, 10)
    copies = getattr(model, "reconstruct", model.predict)(head)
    pairs = np.stack([as_rows(head.arrays[0], "the input"), as_rows(copies, "the output")])
    ax = _strips(axes(ax), pairs, ["input", "copy"], image_shape or _image_shape(model, split))
    ax.set_title("Reconstructions")
    return ax


def samples(
    model: RBM,
    split: Split,
    n_samples: int = 10,
    steps: int = 1000,
    seed: int = 0,
    image_shape: Shape | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A column per Gibbs chain: one of the first 20 rows of `split`, then its `model.sample`s."""
    head = _head(model, split, 20)
    chains = np.concatenate([model.prepare(head)[None], model.sample(head, n_samples, steps, seed)])
    names = [f"{i * steps:,}" for i in range(len(chains))]
    ax = _strips(axes(ax), chains, names, image_shape or _image_shape(model, split))
    ax.set(title="Samples", xlabel=ax.get_xlabel() or "chain", ylabel="Gibbs steps")
    return ax


def learning_curve(history: History, ax: Axes | None = None, show: str = "metric") -> Axes:
    """The "metric" or the "loss" on both splits by epoch, or else each stage's cost."""
    return history.plot(ax, show)


def confusion(model: ClassificationModel, split: Split, ax: Axes | None = None) -> Axes:
    """How many rows of each class (down) get each prediction (across). Mistakes are shaded."""
    p, y = _predictions(model, split)
    n = p.shape[1]
    names, counts = _class_names(model, n), count_pairs(y, p.argmax(axis=1), n)
    wrong = counts - np.diag(np.diag(counts))
    ax, darkest = axes(ax), max(1, wrong.max())
    ax.imshow(wrong, cmap="Reds", vmin=0, vmax=darkest, interpolation="nearest")
    for true, guess in np.argwhere(counts) if n <= MOST_COUNTS else []:
        colour = "white" if wrong[true, guess] > 0.6 * darkest else "black"
        count = str(counts[true, guess])
        place = int(guess), int(true)
        ax.text(*place, count, ha="center", va="center", size=8, c=colour, in_layout=False)
    _name_ticks(ax, across=names, down=names)
    title = f"{wrong.sum():,} of {len(y):,} rows wrong"
    ax.set(title=title, xlabel="predicted class", ylabel="true class")
    return ax


def mistakes(
    model: ClassificationModel,
    split: Split,
    count: int | None = None,
    image_shape: Shape | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The `count` wrong rows whose true class got the least probability, worst first.

    By default there are 25, or fewer where long class names need the room.
    """
    p, y = _predictions(model, split)
    guesses, names, ax = p.argmax(axis=1), _class_names(model, p.shape[1]), axes(ax)
    (wrong,) = np.nonzero(guesses != y)
    if len(wrong) == 0:
        ax.set_axis_off()
        ax.set_title(f"No mistakes in {len(y):,} rows")
        return ax
    if count is None:
        count = 25 if max(map(len, names)) <= 12 else 15
    worst = wrong[np.argsort(p[wrong, y[wrong]], kind="stable")][: whole_number("count", count)]
    captions = [f"{names[y[row]]} → {names[guesses[row]]}" for row in worst]
    if shape := image_shape or _image_shape(model, split):
        if max(map(len, captions)) > 12:
            captions = [caption.replace(" → ", " →\n") for caption in captions]
        _mosaic(ax, _images(split.arrays[0][worst], shape), captions=captions)
    else:
        ax.barh(range(len(worst)), p[worst, guesses[worst]])
        _name_ticks(ax, down=[f"row {i}: {text}" for i, text in zip(worst, captions, strict=True)])
        ax.set(xlim=(0, 1), ylim=(len(worst), -1), xlabel="probability of the predicted class")
        ax.set_ylabel("rows within the split, counted from 0")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_title("Worst mistakes: true → predicted")
    return ax


def predictions(model: RegressionModel, split: Split, ax: Axes | None = None) -> Axes:
    """The predicted quantity against the true one, for each row of `split`."""
    check_splits(model.objective(), split)
    true, predicted, ax = np.ravel(split.arrays[1]), np.ravel(model.predict(split)), axes(ax)
    crowded = len(true) > 1000
    ax.plot(
        true, predicted, "." if crowded else "o", alpha=0.2 if crowded else 0.6, rasterized=True
    )
    ax.plot(*[[true.min(), true.max()]] * 2, "k--", linewidth=1)
    ax.set(title=f"{len(split):,} rows", xlabel="true", ylabel="predicted")
    return ax


def _head(model: Model, split: Split, count: int) -> Split:
    check_splits(model.objective(), split)
    head = Split(split.arrays[0][:count], name=split.name)
    head.schema = split.schema
    return head


def _predictions(model: ClassificationModel, split: Split) -> tuple[np.ndarray, np.ndarray]:
    check_splits(model.objective(), split)
    return model.predict_proba(split), split.labels()


def _class_names(model: Model, n_classes: int) -> list[str]:
    names = model.schema.class_names if model.schema else []
    return [_short(names[k] if k < len(names) else k) for k in range(n_classes)]


def _feature_names(model: Model) -> list[str] | None:
    return list(map(_short, model.schema.feature_names or ())) if model.schema else None


def _image_shape(model: Model, split: Split | None = None) -> Shape | None:
    """The shape of the pictures that the model takes, if it or its data tells."""
    first = (getattr(model, "layers", None) or [None])[0]
    if isinstance(first, ConvPool | Reshape):
        shape = first.in_shape if isinstance(first, ConvPool) else first.shape
        return shape if len(shape) > 1 else None
    if schema := model.schema or (split.schema if split else None):
        return schema.image_shape
    fitted = fitted_to(model.params)
    seen = (fitted and fitted.row_shape) or (model.expects.width or 0,)
    images = len(seen) == 2 or (len(seen) == 3 and seen[0] <= 4)
    return None if model.takes_mask else seen if images else _square(math.prod(seen))


def _square(n_features: int) -> Shape | None:
    side = math.isqrt(n_features)
    return (side, side) if side**2 == n_features and side >= 8 else None


def _short(name: Any) -> str:
    text = " ".join(str(name).split())
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"


def _stretch(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / (np.ptp(values) or 1)


def _images(rows: np.ndarray, shape: Shape) -> np.ndarray:
    """`rows` as (rows, height, width, 3). Channels other than RGB are averaged to grey."""
    if len(rows) == 0 or rows[0].size != math.prod(shape):
        raise DltError(f"an array of shape {rows.shape} holds no images of shape {tuple(shape)}")
    images = rows.reshape(len(rows), -1, *shape[-2:]).transpose(0, 2, 3, 1).astype("float32")
    return images if images.shape[3] == 3 else images.mean(axis=3, keepdims=True).repeat(3, axis=3)


def _mosaic(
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
    cells = np.pad(images if in_range else _stretch(images), padding, constant_values=1)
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


def _strips(ax: Axes, strips: np.ndarray, names: list[str], shape: Shape | None) -> Axes:
    """Draw `strips`, (len(names), rows, features), one under another."""
    _, rows, features = strips.shape
    if shape is None:
        return _heat_map(ax, strips.transpose(1, 0, 2).reshape(-1, features), "", names * rows)
    _mosaic(ax, _images(strips.reshape(-1, features), shape), columns=rows)
    _name_ticks(ax, down=names)
    return ax


def _heat_map(
    ax: Axes, table: np.ndarray, what: str, down: list[str] | None, across: list[str] | None = None
) -> Axes:
    ax.figure.colorbar(ax.imshow(table, aspect="auto", interpolation="nearest"), ax=ax)
    _name_ticks(ax, across, down)
    ax.set(xlabel="feature", ylabel=what)
    return ax


def _name_ticks(ax: Axes, across: list[str] | None = None, down: list[str] | None = None) -> None:
    for axis, names in [(ax.xaxis, across), (ax.yaxis, down)]:
        if names:
            shown = range(0, len(names), math.ceil(len(names) / MOST_NAMES))
            crowded = axis is ax.xaxis and len(shown) * max(map(len, names)) > 40
            labels = [names[i] for i in shown]
            axis.set_ticks(shown, labels, parse_math=False, rotation=90 if crowded else 0)
        elif len(axis.get_majorticklocs()):
            axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
