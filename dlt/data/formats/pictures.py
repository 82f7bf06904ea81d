"""Picture files, and folders of them with one subfolder for each class."""

import io
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageStat

from dlt.data.formats.files import MAX_BYTES, files_under, visible
from dlt.data.formats.source import Pair, Source, split_named
from dlt.data.schema import ImageShape, Schema, listing
from dlt.errors import DltError

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp"}
SUFFIXES |= {".pbm", ".pgm", ".ppm"}
MODES = {1: "L", 3: "RGB", 4: "RGBA"}
MAX_PIXELS = 80_000_000
MAX_SIDE = 64  # a folder's pictures are reduced to fit this


def is_picture(path: Path) -> bool:
    """Whether `path` is named as a picture."""
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def open_picture(path: Path) -> Image.Image:
    """The picture at `path`, upright: "L", "RGB", "RGBA", or "I" for 16 bits, or "F"."""
    with opened(path) as picture:
        depth = _depth(picture)
        ImageOps.exif_transpose(picture, in_place=True)
        if depth != "uint8":
            values = np.asarray(picture).astype("int32" if depth == "uint16" else depth)
            if not np.isfinite(values).all():
                raise DltError(f"{path} has pixels that are not finite")
            return Image.fromarray(values)
        if picture.has_transparency_data:
            return picture.convert("RGBA")
        return picture.convert("L" if _grey(picture) else "RGB")


def flatten(picture: Image.Image, mode: str, contrasting: bool = False) -> Image.Image:
    """`picture` in `mode`, laid on white; or on black, if `contrasting` and it is all light."""
    if picture.mode == "RGBA" != mode:
        opaque = picture.getchannel("A").point(lambda alpha: 255 * (alpha > 127))
        darkest, _ = ImageStat.Stat(picture.convert("L"), opaque).extrema[0]
        light = contrasting and darkest > 200 and opaque.histogram()[255] < opaque.histogram()[0]
        ground = Image.new("RGBA", picture.size, "black" if light else "white")
        picture = Image.alpha_composite(ground, picture)
    return picture.convert(mode)


def read_picture(path: Path, shape: ImageShape, deep: bool) -> np.ndarray:
    """The picture resized to `shape`. Whole pixels come in 16 bits if `deep`, else in 8."""
    channels, height, width = shape
    if channels not in MODES:
        raise DltError(f"the model takes {channels} channels, which no picture file has")
    picture = open_picture(path)
    mode = picture.mode
    picture = picture.convert("F") if mode in ("I", "F") else flatten(picture, MODES[channels])
    resized = picture.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3)
    pixels = np.broadcast_to(np.atleast_3d(np.asarray(resized)).transpose(2, 0, 1), shape)
    if mode not in ("I", "F"):
        return pixels * np.uint16(257) if deep else pixels
    pixels = np.clip(pixels, *picture.getextrema())  # resizing overshoots at edges
    if mode == "F":
        return pixels
    return np.rint(pixels).astype("uint16") if deep else np.rint(pixels / 257).astype("uint8")


def read_picture_folder(folder: Path, schema: Schema | None) -> Source:
    """Pictures in `folder`/class or `folder`/split/class. With no subfolders, there are no labels.

    Without a `schema`, they get the median size, and colour or 16 bits if any of them has it.
    """
    listed = {split: _list_pictures(root) for split, root in _split_folders(folder).items()}
    everything = [path for paths, _ in listed.values() for path in paths]
    shape, depth = _survey(everything)
    if schema:
        if not schema.image_shape:
            raise DltError(f"{folder} holds pictures, but the model was not trained on pictures")
        shape = schema.image_shape
        if depth != "float32":
            depth = "uint16" if schema.scaling.depth == 16 else "uint8"
    if len(everything) * math.prod(shape) * np.dtype(depth).itemsize > MAX_BYTES:
        raise DltError(f"{len(everything):,} pictures exceed the limit of {MAX_BYTES >> 30} GiB")
    parts: dict[str, Pair] = {}
    for split, (paths, labels) in listed.items():
        parts[split] = (pixels := np.empty((len(paths), *shape), depth)), labels
        for row, path in zip(pixels, paths, strict=True):
            row[:] = read_picture(path, shape, deep=depth == "uint16")
    note = f"{len(everything):,} pictures, brought to one size"
    if others := sorted(set(files_under(folder)) - set(everything)):
        note += f"; ignoring {len(others):,} other file(s), such as {others[0]}"
    return Source(parts, [note], "pictures")


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in visible(folder) if path.is_dir()]


def _split_folders(folder: Path) -> dict[str, Path]:
    """The folder of each split. A lone "train" among "bus" and "tram" is a class."""
    subfolders = _subfolders(folder)
    named = {path: split for path in subfolders if (split := split_named(path.name))}
    splits = {split: path for path, split in named.items()}
    if len(splits) > 1 or len(named) == len(subfolders) > 0 or any(map(_subfolders, named)):
        if len(splits) < len(named):
            names = listing([path.name for path in named])
            raise DltError(f"{folder} has two folders for one split among {names}; keep one")
        return splits
    inner = {tuple(p.name for p in _subfolders(path)) for path in subfolders}
    if len(inner) == 1 and len(same := [*inner][0]) > 1 and not any(map(split_named, same)):
        raise DltError(
            f"each folder in {folder} holds the same folders, {listing(same, 3)}, so it may be a "
            f"split and not a class; give one, such as {subfolders[0]}, or name them train and test"
        )
    return {"training": folder}


def _list_pictures(root: Path) -> tuple[list[Path], np.ndarray | None]:
    classes = _subfolders(root)
    if len(classes) == 1 and _subfolders(classes[0]):  # as archives unpack: train/train/class
        return _list_pictures(classes[0])
    paths, names = [], []
    for folder in classes or [root]:
        pictures = [path for path in files_under(folder) if is_picture(path)]
        if not pictures:
            raise DltError(f"{folder} holds no pictures ({', '.join(FORMATS)})")
        paths += pictures
        names += [folder.name] * len(pictures)
    numerals = all(re.fullmatch("0|-?[1-9][0-9]{0,14}", name) for name in names)
    return paths, np.array(names, object).astype(int if numerals else object) if classes else None


def _survey(paths: list[Path]) -> tuple[ImageShape, str]:
    """The shape and the type that suit all of the pictures."""
    sizes, colour, depths = [], False, {}
    for path in paths:
        with opened(path) as picture:
            # Pillow turns a TIFF itself, and would decode a whole PNG to look for a late tag.
            tag = Image.Image.getexif(picture).get(ExifTags.Base.Orientation)
            on_its_side = tag in (5, 6, 7, 8) and picture.format != "TIFF"
            sizes.append(picture.size[::-1] if on_its_side else picture.size)
            colour, depths[_depth(picture)] = colour or not _grey(picture), path
    if "float32" in depths and len(depths) > 1:
        whole = depths.get("uint8", depths.get("uint16"))
        raise DltError(f"{depths['float32']} holds floats and {whole} does not; save them alike")
    size = np.median(sizes, axis=0)
    width, height = (max(1, round(side)) for side in size * min(1, MAX_SIDE / size.max()))
    return (3 if colour else 1, height, width), min(depths)  # "uint16" sorts before "uint8"


def _depth(picture: Image.Image) -> str:
    if picture.mode == "F" or (picture.mode == "I" and picture.format == "TIFF"):
        return "float32"
    return "uint16" if picture.mode.startswith("I") else "uint8"


def _grey(picture: Image.Image) -> bool:
    return Image.getmodebase(picture.mode) == "L"


@contextmanager
def opened(path: Path, contents: bytes | None = None) -> Iterator[Image.Image]:
    """The file at `path`, or its `contents` if they have been read. Errors name it."""
    file = path if contents is None else io.BytesIO(contents)
    too_large = DltError(f"{path} is larger than the limit of {MAX_PIXELS:,} pixels")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about size, checked here, and odd metadata
            with Image.open(file, formats=FORMATS) as picture:
                if picture.width * picture.height > MAX_PIXELS:
                    raise too_large
                yield picture
    except DltError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except FileNotFoundError:
        raise DltError(f"{path} does not exist") from None
    except Image.UnidentifiedImageError:
        raise DltError(f"{path} is damaged or not a picture") from None
    except (OSError, SyntaxError, ValueError, EOFError, TypeError) as error:
        raise DltError(f"{path} is damaged or not a picture: {error}") from error
