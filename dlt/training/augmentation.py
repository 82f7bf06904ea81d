"""Changes each minibatch at random, on the host, on its way to the step."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from dlt.data.split import Split
from dlt.engine.device import Tensor, shared
from dlt.errors import DltError, whole_number
from dlt.objective import Objective

# From a generator and the arrays of a minibatch, to new arrays in the same order.
Augmentation = Callable[..., Sequence[np.ndarray]]

BYTES_AT_ONCE = 8 * 2**20


def shifted(pixels: int, image_shape: Sequence[int] | None = None) -> Augmentation:
    """An `augment` that moves each image by up to `pixels` along each axis, bringing in zeros.

    `image_shape` is for flat rows that come from plain arrays. Labels for each pixel move too.
    """
    reach = whole_number("the shift", pixels)

    def shift(rng: np.random.Generator, x: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
        if image_shape and math.prod(image_shape) != x[0].size:
            raise DltError(f"rows of {x[0].size} values are no images of shape {image_shape}")
        images = x.reshape(len(x), *image_shape) if image_shape else x
        if images.ndim < 3:
            raise DltError("only images can be shifted, and these rows have no image_shape")
        sides = images.shape[-2:]
        down, across = rng.integers(2 * reach + 1, size=(2, len(x)))

        def move(array: np.ndarray) -> np.ndarray:
            padded = np.pad(array, [(0, 0)] * (array.ndim - 2) + [(reach, reach)] * 2)
            windows = sliding_window_view(padded, sides, (-2, -1))  # type: ignore[call-overload]
            return windows[np.arange(len(x)), ..., down, across, :, :]

        moved = [move(y) if y.ndim > 2 and y.shape[-2:] == sides else y for y in others]
        return [move(images).reshape(x.shape), *moved]

    return shift


class Augmented:
    """`split` after `augment`. The next minibatch is that of the step numbered `step`.

    Its random numbers depend on that and on `seed` alone, so a resumed run meets the same ones.
    """

    def __init__(
        self, split: Split, objective: Objective, augment: Augmentation, seed: int
    ) -> None:
        self.name, self.schema, self.has_mask = split.name, split.schema, split.has_mask
        self._split, self._augment, self._seed, self.step = split, augment, seed, 0
        masked = objective.expects and objective.expects.masked and not split.has_mask
        self._symbols = [x for i, x in enumerate(objective.inputs) if not (masked and i == 1)]
        trial = self._next(np.arange(min(2, len(split))))
        self.variables = [shared(array, "data") for array in trial]

    def chunks(self, rows: np.ndarray, batch_size: int) -> Iterator[np.ndarray]:
        """Bring `rows` into the variables in whole minibatches, and yield where they now are."""
        batches = (self._next(rows[i : i + batch_size]) for i in range(0, len(rows), batch_size))
        for chunk in _in_chunks(batches):
            for variable, *pieces in zip(self.variables, *chunk, strict=True):
                variable.set_value(np.concatenate(pieces), borrow=True)
            yield np.arange(sum(len(batch[0]) for batch in chunk))

    def _next(self, rows: np.ndarray) -> list[np.ndarray]:
        x, *others = self._split.minibatch(rows)
        image_shape = self.schema.image_shape if self.schema and x.ndim == 2 else None
        images = x.reshape(len(x), *image_shape) if image_shape else x
        rng = np.random.default_rng([self._seed, self.step, 1])  # the 1 sets it off from shuffling
        self.step += 1
        batch: Any = self._augment(rng, images, *others)
        arrays = isinstance(batch, tuple | list) and len(batch) == 1 + len(others)
        if not arrays or any(np.shape(array)[:1] != (len(rows),) for array in batch):
            raise DltError(
                f"augment must return the minibatch's {1 + len(others)} arrays, as in "
                "`return x, y`, with as many rows as it was given"
            )
        return [_as_input(*pair) for pair in zip(batch, self._symbols, strict=False)]


def _in_chunks(batches: Iterator[list[np.ndarray]]) -> Iterator[list[list[np.ndarray]]]:
    """Runs of minibatches whose rows have one shape, so that their steps can be taken at once."""
    chunk = [next(batches)]
    for batch in batches:
        alike = all(a.shape[1:] == b.shape[1:] for a, b in zip(batch, chunk[0], strict=True))
        if not alike or len(chunk) * batch[0].nbytes > BYTES_AT_ONCE:
            yield chunk
            chunk = []
        chunk.append(batch)
    yield chunk


def _as_input(values: ArrayLike, symbol: Tensor) -> np.ndarray:
    array = np.ascontiguousarray(values, symbol.dtype)
    if array.dtype.kind != "f" and not np.array_equal(array, values):
        raise DltError(f"{symbol} takes whole numbers, but augment gives it others")
    return array
