"""A score together with what its uncertainty is computed from."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Measurement:
    """A score and its jackknife: how it would change if each row in turn were left out.

    Every metric has a closed form for these changes, so an interval costs one pass over the rows.
    """

    value: float
    changes: np.ndarray  # [rows]
    support: float  # how many rows the score rests on. For recall, these are the positive ones.


def ratio(numerator: np.ndarray | float, denominator: np.ndarray | float) -> np.ndarray:
    """`numerator / denominator`, and 0 where there is nothing to divide by."""
    usable = np.greater(denominator, 0)
    return np.where(usable, numerator / np.where(usable, denominator, 1), 0.0)


def mean_of_rows(values: np.ndarray) -> Measurement:
    """The mean of `values` [rows]."""
    mean = float(values.mean())
    return Measurement(mean, ratio(mean - values, len(values) - 1), len(values))


def ratio_of_rows(numerators: np.ndarray, denominators: np.ndarray) -> Measurement:
    """The sum of `numerators` [rows] over the sum of `denominators` [rows]."""
    numerator = numerators.sum()
    denominator = denominators.sum()
    value = float(ratio(numerator, denominator))
    remaining = denominator - denominators
    changes = np.where(remaining > 0, ratio(numerator - numerators, remaining) - value, 0)
    return Measurement(value, changes, int(np.count_nonzero(denominators)))


def mean_of_labels(
    values: np.ndarray, summed_changes: np.ndarray, supports: np.ndarray, only_rows: dict[int, int]
) -> Measurement:
    """The macro average of a score that each label has.

    Args:
        values: The score of each label.
        summed_changes: The labels' changes added up, [rows].
        supports: The support of each label's score.
        only_rows: The row of each label that has just one, by the label's position in `values`.
    """
    labels = len(values)
    if labels == 0:
        return Measurement(0.0, summed_changes, 0)
    mean = float(values.mean())
    changes = summed_changes / labels
    for label, row in only_rows.items():
        # Without its only row, a label drops out of the average.
        changes[row] += ratio(mean - values[label], labels - 1)
    # The rarest labels decide how certain an average is, so this is a harmonic mean.
    support = labels**2 / (1 / supports).sum()
    return Measurement(mean, changes, float(support))
