"""Tells the formats apart by their content, and hands each to its reader."""

import re
import zipfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dlt.data.formats import files, idx, npz, pickles, published
from dlt.data.formats.named import by_name
from dlt.data.formats.source import Request, Source, split_named
from dlt.data.schema import Schema, listing
from dlt.errors import DltError

if TYPE_CHECKING:
    from dlt.data.formats.tables import Table

SIGNATURES = {
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "npy": rb"\x93NUMPY",
    "IDX": idx.SIGNATURE,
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
    rb"BZh\d1AY|\xfd7zXZ": "compressed with bzip2 or xz; decompress it",
    rb'\[?\s*\{\s*"[^"]*"\s*:': "JSON; save the table as CSV",
    rb"(?s).{257}ustar": "a tar archive; unpack it and give the folder",
}
TABLES = ("text", "zip", "workbook", "Parquet")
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
        from dlt.data.formats.frames import from_python

        return _from_table(from_python(data, "the data frame"), request)
    if data.is_dir():
        source = _read_folder(data, request)
    elif (kind := file_format(data)) in TABLES:
        source = _from_table(read_table(data, request.schema), request)
        source = published.upright(source, data, request.schema)
    else:
        source = _read_arrays(data, kind, request.mapped)
    if source.kind != "table" and (request.label is not None or request.ignore):
        raise DltError(f"only a table has columns to choose or ignore, and {data} is not one")
    return source


def read_input(path: Path, request: Request) -> tuple[np.ndarray, bool]:
    """Raw rows or images to predict on, and whether they come from a table."""
    kind = file_format(path)
    if kind in TABLES and request.schema:
        from dlt.data.formats.matching import read_features

        x = read_features(table := read_table(path, request.schema), request.schema, request)
        table.release()
    elif kind in ("npy", "IDX") or (kind == "npz" and len(npz.read_arrays(path, True)) == 1):
        x = _read_array(path, mapped=False)
    else:
        parts = read_source(path, request).parts
        return parts.get("test", next(iter(parts.values())))[0], False
    source = published.upright(Source({"test": (x, None)}), path, request.schema)
    return source.parts["test"][0], kind in TABLES


def read_table(path: Path, schema: Schema | None, prose: bool = False) -> "Table":
    """The cells of a file in one of the formats of `TABLES`. Spaces do not part `prose`."""
    from dlt.data.formats import as_text, frames
    from dlt.data.formats.delimited import DELIMITERS, read_delimited

    if (kind := file_format(path)) == "Parquet":
        return frames.read_parquet(path)
    if kind == "workbook":
        return read_delimited(partial(as_text.sheet_as_csv, path), str(path), schema, ",")

    def load() -> bytes:
        text = as_text.unzipped(path) if kind == "zip" else files.read_bytes(path)
        text = text if text.isascii() else files.decoded(text, path).encode()
        return as_text.arff_as_csv(text, str(path)) if as_text.is_arff(text) else text

    return read_delimited(load, str(path), schema, DELIMITERS.strip(" " * prose))


def file_format(path: Path) -> str:
    """One of `SIGNATURES`, "npz" or "text"."""
    if not (start := files.first_bytes(path)):
        raise DltError(f"{path} is empty")
    for mark, problem in REFUSED.items():
        if re.match(mark, start):
            raise DltError(f"{path} is {problem}")
    if kind := next((kind for kind, mark in SIGNATURES.items() if re.match(mark, start)), None):
        if kind in ("zip", "npy", "MATLAB", "Parquet") and files.is_gzipped(path):
            raise DltError(f"{path} can be read only once it is decompressed")
        return _zip_format(path) if kind == "zip" else kind
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if suffixes & {".pkl", ".pickle"}:
        return "pickle"  # the oldest protocols have no signature
    if suffixes & {".npz", ".npy"}:
        raise DltError(f"{path} is damaged or not NumPy's: it begins with {start[:16]!r}")
    if b"\0" in start and not suffixes & {".csv", ".tsv", ".txt"}:
        raise DltError(f"{path} is not in a format that dlt reads: {FORMATS}")
    return "text"


def _zip_format(path: Path) -> str:
    with files.reading(path), zipfile.ZipFile(path) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    if any(name.endswith(".npy") for name in sizes):
        return "npz"
    files.check_size(path, sum(sizes.values()), files.MAX_TEXT_BYTES)
    is_workbook = sizes.keys() & {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
    return "workbook" if is_workbook else "zip"


def _from_table(table: "Table", request: Request) -> Source:
    from dlt.data.formats import columns, matching

    if request.schema is None:
        source = columns.read_training_table(table, request)
    else:
        pair = matching.read_pair(table, request.schema, request)
        source = Source({"training": pair}, kind="table")
    table.release()
    return source


def _read_arrays(path: Path, kind: str, mapped: bool) -> Source:
    if kind == "pickle":
        if isinstance(content := pickles.load(path), dict) and "data" in content:
            return published.read_batches({path: content})
        return Source(pickles.as_pairs(content, path), ["the tutorial's pickle"])
    if kind == "MATLAB":
        return published.read_matlab(path)
    if kind == "npz":
        return by_name(arrays := npz.read_arrays(path, mapped), arrays.__getitem__, path)
    if kind == "npy":
        return Source({"training": (npz.read_npy(path, mapped), None)}, ["an array"])
    raise DltError(f"{path} is a single {kind} file; give the folder that holds the whole set")


def _read_array(path: Path, mapped: bool) -> np.ndarray:
    if (start := files.first_bytes(path)).startswith(b"\x93NUMPY") or path.suffix == ".npy":
        return npz.read_npy(path, mapped)
    if not start.startswith(b"PK") and path.suffix != ".npz":
        return idx.read_idx(path)
    if len(arrays := npz.read_arrays(path, mapped)) != 1:
        raise DltError(f"{path} holds several arrays; give that file, and not its folder")
    return arrays.popitem()[1]


def _read_folder(folder: Path, request: Request) -> Source:
    from dlt.data.formats import pictures

    entries = files.visible(folder)
    loose = [path for path in entries if not path.is_dir()]
    if arrays := [path for path in loose if ARRAY_NAME.fullmatch(path.name)]:
        if len(arrays) == 1 and arrays[0].suffix == ".npz":
            return read_source(arrays[0], request)
        names = [path.name for path in arrays]
        source = by_name(names, lambda name: _read_array(folder / name, request.mapped), folder)
        return published.upright(source, arrays[0], request.schema)
    if batches := [path for path in loose if BATCH_NAME.fullmatch(path.name)]:
        return published.read_batches({path: pickles.load(path) for path in batches})
    tables = [path for path in loose if TABLE_NAME.fullmatch(path.name)]
    n_pictures = sum(map(pictures.is_picture, files.files_under(folder)))
    if tables and n_pictures < 10:
        return published.read_split_tables(tables, request, read_source)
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
