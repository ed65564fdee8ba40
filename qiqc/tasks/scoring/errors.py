"""The scores that are a mean error: log loss, RMSE and MAE."""

import math

import numpy as np

from qiqc.tasks.scoring.measurement import Measurement, mean_of_rows, ratio

SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)  # as scikit-learn clips them


def log_loss(of_truth: np.ndarray) -> Measurement:
    """`of_truth` [rows, labels] is the probability that was given to what came true."""
    losses = -np.log(of_truth.clip(SMALLEST_PROBABILITY, 1))
    return mean_of_rows(losses.mean(axis=1))


def mae(errors: np.ndarray) -> Measurement:
    """`errors` is [rows, columns]."""
    return mean_of_rows(np.abs(errors).mean(axis=1))


def rmse(errors: np.ndarray) -> Measurement:
    """The mean of each column's RMSE. `errors` is [rows, columns]."""
    rows = len(errors)
    squares = errors**2
    totals = squares.sum(axis=0)
    value = float(np.sqrt(totals / rows).mean())
    without_row = np.sqrt(ratio(totals - squares, rows - 1)).mean(axis=1)
    return Measurement(value, without_row - value, rows)


def r_squared(targets: np.ndarray, estimates: np.ndarray) -> float:
    """The mean of each column's share of variance explained. A constant column counts as 0."""
    variance = targets.var(axis=0, dtype=np.float64)
    squared_error = ((estimates - targets) ** 2).mean(axis=0)
    return float(ratio(variance - squared_error, variance).mean())


def entropy(shares: np.ndarray) -> float:
    """The log loss of always predicting `shares`, where they are the true shares."""
    return -sum(share * math.log(share) for share in shares.tolist() if share > 0)
