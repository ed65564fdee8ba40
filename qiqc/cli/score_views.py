"""Scores, as a few lines for a person."""

from typing import TYPE_CHECKING

from qiqc.cli.printing import Lines, plural, some, table

if TYPE_CHECKING:
    from qiqc.commands.evaluate.results import Evaluation, UnknownLabels
    from qiqc.tasks.scores import Scores
    from qiqc.tasks.scoring.counts import LabelScores

LABELS_SHOWN = 30
OTHER_SCORES = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "ap": "AP",
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "micro_f1": "micro F1",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R2",
}


def scores(result: "Scores") -> Lines:
    """The leading metric with its interval and the chance level, the other scores, and each class's."""
    yield from _overall(result)
    yield from _main_classes(result)


def _overall(result: "Scores") -> Lines:
    from qiqc.tasks.metrics import METRICS

    metric = METRICS[result.metric]
    low, high = result.interval
    yield f"{metric.title} {result.value:.4f} (95% interval {low:.3f} to {high:.3f}); chance is {result.chance:.3f}"
    values = {title: getattr(result, key) for key, title in OTHER_SCORES.items() if key != metric.key}
    if result.answered is not None:
        del values["precision"]
        yield _abstaining(result)
    yield ", ".join(f"{title} {value:.4f}" for title, value in values.items() if value is not None)


def _main_classes(result: "Scores") -> Lines:
    if result.f1 is not None:  # The other scores are already those of a positive class.
        return
    if len(result.classes) <= LABELS_SHOWN:
        yield from _classes(result.classes)
        return
    weakest = _weakest_first(result.classes)[:LABELS_SHOWN]
    yield f"the {len(weakest)} weakest of {len(result.classes):,}; --json has them all:"
    yield from _classes(weakest)


def _weakest_first(classes: list["LabelScores"]) -> list["LabelScores"]:
    return sorted((label for label in classes if label.rows), key=lambda label: label.f1)


def _classes(classes: list["LabelScores"]) -> Lines:
    if rows := [[label.name, label.rows, label.precision, label.recall, label.f1] for label in classes]:
        yield from table([["label", "rows", "precision", "recall", "F1"], *rows])


def _abstaining(result: "Scores") -> str:
    if not result.answered:
        return "it answers none of the rows; the other scores are of its best guesses"
    low, high = result.intervals["precision"]
    return (
        f"it answers {result.answered:.1%} of the rows, at accuracy {result.precision:.4f} "
        f"(95% interval {low:.3f} to {high:.3f}); the other scores are of its best guess for every row"
    )


def evaluation_lines(evaluation: "Evaluation", each_class: bool = False) -> Lines:
    """The scores, the rows that they rest on, the rows that were left out and, if asked for, each class's scores."""
    if evaluation.scores:
        yield from _overall(evaluation.scores)
        part = f"{evaluation.scores.rows:,} of " if evaluation.scores.rows < evaluation.rows else ""
        yield f"on {part}the {plural(evaluation.rows, 'row')} of {evaluation.table.name}"
        if evaluation.scores.useless:
            yield "These rows do not show that the model beats chance."
    else:
        yield f"No row of {evaluation.table.name} has one of the model's labels. If some should, check --label-column."
    if evaluation.unlabelled:
        yield f"not scored, for want of a label: {plural(evaluation.unlabelled, 'row')}"
    if evaluation.unknown:
        yield from _unknown_labels(evaluation.unknown, evaluation.rows - evaluation.unlabelled)
    if each_class and evaluation.scores:
        yield from _classes(_weakest_first(evaluation.scores.classes))


def _unknown_labels(unknown: "UnknownLabels", labelled: int) -> Lines:
    names = [f"{name:.60} ({rows:,})" for name, rows in unknown.labels.items()]
    yield f"labels that the model lacks, in {plural(unknown.rows, 'row')}: {some(names)}"
    low, high = unknown.interval
    yield (
        f"with those rows as mistakes, accuracy on all {plural(labelled, 'labelled row')} is {unknown.accuracy:.4f} "
        f"(95% interval {low:.3f} to {high:.3f})"
    )
    if unknown.turned_away is not None:
        line = f"it turns away {unknown.turned_away:,} of those rows ({unknown.turned_away / unknown.rows:.1%})"
        if unknown.precision is not None:
            line += f"; of all labelled rows it answers {unknown.answered:.1%}, at accuracy {unknown.precision:.4f}"
        yield line
