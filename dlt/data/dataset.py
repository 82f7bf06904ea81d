"""A data set: the rows to learn from, to choose by and to report on."""

from dataclasses import dataclass

from dlt.data.split import Split


@dataclass(frozen=True)
class Dataset:
    """Three splits of the same width. `image_shape` is (channels, height, width) or None."""

    train: Split
    valid: Split
    test: Split
    n_classes: int
    image_shape: tuple[int, int, int] | None = None

    @property
    def n_features(self) -> int:
        return self.train.n_features
