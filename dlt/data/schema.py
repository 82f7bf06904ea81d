"""What a model must remember of its data, to take raw input and give the user's labels."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dlt.data.scaling import KINDS, Scaling
from dlt.errors import DltError, one_of, random_seed, whole_number

Label = int | str
ImageShape = tuple[int, int, int]


@dataclass(frozen=True, repr=False)
class Schema:
    """The link between a user's files and the rows that a model sees.

    classes:        the user's label for class 0, 1, ...; empty for unlabelled data.
    image_shape:    (channels, height, width), if rows are pictures.
    handwriting:    whether those are framed as MNIST's digits are.
    columns:        the features' names, if they came from a table with a header.
    label_columns:  the label's name there; several if it was one-hot.
    label_position: how many features stood before the label.
    seed, checksum: of the shuffle and the rows, where test rows were drawn at random.
    """

    n_features: int
    scaling: Scaling = Scaling()
    classes: tuple[Label, ...] = ()
    image_shape: ImageShape | None = None
    handwriting: bool = False
    columns: tuple[str, ...] | None = None
    label_columns: tuple[str, ...] = ()
    label_position: int | None = None
    seed: int = 0
    checksum: str | None = None

    def __repr__(self) -> str:
        return f"Schema({self.n_features} features, {self.scaling}, {len(self.classes)} classes)"

    @property
    def class_names(self) -> list[str]:
        """The classes as text."""
        return [str(label) for label in self.classes]

    @cached_property
    def labels(self) -> np.ndarray | None:
        """The classes as an array to index, or None if each is its own index."""
        return None if self.classes == tuple(range(len(self.classes))) else np.array(self.classes)

    def select_columns(self, x: Any) -> Any:
        """A data frame's features in the model's order. Anything else passes through."""
        if self.columns is None or isinstance(x, np.ndarray):
            return x
        if hasattr(x, "to_frame") and x.ndim == 1 and self.n_features > 1:
            x = x.to_frame().T  # one row of a frame
        names = list(getattr(x, "columns", ()))
        if names == list(range(len(names))):
            return x
        return x[[names[i] for i in find_columns(self.columns, names, "the input")]]

    def difference(self, other: "Schema") -> str | None:
        """What makes rows prepared under `other` mean something else than under this schema."""
        if self.columns and other.columns and _keys(self.columns) != _keys(other.columns):
            return "columns"
        if (self.scaling.mean, self.scaling.std) != (other.scaling.mean, other.scaling.std):
            return "scaling"
        return None

    def to_json(self) -> dict[str, Any]:
        """Plain values, for `json.dumps`."""
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Schema":
        """The inverse of `to_json`."""
        try:
            scaling = Scaling(**_tuples(values["scaling"]))
            schema = cls(**{**_tuples(values), "scaling": scaling})
            schema._check()
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise DltError(f"the description of the model's data is damaged: {error}") from error
        return schema

    def _check(self) -> None:
        width, scaling = whole_number("n_features", self.n_features), self.scaling
        random_seed(self.seed)
        widths = [len(_keys(self.columns))] if self.columns else []
        if self.image_shape:
            channels, height, across = (whole_number("a side", side) for side in self.image_shape)
            widths.append(channels * height * across)
        if one_of("the scaling", scaling.kind, KINDS) == "standard":
            widths += [len(scaling.mean), len(scaling.std)]
            if not all(map(math.isfinite, scaling.mean + scaling.std)) or min(scaling.std) <= 0:
                raise ValueError("its scaling is not finite")
        if set(widths) - {width} or not all(isinstance(label, Label) for label in self.classes):
            raise ValueError("its parts do not agree")


def column_key(name: object) -> str:
    """A column's name without the differences that people do not mean: case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def find_columns(wanted: Sequence[str], names: Sequence[object], what: str) -> list[int]:
    """Where each of the `wanted` columns stands among `names`."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        exact.setdefault(str(name), []).append(position)
        loose.setdefault(column_key(name), []).append(position)
    found = {name: exact.get(name) or loose.get(column_key(name), []) for name in wanted}
    if missing := [name for name in wanted if not found[name]]:
        raise DltError(f"{what} has no column {listing(missing)}; it has {listing(names)}")
    if doubled := [name for name in wanted if len(found[name]) > 1]:
        raise DltError(f"{what} has more than one column named {listing(doubled)}")
    return [found[name][0] for name in wanted]


def listing(values: Sequence[object], most: int = 10) -> str:
    """The first few `values`, for a message."""
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(repr, values[:most])) + more


def _keys(names: Sequence[str]) -> list[str]:
    return [column_key(name) for name in names]


def _tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in values.items()}
