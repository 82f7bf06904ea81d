"""The device that Theano runs on, and shared variables that live there."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import theano

# Theano ships no type information. These names say which kind of variable is meant.
Tensor = Any
Shared = Any
Updates = list[tuple[Shared, Tensor]]


def on_cpu() -> bool:
    return theano.config.device == "cpu"


def describe_device() -> str:
    """The device in use, as a run reports it."""
    return theano.config.device


def free_memory() -> int | None:
    """Free bytes on the GPU, or None on the CPU."""
    return None


def shared(array: np.ndarray, name: str | None = None) -> Shared:
    """A shared variable on the device. On the CPU it borrows `array` instead of copying it."""
    if on_cpu():
        return theano.tensor._shared(array, name=name, borrow=True)
    # Without a target, Theano would leave integers and scalars on the host.
    return theano.shared(array, name=name, target=None)


def shared_floats(value: ArrayLike, name: str | None = None) -> Shared:
    """A shared variable of type `floatX` that holds a copy of `value`."""
    return shared(np.array(value, dtype=theano.config.floatX), name)
