"""Score one model's estimates against a labelled file."""

import numpy as np

from qiqc.commands.evaluate.labelled_file import LabelledFile
from qiqc.commands.evaluate.results import Evaluation, UnknownLabels
from qiqc.core.settings import ThresholdSettings
from qiqc.tasks.answers import Answers
from qiqc.tasks.metrics import ACCURACY
from qiqc.tasks.rule import Rule
from qiqc.tasks.scoring.intervals import interval
from qiqc.tasks.scoring.measurement import mean_of_rows
from qiqc.tasks.task import Task


def score(
    file: LabelledFile, answers: Answers, task: Task, rule: Rule, estimates: np.ndarray, settings: ThresholdSettings
) -> Evaluation:
    """The rule is applied as it was tuned. `settings` only say which metric leads."""
    scores = None
    if (rows := answers.scorable).any():
        scores = task.score(answers.targets[rows], estimates[rows], rule, settings, file.groups[rows])
    return Evaluation(
        table=file.table.path,
        rows=len(file.rows),
        unlabelled=int((~answers.labelled).sum()),
        rule=task.rule_title(rule),
        scores=scores,
        unknown=_with_unknown_labels(answers, task, rule, estimates, file.groups) if answers.unknown else None,
    )


def _with_unknown_labels(
    answers: Answers, task: Task, rule: Rule, estimates: np.ndarray, groups: np.ndarray
) -> UnknownLabels:
    labelled = answers.labelled
    right = answers.are_right(task.decide(rule, estimates))
    accuracy = mean_of_rows(right[labelled])
    unknown = UnknownLabels(
        rows=int(answers.has_unknown.sum()),
        labels=answers.unknown,
        accuracy=accuracy.value,
        interval=interval(ACCURACY, accuracy, groups[labelled]),
    )
    if not rule.abstains:
        return unknown
    answered = task.answered(rule, estimates) & labelled
    return unknown.replace(
        turned_away=int((answers.has_unknown & ~answered).sum()),
        answered=float(answered[labelled].mean()),
        precision=float(right[answered].mean()) if answered.any() else None,
    )
