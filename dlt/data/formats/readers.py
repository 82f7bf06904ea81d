"""Tells the formats apart by their content, and hands each to its reader."""

import re
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dlt.data.formats import files, idx, npz, pickles
from dlt.data.formats.named import by_name, read_matlab
from dlt.data.formats.source import Request, Source, split_named, words
from dlt.data.schema import Schema, listing
from dlt.errors import DltError

if TYPE_CHECKING:
    from dlt.data.formats.tables import Table

SIGNATURES = {
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "npy": rb"\x93NUMPY",
    "pickle": rb"\x80[\x02-\x05]",
    "picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "MATLAB": rb"MATLAB \d\.\d MAT",
    "Parquet": rb"PAR1[\x00-\x1f]",
    "workbook": rb"\xd0\xcf\x11\xe0",
}
REFUSED = {
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)": (
        "an HTML page, not data; download the raw file itself"
    ),
    rb"version https://git-lfs": "a Git LFS pointer, not data; run `git lfs pull`",
    rb"(?s).{257}ustar": "a tar archive; unpack it and give the folder",
}
TABLES = ("text", "zipped", "workbook", "Parquet")
TABLE_NAME = re.compile(r"(?i).*\.(csv|tsv|data|test|arff|parquet|xlsx?|ods)(\.gz|\.zip)?")
ARRAY_NAME = re.compile(r"(?i).*(\.np[yz]|[-_.]idx\d[-_.]\w+(\.gz)?)")
BATCH_NAME = re.compile(r"data_batch_\d+|test_batch|train|test")
FORMATS = (
    "tables (CSV, Excel, Parquet, ARFF), .npz, .mat and IDX files, the tutorial's pickle, "
    "CIFAR's batches, and folders of pictures with one subfolder for each class"
)


def read_source(data: Any, request: Request) -> Source:
    """The data set at the path `data`, or in that data frame."""
    if not isinstance(data, Path):
        from dlt.data.formats.tables import from_python

        return _from_table(from_python(data, "the data frame"), request)
    kind = "folder" if data.is_dir() else file_format(data)
    if kind in TABLES:
        source = _from_table(read_table(data, request.schema), request)
    elif kind == "folder":
        source = _read_folder(data, request)
    elif kind == "pickle":
        source = pickles.read_pickle(data)
    elif kind == "MATLAB":
        source = read_matlab(data)
    elif kind == "npz":
        arrays = npz.read_archive(data, request.mapped)
        source = by_name(arrays, arrays.__getitem__, data)
    elif kind == "npy":
        source = Source({"training": (npz.read_npy(data, request.mapped), None)}, ["an array"])
    else:
        raise DltError(f"{data} is a single {kind} file; give the folder that holds the whole set")
    if source.kind != "table" and (request.label is not None or request.ignore):
        raise DltError(f"only a table has columns to choose or ignore, and {data} is not one")
    return _upright(source, [data], request.schema) if kind in TABLES else source


def read_input(path: Path, request: Request) -> tuple[np.ndarray, bool]:
    """Raw rows or images to predict on, and whether they come from a table."""
    kind = file_format(path)
    if kind in TABLES and request.schema:
        from dlt.data.formats.matching import read_features

        x = read_features(table := read_table(path, request.schema), request.schema, request)
        table.release()
    elif kind in ("npy", "IDX") or (kind == "npz" and len(npz.read_archive(path, True)) == 1):
        x = _read_array(path, mapped=False)
    else:
        parts = read_source(path, request).parts
        return parts.get("test", next(iter(parts.values())))[0], False
    source = _upright(Source({"test": (x, None)}), [path], request.schema)
    return source.parts["test"][0], kind in TABLES


def file_format(path: Path) -> str:
    """One of `TABLES`, or "npz", "npy", "pickle", "MATLAB", "IDX" or "picture"."""
    if not (start := files.first_bytes(path)):
        raise DltError(f"{path} is empty")
    for mark, problem in REFUSED.items():
        if re.match(mark, start):
            raise DltError(f"{path} is {problem}")
    kind = next((kind for kind, mark in SIGNATURES.items() if re.match(mark, start)), None)
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if kind == "zip":
        with files.reading(path), zipfile.ZipFile(path) as archive:
            members = files.zipped_files(archive)
        names = [member.filename for member in members]
        if any(name.endswith(".npy") for name in names):
            return "npz"
        files.check_size(path, sum(member.file_size for member in members))
        if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(names):
            return "workbook"
        if len(names) != 1 or Path(names[0]).suffix.lower() in (".xlsx", ".xls", ".parquet"):
            raise DltError(f"{path} holds {listing(names, 4)}; unpack it and give the folder")
        return "zipped"
    if kind or idx.is_idx(start):
        return kind or "IDX"
    if suffixes & {".pkl", ".pickle"}:
        return "pickle"  # the oldest protocols have no signature
    if suffixes & {".npz", ".npy"}:
        raise DltError(f"{path} is damaged or not NumPy's: it begins with {start[:16]!r}")
    if b"\0" in start and not suffixes & {".csv", ".tsv", ".txt"}:
        raise DltError(f"{path} is not in a format that dlt reads: {FORMATS}")
    return "text"


def read_table(path: Path, schema: Schema | None, prose: bool = False) -> "Table":
    """The cells of a file in one of the formats of `TABLES`."""
    from dlt.data.formats import delimited, tables

    kind = file_format(path)
    if kind == "Parquet":
        return tables.read_parquet(path)
    load: Callable[[], bytes] = partial(tables.sheet_as_csv, path)
    if kind != "workbook":
        load = partial(tables.text_as_csv, path, kind == "zipped")
    return delimited.read_delimited(load, str(path), schema, kind == "workbook", prose)


def _from_table(table: "Table", request: Request) -> Source:
    from dlt.data.formats import columns, matching

    if request.schema is None:
        source = columns.read_training_table(table, request)
    else:
        pair = matching.read_pair(table, request.schema, request)
        source = Source({"training": pair}, kind="table")
    table.release()
    return source


def _read_array(path: Path, mapped: bool) -> np.ndarray:
    if (start := files.first_bytes(path)).startswith(b"\x93NUMPY") or path.suffix == ".npy":
        return npz.read_npy(path, mapped)
    if not start.startswith(b"PK") and path.suffix != ".npz":
        return idx.read_idx(path)
    if len(arrays := npz.read_archive(path, mapped)) != 1:
        raise DltError(f"{path} holds several arrays; give that file, and not its folder")
    return arrays.popitem()[1]


def _upright(source: Source, paths: list[Path], schema: Schema | None) -> Source:
    """EMNIST is published transposed. A model in format 1 learnt from it as it was."""
    if "emnist" not in words(paths[0].name) or (schema and schema.scaling.kind == "pixels-1"):
        return source
    for split, (x, y) in source.parts.items():
        if x.shape[1:] in ((784,), (28, 28)) and paths[0].suffix not in (".npy", ".npz"):
            source.parts[split] = x.reshape(-1, 28, 28).swapaxes(1, 2).reshape(x.shape), y
            source.notes[1:2] = ["EMNIST's images are stored transposed; turning them upright"]
    return source


def _read_folder(folder: Path, request: Request) -> Source:
    from dlt.data.formats import pictures

    entries = files.visible(folder)
    loose = [path for path in entries if not path.is_dir()]
    if arrays := [path for path in loose if ARRAY_NAME.fullmatch(path.name)]:
        if len(arrays) == 1 and arrays[0].suffix == ".npz":
            return read_source(arrays[0], request)
        names = [path.name for path in arrays]
        source = by_name(names, lambda name: _read_array(folder / name, request.mapped), folder)
        return _upright(source, arrays, request.schema)
    if batches := [path for path in loose if BATCH_NAME.fullmatch(path.name)]:
        return pickles.read_batches(batches)
    tables = [path for path in loose if TABLE_NAME.fullmatch(path.name)]
    n_pictures = sum(map(pictures.is_picture, files.files_under(folder)))
    if tables and n_pictures < 10:
        return _upright(_read_tables(tables, request), tables, request.schema)
    inner = [path for path in entries if path.is_dir()]
    classes = request.schema.class_names if request.schema else []
    if len(inner) == 1 and not split_named(inner[0].name) and inner[0].name not in classes:
        source = _read_folder(inner[0], request)
        source.notes.insert(0, f"reading {inner[0]}")
        return source
    if n_pictures:
        return pictures.read_picture_folder(folder, request.schema)
    held = f"; give one of {listing([str(path) for path in entries], 6)}" if entries else ""
    raise DltError(f"{folder} is not itself a data set{held}. dlt reads {FORMATS}")


def _read_tables(paths: list[Path], request: Request) -> Source:
    """One table, or one for each split. The training table settles what the columns mean."""
    splits: dict[str, list[Path]] = {}
    for path in paths:
        splits.setdefault(split_named(path.name) or "", []).append(path)
    others = splits.pop("", [])
    splits = {"training": others} | splits
    if any(len(found) != 1 for found in splits.values()):
        names = listing([str(path) for path in paths], 6)
        raise DltError(f"{paths[0].parent} holds several tables; give one of {names}")
    (training,) = splits.pop("training")
    source = _from_table(read_table(training, request.schema), request)
    source.notes.insert(0, f"reading {training}")
    schema = request.schema
    if schema is None:
        # Gaps are allowed, though only the training rows will say how to fill them.
        layout = tuple(replace(column, fill=0) for column in source.facts["layout"])
        facts: dict = source.facts | {"layout": layout, "regression": bool(request.regression)}
        schema, request = Schema(source.parts["training"][0].shape[1], **facts), Request()
    for split, (path,) in splits.items():
        other = _from_table(read_table(path, schema), replace(request, schema=schema))
        source.parts[split] = other.parts["training"]
    return source
