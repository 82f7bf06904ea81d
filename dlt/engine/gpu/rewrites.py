"""Graph rewrites that keep a step on the GPU, and cut the number of kernels that it launches."""

from typing import Any

import numpy as np

from dlt.engine.argmax import first_maximum
from dlt.engine.gpu.convolution import convolve_batch_at_once
from dlt.engine.gpu.indexing import change_rows, take_rows
from dlt.engine.gpu.pooling import pool_by_tiles
from dlt.engine.gpu.products import add_parts_while_reading, multiply_in_parts
from dlt.engine.gpu.upload import UploadIfChanged

import theano.tensor as T
from theano.compile import optdb
from theano.compile.function_module import infer_reuse_pattern
from theano.compile.ops import Shape, Shape_i, deep_copy_op
from theano.gof import Constant, local_optimizer
from theano.gpuarray.basic_ops import GpuFromHost, HostFromGpu
from theano.gpuarray.elemwise import GpuDimShuffle, GpuElemwise
from theano.tensor.elemwise import Sum
from theano.tensor.opt import in2out

_STEPS_ONLY = "dlt_gpu_step"


def register() -> None:
    """Add the rewrites. Theano moves a graph to the GPU at 48.5, and reuses memory at 75."""
    for position, rewrite, tag in [
        (0.5, convolve_batch_at_once, "fast_run"),
        (48.1, take_rows, "fast_run"),
        (48.1, change_rows, "fast_run"),
        (48.2, pool_by_tiles, "fast_run"),
        (48.25, softmax_gradient_on_device, "fast_run"),
        (48.3, sum_along_rows, "fast_run"),
        (48.4, argmax_on_device, "fast_run"),
        (48.7, scalars_on_host, "fast_run"),
        (48.8, shape_on_device, "fast_run"),
        (49.4, upload_scalars_once, "fast_run"),
        # These cost the host time, which a replayed step does not spend.
        (49.41, upload_everything_once, _STEPS_ONLY),
        (76, multiply_in_parts, _STEPS_ONLY),
        (77, add_parts_while_reading, _STEPS_ONLY),
    ]:
        optdb.register(f"dlt_{rewrite.__name__}", in2out(rewrite), position, tag)


def for_steps(mode: Any) -> Any:
    """`mode`, for a function that will be replayed as a CUDA graph."""
    # gemm and gemv take their scale factors, such as the learning rate, from the host.
    scaled = "gemm_optimizer", "local_gemm_to_gemv", "local_dot22_to_dot22scalar"
    return mode.including(_STEPS_ONLY).excluding(*scaled)


@local_optimizer([T.Argmax])
def argmax_on_device(node: Any) -> list[Any] | None:
    """Theano has no GPU version of argmax alone, and the one with max uploads at every call."""
    if not isinstance(node.op, T.Argmax) or len(node.op.axis) != 1:
        return None
    (x,), (axis,) = node.inputs, node.op.axis
    places = UploadIfChanged()(T.arange(Shape_i(axis)(x), dtype="int64")).transfer("cpu")
    return [first_maximum(x, axis, places)[1]]


@local_optimizer([T.nnet.SoftmaxGrad])
def softmax_gradient_on_device(node: Any) -> list[Any] | None:
    """Theano's only GPU version needs cuDNN."""
    if not isinstance(node.op, T.nnet.SoftmaxGrad):
        return None
    g, p = node.inputs
    gradient = p * (g - T.sum(g * p, axis=1, keepdims=True))
    return [T.patternbroadcast(gradient.astype(p.dtype), node.outputs[0].broadcastable)]


@local_optimizer([Shape, Shape_i])
def shape_on_device(node: Any) -> list[Any] | None:
    """Theano would download a tensor of random numbers just to learn its shape."""
    source = isinstance(node.op, Shape | Shape_i) and node.inputs[0].owner
    return [node.op(*source.inputs)] if source and isinstance(source.op, HostFromGpu) else None


@local_optimizer([Sum])
def sum_along_rows(node: Any) -> list[Any] | None:
    """Theano gives a sum along a row a block of threads, but a sum down a column only one thread.

    So sum any last axes first, which also spreads a long sum out, then turn columns into rows.
    """
    if not isinstance(node.op, Sum):
        return None
    (x,), (total,) = node.inputs, node.outputs
    axes = range(x.ndim) if node.op.axis is None else node.op.axis
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    if x.ndim < 2 or 0 in kept:
        return None
    if last := list(range(max(kept, default=0) + 1, x.ndim)):
        x = x.sum(last, dtype=total.dtype, acc_dtype=node.op.acc_dtype)
    rows = x.dimshuffle(*kept, *(axis for axis in range(x.ndim) if axis not in kept))
    return [rows.sum(range(len(kept), x.ndim), dtype=total.dtype, acc_dtype=node.op.acc_dtype)]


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
    is_scalar = isinstance(node.op, GpuFromHost) and all(node.inputs[0].broadcastable)
    return upload_everything_once.transform(node) if is_scalar else None


@local_optimizer([GpuFromHost])
def upload_everything_once(node: Any) -> list[Any] | None:
    """In a step, whatever comes from the host, such as a range, is as a rule the same each time."""
    if not isinstance(node.op, GpuFromHost):
        return None
    copy = UploadIfChanged()(node.inputs[0])
    escapes = node.outputs[0] in infer_reuse_pattern(node.fgraph, node.fgraph.outputs)
    return [deep_copy_op(copy) if escapes else copy]
