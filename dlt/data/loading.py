"""From a user's files to a data set: read, split, scale."""

import hashlib
import math
import tempfile
from os import PathLike
from pathlib import Path

import numpy as np

from dlt.data import standardised
from dlt.data.arrays import as_images, as_numbers, blocks, finite_range
from dlt.data.dataset import Dataset
from dlt.data.formats.readers import read_source
from dlt.data.formats.source import Pair, Source
from dlt.data.handwriting import framed_as_mnist
from dlt.data.inputs import check_width
from dlt.data.labels import class_indices, find_classes, plain_labels
from dlt.data.scaling import Scaling, infer_scaling
from dlt.data.schema import ImageShape, Label, Schema
from dlt.data.split import Split
from dlt.data.splitting import Rows, plan_splits
from dlt.errors import DltError, random_seed

import theano

MIN_SIDE = 16  # narrower rows of a square width are more often tables than pictures


def load_dataset(
    path: str | PathLike, label: str | None = None, seed: int = 0, chunk_rows: int | None = None
) -> Dataset:
    """Read, split and scale the data at `path`. The result's `describe()` says how.

    path:       the tutorial's pickle, an .npz file, a CSV or TSV table, or a folder of IDX
                files, of .npy files, or of images with one subfolder for each class.
    label:      a table's label column, by name or by number from 1; "none" if it has none.
    seed:       for the shuffle of data that has no splits or is sorted by class.
    chunk_rows: pass the data through the shared variables so many rows at a time.
    """
    path, seed = Path(path).expanduser(), random_seed(seed)
    source = read_source(path, label, mapped=chunk_rows is not None)
    if "training" not in source.parts:
        raise DltError(f"{path} has no training split, only {' and '.join(source.parts)}")
    parts = _checked(source, path, None)
    classes = _classes(parts, path)
    parts = _indexed(parts, classes, path) if classes else parts
    x, y = parts["training"]
    plan = plan_splits(len(x), y, parts, seed)
    if any(len(np.arange(len(x))[rows]) == 0 for rows in plan.rows.values()):
        raise DltError(f"{path} has too few rows to split for validation and test: {len(x)}")

    scaling, image_shape = _infer_features(x, plan.rows["training"])
    schema = Schema(
        math.prod(x.shape[1:]),
        scaling,
        classes,
        image_shape,
        scaling.kind == "pixels" and image_shape == (1, 28, 28) and framed_as_mnist(x[:200]),
        source.columns,
        source.label_columns,
        source.label_position,
        seed,
        None if "test" in parts else _checksum(x),
    )
    train, valid, test = (
        _split(
            parts["training" if name in plan.rows else name],
            plan.rows.get(name, slice(None)),
            schema,
            chunk_rows,
            f"the {name} split of {path}",
        )
        for name in ("training", "validation", "test")
    )
    return Dataset(train, valid, test, schema, str(path), (*source.notes, plan.note))


def load_test_split(
    path: str | PathLike,
    schema: Schema | None,
    label: str | None = None,
    chunk_rows: int | None = None,
) -> Split:
    """The rows at `path` on which to score a model, prepared as its `schema` says.

    They are the data's test split, or if it has none, all its rows. From the very data that the
    model was trained on, they are the rows that were held out then.
    """
    path = Path(path).expanduser()
    source = read_source(path, label, schema, mapped=chunk_rows is not None)
    parts = _checked(source, path, schema)
    if schema:
        parts = _indexed(parts, schema.classes, path)
    part = next(name for name in ("test", "validation", "training") if name in parts)
    (x, y), name = parts[part], f"the {part} split of {path}"
    rows: Rows = slice(None)
    if schema and "training" in parts and schema.checksum == _checksum(parts["training"][0]):
        x, y = parts["training"]
        rows = plan_splits(len(x), y, set(parts) - {"test"}, schema.seed).rows["test"]
        name = f"the rows of {path} held out for test"
    elif part == "training":
        name = f"all of {path}"
    if schema is None:
        name += " (not scaled, as the model learnt from plain arrays)"
    return _split((x, y), rows, schema, chunk_rows, name)


def _checked(source: Source, path: Path, schema: Schema | None) -> dict[str, Pair]:
    """Each part as finite rows or channels-first images, all alike, with one label a row."""
    parts: dict[str, Pair] = {}
    for part, (x, y) in source.parts.items():
        what = f"the {part} split of {path}" if len(source.parts) > 1 else str(path)
        x = x if isinstance(x, np.memmap) and x.dtype.kind in "biuf" else as_numbers(x, what)
        if x.size == 0:
            raise DltError(f"{what} is empty")
        if x.ndim < 2:
            raise DltError(f"{what} must have shape (rows, features), not {x.shape}")
        finite_range(x, what, theano.config.floatX)
        x = as_images(x, schema.image_shape if schema else None, what)
        parts[part] = x, None if y is None else plain_labels(y, len(x), what)
        first, (like, _) = next(iter(parts.items()))
        if schema:
            check_width(x[0].size, schema.n_features, what)
        elif x[0].size != like[0].size or (x.ndim == like.ndim and x[0].shape != like[0].shape):
            raise DltError(
                f"{what} has rows of shape {x[0].shape}, but the {first} split {like[0].shape}"
            )
    return parts


def _classes(parts: dict[str, Pair], path: Path) -> tuple[Label, ...]:
    labels = {part: y for part, (_, y) in parts.items() if y is not None}
    if not labels:
        return ()
    if bare := [part for part in parts if part not in labels]:
        raise DltError(f"the {bare[0]} split of {path} has no labels")
    classes = find_classes(list(labels.values()), str(path))
    if len(learnt := np.unique(labels["training"])) == 1:
        raise DltError(f"the training split of {path} has the single class {learnt.item()!r}")
    return classes


def _indexed(parts: dict[str, Pair], classes: tuple[Label, ...], path: Path) -> dict[str, Pair]:
    """`parts` with positions in `classes` for labels, or with none if there are no classes."""
    return {
        part: (x, class_indices(y, classes, str(path)) if classes and y is not None else None)
        for part, (x, y) in parts.items()
    }


def _infer_features(x: np.ndarray, rows: Rows) -> tuple[Scaling, ImageShape | None]:
    if x.ndim == 4:
        return infer_scaling(x, rows, images=True), (x.shape[1], x.shape[2], x.shape[3])
    width = math.prod(x.shape[1:])
    side, colour_side = math.isqrt(width), math.isqrt(width // 3)
    grey = side**2 == width and side >= MIN_SIDE
    colour = 3 * colour_side**2 == width and colour_side >= MIN_SIDE
    scaling = infer_scaling(x, rows, images=grey or colour)
    # Flat colour pixels do not say in which order their channels lie, so they get no shape.
    return scaling, (1, side, side) if grey and scaling.kind == "pixels" else None


def _split(
    pair: Pair, rows: Rows, schema: Schema | None, chunk_rows: int | None, name: str
) -> Split:
    x, y = pair
    scaling = schema.scaling if schema else Scaling()
    changes = any(scaling.changes(block) for block in blocks(x, rows))
    if isinstance(rows, slice) and not changes and x.flags.c_contiguous:
        scaled = x[rows].reshape(-1, x[0].size)
    else:
        shape = len(np.arange(len(x))[rows]), math.prod(x.shape[1:])
        scaled, start = _allocate(shape, on_disk=isinstance(x, np.memmap)), 0
        for block in blocks(x, rows):
            scaled[start : start + len(block)] = scaling.apply(block) if changes else block
            start += len(block)
    split = Split(scaled, None if y is None else y[rows], chunk_rows=chunk_rows, name=name)
    split.schema = schema
    if scaling.kind == "standard":
        standardised.remember(split)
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


def _checksum(x: np.ndarray) -> str:
    digest = hashlib.sha256()
    for block in blocks(x):
        digest.update(block.astype("float32", order="C").data)
    return digest.hexdigest()
