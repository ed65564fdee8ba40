"""Work out how a task's predictions fill a sample submission, or say why they cannot."""

from collections.abc import Sequence

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.data.competition.cells import style_of
from qiqc.data.competition.form import AS_JSON, SubmissionForm
from qiqc.data.competition.names import match_columns
from qiqc.data.competition.sample import Sample, header_of
from qiqc.data.competition.targets import nothing_predicts
from qiqc.data.places import quoted
from qiqc.tasks.task import Task

SEPARATORS = (", ", ",", "; ", ";", "|", "#", " ")
# The usual pairs of words for no and yes.
OPPOSITES = (
    ("0", "1"),
    ("-1", "1"),
    ("no", "yes"),
    ("false", "true"),
    ("n", "y"),
    ("f", "t"),
    ("neg", "pos"),
    ("negative", "positive"),
)


def form_for(
    sample: Sample, task: Task, label_columns: Sequence[str], label_cells: Sequence[str], targets: np.ndarray
) -> SubmissionForm:
    """How to fill the sample.

    Args:
        sample: The sample submission.
        task: What is predicted.
        label_columns: The training table's columns that it was read from.
        label_cells: The first cells of the first of those, which show how labels are joined.
        targets: Those of the training table's labelled rows.
    """
    form = SubmissionForm(
        file=sample.path.name,
        header=header_of(sample.table),
        id_column=sample.id_column,
        answers=sample.answers,
        layout="numbers",
        style=style_of(sample.answer_cells()),
    )
    outputs = match_columns(sample.answers, task.labels, task.find_label)
    has_one_answer = len(sample.answers) == 1
    holds_numbers = form.style != "other"

    if task.loss == "squared":
        if targets.min() >= 0:
            form = form.replace(lowest=0.0, highest=1.0 if targets.max() <= 1 else None)
        if has_one_answer and task.outputs == 1:
            return form.replace(outputs=(0,))
        return form.replace(outputs=_every_output(sample, task, outputs))
    if task.loss == "sigmoid":
        if has_one_answer and task.outputs == 1 and holds_numbers:
            return form.replace(layout="per label", outputs=(0,))
        if has_one_answer and outputs[0] is None:
            return _joined_form(form, sample, task, label_cells)
        return form.replace(layout="per label", outputs=_every_output(sample, task, outputs))
    if not has_one_answer:
        return form.replace(layout="per class", outputs=_every_output(sample, task, outputs))
    # One column may be named after a class, as `spam` is when the labels are spam and ham.
    if outputs[0] is not None and holds_numbers and list(label_columns) != list(sample.answers):
        return form.replace(layout="per label", outputs=(outputs[0],))
    return _class_form(form, sample, task)


def _every_output(sample: Sample, task: Task, outputs: list[int | None]) -> tuple[int, ...]:
    unmatched = [answer for answer, output in zip(sample.answers, outputs, strict=True) if output is None]
    if unmatched:
        raise nothing_predicts(sample, unmatched, f"the training table teaches only {quoted(task.labels)}")
    return tuple(output for output in outputs if output is not None)


def _class_form(form: SubmissionForm, sample: Sample, task: Task) -> SubmissionForm:
    """One column for a class. If the task's estimates fit in one column, that can hold a probability instead."""
    has_one_probability = len(task.estimate_columns(np.zeros((0, task.outputs)))) == 1
    shown = list(dict.fromkeys(sample.answer_cells()))
    if has_one_probability:
        # Kaggle means the probability of "yes", whichever class the user calls positive.
        yes = task.digits.index("1") if task.digits else task.outputs - 1
        form = form.replace(outputs=(yes,))
        spelling = _yes_and_no(shown, task)
        if spelling:
            return form.replace(layout="class", spelling=spelling)
        if form.style == "fraction":
            return form.replace(layout="class", spelling=tuple(task.labels))

    strange = [cell for cell in shown if task.find_label(cell) is None]
    if form.style == "fraction" and strange:
        raise QiqcError(
            f"{sample.path}, line 2: the column {form.answers[0]!r} wants a number such as {strange[0]}, but the "
            f"training table has the classes {quoted(task.labels)}. Check --label-column and --task."
        )
    # One strange value throughout is a placeholder. Several show that the sample has other labels in mind.
    if len(strange) > 1 and len(strange) == len(shown):
        raise QiqcError(
            f"{sample.path}, line 2: the column {form.answers[0]!r} holds {quoted(strange[:5])}, but the training "
            f"table's labels are {quoted(task.labels)}. Check --label-column, or spell the labels alike in both files."
        )
    return form.replace(layout="class", spelling=_spelt_like(shown, task))


def _yes_and_no(shown: list[str], task: Task) -> tuple[str, ...] | None:
    """The sample's words for two classes, if it answers no or yes in a way of its own."""
    words = {cell.casefold().removesuffix(".0") for cell in shown}
    pairs = [pair for pair in OPPOSITES if words <= set(pair)]
    own_words = {label.casefold() for label in task.labels}
    if not pairs or (words and words <= own_words):
        return None
    if task.digits:
        digits = task.digits
    elif words and not words & own_words and style_of(task.labels) == "other":
        digits = ["0", "1"]  # The positive class is the second.
    else:
        return None
    return tuple(_in_case_of(shown[0] if shown else "", pairs[0][int(digit)]) for digit in digits)


def _spelt_like(shown: list[str], task: Task) -> tuple[str, ...]:
    """The labels as the sample spells them. Those that it does not show take the letter case of those it does."""
    found = {task.find_label(cell): cell for cell in shown}
    spelling = list(task.labels)
    for label, cell in found.items():
        if label is not None and cell != task.labels[label] and cell.casefold() == task.labels[label].casefold():
            spelling = [_in_case_of(cell, name) for name in task.labels]
            break
    for label, cell in found.items():
        if label is not None and cell.casefold() == spelling[label].casefold():
            spelling[label] = cell
    return tuple(spelling)


def _in_case_of(example: str, word: str) -> str:
    if example.isupper():
        return word.upper()
    return word.capitalize() if example[:1].isupper() else word.lower()


def _joined_form(form: SubmissionForm, sample: Sample, task: Task, label_cells: Sequence[str]) -> SubmissionForm:
    shown = sample.answer_cells()
    if form.style == "fraction":
        raise QiqcError(
            f"{sample.path}, line 2: the column {form.answers[0]!r} wants one number, but there are the labels "
            f"{quoted(task.labels)}. Name the one that it means with --label-column."
        )
    if any(cell.startswith("[") for cell in shown):
        separator = AS_JSON
    else:
        kaggles_own = "," if any(" " in label for label in task.labels) else " "
        separator = _separator_in(shown, task) or _separator_in(label_cells, task) or kaggles_own
    parts = [part for cell in set(shown) for part in cell.split(separator)]
    return form.replace(layout="joined", spelling=_spelt_like(sorted(parts), task), separator=separator)


def _separator_in(cells: Sequence[str], task: Task) -> str | None:
    """What stands between the labels in the first of these cells that holds several."""
    for cell in dict.fromkeys(cells):
        if task.find_label(cell) is not None:
            continue
        for separator in SEPARATORS:
            if separator in cell and all(task.find_label(part) is not None for part in cell.split(separator)):
                return separator
    return None
