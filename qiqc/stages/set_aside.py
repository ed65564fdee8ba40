"""Set rows aside to judge a search on: a prepared folder whose test table is those rows, without their labels."""

from pathlib import Path

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.core.records import Record
from qiqc.core.settings import SplitSettings
from qiqc.data.folds import NO_FOLD, LabelledRows, assign_folds, trainable
from qiqc.data.split import Relations, Split, split_as_given, split_training_table
from qiqc.data.targets import Targets
from qiqc.stages.artifacts.prepared import Dataset, RowArrays, digest_validation, save_dataset

ORIGINAL_ROWS = "original_rows.npy"  # for each row that is set aside, its place in the whole dataset
SHARE_OF_TRAIN = 0.2
SHARE_OF_VALID = 0.5
FEWEST_ROWS = 10


class SetAsideSummary(Record):
    table: str  # that the rows came from: "train" or "valid"
    rows: int
    related_rows: int  # in any table; they share a text or a group with those, and so are left out too


def set_aside(whole: Dataset, settings: SplitSettings, paths: dict[str, Path], out: Path) -> SetAsideSummary:
    """Write a folder that `Dataset` reads. `paths` are the user's tables, for the errors to name."""
    # Whoever gives a validation table wants to do well on rows like those, so the judge's rows come from it.
    table = "valid" if len(whole.rows("valid")) else "train"
    aside = _choose(whole, table, settings, paths[table])
    group_is_aside = np.where(np.isin(whole.groups, whole.groups[aside]), 0, NO_FOLD)
    is_unrelated = trainable(group_is_aside, 0, whole.text_numbers, aside)

    every = {name: np.arange(*span) for name, span in whole.info.spans.items() if name != "test"}
    tables = {name: rows[is_unrelated[rows]] for name, rows in every.items()} | {"test": aside}
    try:
        _save(whole, tables, settings, paths[table], out)
    except QiqcError as error:
        raise QiqcError(f"With {len(aside):,} rows set aside to judge the search on: {error}") from None
    np.save(out / ORIGINAL_ROWS, aside)
    related_rows = sum(map(len, every.values())) - sum(map(len, tables.values()))
    return SetAsideSummary(table=table, rows=len(aside), related_rows=related_rows)


def original_rows(folder: Path) -> np.ndarray:
    return np.load(folder / ORIGINAL_ROWS)


def _choose(whole: Dataset, table: str, settings: SplitSettings, path: Path) -> np.ndarray:
    """A stratified holdout of whole groups."""
    rows = np.intersect1d(whole.rows(table), whole.labelled_rows())
    labelled = LabelledRows(whole.task, whole.targets[rows], whole.groups[rows])
    holdout = settings.replace(holdout=SHARE_OF_VALID if table == "valid" else SHARE_OF_TRAIN)
    aside = rows[assign_folds(labelled, 1, holdout, balance_rows=_has_group_column(whole)) == 0]
    groups = len(np.unique(whole.groups[aside]))
    different_targets = len(np.unique(whole.targets[aside], axis=0))
    if len(aside) < FEWEST_ROWS or groups < 2 or different_targets < 2:
        raise QiqcError(
            f"{path} is too small for a search: it can spare {len(aside)} row(s) in {groups} group(s) to judge the "
            f"winner on. That takes {FEWEST_ROWS} rows, two groups and two labels at least. Label more rows."
        )
    return aside


def _has_group_column(whole: Dataset) -> bool:
    return whole.columns.group is not None


def _save(whole: Dataset, tables: dict[str, np.ndarray], settings: SplitSettings, path: Path, out: Path) -> None:
    """`tables` has the rows of `whole` that make up each table."""
    rows = np.concatenate(list(tables.values()))
    ends = np.cumsum([len(its_rows) for its_rows in tables.values()]).tolist()
    spans = {name: (end - len(tables[name]), end) for name, end in zip(tables, ends, strict=True)}
    targets = _without_labels(whole, rows, slice(*spans["test"]))
    relations = Relations(whole.groups[rows], whole.text_numbers[rows], _has_group_column(whole))
    split = _split(targets, relations, spans, settings.replace(folds=whole.folds), path)

    table = whole.table.take(rows)
    validated = slice(*spans.get("valid", spans["train"]))
    info = whole.info.replace(
        spans=spans,
        folds=split.count,
        validation_digest=digest_validation(table["text"], targets.values, targets.labelled, split.folds, validated),
        has_sample=False,
        form=None,
        integer_ids={},
    )
    arrays = RowArrays(
        targets.values, targets.labelled, targets.weights, split.folds, relations.groups, relations.text_numbers
    )
    save_dataset(out, info, table, whole.corpus.take(rows), arrays)


def _without_labels(whole: Dataset, rows: np.ndarray, hidden: slice) -> Targets:
    """The targets of `rows`. No trial can learn from a label that its folder does not hold."""
    values = whole.targets[rows]
    values[hidden] = whole.task.blank(hidden.stop - hidden.start)
    labelled = whole.labelled[rows]
    labelled[hidden] = False
    return Targets(whole.task, values, labelled, whole.weights[rows], notices=[])


def _split(
    targets: Targets, relations: Relations, spans: dict[str, tuple[int, int]], settings: SplitSettings, path: Path
) -> Split:
    train = slice(*spans["train"])
    if "valid" in spans:
        return split_as_given(targets, relations, train, slice(*spans["valid"]), path)
    return split_training_table(targets, relations, train, settings, path)
