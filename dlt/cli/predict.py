"""`dlt predict`: labels and probabilities for pictures, tables and arrays."""

import argparse
import csv
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import dlt
from dlt.errors import DltError

if TYPE_CHECKING:
    import numpy as np

    from dlt.data.schema import Schema

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("model", type=Path, help="a saved classifier, or its run's folder")
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="+",
        metavar="input",
        help="pictures, folders of pictures, CSV or TSV tables, or .npy, .npz or IDX arrays",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="write every class's probability to this new CSV file, or to standard output if -",
    )


def run(args: argparse.Namespace) -> None:
    """Predict on every input, and only then print or write the results."""
    from dlt.data.schema import Schema
    from dlt.model import ClassificationModel

    if args.out and args.out.exists():
        raise DltError(f"{args.out} exists already; remove it or choose another name")
    model = dlt.load(args.model)
    if not isinstance(model, ClassificationModel):
        raise DltError(f"{args.model} holds a {type(model).__name__}, which predicts no labels")
    schema = model.schema or Schema(model.n_in or 0)
    classes = model.classes.tolist()

    results = []
    for path, x in _read_inputs(args.inputs, schema):
        try:
            results.append((path, model.predict_proba(x)))
        except DltError as error:
            raise DltError(f"{path}: {error}") from error
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack a label's letters
    if args.out:
        _write(args.out, _as_csv(results, classes))
        return
    for path, probabilities in results:
        for row, p in enumerate(probabilities, start=1):
            where = path if len(probabilities) == 1 else f"{path}:{row}"
            print(f"{where}\t{classes[p.argmax()]}\t{p.max():.4f}")


def _read_inputs(paths: list[Path], schema: "Schema") -> Iterator[tuple[Path, "np.ndarray"]]:
    from dlt.data.formats import pictures, readers
    from dlt.data.handwriting import prepare_digit

    for path in paths:
        if path.is_dir():
            inside = [file for file in pictures.files_under(path) if pictures.is_picture(file)]
            if not inside:
                raise DltError(f"{path} holds no pictures")
            yield from _read_inputs(inside, schema)
        elif not pictures.is_picture(path) and readers.file_format(path) != "picture":
            yield path, readers.read_input(path, schema)
        elif schema.handwriting:
            yield path, prepare_digit(path)
        elif schema.image_shape:
            yield path, pictures.read_pictures([path], schema.image_shape)
        else:
            raise DltError(
                f"{path} is a picture, but the model does not know how to read one: "
                "it was not trained on pictures from dlt.load_dataset or dlt.load_mnist"
            )


def _as_csv(results: list[tuple[Path, "np.ndarray"]], classes: list[int | str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["input", "row", "label", "probability", *(f"p({c})" for c in classes)])
    for path, probabilities in results:
        for row, p in enumerate(probabilities, start=1):
            cells = [_inert(str(path)), row, _inert(classes[p.argmax()])]
            writer.writerow([*cells, *(f"{value:.6g}" for value in (p.max(), *p))])
    return text.getvalue()


def _inert(value: int | str) -> int | str:
    """`value`, with an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def _write(path: Path, text: str) -> None:
    from dlt.storage.archive import replacing

    if str(path) == "-":
        sys.stdout.write(text)
        return
    with replacing(path) as file:
        # Excel needs the byte-order mark to read UTF-8.
        file.write(text.encode("utf-8" if text.isascii() else "utf-8-sig", "replace"))
