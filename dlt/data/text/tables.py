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
from dlt.data.schema import Schema, column_key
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
    table = read_table(path, None, prose=True)
    names = TEXT_NAMES.union(map(column_key, (schema and schema.columns) or ()))
    if len(table.columns) == 1 and table.names and column_key(table.names[0]) not in names:
        # In a lone column, only its name can tell a header from a text.
        cells = pa.chunked_array([table.names, *table.columns[0].cast(pa.string()).chunks])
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
    schema, taken = request.schema or Schema(1), _ignored(table, request)
    taken += label_column.named(table, request.label) if request.label else []
    free = [column for column in range(len(table.columns)) if column not in taken]
    if not free:
        raise DltError(f"{table.what} has no column left for the texts")
    if not table.names and len(schema.layout) == len(table.columns):
        return columns_in(schema.layout)[0]
    named = _named(table, free, schema.columns) or _named(table, free, TEXT_NAMES)

    def wordiness(column: int) -> tuple[bool, int, int]:
        cells = table.columns[column].cast(pa.string())
        distinct = pc.unique(cells)  # so that a label of several words counts for little
        spaces, letters = (
            pc.sum(pc.count_substring_regex(distinct[:1000], kind)).as_py() or 0
            for kind in (r"\pL\PL* ", r"\pL")
        )
        return column not in _named(table, free, LABEL_NAMES), spaces, letters

    return max(named or free, key=wordiness)


def _label_column(table: Table, text: int, request: Request) -> int:
    """The one that is asked for or that the model learnt; else the only one that could be."""
    schema, taken = request.schema or Schema(1), [text, *_ignored(table, request)]
    free = [column for column in range(len(table.columns)) if column not in taken]
    if request.label:
        options = label_column.named(table, request.label)
    elif not table.names and len(schema.layout) == len(table.columns):
        options = [columns_in(schema.layout)[1]]
    else:
        most = min(label_column.MAX_GUESSED_CLASSES, max(2, len(table) // 2))
        options = _named(table, free, schema.label_columns)
        options = options or _named(table, free, LABEL_NAMES) or free
        if len(options) > 1:
            options = [column for column in options if 2 <= len(table.texts(column)[0]) <= most]
    if len(options) != 1:
        titles = " or ".join(map(table.title, options[:5]))
        problem = f"could be {titles}" if options else f"must stand beside {table.title(text)}"
        raise DltError(f"the label in {table.what} {problem}; name its column with --label")
    return options[0]


def _ignored(table: Table, request: Request) -> list[int]:
    return [column for name in request.ignore for column in chosen_columns(table, name)]


def _named(table: Table, columns: list[int], names: Iterable[str] | None) -> list[int]:
    keys = set(map(column_key, names or ()))
    return [column for column in columns if table.names and column_key(table.names[column]) in keys]
