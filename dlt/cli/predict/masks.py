"""Writes a mask and an overlay for each picture. It replaces no file."""

import argparse
import io
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from dlt.data.formats.files import files_under
from dlt.data.formats.pictures import is_picture
from dlt.data.masks.classes import mask_values
from dlt.data.masks.overlay import overlay
from dlt.data.masks.pictures import pages, pixels_of
from dlt.data.schema import Schema
from dlt.errors import DltError
from dlt.segmentation import SegmentationModel
from dlt.storage.archive import replacing

FORMATS = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF"}  # which keep every value as it is
PACKING: dict[str, dict] = {"PNG": {"compress_level": 1}, "TIFF": {"compression": "tiff_lzw"}}

Job = tuple[Path, Path, Path]  # a picture, and where its mask and its overlay go


def run(model: SegmentationModel, args: argparse.Namespace) -> None:
    """Check every picture and every name first. Then print the names as the files are written."""
    for option in ("label", "ignore", "lines", "save_pictures"):
        if getattr(args, option):
            raise DltError(f"--{option.replace('_', '-')} does not apply to a model of masks")
    schema = model.schema
    assert schema, "it named the medium"
    jobs = _jobs(list(_pictures(args.inputs)), args.out or _new_folder())
    for picture, mask_path, overlay_path in jobs:
        masks, overlays = [], []
        for page in pages(picture):
            pixels = pixels_of(page, str(picture))
            classes = model.segment(pixels, str(picture))
            masks.append(_as_mask(classes, schema))
            overlays.append(Image.fromarray(overlay(pixels, classes)))
        _write(mask_path, masks)
        _write(overlay_path, overlays)
        print(picture, mask_path, overlay_path, sep="\t", flush=True)


def _pictures(inputs: list[str]) -> Iterator[tuple[Path, Path]]:
    """Each picture, and its name within the folder that was given."""
    for path in map(Path, inputs):
        if not path.is_dir():
            yield path, Path(path.name)
        elif inside := list(filter(is_picture, files_under(path))):
            yield from ((file, file.relative_to(path)) for file in inside)
        else:
            raise DltError(f"{path} holds no pictures")


def _new_folder() -> Path:
    folders = (Path(f"predictions-{number}") for number in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())


def _jobs(pictures: list[tuple[Path, Path]], out: Path) -> list[Job]:
    """`out` is a folder, or for one picture, the name of its mask."""
    jobs, sources = [], dict[Path, Path]()
    for picture, name in pictures:
        suffixes = [".png", ".tif", ".tiff"][sum(1 for _ in pages(picture)) > 1 :]
        if not is_picture(out):
            stem, suffix = out / name.with_suffix(""), suffixes[0]
            mask = Path(f"{stem}-mask{suffix}")
        elif out.suffix.lower() in suffixes:
            stem, suffix, mask = out.with_suffix(""), out.suffix, out
        else:
            raise DltError(f"the mask of {picture} needs a {' or '.join(suffixes)} file, not {out}")
        jobs.append((picture, mask, Path(f"{stem}-overlay{suffix}")))
        for path in jobs[-1][1:]:
            if path.exists():
                raise DltError(f"{path} exists already; remove it or choose another --out")
            if path in sources:
                raise DltError(f"{sources[path]} and {picture} would both be written to {path}")
            sources[path] = picture
    return jobs


def _as_mask(classes: np.ndarray, schema: Schema) -> Image.Image:
    """A picture like the training masks."""
    values = mask_values(schema)
    mask = Image.fromarray(values[classes])
    if schema.palette:
        colours = dict(zip(values.tolist(), schema.palette, strict=True))
        mask.putpalette(bytes.fromhex("".join(colours.get(i, "#000000")[1:] for i in range(256))))
    return mask


def _write(path: Path, slices: list[Image.Image]) -> None:
    kind = FORMATS[path.suffix.lower()]
    path.parent.mkdir(parents=True, exist_ok=True)
    stack: dict = {"save_all": True, "append_images": slices[1:]} if slices[1:] else {}
    slices[0].save(packed := io.BytesIO(), kind, **stack, **PACKING[kind])  # it reads a stack back
    with replacing(path) as file:
        file.write(packed.getbuffer())
