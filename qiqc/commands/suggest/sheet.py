"""Write the chosen rows as a table for a person to fill in, which the run's own options will read back."""

import contextlib
import io
import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.commands.suggest.pool import Pool, read_pool
from qiqc.core.errors import QiqcError
from qiqc.core.files import replacing
from qiqc.core.settings import DataSettings
from qiqc.data.tables.layout import SPELT_OUT
from qiqc.data.tables.names import distinct_names, named_like
from qiqc.data.tables.write import Block, write_delimited, write_table
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.tasks.reading.lists import NOT_YET, SEPARATORS
from qiqc.tasks.task import Task

GUESS = "guess"  # No column with this word in its name is taken for a text or a label.
NOT_DELIMITED = (".xlsx", ".parquet", ".pq", ".json", ".jsonl", ".ndjson")


@dataclass(frozen=True)
class Sheet:
    cells: Block
    text_columns: list[str]
    label_columns: list[str]
    guess_column: str
    id_column: str | None
    unlabelled_mark: str  # what each label cell holds
    notices: list[str]


def build_sheet(pool: Pool, positions: np.ndarray, predicted: np.ndarray, dataset: Dataset) -> Sheet:
    """The pool's rows at `positions`, with the training table's names for the texts and the labels."""
    known = dataset.columns
    cells = _rows_at(pool, positions)
    mark = _unlabelled_mark(dataset)
    # A table without a header knows its columns by their numbers.
    by_number = all(name.isdecimal() for name in known.names())
    texts = _plain_names("text", len(known.text)) if by_number else list(known.text)
    labels = _plain_names("label", len(known.label)) if by_number else list(known.label)
    renamed = dict(zip(pool.columns.text, texts, strict=True))
    renamed |= {name: label for label in labels for name in named_like(pool.columns.label, [label])}
    if by_number:
        renamed |= dict(zip(pool.columns.label, labels, strict=False))

    columns = {}
    for name, column in cells.items():
        is_shadowed = name not in renamed and named_like([name], [*texts, *labels])
        columns[f"other {name}" if is_shadowed else renamed.get(name, name)] = column
    columns |= {name: pa.repeat(mark, len(positions)) for name in labels}
    names = list(columns)
    if by_number:
        places = dict(zip([*known.text, *known.label], [*texts, *labels], strict=True))
        names = _in_places(names, {int(number): name for number, name in places.items()})

    guess = distinct_names([*names, GUESS])[-1]
    # Where the options give columns by number, the guess must not shift any.
    beside = len(names) if by_number else max(map(names.index, labels)) + 1
    names.insert(beside, guess)
    columns[guess] = pa.array(_guesses(dataset, predicted), pa.string())
    block: Block = {name: columns.get(name, pa.repeat("", len(positions))) for name in names}

    notices = []
    if mark:
        notices.append(
            f"Replace each {mark} with the labels, or clear it if none applies. A row with {mark} is skipped."
        )
    weight = pool.columns.weight
    if weight and pc.any(pc.is_in(cells[weight].cast(pa.string()), pa.array(["", None]))).as_py():
        notices.append(f"Each row that you label also needs a weight in {weight!r}.")
    return Sheet(block, texts, labels, guess, pool.columns.id, mark, notices)


def _rows_at(pool: Pool, positions: np.ndarray) -> dict[str, pa.ChunkedArray]:
    """Every column of these rows. The table is read again, so that only they are held."""
    table = pool.table
    ascending = np.sort(positions)
    parts = []
    start = 0
    for block in table.large_blocks(table.names):
        inside = ascending[(start <= ascending) & (ascending < start + len(block))]
        parts.append(block.take(inside - start))
        start += len(block)
    rows = pa.concat_tables(parts).take(np.searchsorted(ascending, positions))
    cells = {name: rows[name] for name in table.names}
    for name, integer_type in table.integer_columns.items():
        cells[name] = pc.if_else(pc.equal(cells[name], ""), None, cells[name]).cast(integer_type)
    return cells


def _plain_names(role: str, count: int) -> list[str]:
    return [role] if count == 1 else [f"{role} {number}" for number in range(1, count + 1)]


def _in_places(names: list[str], by_number: dict[int, str]) -> list[str]:
    """The `names` with those of `by_number` at their numbers. A gap that no other name fills gets a new column."""
    others = iter([name for name in names if name not in by_number.values()])
    placed = [by_number.get(number) or next(others, f"blank {number}") for number in range(1, max(by_number) + 1)]
    return [*placed, *others]


def _unlabelled_mark(dataset: Dataset) -> str:
    """An empty cell, unless that would say that no label applies."""
    _, labelled = dataset.task.parse({name: pa.chunked_array([[""]]) for name in dataset.columns.label})
    return NOT_YET if labelled[0] else ""


def _guesses(dataset: Dataset, predicted: np.ndarray) -> list[str]:
    """Each prediction as one cell. Several labels are joined as in the label column, so that they can be copied."""
    spelt = dataset.task.spell(predicted)
    if isinstance(spelt[0], str):
        return spelt
    forms = [[separator.join(labels) for labels in spelt] for separator in (*SEPARATORS, " ")]
    forms.append([json.dumps(labels, ensure_ascii=False) for labels in spelt])
    return next((form for form in forms if _is_readable(form, dataset.task)), forms[0])


def _is_readable(cells: list[str], task: Task) -> bool:
    with contextlib.suppress(QiqcError):
        task.parse({GUESS: pa.chunked_array([cells])})
        return True
    return False


def write_sheet(sheet: Sheet, out: Path, settings: DataSettings, dataset: Dataset) -> int:
    """Write the sheet, once it is seen to read back under the run's `settings`. Returns the cells that were guarded."""
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "sheet" + (out.suffix.lower() or ".csv"))
        try:
            guarded = _write(sheet, draft, settings)
            reads_back = _reads_back(sheet, read_pool(draft, settings, dataset, for_training=True))
        except (QiqcError, UnicodeError):
            reads_back = False
        if not reads_back:
            raise QiqcError(
                f"The options that this run reads its tables with, such as --separator or --encoding, would misread "
                f"{out}. Write to a .xlsx or .parquet file, or train from a CSV file that has a header."
            )
        with replacing(out) as temporary, temporary.open("wb") as target, draft.open("rb") as source:
            shutil.copyfileobj(source, target)
    return guarded


def _write(sheet: Sheet, path: Path, settings: DataSettings) -> int:
    """--separator, --encoding and --no-header apply to every table of a run, so the file follows them."""
    free_text = [name for name in sheet.cells if name not in (sheet.id_column, sheet.guess_column)]
    if path.suffix in NOT_DELIMITED:
        return write_table(path, [sheet.cells], free_text=free_text)
    separator = settings.separator or ("tab" if path.suffix == ".tsv" else ",")
    separator = SPELT_OUT.get(separator.lower(), separator)
    if len(separator.encode()) != 1:
        raise QiqcError(f"A table cannot be written with the separator {separator!r}.")
    buffer = io.StringIO(newline="")
    guarded = write_delimited(buffer, [sheet.cells], separator, free_text=free_text)
    text = buffer.getvalue()
    if settings.header is False:
        text = text.partition("\n")[2]
    path.write_bytes(text.encode(settings.encoding or "utf-8"))
    return guarded


def _reads_back(sheet: Sheet, read: Pool) -> bool:
    names = list(sheet.cells)
    found = [read.table.names.index(name) for name in (*read.columns.text, *read.columns.label)]
    meant = [names.index(name) for name in (*sheet.text_columns, *sheet.label_columns)]
    return found == meant and len(read.texts) == len(sheet.cells[sheet.guess_column]) and not read.labelled.any()
