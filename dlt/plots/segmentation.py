"""Pictures of a model that gives each pixel a class."""

import numpy as np
from matplotlib.axes import Axes

from dlt.data.masks.overlay import overlay
from dlt.data.split import Split
from dlt.errors import whole_number
from dlt.figures import axes
from dlt.plots.drawing import mosaic, name_ticks
from dlt.segmentation import SegmentationModel
from dlt.training.checks import check_splits


def masks(model: SegmentationModel, split: Split, count: int = 4, ax: Axes | None = None) -> Axes:
    """`count` rows of `split`: bare, under their true classes, and under the predicted ones."""
    check_splits(model.objective(), split)
    count = min(whole_number("the number of pictures", count), len(split))
    rows = np.arange(count) * len(split) // count
    x, y = split.arrays[0][rows], split.whole_labels()[rows]
    guesses = model.predict_proba(x).argmax(axis=-1)
    painted = [overlay(*pair) for c in (0 * y, y, guesses) for pair in zip(x, c, strict=True)]
    ax = mosaic(axes(ax), np.array(painted) / 255, columns=count)
    name_ticks(ax, down=["picture", "true", "predicted"])
    ax.set_title(f"{np.mean(guesses != y):.1%} of these pixels are wrong")
    return ax
