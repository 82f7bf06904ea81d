"""Which rows each step of an epoch takes."""

import math

import numpy as np

from dlt.data.sequences import Section, rounded_up
from dlt.data.split import Split
from dlt.errors import DltError

LONG = 2000  # a sequence no longer than this always shares its minibatch


class Batching:
    """Minibatches of `n_rows` of the split's rows: the first, or as many drawn by `seed`.

    `by_length` puts sequences of like length together. A sequence that is far longer than the
    rest has a step to itself, at the start, since others padded to its length would fill memory.
    """

    def __init__(
        self, split: Split, batch_size: int, n_rows: int, seed: int | None, by_length: bool = False
    ) -> None:
        if by_length and not split.has_mask:
            raise DltError(f"by_length is for Sequences, but the rows of {split.name} are alike")
        self._size, self.n_rows, self._seed = batch_size, n_rows, seed
        self._lengths = split.arrays[0].lengths if by_length else None
        self._is_alone = np.zeros(len(split), bool)
        if split.has_mask and batch_size > 1:
            lengths = split.arrays[0].lengths
            self._is_alone = lengths > max(LONG, 8 * np.median(lengths))
        self._alone = np.flatnonzero(self._is_alone)[:n_rows]
        self.steps = len(self._alone) + math.ceil((n_rows - len(self._alone)) / batch_size)
        self._epoch, self._order = 0, self._order_in(0)

    def sections(self, first: int, count: int) -> list[Section]:
        """The rows of `count` steps within one epoch, from the step numbered `first` in the run."""
        epoch, step = divmod(first, self.steps)
        if self._seed is not None and epoch != self._epoch:
            self._epoch, self._order = epoch, self._order_in(epoch)
        start, stop = (max(0, end - len(self._alone)) * self._size for end in (step, step + count))
        sections = (self._alone[step : step + count], 1), (self._order[start:stop], self._size)
        return [(rows, size) for rows, size in sections if len(rows)]

    def _order_in(self, epoch: int) -> np.ndarray:
        """It depends on the epoch alone, so a resumed run meets the same one."""
        rng = None if self._seed is None else np.random.default_rng([self._seed, epoch])
        order = rng.permutation(len(self._is_alone)) if rng else np.arange(len(self._is_alone))
        order = order[~self._is_alone[order]][: self.n_rows - len(self._alone)]
        if self._lengths is not None:
            order = order[np.argsort(-rounded_up(self._lengths[order]), kind="stable")]
            whole = order[: len(order) // self._size * self._size].reshape(-1, self._size)
            whole[:] = rng.permutation(whole) if rng else whole
        return order
