"""Deal rows into stratified folds, keeping equal texts together."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from qiqc.core.settings import SplitSettings
from qiqc.core.errors import QiqcError
from qiqc.tasks.labels import NO_LABEL

NO_FOLD = -1
CROSS_VALIDATE_BELOW = 20_000  # rows; a smaller table cannot spare a holdout that is worth reading


def fold_count(settings: SplitSettings, rows: int) -> int:
    """`rows` counts all the labelled ones, since each fold trains on the extra rows again."""
    if settings.folds:
        return settings.folds
    return 4 if rows < CROSS_VALIDATE_BELOW and settings.holdout is None else 1


def assign_folds(
    groups: np.ndarray,
    labels: np.ndarray,
    classes: list[str],
    folds: int,
    settings: SplitSettings,
    where: Callable[[np.ndarray], str],
) -> np.ndarray:
    """The fold that each group validates in. A holdout is fold 0, and leaves the rest in NO_FOLD.

    `groups` numbers the distinct texts of the training table from 0, and `where` names the lines of some of its rows.
    """
    holdout = settings.holdout or min(0.15, max(0.05, 4000 / len(groups)))
    # A text with several labels is dealt as its rarest, so that no class goes short.
    rarest_first = np.argsort(np.bincount(labels, minlength=len(classes))[labels].astype(np.int32), kind="stable")
    group_labels = labels[rarest_first[np.unique(groups[rarest_first], return_index=True)[1]]]

    rng = np.random.default_rng(settings.seed)
    assigned = np.full(len(group_labels), NO_FOLD, np.int8)
    dealt = 0
    for number, name in enumerate(classes):
        members = rng.permutation(np.flatnonzero(group_labels == number))
        needed = max(2, settings.folds or 0)
        if len(members) < needed:
            fewer = "use fewer --folds, " if len(members) > 1 else ""
            raise QiqcError(
                f"{where(labels == number)}: class {name!r} has {len(members)} distinct text(s), and the split "
                f"needs {needed}. Add rows of it, {fewer}or correct or remove its rows."
            )
        if folds == 1:
            assigned[members[: np.clip(round(holdout * len(members)), 1, len(members) - 1)]] = 0
        else:
            assigned[members] = (dealt + np.arange(len(members))) % folds
            dealt += len(members)
    return assigned


def given_split(groups: np.ndarray, labels: np.ndarray, valid: slice, classes: int, path: Path) -> np.ndarray:
    """The fold of every row, when the `valid` ones came from --valid: 0 for their texts, in whichever table."""
    folds = np.where(np.isin(groups, groups[valid]), 0, NO_FOLD).astype(np.int8)
    trainable = np.bincount(labels[(folds == NO_FOLD) & (labels != NO_LABEL)], minlength=classes)
    if not trainable.all() or len(np.unique(labels[valid])) < 2:
        raise QiqcError(
            f"{path} must hold two classes or more, and leave some rows of every class to train on. "
            "A text that is in it is never trained on. Use other rows, or drop --valid."
        )
    return folds
