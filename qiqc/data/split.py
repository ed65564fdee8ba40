"""Give the rows of every table their folds, so that no fold learns from what it is scored on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.core.settings import SplitSettings
from qiqc.data.folds import NO_FOLD, LabelledRows, assign_folds, fold_count, trainable
from qiqc.data.targets import Targets


@dataclass(frozen=True)
class Relations:
    """Which rows belong together. The arrays cover the rows of every table."""

    groups: np.ndarray
    text_numbers: np.ndarray
    has_group_column: bool


@dataclass(frozen=True)
class Split:
    count: int  # of folds
    folds: np.ndarray  # int8 [rows]
    notices: list[str]


def check_split(paths: dict[str, Path], settings: SplitSettings) -> None:
    if "valid" in paths and (settings.folds or 1) > 1:
        raise QiqcError(
            f"--valid and --folds {settings.folds} both choose the validation rows. Drop --valid, or use --folds 1."
        )


def split_training_table(
    targets: Targets, relations: Relations, train: slice, settings: SplitSettings, path: Path
) -> Split:
    """Deal the labelled rows of the `train` table into folds. Any other row follows its group."""
    rows = _labelled_in(train, targets)
    labelled = LabelledRows(targets.task, targets.values[rows], relations.groups[rows])
    wanted = fold_count(settings, int(targets.labelled.sum()))
    assigned = assign_folds(labelled, wanted, settings, balance_rows=relations.has_group_column)
    count = int(assigned.max()) + 1
    group_remedy = ", or decline the groups with --group-column none" if relations.has_group_column else ""
    if not count or (assigned == 0).all():
        unit = "group" if relations.has_group_column else "distinct text"
        raise QiqcError(
            f"{path}: nothing is left to validate on, since no label occurs in more than one {unit}. "
            f"Add rows, check --label-column{group_remedy}."
        )
    folds = _spread(assigned, rows, relations.groups)

    notices = _never_validated(labelled, assigned)
    if count < wanted:
        notices.append(f"There are too few rows or groups for {wanted} folds, so there are {count}.")
    if relations.has_group_column:
        notices += _shared_texts(folds, count, rows, relations.text_numbers, path)
    return Split(count, folds, notices)


def split_as_given(targets: Targets, relations: Relations, train: slice, valid: slice, path: Path) -> Split:
    """Fold 0 validates on the `valid` table, which is in `path`, and trains on none of its texts or groups."""
    valid_rows = _labelled_in(valid, targets)
    folds = _spread(np.zeros(len(valid_rows), np.int8), valid_rows, relations.groups)
    can_train = trainable(folds, 0, relations.text_numbers, valid_rows) & targets.labelled

    train_rows = _labelled_in(train, targets)
    had_rows = np.array(targets.task.counts(targets.values[train_rows])) > 0
    has_rows = np.array(targets.task.counts(targets.values[can_train])) > 0
    valid_targets = targets.values[valid_rows]
    if (had_rows & ~has_rows).any() or (valid_targets == valid_targets[0]).all():
        raise QiqcError(
            f"{path} must hold two classes or values at least, and leave some rows of every label to train on. "
            "A text or group that is in it is never trained on. Use other rows, or drop --valid."
        )
    withheld = (~can_train[train_rows]).sum()
    notice = f"{withheld:,} training rows share a text or group with {path.name}, and are not trained on."
    return Split(1, folds, [notice] if withheld else [])


def _labelled_in(span: slice, targets: Targets) -> np.ndarray:
    return span.start + np.flatnonzero(targets.labelled[span])


def _spread(assigned: np.ndarray, rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The fold of every row, given those `assigned` to some `rows`."""
    fold_of_group = np.full(groups.max() + 1, NO_FOLD, np.int8)
    fold_of_group[groups[rows]] = assigned
    return fold_of_group[groups]


def _never_validated(labelled: LabelledRows, assigned: np.ndarray) -> list[str]:
    task = labelled.task
    totals = task.counts(labelled.targets)
    validated = task.counts(labelled.targets[assigned != NO_FOLD])
    rare = [label for label, total, scored in zip(task.labels, totals, validated, strict=True) if total and not scored]
    if not rare:
        return []
    return [
        f"These have too few examples to validate on, and are learnt from in every fold: {', '.join(map(repr, rare))}."
    ]


def _shared_texts(folds: np.ndarray, count: int, rows: np.ndarray, text_numbers: np.ndarray, path: Path) -> list[str]:
    """Count the training rows that a fold gives up because it validates on their text in another group."""
    shares = []
    for fold in range(count):
        in_fold = folds[rows] == fold
        can_train = trainable(folds, fold, text_numbers, rows[in_fold])[rows]
        if not can_train.any():
            raise QiqcError(
                f"{path}: every group repeats the texts of other groups, so nothing is left to train on. "
                "Check --group-column, or decline the groups with --group-column none."
            )
        shares.append(1 - can_train[~in_fold].mean())
    if not any(shares):
        return []
    return [
        "Some texts occur in many groups. A fold does not train on those that it validates on, "
        f"which leaves out {np.mean(shares):.1%} of its rows."
    ]
