"""Make valid OpenCL of the few kernels that Theano wrote with only CUDA in mind."""

import re
from typing import Any

from theano.gpuarray.elemwise import GpuElemwise
from theano.gpuarray.nnet import GpuCrossentropySoftmaxArgmax1HotWithBias as CrossEntropy


def mend_kernels() -> None:
    """Edit the kernels' source as Theano generates it."""
    cross_entropy_kernels = CrossEntropy.gpu_kernels
    elementwise_source = GpuElemwise._generate_op_string

    def declare_locals_first(*arguments: Any) -> list[Any]:
        (kernel,) = cross_entropy_kernels(*arguments)
        signature, body = kernel.code.split("{", 1)
        local = re.compile(r"\bLOCAL_MEM [^;]*;")
        kernel.code = signature + "{" + "".join(local.findall(body)) + local.sub("", body)
        return [kernel]

    def drop_float_suffixes(*arguments: Any) -> list[str]:
        suffixed = re.compile(r"\b(floor|ceil|fmod|fabs|round|log1p|exp)f\(")
        return [suffixed.sub(r"\1(", source) for source in elementwise_source(*arguments)]

    CrossEntropy.gpu_kernels = declare_locals_first
    GpuElemwise._generate_op_string = drop_float_suffixes
