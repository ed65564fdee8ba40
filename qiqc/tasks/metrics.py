"""Scores, their uncertainty, and thresholds."""

from dataclasses import dataclass

import numpy as np

BOOTSTRAP_WORK = 20_000_000  # rows times draws; a large table's narrow interval needs fewer draws


def softmax(logits: np.ndarray) -> np.ndarray:
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
    probabilities: np.ndarray = exponentials / exponentials.sum(axis=-1, keepdims=True)
    return probabilities


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom`, and 0 where there is nothing to divide by."""
    result: np.ndarray = top / np.where(bottom > 0, bottom, 1)
    return result


@dataclass(frozen=True)
class Curve:
    """The counts at every possible cut, from the strictest. Cut i accepts scores >= `scores[i]`."""

    scores: np.ndarray
    hits: np.ndarray
    accepted: np.ndarray

    @property
    def precision(self) -> np.ndarray:
        return ratio(self.hits, self.accepted)

    @property
    def recall(self) -> np.ndarray:
        return ratio(self.hits, self.hits[-1])

    @property
    def f1(self) -> np.ndarray:
        return ratio(2 * self.hits, self.accepted + self.hits[-1])

    @property
    def macro_f1(self) -> np.ndarray:
        negatives = self.accepted[-1] - self.hits[-1]
        true_negatives = negatives - (self.accepted - self.hits)
        return (self.f1 + ratio(2 * true_negatives, self.accepted[-1] - self.accepted + negatives)) / 2

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    def threshold(self, cut: int) -> float:
        """Halfway to the next score down, so that rounding moves no row across."""
        below = self.scores[cut + 1] if cut + 1 < len(self.scores) else 0.0
        return float(max((self.scores[cut] + below) / 2, np.nextafter(below, 1) if below else 0))


class Ranking:
    """Rows sorted once by score, for as many curves as a bootstrap needs."""

    def __init__(self, scores: np.ndarray) -> None:
        self.order = np.argsort(-scores)
        ranked = scores[self.order]
        self.ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))  # no cut parts a tie
        self.scores = ranked[self.ends]

    def curve(self, positive: np.ndarray, weights: np.ndarray | None = None) -> Curve:
        if weights is None:
            return Curve(self.scores, positive[self.order].cumsum()[self.ends], self.ends + 1)
        counts = weights[self.order]
        return Curve(self.scores, (positive[self.order] * counts).cumsum()[self.ends], counts.cumsum()[self.ends])


def _scored_classes(labels: np.ndarray, probabilities: np.ndarray) -> list[int]:
    return [1] if probabilities.shape[1] == 2 else np.unique(labels).tolist()


def mean_average_precision(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The AP of the positive class or, of more than two, the mean over the classes present."""
    classes = _scored_classes(labels, probabilities)
    return float(np.mean([Ranking(probabilities[:, k]).curve(labels == k).average_precision for k in classes]))


def best_threshold(positive: np.ndarray, probabilities: np.ndarray, macro: bool) -> float:
    """The cut with the best F1, or macro F1, for calibrated probabilities.

    The observed curve's highest spike is mostly luck. The curve that the probabilities themselves
    expect is smooth, but trusts the calibration. Their sum loses less on new rows than either.
    """
    ranking = Ranking(probabilities)
    observed, expected = ranking.curve(positive), ranking.curve(probabilities)
    total = observed.macro_f1 + expected.macro_f1 if macro else observed.f1 + expected.f1
    return observed.threshold(int(total.argmax()))


def constrained_threshold(curve: Curve, min_precision: float | None, min_recall: float | None) -> float | None:
    """The most recall at a precision, the most precision at a recall, or the best F1 within both."""
    allowed = (curve.precision >= (min_precision or 0)) & (curve.recall >= (min_recall or 0))
    if not allowed.any():
        return None
    goal = curve.f1 if min_precision and min_recall else curve.recall if min_precision else curve.precision
    return curve.threshold(int(np.where(allowed, goal, -1).argmax()))


def confusion(labels: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """[true class, predicted class]"""
    cells = labels.astype(np.int64) * classes + predicted
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def class_scores(matrix: np.ndarray) -> dict[str, np.ndarray]:
    hits, rows, accepted = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    return {"precision": ratio(hits, accepted), "recall": ratio(hits, rows), "f1": ratio(2 * hits, rows + accepted)}


def headline(matrix: np.ndarray) -> dict[str, float]:
    scores = class_scores(matrix)
    met = matrix.sum(axis=0) + matrix.sum(axis=1) > 0
    overall = {"accuracy": float(matrix.trace() / matrix.sum()), "macro_f1": float(scores["f1"][met].mean())}
    return {name: float(values[1]) for name, values in scores.items() if len(matrix) == 2} | overall


def interval(samples: list[float] | np.ndarray) -> list[float]:
    """The middle 95%."""
    return [float(edge) for edge in np.quantile(samples, [0.025, 0.975])]


def headline_intervals(matrix: np.ndarray) -> dict[str, list[float]]:
    """A bootstrap of the rows, drawn straight from their counts, so it costs the same at any size."""
    rng, cells, samples = np.random.default_rng(0), np.nonzero(matrix), []
    for counts in rng.multinomial(matrix.sum(), matrix[cells] / matrix.sum(), size=500):
        sample = np.zeros_like(matrix)
        sample[cells] = counts
        samples.append(headline(sample))
    return {name: interval([sample[name] for sample in samples]) for name in samples[0]}


def resampled_average_precision(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """A Poisson bootstrap of `mean_average_precision`. Every call draws the same rows, so differences are paired."""
    classes = _scored_classes(labels, probabilities)
    rankings = [(Ranking(probabilities[:, k]), labels == k) for k in classes]
    rng = np.random.default_rng(0)
    samples = []
    for _ in range(np.clip(BOOTSTRAP_WORK // (len(labels) * len(classes)), 40, 400)):
        weights = rng.poisson(1, len(labels))
        samples.append(np.mean([ranking.curve(positive, weights).average_precision for ranking, positive in rankings]))
    return np.array(samples)


def wilson(hits: int, rows: int) -> tuple[float, float]:
    """The 95% interval of a share, which stays honest for a handful of rows."""
    z = 1.96
    spread = z * (hits * (rows - hits) / max(rows, 1) + z * z / 4) ** 0.5
    return max(0, (hits + z * z / 2 - spread) / (rows + z * z)), (hits + z * z / 2 + spread) / (rows + z * z)
