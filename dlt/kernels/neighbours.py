"""`images2neibs`, as a copy of a view of the patches."""

import math

import numpy as np

from dlt.kernels.convolution import padded
from dlt.kernels.formula import copy
from dlt.kernels.plan import CallPlan, Unsupported, emits
from dlt.kernels.thin_convolution import patches
from dlt.kernels.views import reshaped

import theano
from theano.tensor.nnet.neighbours import Images2Neibs


@emits(
    Images2Neibs, applies=lambda node, static: node.op.mode != "wrap_centered", known=slice(1, None)
)
def _emit(
    plan: CallPlan, node: theano.Apply, x: np.ndarray, window: np.ndarray, stride: np.ndarray
) -> list[np.ndarray]:
    if len(window) != 2 or len(stride) != 2 or min(*window, *stride, x.size) < 1:
        raise Unsupported
    window, stride, sides = (np.array(each, int) for each in (window, stride, x.shape[2:]))
    margin = {"half": window // 2, "full": window - 1}.get(node.op.mode, 0 * window)
    steps, left_over = divmod(sides + 2 * margin - window, stride)
    if any(sides < window) or (any(left_over) and node.op.mode != "ignore_borders"):
        raise Unsupported
    images = reshaped(plan, x, (len(x) * x.shape[1], *x.shape[2:], 1))
    images = padded(plan, images, [(width, width) for width in margin.tolist()])
    view = patches(images, (steps + 1).tolist(), window.tolist(), stride.tolist(), [1, 1])
    out = plan.empty((math.prod(view.shape[:3]), math.prod(window)), x.dtype, padded=False)
    copy(plan, view, out.reshape(view.shape))
    return [out]
