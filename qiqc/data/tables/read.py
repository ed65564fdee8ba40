"""Open a table in whichever format it has. Its first bytes count for more than its name."""

import re
from pathlib import Path

from qiqc.core.compressed import open_bytes, plain_name
from qiqc.core.errors import QiqcError
from qiqc.core.settings import DataSettings
from qiqc.data.tables.columns import Columns
from qiqc.data.tables.delimited import DelimitedTable
from qiqc.data.tables.dialect import ONE_COLUMN
from qiqc.data.tables.encoding import encoding_notice, find_encoding
from qiqc.data.tables.folder import FolderTable, files_in
from qiqc.data.tables.header import Start, refuse_rows_above_header
from qiqc.data.tables.json_file import JsonTable
from qiqc.data.tables.layout import find_layout, has_csv_name
from qiqc.data.tables.lines import FastTextTable, ListOfTexts, is_fasttext
from qiqc.data.tables.names import USUAL_TEXT, named_like, plain, usual_names
from qiqc.data.tables.parquet import ParquetTable
from qiqc.data.tables.table import Table
from qiqc.data.tables.text_file import read_pieces
from qiqc.data.tables.workbook import WorkbookTable

__all__ = ["Table", "files_of", "open_table"]

SIGNATURE_BYTES = 64
NOT_READ = {
    rb"\xd0\xcf\x11\xe0": "an .xls workbook, or one with a password",
    rb"(?s)PK\x03\x04.*mimetypeapplication/": "an OpenDocument file",
    rb"ARROW1|\xff\xff\xff\xff": "an Arrow file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"SQLite format": "an SQLite database",
    rb"%PDF-": "a PDF document",
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd": "a 7z, RAR or Zstandard archive",
    rb"(?i)\s*<(!doctype html|html[^>]*>\s*<|\?xml)": "a web page or an XML file",
}
JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')


def open_table(path: Path, settings: DataSettings, known: Columns | None = None) -> Table:
    """Open a table and decide its layout.

    Args:
        path: A file, or a folder with a folder for each class.
        settings: What the user said of the encoding, the separator, the header and the columns.
        known: The training table's columns, whose names help to recognise a header.
    """
    if path.is_dir():
        return FolderTable(path, settings.encoding)
    if not path.is_file():
        raise QiqcError(f"{path}: no such file. Check the path.")
    suffix = Path(plain_name(path)).suffix.lower()
    with open_bytes(path) as stream:
        signature = stream.read(SIGNATURE_BYTES)
    for pattern, description in NOT_READ.items():
        if re.match(pattern, signature):
            raise QiqcError(f"{path} is {description}, which is not read. Save the table as .csv, .xlsx or .parquet.")
    if signature.startswith(b"PAR1\x15") or suffix in (".parquet", ".pq"):
        return ParquetTable(path)
    if signature.startswith(b"PK\x03\x04") or suffix in (".xlsx", ".xlsm"):
        return WorkbookTable(path, settings.header, _familiar_names(settings, known))
    return _open_text_table(path, suffix, settings, known)


def _open_text_table(path: Path, suffix: str, settings: DataSettings, known: Columns | None) -> Table:
    familiar = _familiar_names(settings, known)
    encoding = settings.encoding or find_encoding(path)
    start = next(read_pieces(path, encoding), "").lstrip()
    table: Table
    if suffix in (".jsonl", ".ndjson", ".json") or (JSON_START.match(start) and not has_csv_name(path)):
        table = JsonTable(path, encoding)
    elif is_fasttext(start.partition("\n")[0]):
        table = FastTextTable(path, encoding)
    else:
        layout = find_layout(path, encoding, settings.separator, familiar, settings.header)
        may_be_list = layout.dialect.separator == ONE_COLUMN and not has_csv_name(path)
        if may_be_list and not _list_has_header(layout.start, settings, known):
            table = ListOfTexts(path, encoding)
        else:
            if settings.header is None:
                refuse_rows_above_header(path, layout.start, familiar)
            table = DelimitedTable(path, encoding, layout, settings.header)
            if may_be_list and settings.header is None:
                table.note(f"line {table.first_row[0]} was read as the header. If it is a text, pass --no-header.")
    if not settings.encoding and (notice := encoding_notice(encoding)):
        table.note(notice)
    return table


def _list_has_header(start: Start, settings: DataSettings, known: Columns | None) -> bool:
    """A list of texts may well begin with a word such as "Question", so only the plainest names are a header."""
    if settings.header is not None:
        return settings.header
    names = [*USUAL_TEXT[0], *settings.text_column, *(known.text if known else ())]
    return bool(start.is_header and named_like(start.first[1], names))


def files_of(path: Path) -> list[Path]:
    """The files that a table is read from."""
    return files_in(path) if path.is_dir() else [path]


def _familiar_names(settings: DataSettings, known: Columns | None) -> set[str]:
    given = [*settings.text_column, *settings.label_column]
    given += filter(None, [settings.id_column, settings.group_column, settings.weight_column])
    if known:
        given += known.names()
    # A number stands for a column's position, and must not make a header of a row that holds it.
    return usual_names() | {plain(name) for name in given if not name.isdigit()} - {""}
