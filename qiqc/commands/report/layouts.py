"""What each task's report holds. Nothing else in the report asks which task it has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from qiqc.commands.report import suspects
from qiqc.commands.report.blocks import Section
from qiqc.commands.report.charts import Chart
from qiqc.commands.report.facts import ScoredRows
from qiqc.commands.report.sections import classes, confidence, mistakes, numbers, phrases, terms, threshold
from qiqc.tasks.binary import TwoClasses
from qiqc.tasks.multiclass import ManyClasses
from qiqc.tasks.multilabel import SeveralLabels
from qiqc.tasks.regression import Numbers
from qiqc.tasks.task import Task


@dataclass(frozen=True)
class Layout:
    """One task's report.

    Attributes:
        sections: Those that follow the scores, in order.
        calibration: The chart beside the scores by length and by fold, if the task has probabilities.
        by_term: The section on the terms of `--terms`, which are None if none were given.
        find_suspects: For `--suspects`.
    """

    sections: Sequence[Callable[[ScoredRows], Section | None]]
    calibration: Callable[[ScoredRows], Chart] | None
    by_term: Callable[[ScoredRows, list[str] | None], Section | None]
    find_suspects: Callable[[ScoredRows], suspects.Suspects]


LAYOUTS: dict[type[Task], Layout] = {
    TwoClasses: Layout(
        sections=[threshold.threshold, mistakes.wrong_classes, phrases.phrases_of_classes],
        calibration=confidence.calibration_of_positives,
        by_term=terms.false_positives_of_class,
        find_suspects=suspects.suspect_classes,
    ),
    ManyClasses: Layout(
        sections=[
            classes.weakest_classes,
            classes.confused_classes,
            classes.confusion_matrix,
            confidence.abstaining,
            mistakes.wrong_classes,
            phrases.phrases_of_classes,
        ],
        calibration=confidence.calibration_of_predictions,
        by_term=terms.scores_by_term,
        find_suspects=suspects.suspect_classes,
    ),
    SeveralLabels: Layout(
        sections=[classes.weakest_labels, classes.confused_labels, mistakes.wrong_labels, phrases.phrases_of_labels],
        calibration=confidence.calibration_of_labels,
        by_term=terms.false_positives_of_labels,
        find_suspects=suspects.suspect_labels,
    ),
    Numbers: Layout(
        sections=[numbers.predicted_against_true, mistakes.largest_errors, phrases.phrases_of_numbers],
        calibration=None,
        by_term=terms.scores_by_term,
        find_suspects=suspects.suspect_numbers,
    ),
}


def layout_of(task: Task) -> Layout:
    return LAYOUTS[type(task)]
