"""Picture files, and folders of them with one subfolder for each class."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageStat

from dlt.data.formats.files import MAX_BYTES, visible
from dlt.data.formats.source import SPLIT_NAMES, Pair, Source
from dlt.data.schema import ImageShape
from dlt.errors import DltError

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp"}
SUFFIXES |= {".pbm", ".pgm", ".ppm"}
MAX_PIXELS = 80_000_000
MAX_SIDE = 64  # a folder's pictures are reduced to fit this


def is_picture(path: Path) -> bool:
    """Whether `path` is named as a picture."""
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def files_under(folder: Path) -> list[Path]:
    """The visible files in `folder` and below it, in order of name."""
    return [file for p in visible(folder) for file in (files_under(p) if p.is_dir() else [p])]


def open_picture(path: Path) -> Image.Image:
    """The picture at `path`, upright, with 8 bits a channel: "L", "RGB" or "RGBA"."""
    with _opened(path) as picture:
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these
            values = np.nan_to_num(np.asarray(picture, "float32"))
            top = 1 if picture.mode == "F" and values.max() <= 1 else 255
            top = 65535 if "16" in picture.mode or values.max() > 255 else top
            return Image.fromarray(np.clip(np.rint(values * (255 / top)), 0, 255).astype("uint8"))
        if picture.has_transparency_data:
            return picture.convert("RGBA")
        return picture.convert("L" if _grey(picture) else "RGB")


def flatten(picture: Image.Image, mode: str, contrasting: bool = False) -> Image.Image:
    """`picture` in `mode`, laid on white; or on black, if `contrasting` and it is all light."""
    if picture.mode == "RGBA":
        opaque = picture.getchannel("A").point(lambda alpha: 255 * (alpha > 127))
        darkest, _ = ImageStat.Stat(picture.convert("L"), opaque).extrema[0]
        light = contrasting and darkest > 200 and opaque.histogram()[255] < opaque.histogram()[0]
        ground = Image.new("RGBA", picture.size, "black" if light else "white")
        picture = Image.alpha_composite(ground, picture)
    return picture.convert(mode)


def read_pictures(paths: list[Path], shape: ImageShape) -> np.ndarray:
    """Bytes of shape (pictures, channels, height, width), each picture resized to `shape`."""
    channels, height, width = shape
    if channels not in (1, 3, 4):
        raise DltError(f"the model takes {channels} channels, which no picture file has")
    if len(paths) * channels * height * width > MAX_BYTES:
        raise DltError(f"{len(paths):,} pictures exceed the limit of {MAX_BYTES // 2**30} GiB")
    pixels = np.empty((len(paths), *shape), "uint8")
    for row, path in zip(pixels, paths, strict=True):
        picture = open_picture(path)
        if channels == 4:
            picture = picture.convert("RGBA")
        else:
            picture = flatten(picture, "L" if channels == 1 else "RGB")
        resized = picture.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3)
        row[:] = np.atleast_3d(np.asarray(resized)).transpose(2, 0, 1)
    return pixels


def read_picture_folder(folder: Path, shape: ImageShape | None = None) -> Source:
    """Pictures in `folder`/class or `folder`/split/class. With no subfolders, there are no labels.

    Without a `shape`, they get the median size, and colour if any of them has it.
    """
    roots, subfolders = {"training": folder}, [p for p in visible(folder) if p.is_dir()]
    named = {SPLIT_NAMES[p.name.lower()]: p for p in subfolders if p.name.lower() in SPLIT_NAMES}
    if "training" in named or (named and len(named) == len(subfolders)):
        roots = named
    listed = {split: _list_pictures(root) for split, root in roots.items()}
    everything = [path for paths, _ in listed.values() for path in paths]
    shape = shape or _typical_shape(everything)
    parts: dict[str, Pair] = {
        split: (read_pictures(paths, shape), labels) for split, (paths, labels) in listed.items()
    }
    note = f"{len(everything):,} pictures, brought to one size"
    if others := sorted(set(files_under(folder)) - set(everything)):
        note += f"; ignoring {len(others):,} other file(s), such as {others[0]}"
    return Source(parts, [note])


def _list_pictures(root: Path) -> tuple[list[Path], np.ndarray | None]:
    classes = [path for path in visible(root) if path.is_dir()]
    paths, names = [], []
    for folder in classes or [root]:
        pictures = [path for path in files_under(folder) if is_picture(path)]
        if not pictures:
            raise DltError(f"{folder} holds no pictures ({', '.join(FORMATS)})")
        paths += pictures
        names += [folder.name] * len(pictures)
    if all(re.fullmatch("0|-?[1-9][0-9]{0,14}", name) for name in names):
        return paths, np.array(names).astype("int64") if classes else None
    return paths, np.array(names, dtype=object) if classes else None


def _typical_shape(paths: list[Path]) -> ImageShape:
    sizes, colour = [], False
    for path in paths:
        with _opened(path) as picture:
            sizes.append(picture.size)
            colour = colour or not _grey(picture)
    size = np.median(sizes, axis=0)
    width, height = (max(1, round(side)) for side in size * min(1, MAX_SIDE / size.max()))
    return 3 if colour else 1, height, width


def _grey(picture: Image.Image) -> bool:
    return Image.getmodebase(picture.mode) == "L"


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = DltError(f"{path} is larger than the limit of {MAX_PIXELS:,} pixels")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about size, checked here, and odd metadata
            with Image.open(path, formats=FORMATS) as picture:
                if picture.width * picture.height > MAX_PIXELS:
                    raise too_large
                yield picture
    except DltError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except FileNotFoundError:
        raise DltError(f"{path} does not exist") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise DltError(f"{path} is damaged or not a picture: {error}") from error
