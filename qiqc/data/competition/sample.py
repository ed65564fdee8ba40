"""Read a sample submission: which column is the id, and which are to be filled."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.core.settings import DataSettings
from qiqc.data.competition.candidates import is_given
from qiqc.data.competition.cells import are_mostly_distinct, filled_cells, holds_free_text, same_name
from qiqc.data.places import quoted
from qiqc.data.tables.columns import find_column
from qiqc.data.tables.names import has_word
from qiqc.data.tables.read import Table, open_table


@dataclass(frozen=True)
class Sample:
    table: Table
    id_column: str | None
    test_id_column: str | None  # the column of the test table that holds the same ids
    answers: tuple[str, ...]  # the columns to fill
    copies: tuple[str, ...]  # columns of the test table that the sample repeats

    @property
    def path(self) -> Path:
        return self.table.path

    def answer_cells(self) -> list[str]:
        """The placeholders in the first rows of the answer columns."""
        return [cell for name in self.answers for cell in filled_cells(self.table, name)]


def open_sample(path: Path, test: Table, settings: DataSettings) -> Sample:
    """Find the roles of the sample's columns. Of `settings`, only the encoding and the id column apply to it."""
    table = open_table(path, DataSettings(encoding=settings.encoding, header=True))
    if not len(table.sample):
        raise QiqcError(f"{path} has no rows. It needs one for each row of {test.path}. Download it again.")
    id_column = _id_column(table, test, settings.id_column)
    others = [name for name in header_of(table) if name != id_column]
    if not others:
        raise QiqcError(f"{path}, line 1: it has no column to fill besides {id_column!r}. Add one, or remove the file.")
    answers = [name for name in others if not is_given(test, name)] or others[-1:]
    copies = [name for name in others if name not in answers]
    test_id_column = _test_id_column(table, id_column, test, settings.id_column)
    return Sample(table, id_column, test_id_column, tuple(answers), tuple(copies))


def header_of(table: Table) -> dict[str, str]:
    """Each column's name, and its header cell as typed. A column with neither a name nor cells is left out."""
    typed = dict(zip(table.names, table.first_row[1], strict=False))
    header = {name: typed.get(name, name) for name in table.names}
    return {name: cell for name, cell in header.items() if cell.strip() or filled_cells(table, name)}


def _id_column(table: Table, test: Table, named: str | None) -> str | None:
    if named and same_name(table.names, named):
        return same_name(table.names, named)
    first = table.names[0]
    if len(table.names) == 1:
        return first if has_word(first, "id") else None
    could_be_ids = [name for name in table.names if are_mostly_distinct(filled_cells(table, name))]
    could_be_ids = [name for name in could_be_ids if not _repeats_the_texts(table, name, test)]
    in_test = [name for name in could_be_ids if is_given(test, name)]
    if first in in_test or has_word(first, "id"):
        return first
    # Without a distinct value for each row, the first column is an answer like the others.
    return next(iter(in_test + could_be_ids), None)


def _repeats_the_texts(table: Table, name: str, test: Table) -> bool:
    """Whether a column is the test table's texts, row for row. They may repeat, so they would make poor ids."""
    in_test = same_name(test.names, name)
    if in_test is None or not holds_free_text(table, name):
        return False
    return bool(table.read([name])[name].equals(test.read([in_test])[in_test]))


def _test_id_column(table: Table, id_column: str | None, test: Table, named: str | None) -> str | None:
    """The test table's column with the name of the sample's id column, or else with its values."""
    # An option that names no column of either table is passed on, and refused where columns are chosen.
    if named and (find_column(test, named) or not same_name(table.names, named)):
        return named
    if id_column is None:
        return None
    if test.has_header and same_name(test.names, id_column):
        return same_name(test.names, id_column)
    wanted = table.read([id_column])[id_column].combine_chunks()
    holders = []
    for name in test.names:
        cells = test.sample[name]
        is_mostly_ids = 2 * pc.sum(pc.is_in(cells, wanted), min_count=0).as_py() > len(cells)
        if is_mostly_ids and are_mostly_distinct(cells.to_pylist()):
            holders.append(name)
    if len(holders) > 1:
        raise QiqcError(
            f"{test.path}, line 1: {quoted(holders)} could each hold the ids that {table.path.name} calls "
            f"{id_column!r}. Choose one with --id-column."
        )
    return holders[0] if holders else None
