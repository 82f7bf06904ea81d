"""`dlt predict`: labels and probabilities, or quantities, for pictures, tables and arrays."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, repeat
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dlt.cli.output import say
from dlt.cli.predict.spreadsheet import cells, inert, write_csv
from dlt.data.formats import files, pictures, readers
from dlt.data.formats.pictures import read_picture
from dlt.data.formats.source import Request
from dlt.data.handwriting import prepare_digit
from dlt.data.inputs import prepared_blocks, raw_rows
from dlt.data.pixels import SHADES, border
from dlt.data.prepared import mark
from dlt.data.schema import Schema
from dlt.errors import DltError
from dlt.model import ClassificationModel, Model, RegressionModel

ROWS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Input:
    """The raw rows of one file. `dtype` is None for a table."""

    path: Path
    raw: np.ndarray
    dtype: np.dtype | None


def run(model: Model, args: argparse.Namespace) -> None:
    """Read and check every input, and only then print or write the results, block by block."""
    if not isinstance(model, ClassificationModel | RegressionModel):
        raise DltError(f"{args.model} holds a {type(model).__name__}, which predicts no labels")
    schema = model.schema or Schema(model.n_in or 0)
    request = Request(args.label, args.ignore, None, schema)
    inputs = list(_read_inputs(list(map(Path, args.inputs)), schema, request))
    for item in inputs:
        for _ in _prepared(item, schema):
            pass
    if args.save_pictures:
        _save_pictures(args.save_pictures, inputs, schema)

    classes = model.classes.tolist() if isinstance(model, ClassificationModel) else None
    answer = model.predict_proba if isinstance(model, ClassificationModel) else model.predict
    results = _results(inputs, schema, answer)
    if not args.out:
        sys.stdout.writelines(_as_lines(*result, classes) for result in results)
    else:
        write_csv(args.out, _as_csv(results, classes), [classes, *args.inputs])


def _read_inputs(paths: list[Path], schema: Schema, request: Request) -> Iterator[Input]:
    for path in paths:
        if path.is_dir():
            inside = [file for file in files.files_under(path) if pictures.is_picture(file)]
            if not inside:
                raise DltError(f"{path} holds no pictures")
            yield from _read_inputs(inside, schema, request)
            continue
        if pictures.is_picture(path) or readers.file_format(path) == "picture":
            x, is_table = _read_picture(path, schema), False
        else:
            x, is_table = readers.read_input(path, request)
        if is_table or not schema.n_features:
            yield Input(path, x, None)
        else:
            yield Input(path, *raw_rows(x, schema, str(path)))


def _read_picture(path: Path, schema: Schema) -> np.ndarray:
    """The picture, with the size and the ground of the training images."""
    if not schema.image_shape:
        raise DltError(
            f"{path} is a picture, but the model does not know how to read one: "
            "it was not trained on pictures from dlt.load_dataset or dlt.load_mnist"
        )
    deep = schema.scaling.depth == 16
    if schema.handwriting and not deep:
        return prepare_digit(path, schema, say)[None]
    pixels = read_picture(path, schema.image_shape, deep)
    inked, ground = pixels.dtype == np.uint8 and np.ptp(pixels) > 64, schema.ground
    shade = border(pixels, schema.image_shape)[0] / 255
    if inked and ground is not None and abs(shade - ground) > 0.5:
        say(f"{path}: inverted, as the training images had a {SHADES[ground]} ground")
        pixels = 255 - pixels
    if pixels.dtype == np.uint8 and schema.scaling.kind == "none":  # it learnt from 0 and 1
        return pixels[None] / 255
    return pixels[None]


def _prepared(item: Input, schema: Schema) -> Iterator[np.ndarray]:
    if not schema.n_features:  # a model that takes rows of any size
        yield item.raw
        return
    for block in prepared_blocks(item.raw, schema, item.dtype, str(item.path)):
        for start in range(0, len(block), ROWS_AT_ONCE):
            yield mark(block[start : start + ROWS_AT_ONCE], schema)


def _results(
    inputs: list[Input], schema: Schema, answer: Any
) -> Iterator[tuple[Input, int, np.ndarray]]:
    """Blocks of answers, (rows, outputs), each with its input and the number of its first row."""
    for item in inputs:
        first = 1
        for rows in _prepared(item, schema):
            yield item, first, answer(rows).reshape(len(rows), -1)
            first += len(rows)


def _as_lines(item: Input, first: int, values: np.ndarray, classes: list | None) -> str:
    places: Iterable = (f"{item.path}:{row}" for row in count(first))
    places = [item.path] if len(item.raw) == 1 else places
    if classes is None:
        answers = ["\t".join(f"{value:.7g}" for value in row) for row in values.tolist()]
    else:
        best = zip(values.argmax(axis=1).tolist(), values.max(axis=1).tolist(), strict=True)
        answers = [f"{classes[k]}\t{p:.4f}" for k, p in best]
    return "".join(f"{place}\t{answer}\n" for answer, place in zip(answers, places, strict=False))


def _as_csv(results: Iterator[tuple[Input, int, np.ndarray]], classes: list | None) -> Iterator:
    names, header = [cells(inert(label)) for label in classes or ()], True
    for item, first, values in results:
        if header:
            titles = ["label", "probability", *(f"p({c})" for c in classes or ())]
            titles = titles if classes else ["prediction"] * values.shape[1]
            yield cells("input", "row", *titles) + "\r\n"
            header = False
        columns = [repeat(cells(inert(str(item.path)))), count(first), *values.T.tolist()]
        form = "%s,%d" + ",%.7g" * values.shape[1]
        if classes:
            labels = map(names.__getitem__, values.argmax(axis=1).tolist())
            columns[2:2] = labels, values.max(axis=1).tolist()
            form = "%s,%d,%s" + ",%.6g" * (1 + len(classes))
        yield "".join(map((form + "\r\n").__mod__, zip(*columns, strict=False)))


def _save_pictures(folder: Path, inputs: list[Input], schema: Schema) -> None:
    """One PNG for each row, numbered in the order of the results."""
    if not schema.image_shape or schema.image_shape[0] > 4:
        raise DltError("the model does not take pictures, so there are none to save")
    folder.mkdir(parents=True)
    numbers = count(1)
    for item in inputs:
        for row in (np.asarray(row) for rows in _prepared(item, schema) for row in rows):
            if schema.scaling.kind == "standard":
                row = (row - row.min()) / (np.ptp(row) or 1)
            pixels = np.clip(row * 256, 0, 255).astype("uint8").reshape(schema.image_shape)
            picture = Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))
            picture.save(folder / f"{next(numbers)}-{item.path.stem}.png")
