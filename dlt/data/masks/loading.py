"""From pictures and their masks to a data set. Whole pictures are held out, never parts."""

import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np

from dlt.data.archives import is_archive, members
from dlt.data.arrays import checksum
from dlt.data.dataset import Dataset
from dlt.data.formats.files import reading
from dlt.data.formats.pictures import SUFFIXES, is_picture
from dlt.data.masks import pairing
from dlt.data.masks.classes import Mask, class_indices, find_classes, mark_blurred, read_mask
from dlt.data.masks.pictures import fit_scaling, pages, pixels_of
from dlt.data.masks.tiles import Example, Tiles, tile_sides
from dlt.data.schema import Schema, listing
from dlt.data.splitting import HELD_OUT, SPLITS
from dlt.errors import DltError, random_seed

MOST_IN_ALL = 2**29  # pixels


class Slice(NamedTuple):
    """A picture and its mask, before the classes are known."""

    file: PurePath
    name: str
    pixels: np.ndarray
    mask: Mask


Parts = dict[str, list[Slice]]  # by split


def load_masks(
    path: str | PathLike,
    label: str | PathLike | None = None,
    seed: int = 0,
    chunk_rows: int | None = None,
) -> Dataset:
    """Read and split pictures and their masks. The result's `describe()` says how.

    path:       a folder or an archive that holds both; or with `label`, only the pictures.
    label:      the masks: a folder, an archive or a TIFF stack.
    seed:       for holding pictures out, unless they are a numbered series.
    chunk_rows: pass the data through the shared variables so many tiles at a time.
    """
    given, notes = _read(path, label)
    parts = _held_out(given, random_seed(seed))
    if not parts["training"]:
        raise DltError(
            f"{path} has too few training pictures, {len(given['training'])}, to hold some out "
            "for validation and test; add more, or cut a large one into several"
        )
    pictures = [item.pixels for item in parts["training"]]
    shape = max(map(len, pictures)), *tile_sides(pictures)
    classes, palette = find_classes([s.mask for part in parts.values() for s in part], str(path))
    schema = Schema(
        math.prod(shape), fit_scaling(pictures), classes, shape,
        seed=seed, checksum=_checksum(given), medium="masks", palette=palette,
    )  # fmt: skip
    notes += [f"{split}: {_summary(parts[split])}" for split in SPLITS]
    if any(item.pixels.shape[1:] != shape[1:] for part in parts.values() for item in part):
        notes.append("rows are tiles of one size, cut from the pictures; scores count them whole")
    train, valid, test = (
        _tiles(parts[split], schema, chunk_rows, f"the {split} split of {path}") for split in SPLITS
    )
    return Dataset(train, valid, test, schema, str(path), tuple(notes))


def load_test_masks(
    path: str | PathLike,
    schema: Schema,
    label: str | PathLike | None = None,
    chunk_rows: int | None = None,
) -> Tiles:
    """The pictures and masks at `path` on which to score a model that has `schema`.

    They are the data's test split, or if it has none, all of it. From the very data that the
    model was trained on, they are those that were held out then.
    """
    parts, _ = _read(path, label)
    if schema.checksum == _checksum(parts):
        parts = _held_out(parts, schema.seed)
    split = next(split for split in reversed(SPLITS) if split in parts)
    name = f"all of {path}" if split == "training" else f"the {split} split of {path}"
    return _tiles(parts[split], schema, chunk_rows, name)


def _read(path: str | PathLike, label: str | PathLike | None) -> tuple[Parts, list[str]]:
    """The splits that the data brings, and a note on what was left out."""
    files = mask_files = _picture_files(path)
    if label is None:
        pictures, masks = pairing.divide(list(files))
    else:
        mask_files = _picture_files(label)
        places = {place.resolve() for place, _ in mask_files.values()}
        pictures = [name for name in files if files[name][0].resolve() not in places]
        masks = list(mask_files)
    if not masks:
        raise DltError(
            f"{path} holds no masks; give the folder above both images/ and masks/, "
            "name the masks like 1_mask.png, or say where they are with --label PATH"
        )
    splits = pairing.pair(pictures, masks, str(path) if label is None else f"{path} and {label}")
    parts: Parts = {split: [] for split in splits}
    n_pixels = 0
    for split, pairs in splits.items():
        for picture, mask in pairs:
            for item in _slices(picture, *files[picture], *mask_files[mask]):
                if (n_pixels := n_pixels + item.mask.index.size) > MOST_IN_ALL:
                    raise DltError(f"{path} holds more than the limit of {MOST_IN_ALL:,} pixels")
                parts[split].append(item)
    mark_blurred([item.mask for part in parts.values() for item in part])
    unused = sorted(set(pictures) - {name for pairs in splits.values() for name, _ in pairs})
    notes = [f"ignoring {len(unused):,} file(s) without masks, such as {n}" for n in unused[:1]]
    return {"training": parts.popitem()[1]} if len(parts) == 1 else parts, notes


def _picture_files(path: str | PathLike) -> dict[PurePath, tuple[Path, bytes]]:
    """The place and the contents of each picture file, by its name within `path`."""
    path = Path(path).expanduser()
    with reading(path):
        path.stat()
        if is_picture(path):  # a name that says nothing, so that any two stacks make a pair
            return {PurePath("stack"): (path, path.read_bytes())}
    inside = path.is_dir() or is_archive(path)
    found = members(path, lambda name: name.suffix.lower() in SUFFIXES) if inside else []
    if not (files := {PurePath(name): (path / name, contents) for name, contents in found}):
        raise DltError(f"{path} is no folder, archive or TIFF stack of pictures")
    return files


def _slices(
    file: PurePath, path: Path, contents: bytes, mask_path: Path, mask_contents: bytes
) -> list[Slice]:
    pictures = [pixels_of(page, str(path)) for page in pages(path, contents)]
    masks = [read_mask(page, str(mask_path)) for page in pages(mask_path, mask_contents)]
    if len(pictures) != len(masks):
        raise DltError(f"{path} has {len(pictures)} slice(s), but {mask_path} has {len(masks)}")
    slices = []
    for number, (pixels, mask) in enumerate(zip(pictures, masks, strict=True), start=1):
        if pixels.shape[1:] != mask.index.shape:
            sizes = ("{1}×{0}".format(*a.shape[-2:]) for a in (mask.index, pixels))
            raise DltError(
                f"the mask {mask_path} has {next(sizes)} pixels, "
                f"but its picture {path} has {next(sizes)}"
            )
        name = f"{path.name}:{number}" if len(pictures) > 1 else path.name
        slices.append(Slice(file, name, pixels, mask))
    return slices


def _held_out(given: Parts, seed: int) -> Parts:
    """All three splits. Each that is missing takes a sixth of the training pictures."""
    rest = list(given.get("training", []))
    # Neighbouring slices look alike, so a series is held out in blocks, from its end.
    if not pairing.is_series([item.file for item in rest]):
        rest = [rest[i] for i in np.random.RandomState(seed).permutation(len(rest))]
    parts, count = dict(given), max(1, round(len(rest) / HELD_OUT))
    for split in ("test", "validation"):
        if split not in given:
            parts[split], rest = rest[-count:], rest[:-count]
    return parts | {"training": rest}


def _tiles(slices: Sequence[Slice], schema: Schema, chunk_rows: int | None, name: str) -> Tiles:
    examples = [Example(s.name, s.pixels, class_indices(s.mask, schema)) for s in slices]
    return Tiles(examples, schema, chunk_rows, name)


def _summary(slices: Sequence[Slice]) -> str:
    return listing([item.name for item in slices], most=5)


def _checksum(parts: Parts) -> str:
    return checksum(*(item.pixels for item in parts.get("training", [])))
