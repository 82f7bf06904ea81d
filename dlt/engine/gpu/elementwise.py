"""Launches pygpu's elementwise kernels, which take any number of arrays in any layout."""

import functools
from typing import Any

import numpy as np

from pygpu.elemwise import GpuElemwise, arg

_Parameters = tuple[tuple[str, np.dtype], ...]


def assign(
    expression: str, reads: dict[str, Any], writes: dict[str, Any], preamble: str = ""
) -> None:
    """Evaluate `expression` at each place in the arrays, which it knows by their keys."""
    first = next(iter(writes.values()))
    if first.size:
        types = [tuple((name, x.dtype) for name, x in each.items()) for each in (reads, writes)]
        _kernel(first.context, expression, preamble, *types)(*(writes | reads).values())


@functools.cache
def _kernel(
    context: Any, expression: str, preamble: str, reads: _Parameters, writes: _Parameters
) -> Any:
    parameters = [
        arg(*each, read=each in reads, write=each in writes)
        for each in dict.fromkeys(writes + reads)
    ]
    return GpuElemwise(context, expression, parameters, preamble=preamble, convert_f16=True)
