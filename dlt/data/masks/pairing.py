"""Tells pictures from masks by their names, and finds each picture's mask."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import PurePath

from dlt.data.formats.source import split_named, words
from dlt.errors import DltError

MASK_WORDS = {"mask", "label", "lbl", "annotation", "annot", "ann", "anno", "target", "trimap"}
MASK_WORDS |= {"seg", "segmentation", "gt", "ground", "truth", "groundtruth", "manual", "class"}
PICTURE_WORDS = {"image", "img", "picture", "photo", "volume", "raw", "input"}

Name = PurePath  # of a file, within the folder or the archive that the user gave
Key = tuple[str, ...]  # the words and numbers that a picture shares with its mask


def divide(names: Sequence[Name]) -> tuple[list[Name], list[Name]]:
    """The pictures and the masks. Their folders' names decide if they can, or else their own."""
    for part in (lambda name: str(name.parent), lambda name: name.stem):
        found = {name: _singular(words(part(name))) & MASK_WORDS for name in names}
        everywhere = set.intersection(*found.values())  # and so no sign of anything
        if masks := {name for name in names if found[name] - everywhere}:
            return [name for name in names if name not in masks], sorted(masks)
    return list(names), []


def pair(
    pictures: Sequence[Name], masks: Sequence[Name], what: str
) -> dict[str, list[tuple[Name, Name]]]:
    """For each split that has masks, its pictures with their masks, sorted by number.

    Pictures are left out only where a whole folder of them has no masks.
    """
    splits = {}
    for split in dict.fromkeys(map(_split_of, masks)):
        sides = [[name for name in side if _split_of(name) == split] for side in (pictures, masks)]
        ways = [[keys(side) for side in sides] for keys in KEYS]
        picture_keys, mask_keys = max(ways, key=lambda way: len(_once(way[0]) & _once(way[1])))
        mask_of = _index(sides[1], mask_keys, what)
        wanted = [(n, key) for n, key in zip(sides[0], picture_keys, strict=True) if key in mask_of]
        picture_of = _index([name for name, _ in wanted], [key for _, key in wanted], what)
        for key in sorted(mask_of.keys() - picture_of.keys()):
            raise DltError(f"the mask {mask_of[key]} in {what} has no picture")
        folders = {name.parent for name in picture_of.values()}
        for name in sorted(set(sides[0]) - set(picture_of.values()), key=by_number):
            if name.parent in folders:
                raise DltError(
                    f"the picture {name} in {what} has no mask; "
                    "give it one, blank if it shows nothing, or move it to another folder"
                )
        pairs = [(picture_of[key], mask) for key, mask in mask_of.items()]
        splits[split] = sorted(pairs, key=lambda both: by_number(both[0]))
    return splits


def by_number(name: Name) -> Key:
    """A key under which 2.png comes before 10.png."""
    return _tokens(str(name))


def is_series(names: Sequence[Name]) -> bool:
    """Whether the names differ in nothing but their numbers, as those of slices and frames do."""
    return len({tuple(words(str(name.with_suffix("")))) for name in names}) == 1


def _split_of(name: Name) -> str:
    parts = [*reversed(name.parent.parts), name.stem]
    return next(filter(None, map(split_named, parts)), "training")


def _singular(found: Sequence[str]) -> set[str]:
    return {*found, *(word.removesuffix("s") for word in found)}


def _tokens(text: str) -> Key:
    """Its words, and its numbers with the zeros in front that make them all one length."""
    pieces = re.split(r"(\d+)", text)
    return tuple(t for p in pieces for t in ([p.zfill(20)] if p.isdecimal() else words(p)))


def _telling(text: str) -> Key:
    return tuple(t for t in _tokens(text) if not _singular([t]) & (MASK_WORDS | PICTURE_WORDS))


def _stems(names: list[Name]) -> list[Key]:
    return [_telling(name.stem) for name in names]


def _paths(names: list[Name]) -> list[Key]:
    return [_telling(str(name.with_suffix(""))) for name in names]


def _middles(names: list[Name]) -> list[Key]:
    """The paths, less whatever they all begin and end with."""
    keys = _paths(names)
    for _ in ("beginning", "end"):
        shared = len(list(takewhile(lambda t: len(set(t)) == 1, zip(*keys, strict=False))))
        keys = [key[shared:][::-1] for key in keys]
    return keys


KEYS: list[Callable[[list[Name]], list[Key]]] = [_stems, _paths, _middles]


def _once(keys: list[Key]) -> set[Key]:
    return {key for key, count in Counter(keys).items() if count == 1}


def _index(names: list[Name], keys: list[Key], what: str) -> dict[Key, Name]:
    index: dict[Key, Name] = {}
    for name, key in zip(names, keys, strict=True):
        if index.setdefault(key, name) != name:
            raise DltError(f"{index[key]} and {name} in {what} are named alike; keep one")
    return index
