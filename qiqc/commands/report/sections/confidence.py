"""Whether the probabilities can be trusted: calibration, and what is gained by leaving unsure rows out."""

import numpy as np

from qiqc.commands.report.blocks import Section, Table, decimal, percent
from qiqc.commands.report.charts import Axis, Chart, Series, diagonal
from qiqc.commands.report.facts import ScoredRows
from qiqc.tasks.binary import POSITIVE

CALIBRATION_BINS = 10
LEAST_ROWS_IN_BIN = 5
ANSWERED_SHARES = (1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.25)
LEAST_DRAWN_SHARE = 0.05  # The accuracy of fewer rows is mostly noise.
CURVE_POINTS = 200
ALWAYS_SHOWN_ACCURACIES = (0.9, 1)


def calibration_of_positives(scored: ScoredRows) -> Chart:
    return _calibration(scored.estimates[:, POSITIVE], scored.targets == POSITIVE)


def calibration_of_predictions(scored: ScoredRows) -> Chart:
    return _calibration(scored.probability_of(scored.predicted), scored.predicted == scored.targets)


def calibration_of_labels(scored: ScoredRows) -> Chart:
    return _calibration(scored.estimates.ravel(), scored.targets.ravel())


def _calibration(stated: np.ndarray, came_true: np.ndarray) -> Chart:
    bins = (stated * CALIBRATION_BINS).astype(np.int8).clip(max=CALIBRATION_BINS - 1)
    rows = np.bincount(bins)
    shown = rows >= LEAST_ROWS_IN_BIN
    mean_stated = np.bincount(bins, stated)[shown] / rows[shown]
    share_true = np.bincount(bins, came_true)[shown] / rows[shown]
    x = Axis("stated probability")
    series = [diagonal(x), Series(mean_stated, share_true, "dotted-line")]
    return Chart("Calibration", x, Axis("share that came true"), series)


def abstaining(scored: ScoredRows) -> Section:
    curve = scored.task.coverage_curve(scored.rule, scored.targets, scored.estimates)
    assert curve
    answered = curve.coverage
    accuracy = curve.precision

    drawn = np.unique(np.searchsorted(answered, np.linspace(LEAST_DRAWN_SHARE, 1, CURVE_POINTS)))
    series = [Series(answered[drawn], accuracy[drawn], name="every cut")]
    shown_accuracies = [*accuracy[drawn], *ALWAYS_SHOWN_ACCURACIES]
    scores = scored.scores
    if scores.answered and scores.precision is not None:
        series.append(Series([scores.answered], [scores.precision], "point", "the rule"))
        shown_accuracies.append(scores.precision)
    chart = Chart(
        "Accuracy against the share answered", Axis("share answered"), Axis.around("accuracy", shown_accuracies), series
    )

    # Rows of equal confidence stay together, so a share may be overshot.
    listed = np.unique(np.searchsorted(answered, ANSWERED_SHARES))[::-1]
    table = Table(
        ["answered", "least confidence", "accuracy"],
        [[percent(answered[cut]), decimal(curve.scores[cut]), decimal(accuracy[cut])] for cut in listed],
    )
    note = (
        "A row's confidence is the probability of its predicted class. "
        "This is the accuracy on the rest, if the least confident rows go to a person."
    )
    if not scored.rule.abstains:
        note += " To choose a cut that holds on new rows, give --min-precision to qiqc tune-threshold."
    return Section("Leaving out the unsure rows", note, [chart, table])
