"""The report's counts and curves. None of them needs the model itself."""

from typing import Any

import numpy as np

from qiqc.commands.report.charts import Axis, chart
from qiqc.commands.report.validation import Validation
from qiqc.tasks import metrics

SLIDER_STEPS = 1000
SHOWN_CLASSES = 40


def slider(valid: Validation) -> dict[str, Any]:
    """The exact counts at each position of the slider, one of which is the tuned threshold."""
    assert valid.rule.threshold is not None
    thresholds = np.linspace(0, 1, SLIDER_STEPS + 1)
    start = round(valid.rule.threshold * SLIDER_STEPS)
    thresholds[start] = valid.rule.threshold
    negatives, positives = (np.sort(valid.probabilities[valid.labels == k, 1]) for k in (0, 1))
    return {
        "start": start,
        "thresholds": thresholds.round(4).tolist(),
        "hits": (len(positives) - np.searchsorted(positives, thresholds)).tolist(),
        "alarms": (len(negatives) - np.searchsorted(negatives, thresholds)).tolist(),
    }


def threshold_charts(valid: Validation) -> list[dict[str, Any]]:
    """For the positive class or, of many, for the four largest, each against the rest."""
    binary = len(valid.classes) == 2
    shown = [1] if binary else np.argsort(-np.bincount(valid.labels))[:4].tolist()
    precision, f1 = [], []
    for k in shown:
        curve = metrics.Ranking(valid.probabilities[:, k]).curve(valid.labels == k)
        cuts = np.searchsorted(curve.recall, np.linspace(0, 1, 200))
        precision.append((valid.classes[k], curve.recall[cuts], curve.precision[cuts]))
        cuts = np.minimum(np.searchsorted(-curve.scores, -np.linspace(0, 1, 300)), len(curve.scores) - 1)
        f1.append((valid.classes[k], curve.scores[cuts], curve.f1[cuts]))
    markers = ("on-pr", "on-f1") if binary else ("", "")  # the slider moves them
    return [
        chart("Precision against recall", Axis("recall"), Axis("precision"), precision, marker=markers[0]),
        chart("F1 against threshold", Axis("threshold"), Axis("F1"), f1, marker=markers[1]),
    ]


def calibration_chart(valid: Validation) -> dict[str, Any]:
    if len(valid.classes) == 2:
        stated, happened = valid.probabilities[:, 1], valid.labels == 1
    else:
        stated, happened = valid.probabilities.max(axis=1), valid.probabilities.argmax(axis=1) == valid.labels
    bins = np.minimum((stated * 10).astype(int), 9)
    rows = np.bincount(bins)
    means = (np.bincount(bins, values)[rows >= 5] / rows[rows >= 5] for values in (stated, happened))
    lines = [("", [0, 1], [0, 1]), ("model", *means)]
    return chart("Calibration", Axis("stated probability"), Axis("share that came true"), lines, dots=True)  # type: ignore[arg-type]


def learning_charts(members: list[dict[str, Any]]) -> list[dict[str, Any]]:
    histories = [(member["model"], member["history"]) for member in members if "history" in member]
    if not histories:
        return []
    last = max(len(history) for _, history in histories)
    epochs = Axis("epoch", 0.5, last + 0.5, range(1, last + 1, 1 + last // 10))
    charts = []
    for key, title in ("loss", "training loss"), ("ap", "validation AP"):
        lines = [(model, [e["epoch"] for e in history], [e[key] for e in history]) for model, history in histories]
        scale = Axis.around(title, [y for *_, ys in lines for y in ys])
        charts.append(chart(f"Learning: {title}", epochs, scale, lines, dots=True))
    return charts


def scores_of(valid: Validation, picked: np.ndarray) -> dict[str, Any]:
    matrix = metrics.confusion(valid.labels[picked], valid.predicted[picked], len(valid.classes))
    scores = metrics.headline(matrix)
    return {"rows": int(matrix.sum()), "errors": 1 - scores["accuracy"], "f1": scores.get("f1", scores["macro_f1"])}


def by_fold(valid: Validation) -> list[dict[str, Any]]:
    folds = [(fold, valid.folds == fold) for fold in np.unique(valid.folds).tolist()]
    return [
        {"name": fold + 1, "ap": metrics.mean_average_precision(valid.labels[rows], valid.probabilities[rows])}
        | scores_of(valid, rows)
        for fold, rows in folds
    ]


def by_length(valid: Validation) -> list[dict[str, Any]]:
    lengths = valid.dataset.corpus.lengths[valid.rows]
    edges = np.unique(np.quantile(lengths, [0.2, 0.4, 0.6, 0.8, 0.95, 1], method="lower"))
    bands = np.searchsorted(edges, lengths)
    return [
        {"name": " to ".join(map(str, sorted({lengths[bands == i].min(), edge})))} | scores_of(valid, bands == i)
        for i, edge in enumerate(edges)
    ]


def confusion(valid: Validation) -> dict[str, Any]:
    """Of many classes, the matrix shows those with the most errors."""
    matrix = metrics.confusion(valid.labels, valid.predicted, len(valid.classes))
    errors = matrix.sum(axis=0) + matrix.sum(axis=1) - 2 * matrix.diagonal()
    shown = np.sort(np.argsort(-errors, kind="stable")[:SHOWN_CLASSES])
    shares = metrics.ratio(matrix, matrix.sum(axis=1, keepdims=True))
    rows = [[(int(matrix[i, j]), round(float(shares[i, j]), 2)) for j in shown] for i in shown]
    return {"names": [valid.classes[k] for k in shown], "rows": rows, "of": len(matrix)}
