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
    """Whether Theano runs on the CPU. A GPU that was asked for has started, or dlt has stopped."""
    return theano.config.device == "cpu"


def describe_device() -> str:
    """The device in use, as a run reports it: "cpu", or for instance "cuda (NVIDIA H100)"."""
    return "cpu" if on_cpu() else f"{theano.config.device} ({_context().devname.strip()})"


def free_memory() -> int | None:
    """The bytes that one new array may take on the GPU, or None on the CPU."""
    if on_cpu():
        return None
    with _turn():
        # The second may be memory that pygpu holds for reuse, which the driver counts as taken.
        return max(_context().free_gmem, _context().largest_memblock)


def shared(array: np.ndarray, name: str | None = None) -> Shared:
    """A shared variable on the device. On the CPU it borrows `array` instead of copying it."""
    if on_cpu():
        return theano.tensor._shared(array, name=name, borrow=True)
    # Without a target, Theano would leave integers and scalars on the host.
    return theano.shared(array, name=name, target=None)


def shared_floats(value: ArrayLike, name: str | None = None) -> Shared:
    """A shared variable of type `floatX` that holds a copy of `value`."""
    return shared(np.array(value, dtype=theano.config.floatX), name)


def snapshot(variable: Shared) -> Any:
    """A copy of the variable's value that stays on the device. `set_value` takes it back."""
    return variable.get_value(return_internal_type=True)


def all_finite(value: Any) -> bool:
    """Whether a `snapshot` is free of NaN and infinity. As a rule one number leaves the GPU."""
    if not isinstance(value, np.ndarray | np.generic) and value.size:
        import pygpu.blas

        with _turn():
            flat = value.reshape((value.size,))
            if np.isfinite(np.asarray(pygpu.blas.dot(flat, flat))):
                return True
    return bool(np.isfinite(np.asarray(value)).all())  # the squares may only have overflowed


def take(data: Tensor, rows: Tensor) -> Tensor:
    """`data[rows]`, for a vector of rows. Theano takes a longer way if they are on a GPU."""
    return theano.tensor.subtensor.advanced_subtensor1(data, rows)


def _turn() -> Any:
    from dlt.engine.gpu.threads import turn

    return turn()


def _context() -> Any:
    return theano.gpuarray.get_context(None)
