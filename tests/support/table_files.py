"""Save small tables, and read them back as training and scoring do."""

import csv
import io
from dataclasses import dataclass

from qiqc.core.settings import DataSettings
from qiqc.data.tables.columns import Columns, choose_columns
from qiqc.data.tables.read import open_table
from qiqc.data.tables.rows import read_rows, row_blocks

THINGS = ["tea", "room", "desk", "road", "soup", "lamp", "boat", "shop"]
STATES = ["warm", "late", "neat", "cold", "fresh"]
TEXTS = [f"the {thing} is {state} today" for state in STATES for thing in THINGS]
LABELS = ["ok", "bad"] * (len(TEXTS) // 2)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def saved(folder, content, name="t.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@dataclass
class Read:
    columns: Columns
    texts: list
    ids: list
    labels: list  # of the first label column
    notices: str


def for_training(path, known=None, **settings):
    return _read(path, DataSettings(**settings), known, labelled=True)


def for_scoring(path, known=Columns(text=("text",), label=("label",)), **settings):  # noqa: B008
    return _read(path, DataSettings(**settings), known, labelled=False)


def _read(path, settings, known, labelled):
    table = open_table(path, settings, known)
    columns = choose_columns(table, settings, labelled, known)
    blocks = [read_rows(table, columns)] if labelled else list(row_blocks(table, columns))

    def cells(name):
        return [cell for rows in blocks if name in rows.table.column_names for cell in rows.table[name].to_pylist()]

    labels = blocks[0].labels[columns.label[0]].to_pylist() if labelled else []
    return Read(columns, cells("text"), cells("id"), labels, "\n".join(table.notices))
