"""Pictures of Markov chains."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from dlt.errors import DltError
from dlt.figures import axes

MOST_CHAINS, MOST_DIMENSIONS = 5, 8


def trace(samples: ArrayLike, ax: Axes | None = None) -> Axes:
    """A strip for each of the first dimensions of `samples`, (draws, chains, dimensions).

    Each chain has its colour. Chains that mix well overlap in one band, with no drift.
    """
    values, ax = np.asarray(samples), axes(ax)
    if values.ndim != 3 or values.size == 0:
        raise DltError(f"samples have shape (draws, chains, dimensions), not {values.shape}")
    count = min(values.shape[2], MOST_DIMENSIONS)
    for i in range(count):
        strip = ax.inset_axes((0, 1 - (i + 1) / count, 1, 0.9 / count))
        strip.plot(values[:, :MOST_CHAINS, i], linewidth=0.5, alpha=0.7)
        strip.set(ylabel=f"x[{i}]", xlim=(0, max(1, len(values) - 1)))
        strip.tick_params(labelbottom=i == count - 1)
    strip.set_xlabel("draw")
    ax.set_axis_off()
    ax.set_title(f"Traces of {min(values.shape[1], MOST_CHAINS)} of {values.shape[1]} chains")
    return ax
