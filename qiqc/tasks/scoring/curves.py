"""Precision, recall and their like at every possible threshold."""

from dataclasses import dataclass

import numpy as np

from qiqc.tasks.scoring.measurement import ratio


@dataclass(frozen=True)
class Curve:
    """The counts at every cut, from the strictest. Cut i accepts the rows that score `scores[i]` or more."""

    scores: np.ndarray
    true_positives: np.ndarray
    accepted: np.ndarray

    @property
    def positives(self) -> float:
        return float(self.true_positives[-1])

    @property
    def rows(self) -> float:
        return float(self.accepted[-1])

    @property
    def true_negatives(self) -> np.ndarray:
        false_positives = self.accepted - self.true_positives
        return self.rows - self.positives - false_positives

    @property
    def precision(self) -> np.ndarray:
        return ratio(self.true_positives, self.accepted)

    @property
    def coverage(self) -> np.ndarray:
        return self.accepted / self.rows

    @property
    def recall(self) -> np.ndarray:
        return ratio(self.true_positives, self.positives)

    @property
    def f1(self) -> np.ndarray:
        return ratio(2 * self.true_positives, self.accepted + self.positives)

    @property
    def macro_f1(self) -> np.ndarray:
        rejected = self.rows - self.accepted
        negatives = self.rows - self.positives
        negative_f1 = ratio(2 * self.true_negatives, rejected + negatives)
        return (self.f1 + negative_f1) / 2

    @property
    def accuracy(self) -> np.ndarray:
        return (self.true_positives + self.true_negatives) / self.rows

    def threshold(self, cut: int) -> float:
        """Halfway from `cut` to the next score down, so that rounding moves no row across."""
        if cut + 1 == len(self.scores):
            return float(self.scores[cut] / 2)
        below = self.scores[cut + 1]
        halfway = (self.scores[cut] + below) / 2
        # Halfway between two neighbouring floats may round down to the lower one.
        return float(max(halfway, np.nextafter(below, 1)))


class Ranking:
    """Rows sorted once by their `scores`, for several curves."""

    def __init__(self, scores: np.ndarray) -> None:
        self.order = np.argsort(-scores)
        ranked = scores[self.order]
        # A cut comes only after the last of a run of equal scores.
        self.ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
        self.scores = ranked[self.ends]

    def curve(self, positive: np.ndarray) -> Curve:
        """The curve where `positive` [rows] says which rows are positive, or gives the probability of that."""
        true_positives = positive[self.order].cumsum()[self.ends]
        return Curve(self.scores, true_positives, self.ends + 1)
