"""For two classes: what each threshold would give."""

import numpy as np

from qiqc.commands.report.blocks import Section, Slider
from qiqc.commands.report.charts import Axis, Chart, Series
from qiqc.commands.report.facts import ScoredRows
from qiqc.tasks.binary import EVEN_THRESHOLD, POSITIVE
from qiqc.tasks.scoring.curves import Ranking

SLIDER_STEPS = 1000
THRESHOLD_DECIMALS = 4
CURVE_POINTS = 300


def threshold(scored: ScoredRows) -> Section:
    curve = Ranking(scored.estimates[:, POSITIVE]).curve(scored.targets == POSITIVE)
    grid = np.linspace(0, 1, CURVE_POINTS)
    last_cut = len(curve.scores) - 1
    by_recall = np.searchsorted(curve.recall, grid).clip(max=last_cut)
    by_score = np.searchsorted(-curve.scores, -grid).clip(max=last_cut)
    precision = Series(curve.recall[by_recall], curve.precision[by_recall])
    f1 = Series(curve.scores[by_score], curve.f1[by_score])
    return Section(
        "Threshold",
        f"A text is flagged as {scored.task.labels[POSITIVE]}, the positive class, from this probability up.",
        [
            _slider(scored),
            Chart("Precision against recall", Axis("recall"), Axis("precision"), [precision], marker="on-precision"),
            Chart("F1 against threshold", Axis("threshold"), Axis("F1"), [f1], marker="on-f1"),
        ],
    )


def _slider(scored: ScoredRows) -> Slider:
    tuned_threshold = EVEN_THRESHOLD if scored.rule.threshold is None else scored.rule.threshold
    tuned_position = round(tuned_threshold * SLIDER_STEPS)
    thresholds = np.arange(SLIDER_STEPS + 1) / SLIDER_STEPS
    thresholds[tuned_position] = tuned_threshold

    def flagged(rows: np.ndarray) -> list[int]:
        ascending = np.sort(scored.estimates[rows, POSITIVE])
        return (len(ascending) - np.searchsorted(ascending, thresholds)).tolist()

    is_positive = scored.targets == POSITIVE
    negative, positive = scored.task.labels
    return Slider(
        negative=negative,
        positive=positive,
        tuned=tuned_position,
        thresholds=thresholds.round(THRESHOLD_DECIMALS).tolist(),
        true_positives=flagged(is_positive),
        false_positives=flagged(~is_positive),
        positives=int(is_positive.sum()),
        negatives=int((~is_positive).sum()),
    )
