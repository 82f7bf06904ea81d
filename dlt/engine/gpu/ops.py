"""Two variants of Theano's GPU operations that let the host run ahead of the device."""

from typing import Any

import numpy as np

import pygpu
import theano
from theano.gpuarray.subtensor import GpuAdvancedSubtensor1
from theano.gpuarray.type import GpuArrayType


class TakeValidRows(GpuAdvancedSubtensor1):
    """``x[rows]``, without waiting for the device to report whether the rows were in range."""

    def c_code(self, *arguments: Any) -> str:
        """Theano's own code, with the check_error argument of GpuArray_take1 turned off."""
        return str(super().c_code(*arguments)).replace("->ga, 1);", "->ga, 0);")


class UploadIfChanged(theano.Op):
    """Keeps a copy of a small value, such as a rate or a batch size, on the device."""

    __props__ = ()

    def make_node(self, value: Any) -> Any:
        """The result is reused from call to call, so nothing may overwrite it."""
        copy = GpuArrayType(value.dtype, value.broadcastable)()
        copy.tag.indestructible = True
        return theano.Apply(self, [value], [copy])

    def infer_shape(self, node: Any, shapes: list[Any]) -> list[Any]:
        """The shape of the input."""
        return shapes

    def make_thunk(self, node: Any, storage: Any, computed: Any, *_: Any, **__: Any) -> Any:
        """A function that remembers the last value that it sent."""
        (source,), (target,) = node.inputs, node.outputs
        cell, result, done = storage[source], storage[target], computed[target]
        sent, copy = None, None

        def upload() -> None:
            nonlocal sent, copy
            value = np.asarray(cell[0])
            if value.tobytes() != sent:
                sent, copy = value.tobytes(), pygpu.array(value, context=target.type.context)
            result[0], done[0] = copy, True

        upload.__dict__.update(inputs=[cell], outputs=[result], lazy=False)
        return upload
