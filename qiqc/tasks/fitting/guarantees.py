"""Thresholds and confidence cuts that keep a promised precision or recall on new rows, by Clopper-Pearson bounds."""

import math

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.tasks.scoring.curves import Curve, Ranking
from qiqc.tasks.scoring.intervals import group_sums
from qiqc.tasks.scoring.measurement import ratio

# A promise is to hold 9 times in 10. The risks add up to less, since new rows have some luck of their own.
RISK = 0.025  # that the bound at one cut is wrong
SEARCH_RISK = 0.05  # that any of the cuts passes by luck
# An abstaining rule may take this much of both risks. Where accuracy falls steeply as more rows are answered, only
# the last cut's bound can be wrong. Where it is flat, only the search can.
ABSTAINING_RISK = 0.08
FEWEST_USEFUL_ROWS = 30  # A cut that accepts fewer has little chance to show a high precision by luck.

REMEDY = "Ask for less, label more rows, or train a better model."


def promised(min_precision: float | None, min_recall: float | None) -> str:
    """The targets in words, such as "precision >= 0.9"."""
    targets = {"precision": min_precision, "recall": min_recall}
    return " and ".join(f"{name} >= {value:g}" for name, value in targets.items() if value)


def guaranteed_threshold(
    positive: np.ndarray,
    probabilities: np.ndarray,
    min_precision: float | None,
    min_recall: float | None,
    groups: np.ndarray | None,
) -> float:
    """The most recall at a precision, the most precision at a recall, or the best F1 within both.

    Args:
        positive: Which validation rows are positive.
        probabilities: Their probabilities of that, [rows].
        min_precision: The precision to keep on new rows, if any.
        min_recall: The recall to keep on new rows, if any.
        groups: A number for each row, equal for rows that are not independent.
    """
    curve = Ranking(probabilities).curve(positive)
    repeats = _design_effect(positive, probabilities, groups)
    true_positives = curve.true_positives / repeats
    accepted = curve.accepted / repeats
    positives = curve.positives / repeats
    cannot = f"The target {promised(min_precision, min_recall)} cannot be met"
    rows = f"{len(positive):,} validation rows, {curve.positives:,.0f} of them positive,"

    allowed = np.ones(len(accepted), bool)
    if min_recall:
        # Recall only rises as the cut loosens, so trying every cut costs no more risk than trying one.
        recall = _lower_bound(true_positives, positives, RISK)
        allowed = recall >= min_recall
        if not allowed.any():
            most = _rounded_down(recall.max())
            raise QiqcError(
                f"{cannot}: the {rows} can show a recall of {most} at most. Ask for less, or label more rows."
            )
    if min_precision:
        precision = _shown_precision(true_positives, accepted, RISK, SEARCH_RISK)
        most = _rounded_down(precision[allowed].max())
        allowed &= precision >= min_precision
        if not allowed.any():
            where = " at that recall" if min_recall else ""
            raise QiqcError(f"{cannot}: the {rows} can show a precision of {most} at most{where}. {REMEDY}")

    goal = _goal(curve, min_precision, min_recall)
    return curve.threshold(int(np.where(allowed, goal, -1).argmax()))


def guaranteed_confidence(
    right: np.ndarray, confidence: np.ndarray, min_precision: float, groups: np.ndarray | None
) -> float:
    """The lowest confidence from which answers are right often enough.

    Args:
        right: Which validation rows are predicted correctly.
        confidence: The probability that each prediction was given, [rows].
        min_precision: The accuracy to keep among the new rows that are answered.
        groups: A number for each row, equal for rows that are not independent.
    """
    curve = Ranking(confidence).curve(right)
    repeats = _design_effect(right, confidence, groups)
    right_answers = curve.true_positives / repeats
    answers = curve.accepted / repeats
    precision = _shown_precision(right_answers, answers, ABSTAINING_RISK, ABSTAINING_RISK)
    allowed = np.flatnonzero(precision >= min_precision)
    if len(allowed) == 0:
        best = int(precision.argmax())
        raise QiqcError(
            f"The target {promised(min_precision, None)} cannot be met: the {len(right):,} validation rows can show "
            f"a precision of {_rounded_down(precision[best])} at most, by answering {curve.coverage[best]:.0%} of "
            f"them. {REMEDY}"
        )
    return curve.threshold(int(allowed[-1]))


def _goal(curve: Curve, min_precision: float | None, min_recall: float | None) -> np.ndarray:
    if min_precision and min_recall:
        return curve.f1
    return curve.recall if min_precision else curve.precision


def _shown_precision(true_positives: np.ndarray, accepted: np.ndarray, risk: float, search_risk: float) -> np.ndarray:
    """The highest precision that can be promised at each cut.

    Among many cuts, some pass a bound by luck. So one cut must first pass a stricter bound, which
    allows for the search. From there the cut is loosened for as long as the ordinary bound holds,
    which is fixed-sequence testing and needs no allowance.
    """
    # Neighbouring cuts share most of their rows. A new chance comes each time that these grow by a factor of e.
    chances = 1 + math.log(max(true_positives[-1] / FEWEST_USEFUL_ROWS, 1))
    strict = _lower_bound(true_positives, accepted, min(risk, search_risk / chances)).tolist()
    ordinary = _lower_bound(true_positives, accepted, risk).tolist()
    shown = np.empty(len(accepted))
    reached = 0.0
    for cut in range(len(shown)):
        reached = max(strict[cut], min(reached, ordinary[cut]))
        shown[cut] = reached
    return shown


def _lower_bound(successes: np.ndarray, trials: np.ndarray | float, risk: float) -> np.ndarray:
    """The share that `successes` in `trials` show to be exceeded, with this `risk` of being wrong."""
    from scipy.special import betaincinv

    return np.where(successes > 0, betaincinv(successes, trials - successes + 1, risk), 0)


def _design_effect(positive: np.ndarray, probabilities: np.ndarray, groups: np.ndarray | None) -> float:
    """How many rows are worth one independent row, judged by how alike the errors in a group are."""
    errors = positive - probabilities
    by_group = group_sums(errors, groups)
    return max(1.0, float(ratio(by_group @ by_group, errors @ errors)))


def _rounded_down(share: float) -> str:
    """Rounded so that asking for the printed figure succeeds."""
    return f"{math.floor(share * 1000) / 1000:g}"
