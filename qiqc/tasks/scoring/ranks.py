"""Average precision and AUC, which depend only on the order of the rows."""

from collections.abc import Callable, Iterable

import numpy as np

from qiqc.tasks.scoring.measurement import Measurement, mean_of_labels, ratio

type LabelColumn = tuple[np.ndarray, np.ndarray]  # bool [rows] for the rows that have a label, and their scores for it


def average_precision(positive: np.ndarray, scores: np.ndarray) -> Measurement:
    """The mean of the precision at each positive row. There must be one."""
    # Only the cuts at positive rows count, so the rows below the last of them need not be looked at.
    cuts, added = np.unique(-scores[positive], return_counts=True)  # from the strictest
    relevant = np.flatnonzero(scores >= -cuts[-1])
    first_cut = np.searchsorted(cuts, -scores[relevant])  # the strictest that accepts each row
    true_positives = added.cumsum()
    accepted = np.bincount(first_cut, minlength=len(cuts)).cumsum()
    positives = int(true_positives[-1])
    precision = true_positives / accepted
    total = float(added @ precision)

    def total_without(lost_positives: int) -> np.ndarray:
        """The total if a row is left out of each cut and of all the looser ones."""
        gains = added * (ratio(true_positives - lost_positives, accepted - 1) - precision)
        return total + gains[::-1].cumsum()[::-1]

    value = total / positives
    negative_change = total_without(0) / positives - value
    positive_change = np.zeros(len(cuts))
    if positives > 1:
        own_precision = ratio(true_positives - 1, accepted - 1)
        positive_change = (total_without(1) - own_precision) / (positives - 1) - value
    changes = np.zeros(len(scores))
    changes[relevant] = np.where(positive[relevant], positive_change[first_cut], negative_change[first_cut])
    return Measurement(value, changes, positives)


def auc(positive: np.ndarray, scores: np.ndarray) -> Measurement:
    """The chance that a positive row scores above a negative one, where a tie counts half."""
    changes = np.zeros(len(scores))
    if positive.all():
        return Measurement(0.5, changes, 1)
    positives = scores[positive]
    negatives = scores[~positive]
    positive_wins = _share_below(positives, negatives)
    negative_losses = 1 - _share_below(negatives, positives)
    value = float(positive_wins.mean())
    changes[positive] = ratio(value - positive_wins, len(positives) - 1)
    changes[~positive] = ratio(value - negative_losses, len(negatives) - 1)
    # A row that the model cannot place still wins half of its pairs, so it costs half as much as in other scores.
    return Measurement(value, changes, 2 * min(len(positives), len(negatives)))


def mean_over_labels(
    measure: Callable[[np.ndarray, np.ndarray], Measurement], columns: Iterable[LabelColumn], rows: int
) -> Measurement:
    """The macro average of `measure` over those of `columns` that have a positive among their `rows` rows."""
    values: list[float] = []
    supports: list[float] = []
    only_rows = {}
    changes = np.zeros(rows)
    for positive, scores in columns:
        positives = np.count_nonzero(positive)
        if positives == 0:
            continue
        if positives == 1:
            only_rows[len(values)] = int(positive.argmax())
        measured = measure(positive, np.ascontiguousarray(scores))
        values.append(measured.value)
        supports.append(measured.support)
        changes += measured.changes
    return mean_of_labels(np.array(values), changes, np.array(supports), only_rows)


def _share_below(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of `scores`, the share of `others` that are lower, with half of those that are equal."""
    ranked = np.sort(others)
    lower = np.searchsorted(ranked, scores, side="left")
    lower_or_equal = np.searchsorted(ranked, scores, side="right")
    return (lower + lower_or_equal) / (2 * len(others))
