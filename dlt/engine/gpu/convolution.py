"""Convolves a whole minibatch at once. Without cuDNN, Theano launches two kernels an image."""

from typing import Any

from dlt.engine.gpu.patches import Patches, Window

import theano.tensor as T
from theano.gof import local_optimizer
from theano.tensor.nnet.abstract_conv import (
    AbstractConv2d,
    AbstractConv2d_gradInputs,
    AbstractConv2d_gradWeights,
)

_CONVOLUTIONS = AbstractConv2d, AbstractConv2d_gradWeights, AbstractConv2d_gradInputs


@local_optimizer(_CONVOLUTIONS)
def convolve_batch_at_once(node: Any) -> list[Any] | None:
    """With the images' patches as columns, the result and the filters' gradient are products."""
    op = node.op
    if not isinstance(op, _CONVOLUTIONS) or op.num_groups != 1 or op.unshared or op.imshp[0] == 1:
        return None
    window = Window(op.border_mode, op.subsample, op.filter_dilation, op.filter_flip)
    if isinstance(op, AbstractConv2d):
        images, filters = node.inputs
        patches = Patches(window)(images, filters.shape[2], filters.shape[3]).transfer("cpu")
        maps = T.dot(filters.flatten(2), _as_matrix(patches))
        result = maps.reshape((filters.shape[0], *(patches.shape[i] for i in (3, 4, 5))))
        result = result.dimshuffle(1, 0, 2, 3)
    elif isinstance(op, AbstractConv2d_gradWeights):
        images, gradient, size = node.inputs
        patches = Patches(window)(images, size[0], size[1]).transfer("cpu")
        filters = T.dot(gradient.dimshuffle(1, 0, 2, 3).flatten(2), _as_matrix(patches).T)
        result = filters.reshape((gradient.shape[1], images.shape[1], size[0], size[1]))
    else:
        result = _gradient_of_images(window, *node.inputs)
    return [T.patternbroadcast(result, node.outputs[0].broadcastable)]


def _as_matrix(patches: Any) -> Any:
    channels, rows, columns, batch, height, width = (patches.shape[i] for i in range(6))
    return patches.reshape((channels * rows * columns, batch * height * width))


def _gradient_of_images(window: Window, filters: Any, gradient: Any, size: Any) -> Any:
    """Theano's own operation, on the padded images stacked into one tall image.

    The windows that straddle two images are given zero gradient.
    """
    batch, maps, columns = (gradient.shape[i] for i in (0, 1, 3))
    sides, stride = (filters.shape[2], filters.shape[3]), window.stride[0]
    (top, bottom), (left, right) = window.padding(sides)
    height, width = top + size[0] + bottom, left + size[1] + right
    rows_each = (height + stride - 1) // stride
    stacked = T.zeros((maps, batch, rows_each, columns), gradient.dtype)
    used = stacked[:, :, : window.places((size[0], size[1]), sides)[0]]
    stacked = T.set_subtensor(used, gradient.dimshuffle(1, 0, 2, 3))
    stacked = stacked.reshape((1, maps, batch * rows_each, columns))

    one_image = AbstractConv2d_gradInputs(
        imshp=(1, None, None, None),
        subsample=window.stride,
        filter_flip=window.flip,
        filter_dilation=window.dilation,
    )
    tall = batch * rows_each * stride
    image = one_image(filters, stacked, (tall + window.reach(sides)[0] - 1, width))[:, :, :tall]
    images = image.reshape((filters.shape[1], batch, rows_each * stride, width))
    return images.dimshuffle(1, 0, 2, 3)[:, :, top : top + size[0], left : left + size[1]]
