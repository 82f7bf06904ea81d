"""Workbooks, zipped tables and ARFF files, as CSV, so that one reader serves for all."""

import re
import warnings
import zipfile
from pathlib import Path

from dlt.data.formats.delimited import as_csv
from dlt.data.formats.files import reading
from dlt.data.schema import listing
from dlt.errors import DltError


def sheet_as_csv(path: Path) -> bytes:
    """The largest sheet of an Excel or OpenDocument workbook. The others are often notes."""
    from python_calamine import CalamineError, CalamineWorkbook

    with reading(path, CalamineError), path.open("rb") as file, warnings.catch_warnings():
        # Merged cells are not used here, but the releases for Python 3.10 cannot be told so.
        warnings.filterwarnings("ignore", "The default load_merged_cells")
        book = CalamineWorkbook.from_filelike(file)
        sheets = map(book.get_sheet_by_name, book.sheet_names)
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        rows = sheet.to_python(skip_empty_area=False) if sheet.height else []
    return as_csv(
        [repr(cell).removesuffix(".0") if type(cell) is float else cell for cell in row]
        for row in rows
    )


def unzipped(path: Path) -> bytes:
    """The one text table in a zip archive. Notes may lie beside it."""
    with reading(path, RuntimeError), zipfile.ZipFile(path) as archive:  # that is for a password
        names = [name for name in archive.namelist() if re.search(r"(^|/)[^./][^/]*$", name)]
        tables = [name for name in names if re.search(r"(?i)\.(csv|tsv|data|test|arff)$", name)]
        others = [name for name in names if re.search(r"(?i)\.(xlsx?|parquet|png|jpe?g)$", name)]
        if len(tables or names) != 1 or others:
            held = listing(names, 4) or "nothing"
            raise DltError(f"{path} holds {held}; unpack it and give the folder")
        return archive.read((tables or names)[0])


def is_arff(text: bytes) -> bool:
    """Whether `text` declares attributes, as Weka's files do."""
    return bool(re.search(rb"(?im)^[ \t]*@attribute\s", text[: 2**16]))


def arff_as_csv(text: bytes, what: str) -> bytes:
    """An ARFF file with a header in the place of its declarations, and each row on its own line."""
    head, _, body = [*re.split(rb"(?im)^(\s*@data)\b", text, maxsplit=1), b"", b""][:3]
    if re.search(rb"(?m)^\s*\{", body):
        raise DltError(f"{what} is a sparse ARFF file; save it as a dense one")
    found = re.findall(rb"""(?im)^\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))""", head)
    header = b",".join(b'"%s"' % b"".join(name).replace(b'"', b'""') for name in found)

    def requoted(match: re.Match) -> bytes:
        cell = re.sub(rb"\\(.)", rb"\1", match[0][1:-1]).replace(b'"', b'""')
        return b"" if match[0].startswith(b"%") else b'"%s"' % cell

    body = re.sub(rb"""(?m)^%.*|(?<![^,\s])(["'])(?:(?!\1)[^\\\n]|\\.)*\1""", requoted, body)
    return b"\n" * head.count(b"\n") + header + body
