"""Graph rewrites that keep a step on the GPU, and cut the number of kernels that it launches."""

from typing import Any

import numpy as np

from dlt.engine.gpu.ops import UploadIfChanged

import theano
import theano.tensor as T
from theano.compile import optdb
from theano.compile.ops import Shape, Shape_i
from theano.gof import Constant, local_optimizer
from theano.gpuarray.basic_ops import GpuFromHost, HostFromGpu, as_gpuarray_variable
from theano.gpuarray.elemwise import GpuDimShuffle, GpuElemwise
from theano.gpuarray.reduction import GpuMaxAndArgmax
from theano.tensor.elemwise import CAReduce, Sum
from theano.tensor.nnet.abstract_conv import (
    AbstractConv2d,
    AbstractConv2d_gradInputs,
    AbstractConv2d_gradWeights,
)
from theano.tensor.opt import in2out


def register() -> None:
    """Add the rewrites around Theano's move to the GPU, which stands at position 48.5."""
    for position, rewrite in [
        (0.5, convolve_batch_at_once),
        (48.3, sum_in_two_stages),
        (48.4, argmax_on_device),
        (48.7, scalars_on_host),
        (48.8, shape_on_device),
        (49.4, upload_scalars_once),
    ]:
        optdb.register(f"dlt_{rewrite.__name__}", in2out(rewrite), position, "fast_run")


@local_optimizer([T.Argmax])
def argmax_on_device(node: Any) -> list[Any] | None:
    """Theano has no GPU version of argmax alone, and the one with max uploads at every call."""
    if not isinstance(node.op, T.Argmax) or len(node.op.axis) != 1:
        return None
    (x,), (axis,) = node.inputs, node.op.axis
    if theano.config.device.startswith("opencl"):  # where there is no other way to a maximum
        return [GpuMaxAndArgmax((axis,))(as_gpuarray_variable(x, None))[1].transfer("cpu")]
    places = UploadIfChanged()(T.arange(Shape_i(axis)(x), dtype="int64")).transfer("cpu")
    return [first_maximum(x, axis, places)]


def first_maximum(x: Any, axis: int, places: Any) -> Any:
    """argmax from plain reductions, given `places`, the range of indices along `axis`."""
    places = places.dimshuffle([0 if i == axis else "x" for i in range(x.ndim)])
    greatest = T.shape_padaxis(CAReduce(theano.scalar.maximum, axis)(x), axis)
    candidates = T.switch(x < greatest, np.iinfo("int32").max, places)
    return CAReduce(theano.scalar.minimum, axis)(candidates)


@local_optimizer([Shape, Shape_i])
def shape_on_device(node: Any) -> list[Any] | None:
    """Theano would download a tensor of random numbers just to learn its shape."""
    source = isinstance(node.op, Shape | Shape_i) and node.inputs[0].owner
    return [node.op(*source.inputs)] if source and isinstance(source.op, HostFromGpu) else None


@local_optimizer([Sum])
def sum_in_two_stages(node: Any) -> list[Any] | None:
    """One block of threads computes each sum, so sum a whole matrix by its rows first."""
    if not isinstance(node.op, Sum) or node.inputs[0].ndim < 2 or node.outputs[0].ndim:
        return None
    (x,), (total,) = node.inputs, node.outputs
    return [x.sum(axis=range(1, x.ndim)).sum(dtype=total.dtype)]


@local_optimizer(None)
def scalars_on_host(node: Any) -> list[Any] | None:
    """Do arithmetic on rates and sizes before they are uploaded, where it launches no kernel."""
    if not isinstance(node.op, GpuElemwise | GpuDimShuffle | HostFromGpu):
        return None
    values = [_host_scalar(variable) for variable in node.inputs]
    if any(value is None for value in values):
        return None
    if isinstance(node.op, HostFromGpu):
        return values
    if isinstance(node.op, GpuElemwise):
        result = T.Elemwise(node.op.scalar_op)(*values)
    else:
        result = values[0].dimshuffle(node.op.new_order)
    return [GpuFromHost(None)(result)]


def _host_scalar(variable: Any) -> Any:
    """The host's copy of a single number on the GPU, if it has one."""
    if not all(variable.broadcastable):
        return None
    if isinstance(variable, Constant):
        return T.constant(np.asarray(variable.data))
    uploaded = variable.owner and isinstance(variable.owner.op, GpuFromHost)
    return variable.owner.inputs[0] if uploaded else None


@local_optimizer([GpuFromHost])
def upload_scalars_once(node: Any) -> list[Any] | None:
    """Rates and sizes seldom change, so they need not be sent at every step."""
    if isinstance(node.op, GpuFromHost) and all(node.inputs[0].broadcastable):
        return [UploadIfChanged()(node.inputs[0])]
    return None


@local_optimizer([AbstractConv2d, AbstractConv2d_gradWeights, AbstractConv2d_gradInputs])
def convolve_batch_at_once(node: Any) -> list[Any] | None:
    """Convolve a minibatch as one tall image.

    Without cuDNN, Theano launches two kernels for each image. Stacked, the images take two in
    all. The rows of the result that straddle two images are cut away, or given zero gradient.
    """
    op = node.op
    kinds = AbstractConv2d | AbstractConv2d_gradWeights | AbstractConv2d_gradInputs
    if not isinstance(op, kinds) or op.imshp[0] == 1 or op.num_groups != 1 or op.unshared:
        return None
    if (op.border_mode, op.subsample, op.filter_dilation) != ("valid", (1, 1), (1, 1)):
        return None
    tall = type(op)(imshp=(1, None, None, None), filter_flip=op.filter_flip)
    if isinstance(op, AbstractConv2d):
        images, filters = node.inputs
        batch, height, overlap = images.shape[0], images.shape[2], filters.shape[2] - 1
        maps = tall(_pad(_stack(images), overlap), filters)
        result = _unstack(maps, batch, height)[:, :, : height - overlap]
    elif isinstance(op, AbstractConv2d_gradWeights):
        images, gradient, size = node.inputs
        overlap = size[0] - 1
        result = tall(_pad(_stack(images), overlap), _stack(gradient, overlap), size)
    else:
        filters, gradient, size = node.inputs
        batch, height, overlap = gradient.shape[0], size[0], filters.shape[2] - 1
        result = tall(filters, _stack(gradient, overlap), (batch * height + overlap, size[1]))
        result = _unstack(result[:, :, : batch * height], batch, height)
    return [T.patternbroadcast(result, node.outputs[0].broadcastable)]


def _stack(images: Any, gap: Any = None) -> Any:
    """(batch, channels, height, width) as one image, with `gap` rows of zeros below each part."""
    parts = images.dimshuffle(1, 0, 2, 3)
    if gap is not None:
        parts = _pad(parts, gap)
    channels, batch, height, width = parts.shape
    return parts.reshape((1, channels, batch * height, width))


def _unstack(image: Any, batch: Any, height: Any) -> Any:
    return image.reshape((image.shape[1], batch, height, image.shape[3])).dimshuffle(1, 0, 2, 3)


def _pad(images: Any, rows: Any) -> Any:
    outer, inner, height, width = images.shape
    padded = T.zeros((outer, inner, height + rows, width), images.dtype)
    return T.set_subtensor(padded[:, :, :height], images)
