"""A data set: the rows to learn from, to choose by and to report on."""

from dataclasses import dataclass, replace

import numpy as np

from dlt.data.arrays import blocks
from dlt.data.copies import with_first_rows
from dlt.data.prepared import Prepared, mark
from dlt.data.schema import ImageShape, Schema, listing
from dlt.data.split import Split
from dlt.errors import DltError


@dataclass(frozen=True, repr=False)
class Dataset:
    """Three splits of scaled rows, with classes counted from 0, and the `schema` behind them.

    It is `builtin` if it is a chapter's published data.
    """

    train: Split
    valid: Split
    test: Split
    schema: Schema
    name: str
    notes: tuple[str, ...] = ()
    builtin: bool = False

    def __post_init__(self) -> None:
        for split in (self.train, self.valid, self.test):
            split.schema = self.schema
            if isinstance(split.arrays[0], Prepared):
                split.arrays[0].schema = self.schema

    @property
    def n_features(self) -> int:
        """The width of a row."""
        return self.schema.n_features

    @property
    def n_classes(self) -> int:
        """How many classes there are; 0 if the data has no labels."""
        return len(self.schema.classes)

    @property
    def class_names(self) -> list[str]:
        """The user's name for class 0, 1, ..."""
        return self.schema.class_names

    @property
    def image_shape(self) -> ImageShape | None:
        """(channels, height, width) if the rows are pictures, else None."""
        return self.schema.image_shape

    def in_unit_range(self) -> "Dataset":
        """The data as binary units need it: each feature's training range becomes [0, 1].

        Values beyond that range are clipped. Data that lies within [0, 1] already is returned.
        """
        splits = self.train, self.valid, self.test
        if all(split.value_range[0] >= 0 and split.value_range[1] <= 1 for split in splits):
            return self
        low, high = np.zeros(self.n_features), np.ones(self.n_features)
        if self.schema.scaling.kind == "standard":
            rows = np.asarray(self.train.arrays[0])
            low, high = rows.min(axis=0), rows.max(axis=0)
            high = np.where(high > low, high, low + 1)
        elif max(np.mean((s.arrays[0] < -0.1) | (s.arrays[0] > 1.1)) for s in splits) > 0.1:
            raise DltError(
                f"only the training split of {self.name} lies within [0, 1]; scale all alike"
            )
        schema = replace(self.schema, unit_range=(tuple(low.tolist()), tuple(high.tolist())))

        def squeezed(split: Split) -> Split:
            rows = np.concatenate([schema.squeezed(block) for block in blocks(split.arrays[0])])
            y = split.arrays[1] if len(split.arrays) > 1 else None
            return Split(mark(rows, schema), y, chunk_rows=split.chunk_rows, name=split.name)

        train, valid, test = map(squeezed, splits)
        schema = with_first_rows(schema, (split.arrays[0] for split in (train, valid, test)))
        return replace(self, train=train, valid=valid, test=test, schema=schema)

    def __repr__(self) -> str:
        return f"Dataset({self.name}: {self._rows()} of {self._row()}, {self.n_classes} classes)"

    def describe(self) -> str:
        """What was read and what was inferred, in a few lines."""
        classes = f"{self.n_classes} classes: {listing(self.schema.classes)}"
        unclassed = "the label is a quantity" if self.schema.regression else "no labels"
        scaling = self.schema.scaling.describe()
        if self.schema.unit_range:
            scaling = "brought into [0, 1] by the range of the training rows"
        lines = [
            f"{self.name}: {self._rows()}",
            *self.notes,
            *([f"{self._row()}: {scaling}"] if not self.train.has_mask else []),
            classes if self.n_classes else unclassed,
        ]
        return "\n  ".join(lines)

    def _rows(self) -> str:
        train, valid, test = len(self.train), len(self.valid), len(self.test)
        return f"{train:,} training, {valid:,} validation and {test:,} test rows"

    def _row(self) -> str:
        if self.image_shape:
            return f"{'×'.join(map(str, self.image_shape))} images"
        return f"{self.n_features:,} features"
