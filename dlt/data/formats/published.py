"""Data sets with a layout of their own: CIFAR's batches, MATLAB's files, EMNIST, split tables."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from dlt.data.formats import pickles
from dlt.data.formats.files import check_size, reading
from dlt.data.formats.named import by_name
from dlt.data.formats.source import Pair, Request, Source, split_named, words
from dlt.data.schema import Schema, listing
from dlt.errors import DltError


def read_batches(batches: dict[Path, object]) -> Source:
    """CIFAR's pickles: dicts of `data`, whose rows are three planes of 32×32, and of labels."""
    pairs: dict[str, list[Pair]] = {}
    for path, content in batches.items():
        fields = content if isinstance(content, dict) else {}
        x, y = fields.get("data"), fields.get("labels", fields.get("fine_labels"))
        if x is None or y is None:
            raise DltError(f"{path} must hold data and labels, as CIFAR's batches do")
        x, y = pickles.as_array(x, path), pickles.as_array(y, path)
        x = x.reshape(-1, 3, 32, 32) if x.shape[1:] == (3072,) else x
        pairs.setdefault(split_named(path.name) or "training", []).append((x, y))
    source = Source({}, [f"{len(batches)} batch(es) in CIFAR's format"])
    for split, some in pairs.items():
        with reading(path.parent, ValueError):
            x, y = map(np.concatenate, zip(*some, strict=True))
        source.parts[split] = x, y
    return source


def read_split_tables(
    paths: list[Path], request: Request, read: Callable[[Path, Request], Source]
) -> Source:
    """One table, or one for each split. The training table settles what the columns mean."""
    splits: dict[str, list[Path]] = {}
    for path in paths:
        splits.setdefault(split_named(path.name) or "", []).append(path)
    splits = {"training": splits.pop("", [])} | splits
    if any(len(found) != 1 for found in splits.values()):
        names = listing([str(path) for path in paths], 6)
        raise DltError(f"{paths[0].parent} holds several tables; give one of {names}")
    (training,) = splits.pop("training")
    source = read(training, request)
    source.notes.insert(0, f"reading {training}")
    if request.schema is None:
        # Gaps are allowed, though only the training rows will say how to fill them.
        layout = tuple(replace(column, fill=0) for column in source.facts["layout"])
        facts: dict = source.facts | {"layout": layout, "regression": bool(request.regression)}
        request = Request(schema=Schema(source.parts["training"][0].shape[1], **facts))
    for split, (path,) in splits.items():
        source.parts[split] = read(path, request).parts["training"]
    return source


def upright(source: Source, path: Path, schema: Schema | None) -> Source:
    """EMNIST is published transposed. A model in format 1 learnt from it as it was."""
    if "emnist" not in words(path.name) or (schema and schema.scaling.kind == "pixels-1"):
        return source
    for split, (x, y) in source.parts.items():
        if x.shape[1:] in ((784,), (28, 28)) and path.suffix not in (".npy", ".npz"):
            source.parts[split] = x.reshape(-1, 28, 28).swapaxes(1, 2).reshape(x.shape), y
            source.notes[1:2] = ["EMNIST's images are stored transposed; turning them upright"]
    return source


def read_matlab(path: Path) -> Source:
    """The arrays in a .mat file, whose examples may lie along the last axis."""
    from scipy.io import loadmat, matlab, whosmat

    def read(name: str) -> np.ndarray:
        array = loadmat(path, variable_names=[name], spmatrix=False)[name]
        if array.dtype == object:  # a cell array, as of the names of classes
            return np.array([cell.item() for cell in array.flat], object).reshape(array.shape)
        return array.toarray() if hasattr(array, "toarray") else array

    with reading(path, ValueError, TypeError, IndexError, OSError, matlab.MatReadError):
        if matlab.matfile_version(path)[0] == 2:
            raise DltError(f"{path} is in MATLAB's format 7.3; save it again with -v7")
        shapes = {name: shape for name, shape, _ in whosmat(path)}
        check_size(path, sum(int(np.prod(shape, dtype=float)) for shape in shapes.values()))
        source = by_name(shapes, read, path)
    for split, (x, y) in source.parts.items():
        if y is not None and len(x) != max(y.shape) == x.shape[-1]:
            source.parts[split] = np.moveaxis(x, -1, 0), y.T if len(y) < x.shape[-1] else y
    return source
