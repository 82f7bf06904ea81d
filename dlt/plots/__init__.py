"""Pictures of data, models and runs. Each draws on `ax`, or on a new figure, and returns the axes.

An `image_shape` is (channels, height, width) or (height, width). Left out, it is that of the data
set that the model learnt from; failing that, rows of 64, 81, 100, ... values are taken for square
images. Rows that are not images are drawn as a heat map with one column per feature.
"""

import os
from collections.abc import Callable
from typing import IO, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dlt.figures import FIGURE_INCHES
from dlt.plots.chains import trace as trace
from dlt.plots.music import piano_roll as piano_roll
from dlt.plots.music import tunes as tunes
from dlt.plots.rows import confusion as confusion
from dlt.plots.rows import digits as digits
from dlt.plots.rows import filters as filters
from dlt.plots.rows import mistakes as mistakes
from dlt.plots.rows import predictions as predictions
from dlt.plots.rows import reconstructions as reconstructions
from dlt.plots.rows import samples as samples
from dlt.plots.segmentation import masks as masks
from dlt.plots.text import chunk_scores as chunk_scores
from dlt.plots.text import tagged_sentences as tagged_sentences
from dlt.plots.text import telling_words as telling_words
from dlt.training.history import History


def save(
    path: str | os.PathLike | IO[bytes], draw: Callable[..., Axes], *args: Any, **kwargs: Any
) -> None:
    """Write `draw(*args, **kwargs)`, any plot of this module, to `path`. It needs no display."""
    figure = Figure(figsize=FIGURE_INCHES, layout="constrained")
    draw(*args, **kwargs, ax=figure.add_subplot())
    figure.savefig(path, dpi=125)


def learning_curve(history: History, ax: Axes | None = None, show: str = "metric") -> Axes:
    """The "metric" or the "loss" on both splits by epoch, or else each stage's cost."""
    return history.plot(ax, show)
