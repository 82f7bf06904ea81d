"""`dlt predict` for a model that tags each word."""

import argparse
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from dlt.cli.predict.sentences import is_sentence, numbered_lines, report, text_files
from dlt.data.schema import Schema
from dlt.data.text import conll
from dlt.data.text.words import Texts
from dlt.model import ClassificationModel

Sentence = tuple[str, int, list[str]]  # its input, its number there, and its words


def run(model: ClassificationModel, args: argparse.Namespace) -> None:
    """Read and check every input, and only then tag. What is printed is a CoNLL file."""
    assert model.schema
    schema, tags = model.schema, model.classes.tolist()
    sentences = [found for argument in args.inputs for found in _read(argument, schema, args.lines)]
    texts = Texts.of((name, words) for name, _, words in sentences)
    results = [
        (name, number, list(zip(words, p.argmax(1).tolist(), p.max(1).tolist(), strict=True)))
        for (name, number, words), p in zip(
            sentences, model.predict_proba(texts.encoded(schema)), strict=True
        )
    ]
    lines = ("".join(f"{w}\t{tags[k]}\n" for w, k, _ in words) + "\n" for _, _, words in results)
    titles = ["input", "sentence", "word", "tag", "probability"]
    table = ([name, n, w, tags[k], p] for name, n, words in results for w, k, p in words)
    report(args, lines, chain([titles], table), [tags, sentences])


def _read(argument: str, schema: Schema, by_line: bool) -> Iterator[Sentence]:
    if is_sentence(argument):
        yield " ".join(argument.split()) or repr(argument), 1, argument.split()
        return
    for file, text in text_files(Path(argument)):
        sentences = [line.split() for _, line in numbered_lines(text)] or [[]]
        if not by_line and _is_conll(file, text, sentences, schema):
            found = conll.sentences(text, file)
            word, _ = conll.choose_columns(found, None, schema)
            sentences = [[line.cells[word] for line in lines] for lines in found]
        yield from ((str(file), n, words) for n, words in enumerate(sentences, start=1))


def _is_conll(file: Path, text: str, lines: list[list[str]], schema: Schema) -> bool:
    """Whether it has a line for each word, as its name, its tags or its lone words show."""
    tags = set(schema.class_names)
    tagged = sum(not tags.isdisjoint(cells) for cells in lines if len(cells) > 1)
    in_columns = 2 * sum(len(cells) == len(lines[-1]) for cells in lines) > len(lines)
    lone_words = all(len(cells) == 1 for cells in lines) and re.search(r"\n\s*\n", text)
    named = re.search(r"(?i)\.(conllu?|iob2?|bio)\b", file.name)
    return bool(named or lone_words or (in_columns and 2 * tagged > len(lines)))
