"""CoNLL files: a line for each word, with its tag in a column, and a blank one after a sentence."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from dlt.data import archives
from dlt.data.formats.files import decoded, read_bytes
from dlt.data.formats.source import split_named
from dlt.data.schema import Schema, listing
from dlt.data.splitting import SPLITS
from dlt.data.text.corpus import Corpus, columns_in, layout
from dlt.data.text.words import Texts
from dlt.errors import DltError
from dlt.metrics import mark_chunks

CONLL_U_WIDTH, CONLL_U_TAG = 10, 3
# The shared tasks' own names, and those such as engtrain.bio in which a split is no whole word.
SPLIT_ENDINGS = {"testa": "validation", "testb": "test", "train": "training", "test": "test"}
NOT_DATA = re.compile(r"(?i)readme|licen[cs]e|metadata|.*\.(md|json|py|pdf)$")


class Line(NamedTuple):
    where: str
    cells: list[str]


def read_conll(path: Path, label: str | None, schema: Schema | None) -> Corpus:
    """The file at `path`, or the files in that folder or archive, by the splits that they name."""
    files = {PurePosixPath(): b""}
    if path.is_dir() or archives.is_archive(path):
        files = dict(archives.members(path, lambda name: not NOT_DATA.match(name.name)))
    splits = {name: _split_of(name) for name in sorted(files, key=str)}
    if "training" not in splits.values():
        splits = {name: split or "training" for name, split in splits.items()}
    found: dict[str, list[list[Line]]] = defaultdict(list)
    for name, split in splits.items():
        if split:
            contents = files[name] if name.parts else read_bytes(path)
            found[split] += sentences(decoded(contents, path / name), path / name)
    if not found:
        raise DltError(f"{path} holds no CoNLL files")

    parts, columns = {}, None
    for split in sorted(found, key=SPLITS.index):
        lines = [line for sentence in found[split] for line in sentence]
        width = _width(lines)
        if width < 2:
            raise DltError(f"{lines[0].where} has no tag; a space or a tab parts it from its word")
        if columns is None or len(columns) != width:
            columns = layout(width, *choose_columns(found[split], label, schema))
        word, tag = columns_in(columns)
        texts = Texts.of((s[0].where, [line.cells[word] for line in s]) for s in found[split])
        parts[split] = texts, _tags(lines, tag)
    notes = [f"CoNLL's format, with the word in column {word + 1} and the tag in column {tag + 1}"]
    if unused := [str(name) for name, split in splits.items() if not split]:
        notes.append(f"ignoring {listing(unused, 3)}, which name no split")
    return Corpus(parts, notes, {"layout": columns})


def sentences(text: str, path: Path) -> list[list[Line]]:
    """The lines of each sentence in `text`, less comments and the marks between documents."""
    found = []
    for _, group in groupby(_lines(text, path), lambda line: not line.cells):
        if lines := [line for line in group if line.cells]:
            width = len(lines[-1].cells)
            while lines and _is_comment(lines[0].cells, width):
                del lines[0]
            if width == CONLL_U_WIDTH:  # where 1-2 and 1.1 are not words of the sentence
                lines = [line for line in lines if not re.fullmatch(r"\d+[-.]\d+", line.cells[0])]
            found += [lines] if lines else []
    if not found:
        raise DltError(f"{path} holds no sentences")
    _width([line for sentence in found for line in sentence])
    return found


def choose_columns(
    sample: list[list[Line]], label: str | None, schema: Schema | None
) -> tuple[int, int]:
    """The columns of the word and the tag. As a rule they are the first and the last."""
    columns = list(zip(*(line.cells for lines in sample[:100] for line in lines), strict=True))
    counting = [str(i) for lines in sample[:100] for i in range(1, len(lines) + 1)]
    word, tag = 0, len(columns) - 1
    if len(columns) > 2 and list(columns[0]) == counting:
        word, tag = 1, CONLL_U_TAG if len(columns) == CONLL_U_WIDTH else tag
    elif mark_chunks(columns[0]) and not mark_chunks(columns[-1]):
        word, tag = tag, word
    if schema and len(schema.layout) == len(columns) and columns_in(schema.layout)[0] == word:
        tag = columns_in(schema.layout)[1]
    if label is not None:
        tag = int(label) - 1 if str(label).isdecimal() else -1
        if not 0 <= tag < len(columns) or tag == word:
            raise DltError(
                f"--label is the number of the tags' column, not {label!r}; {sample[0][0].where} "
                f"has {len(columns)} columns, and its word in column {word + 1}"
            )
    return word, tag


def _lines(text: str, path: Path) -> Iterator[Line]:
    # Only these end a line and part its cells: other white space may be a word of its own.
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        line = "" if line.startswith("-DOCSTART-") else line.strip(" \t\x1a")
        cells = re.split(r" *\t[ \t]*" if "\t" in line else " +", line) if line else []
        yield Line(f"{path}, line {number}", cells)


def _is_comment(cells: list[str], width: int) -> bool:
    """A # before a sentence's first word, unless it is that word, with its tag."""
    has_a_tag = len(cells) == width and not any("=" in cell for cell in cells)
    return cells[0].startswith("#") and not has_a_tag


def _width(lines: list[Line]) -> int:
    ((width, _),) = Counter(len(line.cells) for line in lines).most_common(1)
    for where, cells in (line for line in lines if len(line.cells) != width):
        raise DltError(
            f"{where} has {len(cells)} column(s), where others have {width}: {' '.join(cells):.60}"
        )
    return width


def _tags(lines: list[Line], column: int) -> np.ndarray:
    """The tags. One slip among those of chunks would leave no chunks to score, so it is refused."""
    tags = [line.cells[column] for line in lines]
    odd = {tag: n for tag, n in Counter(tags).items() if not mark_chunks([tag])}
    if 0 < sum(odd.values()) <= max(1, len(tags) // 20):
        where, cells = next(line for line in lines if line.cells[column] in odd)
        raise DltError(f"{where} has the tag {cells[column]!r}, where others are O, B-... or I-...")
    return np.array(tags, object)


def _split_of(name: PurePosixPath) -> str | None:
    """The split that the file names, or else the nearest of its folders."""
    for part in map(str.lower, name.parts[::-1]):
        endings = (split for end, split in SPLIT_ENDINGS.items() if re.search(rf"{end}\b", part))
        if split := split_named(part) or next(endings, None):
            return split
    return None
