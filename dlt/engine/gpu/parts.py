"""Elementwise kernels that add up the parts of a product as they read it."""

import re
from typing import Any

import numpy as np

from dlt.engine.gpu.elementwise import assign

import pygpu
import theano


class SumOfParts(theano.Op):
    """`parts.sum(axis=0)`, for a few large parts. A single one is passed on as it is."""

    __props__ = ()
    view_map = {0: [0]}

    def make_node(self, parts: Any) -> Any:
        total = parts.type.clone(broadcastable=parts.broadcastable[1:])()
        return theano.Apply(self, [parts], [total])

    def infer_shape(self, node: Any, shapes: list[Any]) -> list[Any]:
        return [shapes[0][1:]]

    def perform(self, node: Any, inputs: list[Any], outputs: list[Any]) -> None:
        (parts,) = inputs
        if len(parts) == 1:
            outputs[0][0] = parts[0]
            return
        outputs[0][0] = total = pygpu.empty(parts.shape[1:], parts.dtype, context=parts.context)
        assign(*_with_parts("o0 = i0", inputs), {"o0": total})


class ElementwiseOnParts(theano.Op):
    """Does what `node`, a GpuElemwise, does; but takes an input with one more axis as parts."""

    __props__ = ("elementwise", "result_type", "preamble", "expression")

    def __init__(self, node: Any) -> None:
        self.elementwise, self.result_type = node.op, node.outputs[0].type
        self.preamble, self.expression = node.op._generate_op_string(node)
        self.destroy_map = node.op.destroy_map

    def __str__(self) -> str:
        return f"{self.elementwise} on parts"

    def make_node(self, *inputs: Any) -> Any:
        return theano.Apply(self, inputs, [self.result_type()])

    def perform(self, node: Any, inputs: list[Any], outputs: list[Any]) -> None:
        shape = np.broadcast_shapes(*(x.shape[-2:] for x in inputs))
        for variable, x in zip(node.inputs, inputs, strict=True):
            sides = zip(variable.broadcastable[-2:], x.shape[-2:], shape, strict=True)
            if any(side != wanted and not stretches for stretches, side, wanted in sides):
                raise ValueError(f"Input dimension mis-match: {x.shape[-2:]} is not {shape}.")
        if self.destroy_map:
            (place,) = self.destroy_map[0]
            result, name = inputs[place], f"i{place}"
        else:
            result = pygpu.empty(shape, self.result_type.dtype, context=self.result_type.context)
            name = "o0"
        assign(*_with_parts(self.expression, inputs), {name: result}, self.preamble)
        outputs[0][0] = result


def _with_parts(expression: str, inputs: list[Any]) -> tuple[str, dict[str, Any]]:
    """`expression` in terms of the inputs' parts, and those by name. Theano calls inputs iN."""
    arrays: dict[str, Any] = {}
    for n, x in enumerate(inputs):
        parts = {f"i{n}x{k}": x[k] for k in range(len(x))} if x.ndim == 3 else {f"i{n}": x}
        if x.ndim == 3:
            expression = re.sub(rf"\bi{n}\b", f"({' + '.join(parts)})", expression)
        arrays |= parts
    return expression, arrays
