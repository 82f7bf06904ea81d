"""A data set: the rows to learn from, to choose by and to report on."""

from dataclasses import dataclass

from dlt.data.scaling import KINDS
from dlt.data.schema import ImageShape, Schema, listing
from dlt.data.split import Split


@dataclass(frozen=True, repr=False)
class Dataset:
    """Three splits of scaled rows, with classes counted from 0, and the `schema` behind them."""

    train: Split
    valid: Split
    test: Split
    schema: Schema
    name: str
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for split in (self.train, self.valid, self.test):
            split.schema = self.schema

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

    def __repr__(self) -> str:
        return f"Dataset({self.name}: {self._rows()} of {self._row()}, {self.n_classes} classes)"

    def describe(self) -> str:
        """What was read and what was inferred, in a few lines."""
        classes = f"{self.n_classes} classes: {listing(self.schema.classes)}"
        lines = [
            f"{self.name}: {self._rows()}",
            *self.notes,
            f"{self._row()}: {KINDS[self.schema.scaling.kind]}",
            classes if self.n_classes else "no labels",
        ]
        return "\n  ".join(lines)

    def _rows(self) -> str:
        train, valid, test = len(self.train), len(self.valid), len(self.test)
        return f"{train:,} training, {valid:,} validation and {test:,} test rows"

    def _row(self) -> str:
        if self.image_shape:
            return f"{'×'.join(map(str, self.image_shape))} images"
        return f"{self.n_features:,} features"
