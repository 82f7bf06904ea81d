"""What a graph expects of its data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dlt.data.inputs import check_prepared
from dlt.data.schema import Schema, listing
from dlt.data.split import Split
from dlt.errors import DltError


@dataclass(frozen=True)
class Expectations:
    """What a model, named `owner`, can work on.

    shape:      of one row of input; None stands for any length.
    limits:     the least and the greatest input, if there are any.
    masked:     whether the second input is the mask of the first.
    classifies: whether the labels are classes, of which there are `n_classes` if that is known.
    """

    owner: str
    shape: tuple[int | None, ...] = (None,)
    limits: tuple[float, float] | None = None
    masked: bool = False
    classifies: bool = False
    n_classes: int | None = None

    @property
    def width(self) -> int | None:
        """The number of values in a row, if that is fixed."""
        sides: Any = self.shape
        return None if None in sides or self.masked else math.prod(sides)

    def check_inputs(self, split: Split, schema: Schema | None) -> None:
        """Raise unless the inputs of `split` suit a model that has `schema`."""
        if split.has_mask and not self.masked:
            raise DltError(f"{split.name} holds sequences, but {self.owner} takes no mask")
        fixed = schema and schema.medium != "masks"  # whose pictures may have any size
        width = self.width or (schema.n_features if schema and fixed else split.n_features)
        if not split.has_mask:
            check_prepared(split, width, schema)
        elif schema and split.schema and schema.vocabulary != split.schema.vocabulary:
            raise DltError(
                f"{split.name} has another vocabulary than the model; "
                "take it from experiment.data, or from dlt.load_test_texts(path, model.schema)"
            )
        self.check_range(*split.value_range, split.name)
        self.check_sides(split.arrays[0].shape[1:], split.name)

    def check_sides(self, shape: tuple[int, ...], what: str) -> None:
        """Raise if rows of `shape` have the rank that is expected, but other sides."""
        pairs = zip(self.shape, shape, strict=False)
        if len(shape) == len(self.shape) and any(side not in (None, n) for side, n in pairs):
            sides = ", ".join(str(side or "any") for side in self.shape)
            raise DltError(f"{self.owner} takes rows of shape ({sides}), but {what} has {shape}")

    def check_range(self, low: float, high: float, what: str) -> None:
        """Raise unless inputs from `low` to `high` are within the limits."""
        if self.limits and not self.limits[0] <= low <= high <= self.limits[1]:
            rescale = (
                "; rescale a Dataset with data.in_unit_range(), "
                "or an array with (x - x.min()) / (x.max() - x.min())"
            )
            raise DltError(
                f"{self.owner} needs values in [{self.limits[0]}, {self.limits[1]}], but {what} "
                f"spans {low:g} to {high:g}{'' if self.masked else rescale}"
            )

    def check_labels(self, split: Split, schema: Schema | None, n_classes: int) -> None:
        """Raise unless the labels of `split` are the classes of a model that has `schema`."""
        labels = split.whole_labels()
        check_class_count(split.schema, n_classes, split.name)
        theirs = split.schema.class_names if split.schema else []
        ours = schema.class_names if schema else []
        if any(a != b for a, b in zip(ours, theirs, strict=False)):
            raise DltError(
                f"the model's classes are {listing(ours)}, but {split.name} has {listing(theirs)}"
            )
        if not 0 <= labels.min() <= labels.max() < n_classes:
            where = tuple(np.argwhere((labels < 0) | (labels >= n_classes))[0])
            raise DltError(
                f"the model's classes are 0 to {n_classes - 1}, but "
                f"{'step' if labels.ndim == 1 and len(labels) > len(split) else 'row'} {where[0]} "
                f"of {split.name} has the label {labels[where]}"
            )


def check_class_count(schema: Schema | None, n_classes: int, what: str) -> None:
    """Raise if `schema` names its classes, and has not one name for each of `n_classes`."""
    if schema and schema.labels is not None and len(schema.labels) != n_classes:
        raise DltError(f"the model has {n_classes} classes, but {what} has {len(schema.labels)}")


def row_shape_for(
    shape: tuple[int, ...], ndim: int, image_shape: Sequence[int | None] | None, what: str
) -> tuple[int, ...]:
    """The shape in which rows of `shape` fill an input of `ndim` dimensions, rows included.

    Anything can be flat, and flat pictures regain their `image_shape`. Grey pictures gain their
    channel, and a sequence of numbers becomes one of vectors.
    """
    size, sides = math.prod(shape), tuple(side or 0 for side in image_shape or ())
    if len(shape) + 1 == ndim:
        return shape
    if ndim == 2 or (ndim == 1 and size == 1):
        return (size,)[: ndim - 1]
    if len(sides) + 1 == ndim and math.prod(sides) == size and len(shape) == 1:
        return sides
    if ndim == 3 and len(shape) == 1:
        return (*shape, 1)
    if ndim == 4 and len(shape) == 2:
        return (1, *shape)
    raise DltError(f"{what} has rows of shape {shape}, but the graph takes {ndim - 1}-D rows")
