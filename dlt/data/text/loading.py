"""From a user's texts to a data set: read, split, and fit a vocabulary to the training rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from dlt.data import archives
from dlt.data.arrays import checksum
from dlt.data.dataset import Dataset
from dlt.data.formats import files, readers
from dlt.data.formats.source import Request, split_named
from dlt.data.labels import class_indices, find_classes, plain_labels
from dlt.data.schema import Schema, listing
from dlt.data.sequences import Sequences
from dlt.data.split import Split
from dlt.data.splitting import SPLITS, Rows, plan_splits
from dlt.data.text.atis import read_atis
from dlt.data.text.conll import read_conll
from dlt.data.text.corpus import Corpus, Part
from dlt.data.text.folders import read_folders
from dlt.data.text.words import UNKNOWN, UNKNOWN_NAME, Texts, spelling
from dlt.errors import DltError, random_seed, whole_number


def load_texts(
    path: str | PathLike, label: str | None = None, seed: int = 0, *, ignore: Sequence[str] = ()
) -> Dataset:
    """Texts with a label each. The result's `describe()` says how they were read.

    path:   a table, a folder with a table for each split, or a folder or archive of text files
            with a folder for each class.
    label:  a table's label column, by name or by number from 1.
    seed:   for the shuffle of data that has no splits or is sorted by class.
    ignore: a table's columns that are neither the text nor the label.
    """
    path = Path(path).expanduser()
    return _dataset(_read_texts(path, _request(label, ignore, None)), "texts", str(path), seed)


def load_tagged(path: str | PathLike, label: str | None = None, seed: int = 0) -> Dataset:
    """Sentences with a tag for each word.

    path:  a CoNLL file, a folder or archive of them, or one of the tutorial's pickles of ATIS.
    label: the number of the tags' column, from 1.
    seed:  for the shuffle of data that has no splits.
    """
    path = Path(path).expanduser()
    return _dataset(_read_tagged(path, label, None), "tagged", str(path), seed)


def load_test_texts(
    path: str | PathLike, schema: Schema, label: str | None = None, *, ignore: Sequence[str] = ()
) -> Split:
    """As `load_test_split`, for a model of texts or of tagged sentences that has `schema`."""
    path = Path(path).expanduser()
    if schema.medium == "tagged":
        parts = _read_tagged(path, label, schema).parts
    else:
        parts = _read_texts(path, _request(label, ignore, schema)).parts
    last = next(name for name in SPLITS[::-1] if name in parts)
    if "training" in parts and schema.checksum == _checksum(parts["training"][0]):
        rows = _plan(parts, schema, str(path))[0]["test"]
        return _split(parts["training"], rows, schema, f"the rows of {path} held out for test")
    name = f"all of {path}" if last == "training" else f"the {last} split of {path}"
    return _split(parts[last], slice(None), schema, name)


def with_commonest_words(data: Dataset, n_words: int) -> Dataset:
    """`data`, from `load_texts`, with a vocabulary of at most `n_words`. The rest are unknown."""
    n_words = whole_number("the number of words", n_words, least=2)

    def narrowed(split: Split) -> Split:
        x, y = split.arrays
        return Split(Sequences.cut(x.values * (x.values < n_words), x.lengths), y, name=split.name)

    train, valid, test = map(narrowed, (data.train, data.valid, data.test))
    schema = replace(data.schema, vocabulary=data.schema.vocabulary[:n_words])
    return replace(data, train=train, valid=valid, test=test, schema=schema)


def _request(label: str | None, ignore: Sequence[str], schema: Schema | None) -> Request:
    return Request(label, [ignore] if isinstance(ignore, str) else ignore, schema=schema)


def _read_texts(path: Path, request: Request) -> Corpus:
    entries = files.visible(path) if path.is_dir() else []
    tables = [p for p in entries if readers.TABLE_NAME.fullmatch(p.name) and not p.is_dir()]
    splits = [table for table in tables if split_named(table.name)]
    corpus = None
    if not splits and (path.is_dir() or archives.is_archive(path)):
        corpus = read_folders(path)
    if corpus and (request.label or request.ignore):
        raise DltError(f"only a table has columns to choose or ignore, and {path} is not one")
    if not corpus and path.is_dir() and not tables:
        raise DltError(f"{path} holds neither a table nor a folder of text files for each class")
    return corpus or _read_tables(splits or tables or [path], request)


def _read_tables(paths: list[Path], request: Request) -> Corpus:
    """One table, or one for each split. The training table settles what the columns mean."""
    from dlt.data.text.tables import read_labelled  # Arrow is slow to load

    if len(paths) == 1:
        return read_labelled(paths[0], request)
    by_split = {split_named(path.name): path for path in paths}
    if len(by_split) < len(paths) or "training" not in by_split:
        names = listing([str(path) for path in paths], 6)
        raise DltError(f"{paths[0].parent} holds several tables; give one of {names}")
    corpus = read_labelled(by_split.pop("training"), request)
    request = Request(schema=request.schema or Schema(1, **corpus.facts))
    for split, path in by_split.items():
        corpus.parts[str(split)] = read_labelled(path, request).parts["training"]
    return corpus


def _read_tagged(path: Path, label: str | None, schema: Schema | None) -> Corpus:
    is_pickle = not path.is_dir() and {".pkl", ".pickle"} & set(map(str.lower, path.suffixes))
    return read_atis(path) if is_pickle else read_conll(path, label, schema)


def _dataset(corpus: Corpus, medium: str, what: str, seed: int) -> Dataset:
    if "training" not in corpus.parts:
        raise DltError(f"{what} has no training split, only {' and '.join(corpus.parts)}")
    parts = {name: (x, plain_labels(y, len(y), what)) for name, (x, y) in corpus.parts.items()}
    texts, labels = parts["training"]
    classes = find_classes(labels, [y for _, y in parts.values() if y is not labels], what, True)
    known_by = None if "test" in parts else _checksum(texts)
    schema = Schema(1, classes=classes, seed=random_seed(seed), checksum=known_by, medium=medium)
    schema = replace(schema, **corpus.facts)
    rows, note = _plan(parts, schema, what)
    if not schema.vocabulary:
        counts = texts.counts(np.arange(len(texts))[rows["training"]])
        schema = replace(schema, vocabulary=_vocabulary(counts, medium))
    train, valid, test = (
        _split(
            parts["training" if name in rows else name],
            rows.get(name, slice(None)),
            schema,
            f"the {name} split of {what}",
        )
        for name in SPLITS
    )
    return Dataset(train, valid, test, schema, what, (*corpus.notes, note))


def _plan(parts: dict[str, Part], schema: Schema, what: str) -> tuple[dict[str, Rows], str]:
    """Which of the training part's rows make each split that the data does not bring."""
    texts, labels = parts["training"]
    y = None if schema.medium == "tagged" else class_indices(labels, schema.classes, what)
    plan = plan_splits(len(texts), y, parts, schema.seed)
    if any(len(np.arange(len(texts))[rows]) == 0 for rows in plan.rows.values()):
        raise DltError(f"{what} has too few texts to split for validation and test: {len(texts)}")
    return plan.rows, plan.note


def _vocabulary(counts: dict[str, int], medium: str) -> tuple[str, ...]:
    """The unknown word, and then the others from the commonest down."""
    unknown = [UNKNOWN]
    if medium == "tagged":  # where words seen once stand in for those never seen
        spellings = Counter[str]()
        for word, count in counts.items():
            spellings[spelling(word)] += count
        counts = {word: count for word, count in spellings.items() if count > 1}
        unknown += [UNKNOWN_NAME] if any(w[0].isupper() for w in spellings.keys() - counts) else []
    return tuple(dict.fromkeys([*unknown, *sorted(counts, key=lambda w: (-counts[w], w))]))


def _split(part: Part, rows: Rows, schema: Schema, name: str) -> Split:
    texts, labels = part
    x, y = texts.encoded(schema), class_indices(labels, schema.classes, name)
    rows = np.arange(len(x))[rows]
    chosen = Sequences.cut(y, x.lengths).take(rows) if schema.medium == "tagged" else y[rows]
    split = Split(x.take(rows), chosen, name=name)
    split.schema = schema
    return split


def _checksum(texts: Texts) -> str:
    return checksum(" ".join(texts.words), texts.places.values)
