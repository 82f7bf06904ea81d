"""`dlt predict` for a model that labels texts."""

import argparse
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from dlt.cli.predict.sentences import is_sentence, numbered_lines, report, text_files
from dlt.data.formats.readers import TABLE_NAME
from dlt.data.formats.source import Request
from dlt.data.text.words import Texts, words_of
from dlt.model import ClassificationModel

Input = tuple[str, list[int], Texts]  # its name, the row of each text if it has rows


def run(model: ClassificationModel, args: argparse.Namespace) -> None:
    """Read and check every input, and only then give the label of each text."""
    assert model.schema
    schema, classes = model.schema, model.classes.tolist()
    request = Request(args.label, args.ignore, schema=schema)
    inputs = [found for argument in args.inputs for found in _read(argument, request, args.lines)]
    places = [(name, row) for name, rows, _ in inputs for row in rows or [0]]
    p = model.predict_proba([row for _, _, texts in inputs for row in texts.encoded(schema)])
    results = list(zip(places, p.argmax(axis=1).tolist(), p.tolist(), strict=True))
    lines = (
        f"{name}{f':{row}' if row else ''}\t{classes[k]}\t{ps[k]:.4f}\n"
        for (name, row), k, ps in results
    )
    titles = ["input", "row", "label", "probability", *(f"p({c})" for c in classes)]
    table = ([name, row or 1, classes[k], ps[k], *ps] for (name, row), k, ps in results)
    report(args, lines, chain([titles], table), [classes, {name for name, _ in places}])


def _read(argument: str, request: Request, by_line: bool) -> Iterator[Input]:
    path = Path(argument)
    if is_sentence(argument):
        yield " ".join(argument.split()), [], Texts.of([(repr(argument), words_of(argument))])
    elif TABLE_NAME.fullmatch(path.name) and not (by_line or path.is_dir()):
        from dlt.data.text.tables import read_unlabelled  # Arrow is slow to load

        texts = read_unlabelled(path, request)
        yield argument, list(range(1, len(texts) + 1)), texts
    else:
        for file, text in text_files(path):
            lines = dict(numbered_lines(text)) if by_line else {}
            found = ((f"{file}, line {n}", words_of(line)) for n, line in lines.items())
            yield str(file), list(lines), Texts.of(found if lines else [(file, words_of(text))])
