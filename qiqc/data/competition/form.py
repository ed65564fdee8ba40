"""What a sample submission wants in each column, and the cells that fill it."""

import json
from dataclasses import dataclass
from typing import Literal

import numpy as np

from qiqc.core.records import Record
from qiqc.core.settings import MetricName
from qiqc.tasks.metrics import METRICS
from qiqc.tasks.task import DECIMALS, OutputColumns, Task

# How a sample writes its placeholders: as 0, as 0.0, as 0.5, or as anything else.
Style = Literal["whole", "decimal", "fraction", "other"]
AS_JSON = "json"  # in place of a separator, when a cell holds a JSON list


class SubmissionForm(Record):
    """A sample submission, as it was understood.

    Its answer columns have one of these layouts:

    - "class": one column, which holds the class, or for two classes perhaps a probability.
    - "joined": one column, which holds all of a row's labels.
    - "per class" and "per label": a column for each, which holds its probability, or 0 or 1.
    - "numbers": a column for each target.
    """

    file: str
    header: dict[str, str]  # each column's name, and its header cell as typed
    id_column: str | None
    answers: tuple[str, ...]  # the columns to fill; any others are copied from the sample
    layout: Literal["class", "joined", "per class", "per label", "numbers"]
    style: Style
    outputs: tuple[int, ...] = ()  # for each answer, the output whose estimate it can hold
    spelling: tuple[str, ...] = ()  # of each label, where cells hold labels
    separator: str = " "  # between joined labels
    lowest: float | None = None  # of the numbers, where the training table shows a natural bound
    highest: float | None = None

    def wants_probabilities(self, metric: MetricName | None) -> bool:
        """Whether the answers are probabilities. `metric` is the one that the user named, if any."""
        if self.layout == "numbers" or not self.outputs:
            return False
        if self.style == "fraction":
            return True
        if metric:
            return not METRICS[metric].needs_threshold
        return self.style == "decimal" or self.layout == "per class"

    def describe(self, task: Task, metric: MetricName | None) -> str:
        """What the answer columns hold, in a few words."""
        if self.layout == "numbers":
            if self.lowest is None:
                return "numbers"
            return "numbers of 0 or more" if self.highest is None else "numbers from 0 to 1"
        if self.layout == "joined":
            return "a JSON list of labels" if self.separator == AS_JSON else f"labels joined by {self.separator!r}"
        one_label = repr(task.labels[self.outputs[0]]) if len(self.outputs) == 1 else None
        if self.wants_probabilities(metric):
            return f"the probability of {one_label or 'each label'}"
        if self.layout != "class":
            return f"0 or 1 for {one_label or 'each label'}"
        respelt = [
            f"{written} for {label}"
            for label, written in zip(task.labels, self.spelling, strict=True)
            if written != label
        ]
        return f"a class ({', '.join(respelt[:5])})" if respelt else "a class"


@dataclass(frozen=True)
class Predictions:
    """What was made of the test rows, in the order of the submission."""

    task: Task
    estimates: np.ndarray  # [rows, outputs]
    predicted: np.ndarray  # what the rule made of them


def fill_answers(form: SubmissionForm, predictions: Predictions, metric: MetricName | None) -> OutputColumns:
    """The cells of each answer column."""
    task = predictions.task
    if form.wants_probabilities(metric):
        cells = predictions.estimates.round(DECIMALS)
    elif form.layout == "numbers":
        cells = _bounded_numbers(form, predictions)
    elif form.layout == "class":
        return {form.answers[0]: [form.spelling[label] for label in predictions.predicted.tolist()]}
    elif form.layout == "joined":
        return {form.answers[0]: _joined_labels(form, predictions)}
    else:
        cells = task.training_targets(predictions.predicted).astype(np.int8)
    by_output = cells.T.tolist()  # [outputs, rows]
    return {answer: by_output[output] for answer, output in zip(form.answers, form.outputs, strict=True)}


def _bounded_numbers(form: SubmissionForm, predictions: Predictions) -> np.ndarray:
    """The numbers as text, [rows, outputs]. Kaggle refuses a negative price, or a share above 1."""
    numbers = predictions.predicted
    if form.lowest is not None:
        numbers = numbers.clip(form.lowest, form.highest)
    return np.array(predictions.task.spell(numbers), object).reshape(numbers.shape)


def _joined_labels(form: SubmissionForm, predictions: Predictions) -> list[str]:
    chosen = predictions.predicted.astype(bool)  # [rows, labels]
    spelling = np.array(form.spelling, object)
    rows = [spelling[row].tolist() for row in chosen]
    if form.separator == AS_JSON:
        return [json.dumps(labels, ensure_ascii=False) for labels in rows]
    return [form.separator.join(labels) for labels in rows]
