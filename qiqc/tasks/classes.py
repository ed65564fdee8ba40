"""What the tasks of two classes and of many have in common: each row has exactly one class."""

import re
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.core.settings import MetricName, ThresholdSettings
from qiqc.tasks.blend import Blend, LogitsByModel
from qiqc.tasks.fitting.class_blend import fit_class_blend
from qiqc.tasks.links import softmax
from qiqc.tasks.metrics import ACCURACY, AP, AUC, LOG_LOSS, MACRO_F1, MICRO_F1, QWK, Metric
from qiqc.tasks.reading.classes import read_classes, read_one_hot
from qiqc.tasks.reading.lists import CellFormat
from qiqc.tasks.reading.spelling import Spellings
from qiqc.tasks.rule import Rule
from qiqc.tasks.scores import Scores
from qiqc.tasks.scoring import counts, errors, ranks
from qiqc.tasks.scoring.counts import LabelScores
from qiqc.tasks.scoring.measurement import Measurement, mean_of_rows
from qiqc.tasks.steering import steer_blend
from qiqc.tasks.summary import summarise
from qiqc.tasks.task import NO_LABEL, Cells, Task

PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # It fits in an int64.


class Classes(Task):
    cell_format: CellFormat = CellFormat()

    loss: ClassVar = "softmax"
    evidence_name: ClassVar[str] = "log-odds"
    takes_min_precision: ClassVar[bool] = True

    @property
    def scored_classes(self) -> range:
        """The classes that AP and AUC are averaged over."""
        return range(self.outputs)

    def parse(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        if len(cells) > 1:
            targets = read_one_hot(self.labels, cells)
        else:
            targets = read_classes(self.labels, self.cell_format, cells)
        return targets, targets != NO_LABEL

    def blank(self, rows: int) -> np.ndarray:
        return np.full(rows, NO_LABEL, np.int16)

    def find_label(self, spelling: str) -> int | None:
        return Spellings(self.labels).find(spelling)

    def counts(self, targets: np.ndarray) -> list[int]:
        return np.bincount(targets[targets != NO_LABEL], minlength=self.outputs).tolist()

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return targets

    def training_targets(self, targets: np.ndarray) -> np.ndarray:
        one_hot = np.zeros((len(targets), self.outputs), np.float32)
        rows = np.flatnonzero(targets != NO_LABEL)
        one_hot[rows, targets[rows]] = 1
        return one_hot

    def mix_weights(self, natural_targets: np.ndarray, targets: np.ndarray) -> np.ndarray:
        # Extra rows may have another mix of classes than the model will meet. The weights take it halfway
        # back, on a log scale, since all the way would waste most of those rows. Calibration does the rest.
        natural = np.array(self.counts(natural_targets)) + 1
        mixed = np.array(self.counts(targets)) + 1
        weights = np.sqrt((natural / natural.sum()) / (mixed / mixed.sum()))
        return weights[targets].astype(np.float32)

    def link(self, logits: np.ndarray) -> np.ndarray:
        return softmax(logits)

    def calibrate(self, logits_by_model: LogitsByModel, targets: np.ndarray, metric: Metric | None = None) -> Blend:
        return fit_class_blend(logits_by_model, targets)

    def fit_blend(self, logits_by_model: LogitsByModel, targets: np.ndarray, metric: MetricName | None = None) -> Blend:
        return steer_blend(self, logits_by_model, targets, metric)

    def calibrated_loss(self, logits: np.ndarray, targets: np.ndarray) -> float:
        by_model = {"model": logits}
        estimates = self.link(self.calibrate(by_model, targets).logits(by_model))
        return self.measure(LOG_LOSS, targets, estimates, targets).value

    def ranking_score(self, targets: np.ndarray, estimates: np.ndarray) -> float:
        return self.measure(AP, targets, estimates, targets).value

    def confidence(self, predicted: np.ndarray, estimates: np.ndarray) -> np.ndarray:
        return estimates[np.arange(len(estimates)), predicted]

    def measure(self, metric: Metric, targets: np.ndarray, estimates: np.ndarray, predicted: np.ndarray) -> Measurement:
        if metric in (ACCURACY, MICRO_F1):
            return mean_of_rows(targets == predicted)
        if metric == MACRO_F1:
            return counts.macro_f1_of_classes(targets, predicted, self.outputs)
        if metric == QWK:
            return counts.quadratic_kappa(targets, predicted)
        if metric == AP:
            return ranks.mean_over_labels(ranks.average_precision, self._columns(targets, estimates), len(targets))
        if metric == AUC:
            return ranks.mean_over_labels(ranks.auc, self._columns(targets, estimates), len(targets))
        if metric == LOG_LOSS:
            return errors.log_loss(np.take_along_axis(estimates, targets[:, None], axis=1))
        raise QiqcError(f"{metric.title} does not apply to {self.subject}.")

    def _columns(self, targets: np.ndarray, estimates: np.ndarray) -> Iterator[ranks.LabelColumn]:
        return ((targets == k, estimates[:, k]) for k in self.scored_classes)

    def chance(self, metric: Metric, targets: np.ndarray) -> float:
        shares = np.array(self.counts(targets)) / len(targets)
        scored = [shares[k] for k in self.scored_classes if shares[k] > 0]
        levels = {
            ACCURACY: shares.max(),  # by always predicting the commonest class
            MICRO_F1: shares.max(),
            MACRO_F1: 1 / np.count_nonzero(shares),  # by guessing each class as often as it occurs
            AP: np.mean(scored) if scored else 0,
            AUC: 0.5,
            LOG_LOSS: errors.entropy(shares),
            QWK: 0,
        }
        return float(levels[metric])

    def label_scores(self, targets: np.ndarray, predicted: np.ndarray) -> list[LabelScores]:
        return counts.LabelCounts.of_classes(targets, predicted, self.outputs).scores(self.labels)

    def score(
        self,
        targets: np.ndarray,
        estimates: np.ndarray,
        rule: Rule,
        settings: ThresholdSettings,
        groups: np.ndarray | None = None,
    ) -> Scores:
        return summarise(self, targets, estimates, rule, settings, groups)

    def spell(self, predicted: np.ndarray) -> list[str]:
        return [self.labels[k] for k in predicted.tolist()]

    def python_values(self, predicted: np.ndarray) -> np.ndarray:
        """Whole numbers come back as numbers, unless that would respell one, such as `007`."""
        whole = all(PLAIN_INTEGER.fullmatch(label) for label in self.labels)
        return np.array(self.labels, np.int64 if whole else None)[predicted]

    def evidence(self, logits: np.ndarray, output: int) -> np.ndarray:
        others = np.delete(logits, output, axis=1)
        return logits[:, output] - np.logaddexp.reduce(others, axis=1)
