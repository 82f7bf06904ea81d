"""From a user's files to a data set: read, split, and fit the schema on the training rows."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from dlt.data.arrays import as_images, as_numbers, blocks, checksum, finite_range
from dlt.data.copies import with_first_rows
from dlt.data.dataset import Dataset
from dlt.data.encoding import describe_columns, fit_columns
from dlt.data.formats.readers import read_source
from dlt.data.formats.source import Pair, Request, Source
from dlt.data.handwriting import find_frame
from dlt.data.inputs import check_width, prepared_blocks
from dlt.data.labels import class_indices, find_classes, plain_labels
from dlt.data.pixels import find_ground
from dlt.data.prepared import mark
from dlt.data.scaling import infer_scaling
from dlt.data.schema import Label, Schema
from dlt.data.split import Split
from dlt.data.splitting import SPLITS, Rows, plan_splits
from dlt.errors import DltError, random_seed

import theano

MIN_FLAT_SIDE = 16  # narrower rows of a square width are more often tables than pictures
UNLABELLED = {"unknown", "unlabelled", "unlabeled", "images", "test"}


def load_dataset(
    path: str | PathLike | Any,
    label: str | None = None,
    seed: int = 0,
    chunk_rows: int | None = None,
    *,
    ignore: Sequence[str] = (),
    regression: bool | None = None,
) -> Dataset:
    """Read, split and scale the data at `path`. The result's `describe()` says how.

    path:       a table, an .npz or .mat file, the tutorial's pickle, a folder of such files or of
                pictures with one subfolder for each class, or a data frame.
    label:      a table's label column, by name or by number from 1; "none" if it has none.
    seed:       for the shuffle of data that has no splits or is sorted by class.
    chunk_rows: pass the data through the shared variables so many rows at a time.
    ignore:     a table's columns to leave out, named as `label` is.
    regression: True if the label is a quantity, False if it is a class whatever it looks like.
    """
    seed, ignore = random_seed(seed), [ignore] if isinstance(ignore, str) else ignore
    source, what = _read(path, Request(label, ignore, regression, mapped=chunk_rows is not None))
    return make_dataset(source, what, seed, chunk_rows, regression)


def make_dataset(
    source: Source,
    what: str,
    seed: int,
    chunk_rows: int | None,
    regression: bool | None,
    classes: tuple[Label, ...] | None = None,
) -> Dataset:
    """Split and scale what has been read. By default the `classes` are found among its labels."""
    if "training" not in source.parts:
        raise DltError(f"{what} has no training split, only {' and '.join(source.parts)}")
    parts = _checked(source, what, None, bool(regression))
    notes = source.notes + _drop_unlabelled_test(parts, what)
    x, y = parts["training"]
    if y is None and any(labels is not None for _, labels in parts.values()):
        raise DltError(f"the training split of {what} has no file of labels, or array of them")
    if regression and y is None:
        raise DltError(f"{what} has no labels to predict")
    if classes is None:
        certain = regression is False or x.ndim > 2
        classes = () if regression or y is None else _classes(parts, what, certain)
    parts = _indexed(parts, classes, what) if classes else parts
    plan = plan_splits(len(x), parts["training"][1] if classes else None, parts, seed)
    if any(len(np.arange(len(x))[rows]) == 0 for rows in plan.rows.values()):
        raise DltError(f"{what} has too few rows to split for validation and test: {len(x)}")

    schema = _fit(source, parts, plan.rows["training"])
    known_by = None if "test" in parts else checksum(x)
    schema = replace(
        schema, classes=classes, regression=bool(regression), seed=seed, checksum=known_by
    )
    notes += describe_columns(schema.layout, schema.columns, x)
    train, valid, test = (
        _split(
            parts["training" if name in plan.rows else name],
            plan.rows.get(name, slice(None)),
            schema,
            source.kind == "table",
            chunk_rows,
            f"the {name} split of {what}",
        )
        for name in SPLITS
    )
    if schema.image_shape:
        schema = replace(schema, **_look_of_images(schema, [train, valid, test]))
    schema = with_first_rows(schema, (split.arrays[0] for split in (train, valid, test)))
    return Dataset(train, valid, test, schema, what, (*notes, plan.note))


def load_test_split(
    path: str | PathLike | Any,
    schema: Schema | None,
    label: str | None = None,
    chunk_rows: int | None = None,
    *,
    ignore: Sequence[str] = (),
    regression: bool | None = None,
) -> Split:
    """The rows at `path` on which to score a model, prepared as its `schema` says.

    They are the data's test split, or if it has none, all its rows. From the very data that the
    model was trained on, they are the rows that were held out then. `regression` is needed only
    where there is no schema to say so.
    """
    regression = schema.regression if schema else regression
    source, what = _read(path, Request(label, ignore, regression, schema, chunk_rows is not None))
    parts = _checked(source, what, schema, bool(regression))
    _drop_unlabelled_test(parts, what)
    if schema and not regression:
        parts = _indexed(parts, schema.classes, what)
    part = next(name for name in SPLITS[::-1] if name in parts)
    (x, y), name = parts[part], f"the {part} split of {what}"
    rows: Rows = slice(None)
    if schema and "training" in parts and schema.checksum == checksum(parts["training"][0]):
        x, y = parts["training"]
        given = set(parts) - {"test"}
        rows = plan_splits(len(x), None if regression else y, given, schema.seed).rows["test"]
        name = f"the rows of {what} held out for test"
    elif part == "training":
        name = f"all of {what}"
    if schema is None:
        if any(column.kind == "text" for column in source.facts.get("layout", ())):
            raise DltError(f"{what} has columns of text, but the model learnt from plain arrays")
        name += " (not scaled, as the model learnt from plain arrays)"
    return _split((x, y), rows, schema, source.kind == "table", chunk_rows, name)


def _read(path: Any, request: Request) -> tuple[Source, str]:
    if hasattr(path, "columns"):
        return read_source(path, request), "the data frame"
    path = Path(path).expanduser()
    return read_source(path, request), str(path)


def _checked(source: Source, path: str, schema: Schema | None, regression: bool) -> dict[str, Pair]:
    """Each part as rows or channels-first images, all alike, with one label a row."""
    parts: dict[str, Pair] = {}
    for part, (x, y) in source.parts.items():
        what = f"the {part} split of {path}" if len(source.parts) > 1 else path
        x = x if isinstance(x, np.memmap) and x.dtype.kind in "biuf" else as_numbers(x, what)
        if x.size == 0:
            raise DltError(f"{what} is empty")
        if x.ndim < 2:
            raise DltError(f"{what} must have shape (rows, features), not {x.shape}")
        if source.kind != "table":  # whose gaps are still to be filled
            finite_range(x, what, theano.config.floatX)
            if schema and not schema.all_numbers:
                raise DltError(f"the model takes a table with text or dates, and {what} is not one")
        if source.kind != "pictures":
            x = as_images(x, schema.image_shape if schema else None, what)
        parts[part] = x, None if y is None else plain_labels(y, len(x), what, regression)
        first, (like, _) = next(iter(parts.items()))
        if schema:
            check_width(x[0].size, len(schema.features), what)
        elif x[0].size != like[0].size or (x.ndim == like.ndim and x[0].shape != like[0].shape):
            raise DltError(
                f"{what} has rows of shape {x[0].shape}, but the {first} split {like[0].shape}"
            )
    return parts


def _drop_unlabelled_test(parts: dict[str, Pair], what: str) -> list[str]:
    """A competition's test split has no labels, or has all its pictures in one folder."""
    if "training" not in parts or "test" not in parts or (known := parts["training"][1]) is None:
        return []
    y = parts["test"][1]
    if y is not None and not (y.dtype.hasobject and len(set(y)) == 1 and y[0] in UNLABELLED):
        return []
    if y is not None and y[0] in set(known.tolist()):
        return []
    del parts["test"]
    return [f"ignoring the test split of {what}, which has no labels"]


def _classes(parts: dict[str, Pair], what: str, certain: bool) -> tuple[Label, ...]:
    labels = {part: y for part, (_, y) in parts.items() if y is not None}
    if bare := [part for part in parts if part not in labels]:
        raise DltError(f"the {bare[0]} split of {what} has no labels")
    return find_classes(labels.pop("training"), list(labels.values()), what, certain)


def _indexed(parts: dict[str, Pair], classes: tuple[Label, ...], what: str) -> dict[str, Pair]:
    """`parts` with positions in `classes` for labels, or with none if there are no classes."""
    return {
        part: (x, class_indices(y, classes, what) if classes and y is not None else None)
        for part, (x, y) in parts.items()
    }


def _fit(source: Source, parts: dict[str, Pair], rows: Rows) -> Schema:
    """How to fill, scale and encode a row, from the training `rows` alone."""
    x = parts["training"][0]
    width, facts = math.prod(x.shape[1:]), dict(source.facts)
    if source.kind == "table":
        others = [pair[0] for name, pair in parts.items() if name != "training"]
        facts["layout"] = fit_columns(facts["layout"], x, rows, others)
    schema = Schema(sum(column.width for column in facts.get("layout", ())) or width, **facts)

    side, colour_side = math.isqrt(width), math.isqrt(width // 3)
    grey = schema.all_numbers and side**2 == width and side >= MIN_FLAT_SIDE
    colour = schema.all_numbers and 3 * colour_side**2 == width and colour_side >= MIN_FLAT_SIDE
    flat = "table" if source.kind == "table" else "rows"
    images = "arrays" if x.ndim == 4 else flat if grey or colour else None
    scaling = infer_scaling(
        lambda: map(schema.filled, blocks(x, rows)),
        np.array([column.kind == "text" for column in schema.features]),
        "files" if source.kind == "pictures" else images,
    )
    # Flat colour pixels do not say in which order their channels lie, so they get no shape.
    shape: Any = (1, side, side) if grey and scaling.kind != "standard" else None
    shape = x.shape[1:] if x.ndim == 4 else shape
    return replace(schema, scaling=scaling, image_shape=shape)


def _look_of_images(schema: Schema, splits: list[Split]) -> dict[str, Any]:
    """The fields that let a picture be brought to the look of the training images."""
    if schema.scaling.kind != "pixels":
        return {}
    look = find_frame(splits[0].arrays[0][:200]) if schema.image_shape == (1, 28, 28) else {}
    rows = (block for split in splits for block in blocks(split.arrays[0]))
    return look | {"ground": find_ground(rows, schema.image_shape)}


def _split(
    pair: Pair, rows: Rows, schema: Schema | None, table: bool, chunk_rows: int | None, name: str
) -> Split:
    x, y = pair
    recipe, dtype = schema or Schema(x[0].size), None if table else x.dtype
    prepared = prepared_blocks(x, recipe, dtype, name, rows)
    unchanged = not table and x.dtype.kind == "f" and recipe.takes_own_rows
    unchanged = unchanged and recipe.scaling.keeps(dtype)
    if unchanged and isinstance(rows, slice) and x.flags.c_contiguous:
        for _ in prepared:  # only for its checks
            pass
        scaled = x[rows].reshape(-1, recipe.n_features)
    else:
        shape = len(np.arange(len(x))[rows]), recipe.n_features
        scaled, start = _allocate(shape, on_disk=isinstance(x, np.memmap)), 0
        for block in prepared:
            scaled[start : start + len(block)] = block
            start += len(block)
    split = Split(scaled, None if y is None else y[rows], chunk_rows=chunk_rows, name=name)
    split.schema = schema
    if schema and not schema.takes_own_rows:
        split.arrays[0] = mark(split.arrays[0], schema)
    return split


def _allocate(shape: tuple[int, int], on_disk: bool) -> np.ndarray:
    if not on_disk:
        return np.empty(shape, theano.config.floatX)
    row = np.zeros(shape[1], theano.config.floatX).tobytes()
    try:
        with tempfile.TemporaryFile() as file:
            # Written out now, since a full disk under a memory map would kill the process.
            for start in range(0, shape[0], 100):
                file.write(row * min(100, shape[0] - start))
            return np.memmap(file, theano.config.floatX, "r+", shape=shape)
    except OSError as error:
        raise DltError(
            f"cannot write the scaled rows to {tempfile.gettempdir()}: {error.strerror}; "
            "set TMPDIR to a folder with more room"
        ) from error
