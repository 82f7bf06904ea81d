"""Tables that have a column of texts, and one of labels."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dlt.data.formats import label_column
from dlt.data.formats.matching import chosen_columns
from dlt.data.formats.readers import read_table
from dlt.data.formats.source import Request
from dlt.data.formats.tables import Table
from dlt.data.schema import Schema, column_key, listing
from dlt.data.text.corpus import Corpus, columns_in, layout
from dlt.data.text.words import Texts, words_of
from dlt.errors import DltError

TEXT_NAMES = {"text", "texts", "sentence", "review", "message", "comment", "tweet", "document"}
LABEL_NAMES = {*label_column.NAMES, "sentiment", "category", "polarity"}


def read_labelled(path: Path, request: Request) -> Corpus:
    """The texts and labels in the table at `path`, as one part."""
    table = _read(path, request.schema)
    text = _text_column(table, request)
    label = _label_column(table, text, request)
    y, kept = label_column.read(table, [label], None, known=request.schema is not None)
    notes = [table.note, f"the text is {table.title(text)}, and the label {table.title(label)}"]
    if len(y) < len(table):
        notes.append(f"leaving out {len(table) - len(y):,} row(s) without a label")
    facts: dict = {"layout": layout(len(table.columns), text, label)}
    if table.names:
        facts |= {"columns": (table.names[text],), "label_columns": (table.names[label],)}
    texts = Texts.of(_texts(table, text, np.arange(len(table))[kept]))
    return Corpus({"training": (texts, y)}, notes, facts)


def read_unlabelled(path: Path, request: Request) -> Texts:
    """The text in each row of the table at `path`."""
    table = _read(path, request.schema)
    return Texts.of(_texts(table, _text_column(table, request), np.arange(len(table))))


def _read(path: Path, schema: Schema | None) -> Table:
    """Among prose a header is hard to tell, so one that names the texts' column settles it."""
    table = read_table(path, None, prose=True)
    known = TEXT_NAMES.union(map(column_key, (schema and schema.columns) or ()))
    first = table.names or [str(column[0].as_py()) for column in table.columns if len(column)]
    is_header = any(  # unlike a class that is called "review", a name does not come again
        column_key(name) in known and name not in column[1:100].to_pylist()
        for name, column in zip(first, table.columns, strict=False)
    )
    if is_header and not table.names:
        columns = [column[1:] for column in table.columns]
        return Table(table.what, first, columns, lambda row: table.line(row + 1))
    if not is_header and table.names and len(first) == 1 and table.dialect:
        cells = pa.chunked_array([first, *table.columns[0].chunks])
        return Table(table.what, None, [cells], lambda row: row + 1)
    return table


class _Cell:
    """Where a text stands. Finding its line is slow, so that waits for a message."""

    def __init__(self, table: Table, row: int, column: int) -> None:
        self._table, self._row, self._column = table, row, column

    def __str__(self) -> str:
        table = self._table
        return f"{table.what}, row {table.line(self._row)}, {table.title(self._column)}"


def _texts(table: Table, column: int, rows: np.ndarray) -> Iterator[tuple[_Cell, list[str]]]:
    cells = table.columns[column].cast(pa.string()).to_pylist()
    return ((_Cell(table, row, column), words_of(cells[row] or "")) for row in rows.tolist())


def _text_column(table: Table, request: Request) -> int:
    """The one that the model learnt from; else the one so named; else that with most words."""
    taken = label_column.named(table, request.label) if request.label else []
    taken = taken or _named(table, list(range(len(table.columns))), LABEL_NAMES)
    if not (free := _free(table, request, taken)):
        raise DltError(f"{table.what} has no column left for the texts")
    saved = request.schema.columns if request.schema else None

    def wordiness(column: int) -> tuple[int, int]:
        # Each cell counts once, so that a label of several words counts for little.
        distinct = pc.unique(table.columns[column][:1000].cast(pa.string()))
        words, letters = (
            pc.sum(pc.count_substring_regex(distinct, kind)).as_py() or 0
            for kind in (r"\pL\S* ", r"\pL")
        )
        return words, letters

    named = _named(table, free, saved) or _named(table, free, TEXT_NAMES)
    if saved and table.names and not named and len(table.columns) > 1:
        raise DltError(f"{table.what} has no column {saved[0]!r}; it has {listing(table.names)}")
    text = max(named or free, key=wordiness)
    if not (named or any(wordiness(text))):
        raise DltError(f"{table.what} has no column of texts")
    return text


def _label_column(table: Table, text: int, request: Request) -> int:
    """The one that is asked for or that the model learnt; else the only one that could be."""
    free = _free(table, request, [text])
    saved = request.schema.label_columns if request.schema else None
    options = _named(table, free, saved) or _named(table, free, LABEL_NAMES) or free
    if request.label:
        options = label_column.named(table, request.label)
    elif len(options) > 1:
        most = min(label_column.MAX_GUESSED_CLASSES, max(2, len(table) // 2))
        options = [column for column in options if 2 <= len(table.texts(column)[0]) <= most]
    if len(options) != 1:
        titles = " or ".join(map(table.title, options[:5]))
        problem = f"could be {titles}" if options else f"must stand beside {table.title(text)}"
        raise DltError(f"the label in {table.what} {problem}; name its column with --label")
    return options[0]


def _free(table: Table, request: Request, taken: list[int]) -> list[int]:
    """The columns that are not `taken`, nor ignored now or, if only places tell, in training."""
    columns, schema = range(len(table.columns)), request.schema
    taken = taken + [column for name in request.ignore for column in chosen_columns(table, name)]
    if schema and not (table.names or schema.columns) and len(schema.layout) == len(columns):
        taken += [column for column in columns if column not in columns_in(schema.layout)]
    return [column for column in columns if column not in taken]


def _named(table: Table, columns: list[int], names: Iterable[str] | None) -> list[int]:
    keys = set(map(column_key, names or ()))
    return [column for column in columns if table.names and column_key(table.names[column]) in keys]
