"""Turns symbolic outputs and updates into something to call."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from dlt.engine.device import Shared, Tensor, Updates, on_cpu
from dlt.engine.function import TheanoFunction
from dlt.engine.graph import detach
from dlt.engine.locks import compiling
from dlt.kernels.mode import kernels_enabled


class Function(Protocol):
    """A compiled graph."""

    updated: list[Shared]  # the variables that a call changes, random streams included

    def __call__(self, *arguments: np.ndarray) -> list[np.ndarray]:
        """Compute the outputs and apply the updates."""

    def repeat(self, count: int) -> None:
        """Apply the updates `count` times. The graph must have no inputs."""


def compile_graph(
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    updates: Updates | None = None,
    givens: Updates | None = None,
) -> Function:
    """Like `theano.function`, but a graph of a structure seen before is not compiled again."""
    with compiling:
        graph, shared = detach(inputs, outputs, updates or [], givens or [])
        if not (on_cpu() or inputs or outputs):
            from dlt.engine.gpu.step import Step

            return Step(graph, shared)
        if not kernels_enabled():
            return TheanoFunction(graph, shared)
        # Imported here, because LLVM is slow to load and a GPU has no use for it.
        from dlt.kernels.function import KernelFunction

        return KernelFunction(graph, shared)
