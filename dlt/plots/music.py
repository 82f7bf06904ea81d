"""Piano rolls."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from dlt.data.midi import FRAME, KEYS, LOWEST
from dlt.data.split import Split
from dlt.errors import DltError
from dlt.figures import axes
from dlt.models.rnnrbm import RNNRBM

OCTAVE = 12


def piano_roll(roll: ArrayLike, ax: Axes | None = None) -> Axes:
    """The keys that are down in `roll`, (frames, 88), against time."""
    keys, ax = np.asarray(roll), axes(ax)
    if keys.shape[1:] != (KEYS,) or not len(keys):
        raise DltError(f"a piano roll has shape (frames, {KEYS}), not {keys.shape}")
    extent = 0, len(keys) * FRAME / 1e6, LOWEST - 0.5, LOWEST + KEYS - 0.5
    ax.imshow(keys.T, "gray_r", aspect="auto", vmin=0, vmax=1, origin="lower", extent=extent)
    octaves = range(1, 9)
    ax.set_yticks([OCTAVE * (n + 1) for n in octaves], [f"C{n}" for n in octaves])
    ax.set(xlabel="seconds", ylabel="pitch")
    return ax


def tunes(model: RNNRBM, split: Split, seed: int = 0, ax: Axes | None = None) -> Axes:
    """The start of the first tune of `split`, and then a tune of the model's own."""
    real = split.arrays[0][0][:100]
    ax = piano_roll(np.vstack([real, model.sample(100, seed=seed)]), ax)
    ax.axvline(len(real) * FRAME / 1e6, color="tab:red")
    ax.set_title("A real tune (left), and a new one from the model")
    return ax
