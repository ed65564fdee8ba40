"""The task of two classes. The second is the positive one."""

from typing import ClassVar

import numpy as np

from qiqc.core.settings import ThresholdSettings
from qiqc.tasks.classes import Classes
from qiqc.tasks.fitting.cuts import best_cuts
from qiqc.tasks.fitting.guarantees import guaranteed_threshold, promised
from qiqc.tasks.fitting.thresholds import best_threshold, threshold_margin
from qiqc.tasks.metrics import ACCURACY, AP, AUC, F1, LOG_LOSS, MACRO_F1, MICRO_F1, PRECISION, QWK, RECALL, Metric
from qiqc.tasks.reading.spelling import Spellings
from qiqc.tasks.rule import Rule
from qiqc.tasks.scoring.counts import micro_f1
from qiqc.tasks.scoring.measurement import Measurement, ratio_of_rows
from qiqc.tasks.task import DECIMALS, OutputColumns

POSITIVE = 1
RARE = 0.2  # Below this share of positives, the positive class's F1 is the score that people mean.
EVEN_THRESHOLD = 0.5


class TwoClasses(Classes):
    name: str = "binary"

    ranking_name: ClassVar[str] = "AP"
    metrics: ClassVar = (F1, MACRO_F1, MICRO_F1, ACCURACY, AUC, AP, LOG_LOSS, QWK)
    reported: ClassVar = (PRECISION, RECALL, F1, ACCURACY, MACRO_F1, AP)
    takes_min_recall: ClassVar[bool] = True

    @property
    def subject(self) -> str:
        return "two classes"

    @property
    def scored_classes(self) -> range:
        return range(POSITIVE, POSITIVE + 1)

    @property
    def digits(self) -> list[str] | None:
        spellings = Spellings(self.labels)
        if not spellings.yes_no:
            return None
        return ["0", "1"] if spellings.find("yes") == POSITIVE else ["1", "0"]

    def describe(self, counts: list[int]) -> str:
        negative, positive = self.counted_labels(counts)
        return f"labels: negative = {negative}, positive = {positive}"

    def default_metric(self, targets: np.ndarray) -> Metric:
        # With balanced classes, the best F1 of one class would mean calling nearly everything that class.
        return F1 if np.mean(targets == POSITIVE) < RARE else MACRO_F1

    def fit_rule(
        self, targets: np.ndarray, estimates: np.ndarray, settings: ThresholdSettings, groups: np.ndarray | None = None
    ) -> Rule:
        self.check(settings)
        positive = targets == POSITIVE
        probabilities = estimates[:, POSITIVE]
        if settings.min_precision or settings.min_recall:
            threshold = guaranteed_threshold(
                positive, probabilities, settings.min_precision, settings.min_recall, groups
            )
            return Rule(threshold=threshold, objective=promised(settings.min_precision, settings.min_recall))

        metric = self.metric_for_rule(settings, targets)
        if metric == QWK:
            threshold = float(best_cuts(targets, probabilities, self.outputs)[0])
        else:
            threshold = best_threshold(positive, probabilities, metric)
        return Rule(threshold=threshold, objective=metric.name)

    def decide(self, rule: Rule, estimates: np.ndarray) -> np.ndarray:
        return (estimates[:, POSITIVE] >= _threshold(rule)).astype(np.int16)

    def margin(self, rule: Rule, estimates: np.ndarray) -> np.ndarray:
        return threshold_margin(estimates[:, POSITIVE], _threshold(rule))

    def rule_title(self, rule: Rule) -> str:
        if rule.threshold is None:
            return "the likeliest class"
        return f"{rule.threshold:.4f} for {rule.objective}" if rule.objective else f"{rule.threshold:.4f}"

    def measure(self, metric: Metric, targets: np.ndarray, estimates: np.ndarray, predicted: np.ndarray) -> Measurement:
        if metric == F1:
            return micro_f1(targets[:, None], predicted[:, None])
        if metric == PRECISION:
            return ratio_of_rows(targets * predicted, predicted)
        if metric == RECALL:
            return ratio_of_rows(targets * predicted, targets)
        return super().measure(metric, targets, estimates, predicted)

    def chance(self, metric: Metric, targets: np.ndarray) -> float:
        if metric == F1:
            share = float(np.mean(targets == POSITIVE))
            return 2 * share / (1 + share)  # by calling every row positive
        return super().chance(metric, targets)

    def estimate_columns(self, estimates: np.ndarray) -> OutputColumns:
        return {"probability": estimates[:, POSITIVE].round(DECIMALS)}

    def leading_output(self, predicted_row: np.ndarray, estimates_row: np.ndarray) -> int:
        return POSITIVE


def _threshold(rule: Rule) -> float:
    return EVEN_THRESHOLD if rule.threshold is None else rule.threshold
