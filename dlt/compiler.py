"""Turns symbolic outputs and updates into something to call."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from dlt.engine.device import Shared, Tensor, Updates
from dlt.engine.function import TheanoFunction
from dlt.engine.graph import detach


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
    return TheanoFunction(*detach(inputs, outputs, updates or [], givens or []))
