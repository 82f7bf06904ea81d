"""Convolution in NumPy. Without a C compiler, Theano refuses most kinds and is slow at the rest."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from theano.compile import optdb
from theano.tensor.nnet.abstract_conv import BaseAbstractConv
from theano.tensor.nnet.opt import conv_groupopt

_MOST_PATCH_VALUES = 2**24  # that are copied out at once, unless one image has more
_one_map_at_a_time = BaseAbstractConv.conv


def run_in_numpy() -> None:
    """Let the abstract operations stay in a graph. Their Python code all rests on `conv`."""
    BaseAbstractConv.conv = _convolve
    optdb.remove_tags("AbstractConvCheck", "fast_compile", "fast_run")
    for kind in ("", "_gradweight", "_gradinputs"):
        conv_groupopt.remove_tags(f"local_conv2d{kind}_cpu", "fast_compile", "fast_run")


def _convolve(
    op: Any,
    images: np.ndarray,
    filters: np.ndarray,
    mode: str = "valid",
    dilation: Any = 1,
    num_groups: int = 1,
    unshared: bool = False,
    direction: str = "forward",
) -> np.ndarray:
    if unshared or num_groups > 1:
        return _one_map_at_a_time(
            op, images, filters, mode, dilation, num_groups, unshared, direction
        )
    gaps = np.broadcast_to(dilation, op.convdim)
    reach = (np.array(filters.shape[2:]) - 1) * gaps + 1
    if mode == "full":
        images = np.pad(images, [(0, 0), (0, 0), *((side - 1, side - 1) for side in reach)])
    sides: Any = tuple(range(2, images.ndim))
    patches = sliding_window_view(images, reach, sides)
    flipped: Any = (..., *(slice(None, None, -gap) for gap in gaps))
    patches = patches[flipped]
    result = np.empty((len(images), len(filters), *patches.shape[2 : images.ndim]), images.dtype)
    axes = range(1, filters.ndim), [1, *range(images.ndim, patches.ndim)]
    at_once = max(1, _MOST_PATCH_VALUES // max(1, math.prod(patches.shape[1:])))
    for start in range(0, len(images), at_once):
        part = slice(start, start + at_once)
        result[part] = np.tensordot(filters, patches[part], axes).swapaxes(0, 1)
    return result
