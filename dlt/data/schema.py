"""What a model must remember of its data, to take raw input and give the user's labels."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dlt.data import encoding
from dlt.data.encoding import Column
from dlt.data.media import MEDIA
from dlt.data.scaling import BYTE, KINDS, Scaling
from dlt.errors import DltError, one_of, random_seed, whole_number

Label = int | str
ImageShape = tuple[int, int, int]


@dataclass(frozen=True, repr=False)
class Schema:
    """The link between a user's files and the rows that a model sees.

    classes:        the user's label for class 0, 1, ...; empty if there are none.
    regression:     whether the label is a quantity.
    image_shape:    (channels, height, width), if rows are pictures.
    ground:         0 if those lie on a dark ground, 1 if on a light one.
    handwriting:    whether each is one character, fitted into a square of side `box` and
                    centred `by_mass`, or else by that square.
    columns:        the features' names, if they came from a table with a header.
    label_columns:  the label's name there; several if it was one-hot.
    layout:         what each column of that table was, in order.
    dialect:        its delimiter and decimal mark.
    unit_range:     for binary units, the scaled values that become 0 and those that become 1.
    seed, checksum: of the shuffle and the rows, where test rows were drawn at random.
    medium:         the kind of data; see `dlt.data.media`.
    vocabulary:     the word for token 0, 1, ..., if rows are texts.
    palette:        the colour of each class, as #rrggbb, if the labels are masks with a palette.
    """

    n_features: int
    scaling: Scaling = Scaling()
    classes: tuple[Label, ...] = ()
    image_shape: ImageShape | None = None
    handwriting: bool = False
    columns: tuple[str, ...] | None = None
    label_columns: tuple[str, ...] = ()
    layout: tuple[Column, ...] = ()
    dialect: tuple[str, str] | None = None
    regression: bool = False
    ground: int | None = None
    box: int = 20
    by_mass: bool = True
    unit_range: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    seed: int = 0
    checksum: str | None = None
    medium: str = "rows"
    vocabulary: tuple[str, ...] = ()
    palette: tuple[str, ...] = ()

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

    @cached_property
    def word_numbers(self) -> dict[str, int]:
        """The place of each word in the vocabulary."""
        return {word: number for number, word in enumerate(self.vocabulary)}

    @cached_property
    def features(self) -> tuple[Column, ...]:
        """The columns of a raw row."""
        features = tuple(column for column in self.layout if column.kind in encoding.FEATURES)
        return features or (Column(),) * self.n_features

    @property
    def feature_names(self) -> list[str] | None:
        """A name for each of the model's inputs, such as `mass` or `island=Dream`."""
        if self.columns is None:
            return None
        return [
            name + suffix
            for name, column in zip(self.columns, self.features, strict=True)
            for suffix in [f"={category}" for category in column.categories] or [""]
        ]

    @cached_property
    def all_numbers(self) -> bool:
        """Whether no feature is a text or a date."""
        return all(column.kind == "number" for column in self.features)

    @cached_property
    def takes_own_rows(self) -> bool:
        """Whether rows that it has prepared would come through again unchanged."""
        kept = self.scaling.kind == "pixels-1" or self.scaling.keeps(np.dtype(float))
        return kept and self.all_numbers and self.unit_range is None

    def filled(self, raw: np.ndarray) -> np.ndarray:
        """Raw rows with their gaps filled, if the model knows with what."""
        if not self.layout or raw.dtype.kind != "f" or not (gaps := np.isnan(raw)).any():
            return raw
        return np.where(gaps, np.array([column.fill for column in self.features], float), raw)

    def squeezed(self, rows: np.ndarray) -> np.ndarray:
        """Scaled rows brought into `unit_range`, if there is one."""
        if self.unit_range is None:
            return rows
        low, high = np.array(self.unit_range, rows.dtype)
        return np.clip((rows - low) / (high - low), 0, 1)

    def difference(self, other: "Schema") -> str | None:
        """What makes rows prepared under `other` mean something else than under this schema."""
        if self.vocabulary != other.vocabulary:
            return "vocabulary"
        if self.columns and other.columns and _keys(self.columns) != _keys(other.columns):
            return "columns"
        tabular = self.layout or other.layout
        if tabular and [c.categories for c in self.features] != [
            c.categories for c in other.features
        ]:
            return "categories"
        ours, theirs = (
            (s.mean, s.std, s.unit if s.unit not in (1, 2) else BYTE)
            for s in (self.scaling, other.scaling)
        )
        if ours != theirs or self.unit_range != other.unit_range:
            return "scaling"
        return "its ground" if {self.ground, other.ground} == {0, 1} else None

    def to_json(self) -> dict[str, Any]:
        """Plain values, for `json.dumps`."""
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Schema":
        """The inverse of `to_json`, in this format or an earlier one."""
        try:
            fields = _tuples(values if "layout" in values else _from_format_1(values))
            fields["scaling"] = Scaling(**fields["scaling"])
            fields["layout"] = tuple(Column(**column) for column in fields["layout"])
            schema = cls(**fields)
            schema._check()
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise DltError(f"the description of the model's data is damaged: {error}") from error
        return schema

    def _check(self) -> None:
        width, scaling = whole_number("n_features", self.n_features), self.scaling
        random_seed(self.seed)
        one_of("the medium", self.medium, MEDIA)
        "".join(self.vocabulary + self.palette + scaling.first_rows)
        for column in self.layout:
            one_of("a column", column.kind, encoding.KINDS)
            "".join(column.categories)
        inputs = [sum(column.width for column in self.layout)] if self.layout else []
        n_raw = len(self.features) if self.layout else width
        raw = [len(_keys(self.columns))] if self.columns else []
        numbers = [scaling.offset, *scaling.low, *scaling.high, *(c.fill or 0 for c in self.layout)]
        spans = [scaling.unit, whole_number("the box", self.box), 29 - self.box]
        if self.image_shape:
            channels, height, across = (whole_number("a side", side) for side in self.image_shape)
            inputs.append(channels * height * across)
        if one_of("the scaling", scaling.kind, KINDS) == "standard":
            raw += map(len, (scaling.mean, scaling.std, scaling.low or scaling.mean))
            raw.append(len(scaling.high if scaling.low else scaling.mean))
        if self.unit_range:
            inputs += map(len, self.unit_range)
            spans += [high - low for low, high in zip(*self.unit_range, strict=True)]
        spans += scaling.std
        if not all(map(math.isfinite, [*numbers, *scaling.mean, *spans])) or min(spans) <= 0:
            raise ValueError("its scaling is not finite")
        if (
            set(inputs) - {width}
            or set(raw) - {n_raw}
            or not all(isinstance(label, Label) for label in self.classes)
            or self.ground not in ((None, 0, 1) if self.image_shape else (None,))
            or (self.dialect and [*map(len, self.dialect)] != [1, 1])
        ):
            raise ValueError("its parts do not agree")


def _from_format_1(values: dict[str, Any]) -> dict[str, Any]:
    """That format knew only columns of numbers, and did not record the pixels' scale."""
    values = {**values, "layout": []}
    if values["scaling"]["kind"] == "pixels":
        values["scaling"] = {"kind": "pixels-1"}
    if values["handwriting"]:
        values["ground"] = 0
    if (position := values.pop("label_position")) is not None:
        width = whole_number("n_features", values["n_features"])
        if width > 2**24:
            raise ValueError("no table is that wide")
        values["layout"] = [{}] * width
        values["layout"][position:position] = [{"kind": "label"}] * max(
            1, len(values["label_columns"])
        )
    return values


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


def _tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tuples(item) for key, item in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list | tuple) else value
