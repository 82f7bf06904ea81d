"""Turns symbolic outputs and updates into something to call."""

import os
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from dlt.engine.device import Shared, Tensor, Updates, on_cpu
from dlt.engine.function import TheanoFunction
from dlt.engine.graph import detach
from dlt.errors import one_of

import theano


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
    graph, shared = detach(inputs, outputs, updates or [], givens or [])
    if not (on_cpu() or inputs or outputs):
        from dlt.engine.gpu.step import Step

        return Step(graph, shared)
    if kernels_enabled():
        # Imported here, because Numba is slow to load and a GPU has no use for it.
        from dlt.kernels.function import KernelFunction
        from dlt.kernels.rewrites import rewrite

        if program := rewrite(graph):
            return KernelFunction(graph, program, shared)
    return TheanoFunction(graph, shared)


def kernels_enabled() -> bool:
    """Whether dlt's kernels may stand in for Theano's code.

    Not on a GPU, with DLT_KERNELS=off, or if the user has asked Theano to debug or profile.
    """
    switch = one_of("DLT_KERNELS", os.environ.get("DLT_KERNELS", "on").lower(), ["on", "off"])
    config = theano.config
    optimising = config.mode in ("Mode", "FAST_RUN") and config.optimizer in ("o4", "fast_run")
    return switch == "on" and on_cpu() and optimising and not config.profile
