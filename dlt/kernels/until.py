"""A `scan` with `until` is a region of its own, because its shapes are known only once it ran."""

from collections.abc import Sequence

import numpy as np

from dlt.engine.device import Tensor
from dlt.kernels.region import Region
from dlt.kernels.scan import Counted, has_native_step

import theano
from theano.scan_module.scan_op import Scan


def is_native_until(node: theano.Apply, static: set[Tensor]) -> bool:
    return isinstance(node.op, Scan) and node.op.as_while and has_native_step(node, static)


class Until(Region):
    """The kernels fill the loop's rings, and Python then cuts them to the steps that were taken."""

    def summary(self) -> str:
        return "Scan with until"

    def _computed(self) -> list[Tensor]:
        node = self.outputs[0].owner
        return [*Counted(node)(*node.inputs), theano.tensor.as_tensor_variable(node.inputs[0])]

    def _finished(self, results: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        if len(results) == len(self.outputs):  # Theano ran it
            return results
        op, (*outputs, taken, allowed) = self.outputs[0].owner.op, results
        for number in range(op.n_mit_mot, op.n_outs + op.n_nit_sot):
            ring, filled = outputs[number], int(taken) - op.mintaps[number]
            if filled > len(ring):
                outputs[number] = np.roll(ring, -filled, 0)
            elif filled < len(ring):
                outputs[number] = ring[: int(taken) - int(allowed) or None]
                outputs[number][filled:] = 0
        return outputs
