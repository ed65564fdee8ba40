"""The scores of predicted classes or labels: F1, precision, recall and kappa."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qiqc.core.records import Record
from qiqc.tasks.scoring.measurement import Measurement, mean_of_labels, ratio, ratio_of_rows


class LabelScores(Record):
    """One class, or one of several labels, against the rest."""

    name: str
    rows: int
    precision: float
    recall: float
    f1: float


def confusion(targets: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """The number of rows by [true class, predicted class]."""
    cells = targets.astype(np.int64) * classes + predicted
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


@dataclass(frozen=True)
class LabelCounts:
    """Each array has one count for each class or label."""

    true_positives: np.ndarray
    positives: np.ndarray
    accepted: np.ndarray

    @classmethod
    def of_classes(cls, targets: np.ndarray, predicted: np.ndarray, classes: int) -> Self:
        return cls(
            true_positives=np.bincount(targets[targets == predicted], minlength=classes),
            positives=np.bincount(targets, minlength=classes),
            accepted=np.bincount(predicted, minlength=classes),
        )

    @classmethod
    def of_indicators(cls, targets: np.ndarray, predicted: np.ndarray) -> Self:
        return cls((targets * predicted).sum(axis=0), targets.sum(axis=0), predicted.sum(axis=0))

    @property
    def f1(self) -> np.ndarray:
        return ratio(2 * self.true_positives, self.positives + self.accepted)

    @property
    def macro_f1(self) -> float:
        """A label that no row has cannot be scored, so it is left out of the average."""
        present = self.positives > 0
        return float(self.f1[present].mean()) if present.any() else 0.0

    def f1_change(self, right: bool) -> np.ndarray:
        """How each F1 changes without one of its `right` rows, or else without one of its mistakes."""
        total = self.positives + self.accepted
        if right:
            return ratio(2 * (self.true_positives - 1), total - 2) - self.f1
        return ratio(2 * self.true_positives, total - 1) - self.f1

    def scores(self, names: list[str]) -> list[LabelScores]:
        precision = ratio(self.true_positives, self.accepted)
        recall = ratio(self.true_positives, self.positives)
        f1 = self.f1
        return [
            LabelScores(name=name, rows=int(self.positives[k]), precision=precision[k], recall=recall[k], f1=f1[k])
            for k, name in enumerate(names)
        ]


def macro_f1_of_classes(targets: np.ndarray, predicted: np.ndarray, classes: int) -> Measurement:
    counts = LabelCounts.of_classes(targets, predicted, classes)
    right = targets == predicted
    mistake_change = counts.f1_change(right=False)
    true_class_change = np.where(right, counts.f1_change(right=True)[targets], mistake_change[targets])
    predicted_class_change = np.where(right, 0, mistake_change[predicted])
    alone = counts.positives[targets] == 1
    changes = np.where(alone, 0, true_class_change) + predicted_class_change
    rows = np.flatnonzero(alone)
    return _macro_f1(counts, changes, rows, targets[rows])


def macro_f1_of_indicators(targets: np.ndarray, predicted: np.ndarray) -> Measurement:
    counts = LabelCounts.of_indicators(targets, predicted)
    alone = (targets == 1) & (counts.positives == 1)  # [rows, labels]
    right = (targets == 1) & (predicted == 1) & ~alone
    mistaken = (targets != predicted) & ~alone
    changes = right @ counts.f1_change(right=True) + mistaken @ counts.f1_change(right=False)
    rows, labels = np.nonzero(alone)
    return _macro_f1(counts, changes, rows, labels)


def _macro_f1(counts: LabelCounts, changes: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> Measurement:
    """Each of `rows` is the only one that has the matching one of `labels`."""
    present = counts.positives > 0
    positions = present.cumsum() - 1
    only_rows = dict(zip(positions[labels].tolist(), rows.tolist(), strict=True))
    return mean_of_labels(counts.f1[present], changes, counts.positives[present], only_rows)


def micro_f1(targets: np.ndarray, predicted: np.ndarray) -> Measurement:
    """The F1 of all the cells of two indicator matrices [rows, labels]. With one label, it is that label's F1."""
    true_positives = (targets * predicted).sum(axis=1)
    return ratio_of_rows(2 * true_positives, targets.sum(axis=1) + predicted.sum(axis=1))


def quadratic_kappa(targets: np.ndarray, predicted: np.ndarray) -> Measurement:
    """Cohen's kappa with quadratic weights. As in scikit-learn, distances are between the ranks of the values."""
    rows = len(targets)
    _, ranks = np.unique(np.concatenate([targets, predicted]), return_inverse=True)
    actual = ranks[:rows].astype(np.float64)
    rated = ranks[rows:].astype(np.float64)
    terms = np.stack([actual, rated, actual**2 + rated**2, actual * rated])  # [4, rows]
    totals = terms.sum(axis=1, keepdims=True)
    value = float(kappa_of_means(totals / rows)[0])
    changes = kappa_of_means(ratio(totals - terms, rows - 1)) - value
    return Measurement(value, changes, rows)


def kappa_of_means(means: np.ndarray) -> np.ndarray:
    """Quadratic kappa from the means of a, b, a² + b² and ab, where a and b are the two ratings of a row."""
    actual, rated, squares, products = means
    chance_disagreement = squares - 2 * actual * rated
    return ratio(2 * (products - actual * rated), chance_disagreement)
