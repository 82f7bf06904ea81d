"""The errors that dlt raises, and the checks on settings that raise them."""

import math
import re
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any


class DltError(ValueError):
    """A problem that the user can put right. The message names the cause."""


class DivergenceError(DltError):
    """Training made the cost or a parameter infinite or NaN.

    The model is left at its best so far, and `history` is the `History` up to then.
    """

    history: Any = None


def blame_sizes(error: ValueError) -> None:
    """Raise a `DltError` if `error` is Theano's, about arrays whose shapes do not go together."""
    node = re.search(r"caused the error: ([^{(]*)(?s:.*?)Inputs shapes: \[(.*)\]", str(error))
    if node and re.search("(?i)shape|dimension|mis-?match|size", str(error)[: node.start()]):
        kinds = {"Dot|Gem": "a matrix product", "Conv|Corr": "a convolution", "Pool": "a pooling"}
        kind = next((kinds[name] for name in kinds if re.search(name, node[1])), "an operation")
        raise DltError(
            f"the model's sizes do not fit: {kind} was given arrays of shapes {node[2]}; "
            "each layer must be built for the size of what the one before it gives"
        ) from error


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """Return `value` as an int, provided that it is a whole number from `least` up."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise DltError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def whole_numbers(name: str, values: Any, least: int = 1) -> tuple[int, ...]:
    """One whole number or several, as a tuple of ints."""
    values = values.tolist() if hasattr(values, "tolist") else values
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return tuple(whole_number(name, value, least) for value in (values if several else [values]))


def real_number(name: str, value: Any, *, positive: bool = False, below: float = math.inf) -> float:
    """Return `value` as a float, provided that it lies in [0, below), or (0, below) if positive."""
    if not isinstance(value, Real) or not 0 <= float(value) < below or (positive and value == 0):
        wanted = "a positive number" if positive else "zero or a positive number"
        limit = f" below {below:g}" if below < math.inf else ""
        raise DltError(f"{name} must be {wanted}{limit}, not {value!r}")
    return float(value)


def random_seed(value: Any) -> int:
    """Return `value` as an int, provided that NumPy's generators can start from it."""
    if whole_number("the seed", value, least=0) >= 2**32:
        raise DltError(f"the seed must be below {2**32}, not {value}")
    return int(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value`, provided that it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise DltError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value
