"""Tells the formats apart by their content, and hands each to its reader."""

import re
from pathlib import Path

import numpy as np

from dlt.data.formats import idx, npz
from dlt.data.formats.files import first_bytes, visible
from dlt.data.formats.pickles import read_pickle
from dlt.data.formats.source import Source
from dlt.data.schema import Schema
from dlt.errors import DltError

SIGNATURES = {
    "npz": rb"PK(\x03\x04|\x05\x06)",
    "npy": rb"\x93NUMPY",
    "pickle": rb"\x80[\x02-\x05]",
    "html": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)",
    "lfs": rb"version https://git-lfs",
    "picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
}
TABLE_SUFFIXES = {".csv", ".tsv"}
FORMATS = (
    "the tutorial's pickle, an .npz file, a CSV or TSV table, a folder of IDX files, "
    "or a folder of pictures with one subfolder for each class"
)


def read_source(
    path: Path, label: str | None = None, schema: Schema | None = None, mapped: bool = False
) -> Source:
    """The data set at `path`. With a `schema`, columns and pictures are made to match it."""
    kind = "folder" if path.is_dir() else file_format(path)
    if kind == "table":
        from dlt.data.formats.columns import read_labelled_table

        return read_labelled_table(path, label, schema)
    if label is not None:
        raise DltError(f"only a table has a label column to choose, and {path} is not one")
    if kind == "folder":
        return _read_folder(path, schema, mapped)
    if kind == "pickle":
        return read_pickle(path)
    if kind == "npz":
        return npz.read_npz(path, mapped)
    if kind == "npy":
        return Source({"training": (npz.read_npy(path, mapped), None)}, ["a NumPy array"])
    raise DltError(f"{path} is a single {kind} file; give the folder that holds the whole set")


def read_input(path: Path, schema: Schema) -> np.ndarray:
    """Raw rows or images to predict on, from a file that is not a picture."""
    kind = file_format(path)
    if kind == "table":
        from dlt.data.formats.columns import read_features

        return read_features(path, schema)
    if kind == "npy":
        return npz.read_npy(path)
    if kind == "IDX":
        return idx.read_idx(path)
    if kind == "npz" and len(arrays := npz.read_archive(path)) == 1:
        return arrays.popitem()[1]
    parts = read_source(path).parts
    return parts.get("test", next(iter(parts.values())))[0]


def file_format(path: Path) -> str:
    """One of "npz", "npy", "pickle", "IDX", "picture" and "table"."""
    start = first_bytes(path)
    kind = next((kind for kind, mark in SIGNATURES.items() if re.match(mark, start)), None)
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if not start:
        raise DltError(f"{path} is empty")
    if kind == "html":
        raise DltError(f"{path} is an HTML page, not data; download the raw file itself")
    if kind == "lfs":
        raise DltError(f"{path} is a Git LFS pointer, not data; run `git lfs pull`")
    if kind or idx.is_idx(start):
        return kind or "IDX"
    if suffixes & {".pkl", ".pickle"}:
        return "pickle"  # the oldest protocols have no signature
    if suffixes & {".npz", ".npy"}:
        raise DltError(f"{path} is damaged or not NumPy's: it begins with {start[:16]!r}")
    if b"\0" in start and not suffixes & {*TABLE_SUFFIXES, ".txt"}:
        raise DltError(f"{path} is not in a format that dlt reads: {FORMATS}")
    return "table"


def _read_folder(folder: Path, schema: Schema | None, mapped: bool) -> Source:
    entries = visible(folder)
    files = [path for path in entries if not path.is_dir()]
    if any(idx.FILE_NAME.fullmatch(path.name) for path in files):
        return idx.read_idx_folder(files)
    if arrays := [path for path in files if path.suffix == ".npy"]:
        return npz.read_npy_folder(arrays, mapped)

    from dlt.data.formats import pictures

    if not any(map(pictures.is_picture, pictures.files_under(folder))):
        raise DltError(f"{folder} holds no IDX files, .npy files or pictures; dlt reads {FORMATS}")
    if schema and not schema.image_shape:
        raise DltError(f"{folder} holds pictures, but the model was not trained on pictures")
    return pictures.read_picture_folder(folder, schema.image_shape if schema else None)
