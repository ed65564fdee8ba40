"""Match the rows of the sample submission to those of the test table."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.data.competition.sample import Sample
from qiqc.data.places import where


@dataclass(frozen=True)
class SubmissionRows:
    test_ids: pa.ChunkedArray  # in the test table's order
    order: np.ndarray  # for each row of the submission, its position in the test table
    copies: pa.Table | None  # the sample's columns that are handed back as they are
    notices: list[str]


@dataclass(frozen=True)
class _Ids:
    path: Path
    ids: pa.ChunkedArray  # as text
    lines: pa.ChunkedArray

    def error(self, faulty: np.ndarray, cause_and_remedy: str) -> QiqcError:
        example = self.ids[int(faulty.argmax())].as_py()
        return QiqcError(f"{where(self.path, self.lines, faulty)}: id {example!r} {cause_and_remedy}")

    def check_unique(self) -> None:
        first_rows = pc.index_in(self.ids, self.ids.combine_chunks()).to_numpy()
        is_repeat = first_rows != np.arange(len(first_rows))
        if is_repeat.any():
            raise self.error(is_repeat, "is repeated. Give each row its own id.")


def row_numbers(rows: int, first: int = 1) -> pa.ChunkedArray:
    """Ids for a table that has none."""
    return pa.chunked_array([np.arange(first, first + rows)]).cast(pa.string())


def match_rows(test: pa.Table, test_path: Path, sample: Sample | None) -> SubmissionRows:
    """Check the ids of the `test` rows, and find the order in which the sample lists them."""
    has_ids = "id" in test.column_names
    test_ids = test["id"] if has_ids else row_numbers(len(test))
    if has_ids:
        _Ids(test_path, test_ids.cast(pa.string()), test["line"]).check_unique()
    if sample is None:
        return SubmissionRows(test_ids, np.arange(len(test)), None, [])

    id_columns = [sample.id_column] if sample.id_column is not None else []
    cells = sample.table.read([*id_columns, *sample.copies] or sample.answers[:1])
    copies = cells.select(sample.copies) if sample.copies else None
    notices = []
    if not (has_ids and id_columns):
        if len(cells) != len(test):
            raise QiqcError(
                f"{sample.path} has {len(cells):,} rows and {test_path} has {len(test):,}, and they share no id "
                "column. Use files from the same download, or name the test table's ids with --id-column."
            )
        notices.append(f"{sample.path.name} and {test_path.name} share no id column, so rows are matched by position.")
    if not id_columns:
        return SubmissionRows(test_ids, np.arange(len(test)), copies, notices)

    sample_ids = _Ids(sample.path, cells[sample.id_column], cells["line"])
    sample_ids.check_unique()
    if not has_ids:
        test_ids = _ids_by_position(sample_ids.ids)
    elif _are_quoted(test_ids) and not _are_quoted(sample_ids.ids):
        test_ids = pc.utf8_slice_codeunits(test_ids, 1, -1)
        notices.append(f"{test_path.name}: its ids are matched to {sample.path.name} without the quotes around them.")
    order = _order(sample_ids, _Ids(test_path, test_ids.cast(pa.string()), test["line"]))
    return SubmissionRows(test_ids, order, copies, notices)


def _are_quoted(ids: pa.ChunkedArray) -> bool:
    """A tab-separated file whose quoting is not CSV's is read with its quotes, and those include the ids' own."""
    return pa.types.is_string(ids.type) and bool(pc.all(pc.match_like(ids, '"%"')).as_py())


def _ids_by_position(sample_ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """The ids of a test table that has none. The sample either numbers its rows, or lists them in their order."""
    for first in (0, 1):
        numbers = row_numbers(len(sample_ids), first)
        if pc.all(pc.is_in(numbers, sample_ids.combine_chunks())).as_py():
            return numbers
    return sample_ids


def _order(sample: _Ids, test: _Ids) -> np.ndarray:
    order = pc.index_in(sample.ids, test.ids.combine_chunks()).fill_null(-1).to_numpy()
    if (order < 0).any():
        raise sample.error(order < 0, f"is not in {test.path}. Use files from the same download.")
    is_left_out = np.bincount(order, minlength=len(test.ids)) == 0
    if is_left_out.any():
        raise test.error(is_left_out, f"is not in {sample.path}. Use files from the same download.")
    return order
