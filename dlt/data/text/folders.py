"""Text files in a folder for each class, loose or in an archive."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

import numpy as np

from dlt.data import archives
from dlt.data.formats.files import decoded
from dlt.data.formats.source import split_named
from dlt.data.schema import listing
from dlt.data.splitting import SPLITS
from dlt.data.text.corpus import Corpus
from dlt.data.text.words import Texts, words_of

NOT_CLASSES = {"unsup", "unlabelled", "unlabeled"}
NOT_TEXTS = {"thumbs.db", "desktop.ini"}


def read_folders(path: Path) -> Corpus | None:
    """The texts at CLASS/FILE or SPLIT/CLASS/FILE below `path`; None if there are none."""
    files = dict(archives.members(path, is_text))
    depth = _wrappers(list(files))
    found: dict[str, list[tuple[str, PurePosixPath]]] = defaultdict(list)
    for name in sorted(files, key=str):
        top, *below = name.parts[depth:] or [""]
        if (split := split_named(top)) and len(below) > 1:
            found[split].append((below[0], name))
        elif below:
            found[""].append((top, name))
    if found.keys() <= {""}:
        found["training"] = found[""]
    parts = {}
    for split in SPLITS:
        if found[split]:
            labels, names = zip(*found[split], strict=True)
            texts = ((path / n, words_of(decoded(files.pop(n), path / n))) for n in names)
            parts[split] = Texts.of(texts), np.array(labels, object)
    notes = ["text files in a folder for each class"]
    if files:
        notes.append(f"ignoring {listing(sorted(map(str, files)), 3)}, in no class's folder")
    return Corpus(parts, notes) if parts else None


def is_text(name: PurePosixPath) -> bool:
    """Whether the file of that `name` within a data set is one to read."""
    *folders, file = map(str.lower, name.parts)
    return file not in NOT_TEXTS and NOT_CLASSES.isdisjoint(folders)


def _wrappers(names: list[PurePosixPath]) -> int:
    """How many folders only wrap the splits or the classes, as an archive's own folder does."""
    depth = 0
    while True:
        folders = {name.parts[depth] for name in names if len(name.parts) > depth + 1}
        has_folders = any(len(name.parts) > depth + 2 for name in names)
        if len(folders) != 1 or not has_folders:
            return depth
        depth += 1
