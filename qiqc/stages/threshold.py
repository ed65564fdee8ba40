"""Validation probabilities -> the rule that turns them into classes, and its scores."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from qiqc.core.settings import ThresholdSettings
from qiqc.core.errors import QiqcError
from qiqc.tasks import metrics
from qiqc.tasks.decision import Rule

RARE = 0.2  # below this share of positives, the positive class's F1 is the score that people mean
WORTHWHILE = 0.002  # of macro F1, for leaving the likeliest class


def tune_threshold(trained: Path, classes: list[str], settings: ThresholdSettings, out: Path) -> dict[str, Any]:
    valid = np.load(trained / "valid.npz")
    labels, probabilities = valid["labels"], valid["probabilities"]
    if len(classes) == 2:
        rule, objective = _two_classes(labels == 1, probabilities[:, 1], settings)
    else:
        rule, objective = _many_classes(labels, probabilities), "macro-f1"
    (out / "rule.json").write_text(json.dumps(asdict(rule)))

    matrix = metrics.confusion(labels, rule.classes(probabilities), len(classes))
    each = metrics.class_scores(matrix)
    return {
        **asdict(rule),
        "objective": objective,
        **metrics.headline(matrix),
        "ap": metrics.mean_average_precision(labels, probabilities),
        "intervals": metrics.headline_intervals(matrix),
        "rows": len(labels),
        "classes": [
            {"name": name, "rows": int(matrix[k].sum())} | {score: float(values[k]) for score, values in each.items()}
            for k, name in enumerate(classes)
        ],
    }


def check_settings(settings: ThresholdSettings, classes: int) -> None:
    if classes > 2 and (settings.min_precision or settings.min_recall or settings.objective == "f1"):
        raise QiqcError(
            f"--min-precision, --min-recall and threshold.objective=f1 need two classes, and there are {classes}. "
            "Drop the option."
        )


def _two_classes(positive: np.ndarray, probabilities: np.ndarray, settings: ThresholdSettings) -> tuple[Rule, str]:
    precision, recall = settings.min_precision, settings.min_recall
    if not (precision or recall):
        # With balanced classes, the best F1 of one class would mean calling nearly everything that class.
        automatic = "f1" if positive.mean() < RARE else "macro-f1"
        objective = automatic if settings.objective == "auto" else settings.objective
        return Rule(metrics.best_threshold(positive, probabilities, objective == "macro-f1")), objective
    curve = metrics.Ranking(probabilities).curve(positive)
    threshold = metrics.constrained_threshold(curve, precision, recall)
    asked = " and ".join(
        f"{name} >= {value:g}" for name, value in (("precision", precision), ("recall", recall)) if value
    )
    if threshold is None:
        best = curve.precision[curve.recall >= (recall or 0)].max()
        what = "the best precision at that recall" if recall else "the best precision"
        raise QiqcError(
            f"The target {asked} cannot be met: {what} on the validation rows is {best:.3f}. "
            "Ask for less, or train a better model."
        )
    return Rule(threshold), asked


def _many_classes(labels: np.ndarray, probabilities: np.ndarray) -> Rule:
    """The likeliest class, unless favouring the rare ones clearly raises macro F1."""
    classes = probabilities.shape[1]
    shares = probabilities.mean(axis=0)

    def macro_f1(rule: Rule) -> float:
        """As for a threshold: the mean of what is observed and of what the probabilities expect."""
        predicted, expected = rule.classes(probabilities), np.zeros((classes, classes))
        np.add.at(expected.T, predicted, probabilities)
        matrices = metrics.confusion(labels, predicted, classes), expected
        return sum(metrics.headline(matrix)["macro_f1"] for matrix in matrices) / 2

    favouring = max((Rule(factors=(shares**-power).tolist()) for power in (0.25, 0.5, 0.75, 1)), key=macro_f1)
    uneven = shares.max() > 1.5 * shares.min()
    return favouring if uneven and macro_f1(favouring) > macro_f1(Rule()) + WORTHWHILE else Rule()


def load_rule(folder: Path) -> Rule:
    return Rule(**json.loads((folder / "rule.json").read_text()))
