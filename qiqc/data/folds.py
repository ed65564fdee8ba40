"""Deal groups of rows into stratified folds. A holdout is fold 0, and leaves the other rows in NO_FOLD."""

from dataclasses import dataclass

import numpy as np

from qiqc.core.settings import SplitSettings
from qiqc.tasks.task import Task

NO_FOLD = -1
DEFAULT_FOLDS = 4
CROSS_VALIDATE_BELOW = 20_000  # rows; a smaller table cannot spare a holdout that is worth reading
HOLDOUT_ROWS = 4000
MIN_HOLDOUT = 0.05
MAX_HOLDOUT = 0.15


@dataclass(frozen=True)
class LabelledRows:
    """The labelled rows of the training table."""

    task: Task
    targets: np.ndarray
    groups: np.ndarray  # int [rows]: the rows of a group share a fold


def fold_count(settings: SplitSettings, rows: int) -> int:
    """`rows` counts all the labelled ones, since each fold trains on the extra rows again."""
    if settings.folds:
        return settings.folds
    return DEFAULT_FOLDS if rows < CROSS_VALIDATE_BELOW and settings.holdout is None else 1


def assign_folds(rows: LabelledRows, folds: int, settings: SplitSettings, balance_rows: bool = False) -> np.ndarray:
    """The fold that validates on each row, as int8 [rows].

    Every fold is left some of every label to train on. So a label with one example is in NO_FOLD, and a tiny table
    may get fewer folds than were asked for.

    Args:
        rows: What is to be split.
        folds: How many folds are wanted. One is a holdout.
        settings: These give the seed and the size of a holdout.
        balance_rows: Whether to weigh each group by its rows. Groups that are only repeats of a text nearly all
            have one row, and are simply dealt in turn.
    """
    holdout = settings.holdout or min(MAX_HOLDOUT, max(MIN_HOLDOUT, HOLDOUT_ROWS / len(rows.groups)))
    rng = np.random.default_rng(settings.seed)
    strata = rows.task.strata(rows.targets)
    if not balance_rows:
        fold_of_group = _deal_in_turn(rows.groups, strata, folds, holdout, rng)
    elif folds > 1:
        fold_of_group = _deal_by_size(rows.groups, strata, np.full(folds, 1 / folds), rng)
    else:
        part = _deal_by_size(rows.groups, strata, np.array([holdout, 1 - holdout]), rng)
        fold_of_group = np.where(part == 0, 0, NO_FOLD).astype(np.int8)

    assigned = fold_of_group[rows.groups]
    _keep_labels_trainable(assigned, rows)
    return _without_empty_folds(assigned)


def trainable(folds: np.ndarray, fold: int, text_numbers: np.ndarray, validation_rows: np.ndarray) -> np.ndarray:
    """bool [rows]: what a fold may learn from. It never sees a text that it validates on, even in another group."""
    is_validated = np.zeros(text_numbers.max() + 1, bool)  # [distinct texts]
    is_validated[text_numbers[validation_rows]] = True
    return (folds != fold) & ~is_validated[text_numbers]


def _deal_in_turn(
    groups: np.ndarray, strata: np.ndarray, folds: int, holdout: float, rng: np.random.Generator
) -> np.ndarray:
    """The fold of each group. Each stratum is shuffled and dealt out like cards."""
    # A group with several strata is dealt as its rarest, so that no stratum goes short.
    stratum_sizes = np.bincount(strata).astype(np.int32)
    rarest_first = np.argsort(stratum_sizes[strata], kind="stable")
    present, first_rows = np.unique(groups[rarest_first], return_index=True)
    group_strata = strata[rarest_first[first_rows]]

    fold_of_group = np.full(present[-1] + 1, NO_FOLD, np.int8)
    dealt = 0
    for stratum in range(len(stratum_sizes)):
        members = rng.permutation(present[group_strata == stratum])
        if folds > 1:
            fold_of_group[members] = (dealt + np.arange(len(members))) % folds
            dealt += len(members)
        elif len(members) > 1:
            held_out = np.clip(round(holdout * len(members)), 1, len(members) - 1)
            fold_of_group[members[:held_out]] = 0
    return fold_of_group


def _deal_by_size(groups: np.ndarray, strata: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The part that each group goes to, so that part p gets about `shares[p]` of the rows and of each stratum.

    Largest first, each group goes where it adds least to the sum of squared shares. This is the method of
    scikit-learn's StratifiedGroupKFold, which cannot make a holdout and takes minutes on a large table.
    """
    from scipy.sparse import csr_array

    # The last column stands for all rows, whatever their stratum.
    all_rows = np.full(len(strata), int(strata.max()) + 1)
    columns = np.concatenate([strata, all_rows])
    row_shares = 1 / np.bincount(columns)[columns]
    holdings = csr_array((row_shares, (np.tile(groups, 2), columns)))  # [groups, columns]: its share of each column

    sizes = np.bincount(groups)
    shuffled = rng.permutation(np.flatnonzero(sizes))
    largest_first = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    filled = np.zeros((holdings.shape[1], len(shares)))  # [columns, parts]
    part_of_group = np.full(len(sizes), NO_FOLD, np.int8)
    for group in largest_first:
        entries = slice(holdings.indptr[group], holdings.indptr[group + 1])
        held_columns = holdings.indices[entries]
        held = holdings.data[entries]
        cost = (2 * held @ filled[held_columns] + held @ held) / shares
        part = cost.argmin()
        filled[held_columns, part] += held
        part_of_group[group] = part

    # A few large groups may all be too large for a small part. It then takes the smallest.
    for part in np.flatnonzero(filled[-1] == 0)[:1]:
        part_of_group[largest_first[-1]] = part
    return part_of_group


def _keep_labels_trainable(assigned: np.ndarray, rows: LabelledRows) -> None:
    """Where one fold holds every row of a label, move a group with that label to NO_FOLD."""
    totals = np.array(rows.task.counts(rows.targets))
    for fold in range(assigned.max() + 1):
        in_fold = np.flatnonzero(assigned == fold)
        counts = np.array(rows.task.counts(rows.targets[in_fold]))
        for label in np.flatnonzero((counts == totals) & (totals > 0)):
            holder = _a_row_with(int(label), in_fold, rows)
            assigned[rows.groups == rows.groups[holder]] = NO_FOLD


def _a_row_with(label: int, candidates: np.ndarray, rows: LabelledRows) -> int:
    """One of the candidate rows that has this label, found by bisection."""
    while len(candidates) > 1:
        first_half, second_half = np.array_split(candidates, 2)
        is_in_first = rows.task.counts(rows.targets[first_half])[label] > 0
        candidates = first_half if is_in_first else second_half
    return int(candidates[0])


def _without_empty_folds(assigned: np.ndarray) -> np.ndarray:
    in_use = np.flatnonzero(np.bincount(assigned[assigned != NO_FOLD]))
    return np.where(assigned == NO_FOLD, NO_FOLD, np.searchsorted(in_use, assigned)).astype(np.int8)
