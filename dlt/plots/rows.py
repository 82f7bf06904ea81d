"""Pictures of images and tables, and of the models that learn from them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from dlt.data.arrays import as_rows
from dlt.data.split import Split
from dlt.errors import DltError, whole_number
from dlt.figures import axes
from dlt.fitting import input_of
from dlt.layers import ConvPool, Reshape
from dlt.metrics import confusion as count_pairs
from dlt.model import ClassificationModel, Model, RegressionModel
from dlt.models.rbm import RBM
from dlt.plots.drawing import (
    Shape,
    as_pictures,
    heat_map,
    in_strips,
    mosaic,
    name_ticks,
    short,
    stretch,
)
from dlt.training.checks import check_splits

MOST_COUNTS = 15  # the counts of a larger confusion matrix would overlap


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
    names = None if labels is None else [short(label) for label in labels]
    shape = image_shape or _square(rows.shape[1])
    if shape is None:
        return heat_map(axes(ax), rows, "row", names)
    return mosaic(axes(ax), as_pictures(rows, shape), captions=names)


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
        heat_map(ax, units, "class" if names else "hidden unit", names, _feature_names(model))
    else:
        mosaic(
            ax, np.array([stretch(image) for image in as_pictures(units, shape)]), captions=names
        )
    ax.set_title("Weights of each class" if names else f"{len(units)} filters of the first layer")
    return ax


def reconstructions(
    model: Model, split: Split, image_shape: Shape | None = None, ax: Axes | None = None
) -> Axes:
    """The first 10 rows of `split`, each above the model's copy of it."""
    head = _head(model, split, 10)
    copies = getattr(model, "reconstruct", model.predict)(head)
    pairs = np.stack([as_rows(head.arrays[0], "the input"), as_rows(copies, "the output")])
    ax = in_strips(axes(ax), pairs, ["input", "copy"], image_shape or _image_shape(model, split))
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
    ax = in_strips(axes(ax), chains, names, image_shape or _image_shape(model, split))
    ax.set(title="Samples", xlabel=ax.get_xlabel() or "chain", ylabel="Gibbs steps")
    return ax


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
    name_ticks(ax, across=names, down=names)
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
        mosaic(ax, as_pictures(split.arrays[0][worst], shape), captions=captions)
    else:
        ax.barh(range(len(worst)), p[worst, guesses[worst]])
        name_ticks(ax, down=[f"row {i}: {text}" for i, text in zip(worst, captions, strict=True)])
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
    return [short(names[k] if k < len(names) else k) for k in range(n_classes)]


def _feature_names(model: Model) -> list[str] | None:
    return list(map(short, model.schema.feature_names or ())) if model.schema else None


def _image_shape(model: Model, split: Split | None = None) -> Shape | None:
    """The shape of the pictures that the model takes, if it or its data tells."""
    first = (getattr(model, "layers", None) or [None])[0]
    if isinstance(first, ConvPool | Reshape):
        shape = first.in_shape if isinstance(first, ConvPool) else first.shape
        return shape if len(shape) > 1 else None
    if schema := model.schema or (split.schema if split else None):
        return schema.image_shape
    fitted = input_of(model)
    seen = fitted.row_shape or (model.expects.width or 0,)
    images = len(seen) == 2 or (len(seen) == 3 and seen[0] <= 4)
    return None if model.takes_mask else seen if images else _square(math.prod(seen))


def _square(n_features: int) -> Shape | None:
    side = math.isqrt(n_features)
    return (side, side) if side**2 == n_features and side >= 8 else None
