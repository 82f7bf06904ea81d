"""The kind of model that gives each pixel a class, and runs on pictures of any size."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dlt import metrics
from dlt.data.arrays import as_images, as_numbers, finite_range
from dlt.data.masks.classes import mask_values
from dlt.data.masks.pictures import pages, pixels_of, scaled
from dlt.data.masks.tiles import Tiles
from dlt.data.prepared import Prepared
from dlt.data.split import Split
from dlt.engine.device import Tensor
from dlt.errors import DltError
from dlt.model import ClassificationModel
from dlt.objective import Objective

import theano

TILE = 512  # the side of the part of a picture that is worked out at once


class SegmentationModel(ClassificationModel):
    """A model from images to P(Y | x) at each pixel, (rows, height, width, n_classes).

    A large picture goes through in tiles, which do not change the answer, if a subclass says
    how many pixels away an output can be influenced (`reach`), and by what multiple of pixels
    the input must move for the output merely to move along (`period`).
    """

    reach: Any = None
    period: Any = 1

    def objective(self, *arguments: Any, **keywords: Any) -> Objective:
        """As a classifier's. Pictures from `dlt.load_masks` are scored whole, not tile by tile."""
        objective = super().objective(*arguments, **keywords)
        return replace(objective, metric=metrics.error, segment=self.segment)

    def predict(self, x: Any) -> Any:
        """The mask of a picture, with the values or the colours of the training masks.

        `x` is a file, a Pillow image, or an array (height, width) or (height, width, channels).
        A stack, (rows, height, width) or (rows, channels, height, width), gives a stack of masks.
        A list or a split gives a list.
        """
        values = mask_values(self.schema) if self.schema and self.schema.classes else None
        if values is None:
            return self._each(self.segment, x)
        return self._each(lambda pixels, what: values[self.segment(pixels, what)], x)

    def predict_proba(self, x: Any) -> Any:
        """Probabilities, (height, width, n_classes) for each picture. `x` is as for `predict`."""
        return self._each(lambda pixels, what: self._tiled(self.p_y_given_x, pixels, what), x)

    def segment(self, pixels: np.ndarray, what: str = "the picture") -> np.ndarray:
        """The classes, counted from 0, of raw `pixels` (channels, height, width)."""
        return self._tiled(self._small_y_pred, pixels, what)

    def _small_y_pred(self, x: Tensor) -> Tensor:
        return self.y_pred(x).astype("uint8" if (self.n_classes or math.inf) <= 256 else "int32")

    def _each(self, answer: Callable[[np.ndarray, str], np.ndarray], x: Any) -> Any:
        """The `answer` for each picture in `x`."""
        if isinstance(x, Tiles):
            return [answer(picture, x.name) for picture in x.pictures()]
        if isinstance(x, Split):
            return list(self._each(answer, x.arrays[0]))
        if isinstance(x, str | PathLike):
            slices = [answer(pixels_of(p, str(x)), str(x)) for p in pages(Path(x).expanduser())]
            return slices if len(slices) > 1 else slices[0]
        if isinstance(x, Image.Image):
            return answer(pixels_of(x, "the picture"), "the picture")
        if isinstance(x, list | tuple) and any(isinstance(item, PICTURES) for item in x):
            return [self._each(answer, item) for item in x]
        array = x if isinstance(x, Prepared) else as_numbers(x, "the picture")
        if array.ndim not in (2, 3, 4) or not array.size:
            raise DltError(f"an array of shape {array.shape} is no picture, nor a stack of them")
        finite_range(array, "the picture", theano.config.floatX)
        if array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4):
            return answer(np.atleast_3d(array).transpose(2, 0, 1), "the picture")
        if array.ndim == 3 and len(array) == self.input_shape[0] != 1:
            return answer(array, "the picture")
        stack = as_images(array, None, "the pictures")
        return np.stack([answer(pixels, "the picture") for pixels in stack])

    def _tiled(self, method: Callable[..., Tensor], pixels: np.ndarray, what: str) -> np.ndarray:
        """The symbolic `method` for one picture."""
        predictor, channels = self._current(), self.input_shape[0]
        schema = None if isinstance(pixels, Prepared) else predictor.schema
        if schema and len(pixels) in (2, 4):  # the last says how opaque the others are
            pixels = pixels[:-1]
        if len(pixels) not in ((1, 3) if schema else (channels or len(pixels),)):
            raise DltError(f"the model takes {channels} channel(s), but {what} has {len(pixels)}")
        function, whole = predictor.function(method), None
        for down, across in product(*map(self._spans, pixels.shape[1:])):
            read, kept, written = zip(down, across, strict=True)
            tile = pixels[:, read[0], read[1]]
            tile = scaled(tile, schema, what) if schema else tile
            result = function(np.ascontiguousarray(tile[None], theano.config.floatX))[0][0]
            if whole is None:
                whole = np.empty(pixels.shape[1:] + result.shape[2:], result.dtype)
            whole[written] = result[kept]
        return np.asarray(whole)

    def _spans(self, length: int) -> Iterator[tuple[slice, slice, slice]]:
        """Along one side: what each tile reads, what is kept of its answer, and where that goes."""
        if self.reach is None or length <= TILE + 2 * self.reach:
            yield slice(None), slice(None), slice(None)
            return
        step, margin = (math.ceil(n / self.period) * self.period for n in (TILE, self.reach))
        for start in range(0, length, step):
            first = max(0, start - margin)
            kept = slice(start - first, start - first + step)
            yield slice(first, start + step + margin), kept, slice(start, start + step)


PICTURES = (str, PathLike, Image.Image, np.ndarray)
