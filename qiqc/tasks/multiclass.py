"""The task of three or more classes."""

from typing import ClassVar

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.core.settings import ThresholdSettings
from qiqc.tasks.classes import Classes
from qiqc.tasks.fitting.cuts import best_cuts, level_of
from qiqc.tasks.fitting.guarantees import guaranteed_confidence, promised
from qiqc.tasks.fitting.thresholds import class_factors
from qiqc.tasks.metrics import ACCURACY, AP, AUC, LOG_LOSS, MACRO_F1, MICRO_F1, QWK, Metric
from qiqc.tasks.reading.spelling import NUMBER, canonical
from qiqc.tasks.rule import Rule
from qiqc.tasks.task import abridged


class ManyClasses(Classes):
    name: str = "multiclass"

    ranking_name: ClassVar[str] = "mean AP"
    metrics: ClassVar = (MACRO_F1, MICRO_F1, ACCURACY, AUC, AP, LOG_LOSS, QWK)
    reported: ClassVar = (ACCURACY, MACRO_F1, AP)

    @property
    def subject(self) -> str:
        return f"{self.outputs:,} classes"

    def describe(self, counts: list[int]) -> str:
        return f"{self.subject}: {abridged(self.counted_labels(counts))}"

    def check(self, settings: ThresholdSettings) -> None:
        super().check(settings)
        if settings.objective == QWK.name and not all(NUMBER.fullmatch(canonical(label)) for label in self.labels):
            raise QiqcError(
                f"--metric qwk needs classes that have an order, and these are names: {abridged(self.labels)}. "
                "Write them as numbers, or choose another metric."
            )

    def default_metric(self, targets: np.ndarray) -> Metric:
        return MACRO_F1

    def fit_rule(
        self, targets: np.ndarray, estimates: np.ndarray, settings: ThresholdSettings, groups: np.ndarray | None = None
    ) -> Rule:
        self.check(settings)
        if settings.min_precision:
            # The likeliest class is right most often, so it answers the most rows at any accuracy.
            right = estimates.argmax(axis=1) == targets
            cut = guaranteed_confidence(right, estimates.max(axis=1), settings.min_precision, groups)
            return Rule(min_confidence=cut, objective=promised(settings.min_precision, None))

        metric = self.metric_for(settings, targets)
        if metric == MACRO_F1:
            return Rule(factors=class_factors(targets, estimates), objective=metric.name)
        if metric == QWK:
            cuts = best_cuts(targets, self._expected_class(estimates), self.outputs)
            return Rule(cuts=cuts.tolist(), objective=metric.name)
        return Rule(objective=metric.name)

    def decide(self, rule: Rule, estimates: np.ndarray) -> np.ndarray:
        if rule.cuts is not None:
            return level_of(self._expected_class(estimates), rule.cuts).astype(np.int16)
        return _weighted(rule, estimates).argmax(axis=1).astype(np.int16)

    def answered(self, rule: Rule, estimates: np.ndarray) -> np.ndarray:
        return self.confidence(self.decide(rule, estimates), estimates) >= (rule.min_confidence or 0)

    def margin(self, rule: Rule, estimates: np.ndarray) -> np.ndarray:
        """The gap between the two likeliest classes."""
        weighted = _weighted(rule, estimates)
        second, first = np.partition(weighted, -2, axis=1)[:, -2:].T
        return (first - second) / weighted.sum(axis=1)

    def _expected_class(self, estimates: np.ndarray) -> np.ndarray:
        return estimates @ np.arange(self.outputs)

    def rule_title(self, rule: Rule) -> str:
        if rule.abstains:
            return f"the likeliest class, or no answer below confidence {rule.min_confidence:.4f}, for {rule.objective}"
        if rule.cuts is not None:
            return "cuts on the expected class, tuned for qwk"
        return "favouring rare classes" if rule.factors else "the likeliest class"

    def leading_output(self, predicted_row: np.ndarray, estimates_row: np.ndarray) -> int:
        return int(predicted_row)


def _weighted(rule: Rule, estimates: np.ndarray) -> np.ndarray:
    return estimates * np.array(rule.factors) if rule.factors else estimates
