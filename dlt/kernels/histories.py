"""Where a loop keeps what its steps give: if it can, in arrays that it is the last to read."""

from collections.abc import Sequence

import numpy as np

from dlt.kernels.formula import copy, fill, padded_stack, unwatched
from dlt.kernels.plan import CallPlan, buffer_of, home_of, is_contiguous


def _may_overwrite(plan: CallPlan, array: np.ndarray, operands: Sequence[np.ndarray]) -> bool:
    place = next(i for i, other in enumerate(operands) if other is array)
    return plan.may_overwrite(array, [*operands[:place], *operands[place + 1 :]])


def own_ring(plan: CallPlan, array: np.ndarray, operands: Sequence[np.ndarray]) -> np.ndarray:
    """`array`, which is among the loop's `operands`, or a copy that the loop may write to."""
    whole = array.flags.c_contiguous or array[::-1].flags.c_contiguous
    reusable = whole and _may_overwrite(plan, array, operands)
    return unwatched(plan, array) if reusable else copy(plan, array)


def is_spent(plan: CallPlan, sequence: np.ndarray, operands: Sequence[np.ndarray]) -> bool:
    """Whether nothing reads a row of `sequence` after its step."""
    buffer = buffer_of(sequence)
    return bool(buffer and not buffer.source) and _may_overwrite(plan, sequence, operands)


def room_for(
    plan: CallPlan,
    shape: tuple[int, ...],
    dtype: np.dtype,
    order: int,
    spent: Sequence[np.ndarray],
    needed: Sequence[np.ndarray],
) -> np.ndarray:
    """A history that runs forwards in memory, or with an `order` of -1, backwards.

    Best is one of the `spent` sequences, whose rows are in the cache when their turn comes.
    It may share no memory with what is still `needed`.
    """
    taken = set(map(home_of, needed))
    for array in spent:
        fits = (array.shape, array.dtype) == (shape, dtype) and buffer_of(array) not in taken
        if fits and is_contiguous(array, -1) and array.strides[0] * order > 0:
            return array
    return padded_stack(plan, shape, dtype)[::order]


def unwound(plan: CallPlan, ring: np.ndarray, filled: int) -> np.ndarray:
    """The last of the `filled` rows that went round `ring`, in order, and zeros after them."""
    oldest = filled % len(ring)
    if filled <= len(ring) or not oldest:
        fill(plan, ring[filled:], 0)
        return ring
    out = plan.empty(ring.shape, ring.dtype)
    copy(plan, ring[oldest:], out[:-oldest])
    copy(plan, ring[:oldest], out[-oldest:])
    return out
