"""Thresholds and class factors that serve a metric, for calibrated probabilities.

The highest spike of a score on the validation rows is mostly luck. The score that the probabilities
themselves expect is smooth, but trusts the calibration. Every choice here maximises the sum of the
two, which loses less on new rows than either.
"""

import numpy as np

from qiqc.tasks.metrics import ACCURACY, F1, MACRO_F1, MICRO_F1, Metric
from qiqc.tasks.scoring.counts import LabelCounts
from qiqc.tasks.scoring.curves import Curve, Ranking
from qiqc.tasks.scoring.measurement import ratio

FACTOR_POWERS = (0.25, 0.5, 0.75, 1)
UNEVEN = 1.5  # Classes are uneven if the commonest is this many times as common as the rarest.
WORTHWHILE_GAIN = 0.002  # of macro F1, for leaving the likeliest class

SHARED_THRESHOLDS = np.linspace(0.01, 0.99, 99)
SHRINKING_ROWS = 5  # A label with this many rows has a threshold halfway from the shared one to its own.


def best_threshold(positive: np.ndarray, probabilities: np.ndarray, metric: Metric) -> float:
    """The threshold on `probabilities` [rows] that is best by `metric`, given which rows are `positive`."""
    ranking = Ranking(probabilities)
    observed = ranking.curve(positive)
    expected = ranking.curve(probabilities)
    total = _along(observed, metric) + _along(expected, metric)
    if metric in (ACCURACY, MICRO_F1):
        # Every cut accepts some row, but the most accurate rule may accept none.
        accepting_none = 2 - (observed.positives + expected.positives) / observed.rows
        if accepting_none > total.max():
            return max(0.5, (1 + float(observed.scores[0])) / 2)
    return observed.threshold(int(total.argmax()))


def _along(curve: Curve, metric: Metric) -> np.ndarray:
    if metric == F1:
        return curve.f1
    if metric == MACRO_F1:
        return curve.macro_f1
    return curve.accuracy  # Of classes, micro F1 is the accuracy.


def threshold_margin(probabilities: np.ndarray, thresholds: np.ndarray | float) -> np.ndarray:
    """The gap between yes and no, from 0 to 1, once the odds are shifted to be even at the threshold."""
    yes = probabilities * (1 - thresholds)
    no = (1 - probabilities) * thresholds
    return ratio(np.abs(yes - no), yes + no)


def class_factors(targets: np.ndarray, probabilities: np.ndarray) -> list[float] | None:
    """Factors that favour the rare classes, if that clearly raises macro F1."""
    rows, classes = probabilities.shape
    expected_rows = probabilities.sum(axis=0)
    shares = probabilities.mean(axis=0)
    if shares.max() <= UNEVEN * shares.min():
        return None

    def macro_f1(factors: np.ndarray) -> float:
        predicted = (probabilities * factors).argmax(axis=1)
        observed = LabelCounts.of_classes(targets, predicted, classes)
        expected_right = np.bincount(predicted, probabilities[np.arange(rows), predicted], classes)
        expected = LabelCounts(expected_right, expected_rows, observed.accepted)
        return (observed.macro_f1 + expected.macro_f1) / 2

    candidates = [shares**-power for power in FACTOR_POWERS]
    scores = [macro_f1(factors) for factors in candidates]
    if max(scores) <= macro_f1(np.ones(classes)) + WORTHWHILE_GAIN:
        return None
    return candidates[int(np.argmax(scores))].tolist()


def label_thresholds(targets: np.ndarray, probabilities: np.ndarray, metric: Metric) -> list[float]:
    """A threshold for each of several labels. Both arrays are [rows, labels]."""
    labels = targets.shape[1]
    if metric == ACCURACY:
        return [_threshold_for_whole_rows(targets, probabilities)] * labels
    if metric == MICRO_F1:
        # Micro F1 pools the cells, so one threshold is best for all calibrated labels.
        return [best_threshold(targets.ravel(), probabilities.ravel(), F1)] * labels

    own = np.empty(labels)
    macro_f1 = np.zeros(len(SHARED_THRESHOLDS))
    for label in range(labels):
        ranking = Ranking(probabilities[:, label])
        observed = ranking.curve(targets[:, label])
        f1 = observed.f1 + ranking.curve(probabilities[:, label]).f1
        own[label] = observed.threshold(int(f1.argmax()))
        cuts_passed = np.searchsorted(-observed.scores, -SHARED_THRESHOLDS, side="right")
        macro_f1 += np.append(0, f1)[cuts_passed]
    # Labels that are easy to tell apart tie over a wide range, and its middle is the safest.
    shared = np.median(SHARED_THRESHOLDS[macro_f1 == macro_f1.max()])

    # The mean is geometric, since a rare label's probabilities may all be far below the shared threshold.
    positives = targets.sum(axis=0)
    trust = ratio(positives, positives + SHRINKING_ROWS)
    return (own**trust * shared ** (1 - trust)).tolist()


def _threshold_for_whole_rows(targets: np.ndarray, probabilities: np.ndarray) -> float:
    """The shared threshold that gets the most rows right in every label."""
    # A row is right while the threshold lies above all its absent labels, and not above any present one.
    highest_absent = np.where(targets == 0, probabilities, 0).max(axis=1)
    lowest_present = np.where(targets == 1, probabilities, 1).min(axis=1)
    right = np.array([((highest_absent < cut) & (cut <= lowest_present)).sum() for cut in SHARED_THRESHOLDS])
    return float(np.median(SHARED_THRESHOLDS[right == right.max()]))
