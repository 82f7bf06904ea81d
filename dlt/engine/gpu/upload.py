"""An upload that a CUDA graph can do without."""

from typing import Any

import numpy as np

from dlt.engine.gpu.capture import keep_for_replays

import pygpu
import theano
from theano.gpuarray.type import GpuArrayType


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
            if (value.shape, value.tobytes()) != sent:
                copy = pygpu.array(value, context=target.type.context)
                sent = value.shape, value.tobytes()
            keep_for_replays(copy)
            result[0], done[0] = copy, True

        upload.__dict__.update(inputs=[cell], outputs=[result], lazy=False)
        return upload
