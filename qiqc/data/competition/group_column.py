"""Find a column by which a competition's tables were split, so that the folds can be split the same way."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.data.competition.cells import same_name
from qiqc.data.tables.read import Table

MIN_FILLED = 0.5  # of the training rows; a column that is mostly empty did not decide the split
MIN_REPEATED = 0.05  # of the rows that have a value
MAX_COINCIDENCE = 0.01  # the chance that a random split would have shared no value either
MIN_GROUPS = 8  # two for each of the default folds
MAX_GROUP_SHARE = 0.35  # of the training rows


@dataclass(frozen=True)
class _Candidate:
    name: str
    sizes: np.ndarray  # the training rows of each value

    @property
    def can_be_split(self) -> bool:
        return len(self.sizes) >= MIN_GROUPS and self.sizes.max() <= MAX_GROUP_SHARE * self.sizes.sum()


def find_group_column(train: Table, test: Table, excluded: Collection[str]) -> tuple[str | None, list[str]]:
    """The column whose values repeat in the training table and never occur in the test table, and notices."""
    in_test = {name: same_name(test.names, name) for name in train.names if name not in excluded}
    # The first rows rule out most columns, which saves reading the tables twice.
    possible = {
        name: other
        for name, other in in_test.items()
        if other and not _share_a_value(_filled(train.sample[name]), _filled(test.sample[other]))
    }
    if not possible:
        return None, []
    train_cells = pa.concat_tables(train.blocks(list(possible)))  # Unlike `read`, this keeps the empty cells.
    test_cells = test.read(list(possible.values()))

    candidates = []
    for name, other in possible.items():
        sizes = _group_sizes(train_cells[name], test_cells[other])
        if sizes is not None:
            candidates.append(_Candidate(name, sizes))
    if not candidates:
        return None, []

    # Of nested groups, such as sentences within documents, the largest keep the smaller ones together too.
    best = min(candidates, key=lambda candidate: (not candidate.can_be_split, len(candidate.sizes)))
    finding = f"Values of {best.name!r} repeat in {train.path.name} and never occur in {test.path.name}"
    if best.can_be_split:
        return best.name, [
            f"{finding}, so each of its {len(best.sizes):,} groups stays in one fold. "
            "--group-column none declines that."
        ]
    return None, [
        f"{finding}, but its {len(best.sizes):,} groups are too few or too uneven to split by, so the score may be "
        "too high. --group-column uses it anyway."
    ]


def _group_sizes(train_cells: pa.ChunkedArray, test_cells: pa.ChunkedArray) -> np.ndarray | None:
    """The training rows of each value, if the tables seem to have been split by this column."""
    train_values = _filled(train_cells)
    test_values = _filled(test_cells)
    if len(train_values) < MIN_FILLED * len(train_cells) or _share_a_value(train_values, test_values):
        return None
    sizes = pc.value_counts(train_values).field("counts").to_numpy()
    # After a random split, a test row would have a known value about as often as a training row's value repeats.
    repeated = sizes[sizes > 1].sum() / sizes.sum()
    coincidence = (1 - repeated) ** len(test_values)
    is_grouped = len(sizes) > 1 and repeated >= MIN_REPEATED and coincidence <= MAX_COINCIDENCE
    return sizes if is_grouped else None


def _filled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.utf8_trim_whitespace(cells)
    return cells.filter(pc.not_equal(cells, ""))


def _share_a_value(first: pa.ChunkedArray, second: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.is_in(first, pc.unique(second))).as_py())
