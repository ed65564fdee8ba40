"""Confidence intervals from a score's jackknife (Efron and Tibshirani, 1993, chapter 11)."""

import math

import numpy as np

from qiqc.tasks.metrics import Metric
from qiqc.tasks.scoring.measurement import Measurement

CONFIDENCE = 0.95
NORMAL_QUANTILE = 1.96  # of that confidence

type Interval = tuple[float, float]


def wilson(successes: float, rows: float, quantile: float = NORMAL_QUANTILE) -> Interval:
    """Wilson's interval of the share `successes / rows`, which stays honest for a handful of rows."""
    centre = successes + quantile**2 / 2
    variance = successes * (rows - successes) / rows if rows else 0
    spread = quantile * math.sqrt(max(variance, 0) + quantile**2 / 4)
    total = rows + quantile**2
    return max(0.0, (centre - spread) / total), min(1.0, (centre + spread) / total)


def group_sums(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The sum of `values` [rows] in each group. Without `groups`, each row is one."""
    if groups is None:
        return values
    _, numbers = np.unique(groups, return_inverse=True)
    return np.bincount(numbers, values)


def interval(
    metric: Metric, measured: Measurement, groups: np.ndarray | None, quantile: float | None = None
) -> Interval:
    """An interval that holds the measured value and, 95 times in 100, the value on endless rows of the same kind.

    Args:
        metric: What was measured.
        measured: The score and its jackknife.
        groups: A number for each row. Rows with the same number count as one draw.
        quantile: How many standard errors the interval spans each way, for another confidence than 95%.
    """
    changes = group_sums(measured.changes, groups)
    quantile = quantile or _student_quantile(len(changes))
    error = _standard_error(changes)
    support = measured.support * len(changes) / len(measured.changes)
    value = measured.value

    if metric.span == "error":
        # Errors are skewed upwards, and are nearer to normal on a log scale.
        factor = math.exp(quantile * error / value) if value else 1.0
        return value / factor, value * factor

    if metric.span == "correlation":
        low, high = _share_interval((value + 1) / 2, error / 2, support, quantile)
        return min(2 * low - 1, value), max(2 * high - 1, value)

    # With few rows for each class, macro F1 comes out too low and AP too high. The interval
    # is stretched towards the value without that bias.
    low, high = _share_interval(value, error, support, quantile)
    bias = float(changes.sum())
    return max(0.0, low - max(bias, 0)), min(1.0, high - min(bias, 0))


def difference_interval(first: Measurement, second: Measurement, groups: np.ndarray | None) -> Interval:
    """The 95% interval of `first.value - second.value`, where both were measured on the same rows."""
    changes = group_sums(first.changes - second.changes, groups)
    margin = _student_quantile(len(changes)) * _standard_error(changes)
    difference = first.value - second.value
    return difference - margin, difference + margin


def _share_interval(share: float, error: float, support: float, quantile: float) -> Interval:
    """Wilson's interval at the number of rows that would give this standard error (Korn and Graubard, 1998)."""
    # A perfect score has no spread to measure, but its rows may just have missed the hard cases.
    # So every interval allows for the share of them that `support` rows could have missed.
    missed = quantile**2 / (support + quantile**2)
    low = share - missed * share
    high = share + missed * (1 - share)
    if error > 0 and 0 < share < 1:
        rows = share * (1 - share) / error**2
        wilson_low, wilson_high = wilson(share * rows, rows, quantile)
        low = min(low, wilson_low)
        high = max(high, wilson_high)
    return low, high


def _standard_error(changes: np.ndarray) -> float:
    return math.sqrt((len(changes) - 1) * changes.var())


def _student_quantile(draws: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(draws - 1, 1), (1 + CONFIDENCE) / 2))
