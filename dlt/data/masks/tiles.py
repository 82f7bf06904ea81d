"""Pictures of any sizes as a split, whose rows must all have one shape."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dlt.data.masks.pictures import scaled
from dlt.data.prepared import mark
from dlt.data.schema import Schema
from dlt.data.split import Split

LONGEST_SIDE = 512


class Example(NamedTuple):
    """A picture, (channels, height, width) as in its file, and the class of each pixel."""

    name: str
    pixels: np.ndarray
    classes: np.ndarray


class Tiles(Split):
    """Rows are scaled tiles of the schema's `image_shape`. `examples` keeps the whole pictures.

    The tiles of a larger picture overlap as far as they must. A smaller one is mirrored to fit.
    """

    def __init__(
        self, examples: Sequence[Example], schema: Schema, chunk_rows: int | None, name: str
    ) -> None:
        assert schema.image_shape
        _, height, width = shape = schema.image_shape
        places = [
            (example, np.s_[..., top : top + height, left : left + width])
            for example in examples
            for top, left in itertools.product(*map(_starts, example.classes.shape, shape[1:]))
        ]
        x = np.empty((len(places), *shape), "float32")
        y = np.empty((len(places), height, width), "uint8")
        for row, (example, place) in enumerate(places):
            classes = example.classes[place]
            missing = [(0, height - classes.shape[0]), (0, width - classes.shape[1])]
            pixels = scaled(example.pixels[place], schema, example.name)
            x[row] = np.pad(pixels, [(0, 0), *missing], "symmetric")
            y[row] = np.pad(classes, missing, "symmetric")
        super().__init__(mark(x, schema), y, chunk_rows=chunk_rows, name=name)
        self.examples, self.schema = list(examples), schema

    def pictures(self) -> Iterator[np.ndarray]:
        """Each whole picture, scaled as the rows are."""
        assert self.schema
        return (mark(scaled(e.pixels, self.schema, e.name), self.schema) for e in self.examples)

    def pairs(self, segment: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's class and what `segment` makes of it, with every pixel counted once."""
        true = [example.classes.ravel() for example in self.examples]
        guesses = [segment(picture).ravel() for picture in self.pictures()]
        return np.concatenate(true, dtype="int16"), np.concatenate(guesses, dtype="int16")


def tile_sides(pictures: Sequence[np.ndarray]) -> tuple[int, int]:
    """Sides that most pictures fill, and that divide those of a large one evenly."""
    sides = np.quantile([pixels.shape[1:] for pixels in pictures], 0.25, axis=0, method="higher")
    height, width = (math.ceil(side / math.ceil(side / LONGEST_SIDE)) for side in sides)
    return height, width


def _starts(length: int, side: int) -> list[int]:
    return np.linspace(0, max(0, length - side), math.ceil(length / side), dtype=int).tolist()
