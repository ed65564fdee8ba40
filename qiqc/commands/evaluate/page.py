"""The report's page, for an exported model on a labelled file."""

from pathlib import Path

import numpy as np

from qiqc.commands.evaluate.comparison import Candidate
from qiqc.commands.evaluate.labelled_file import LabelledFile
from qiqc.commands.evaluate.results import Comparison, EvaluateResult, UnknownLabels
from qiqc.commands.report.blocks import Chips, Section, Table, count, counted, decimal, metric_value
from qiqc.commands.report.facts import Heading, ScoredRows
from qiqc.commands.report.page import write_page
from qiqc.data.text import encode
from qiqc.tasks.answers import Answers
from qiqc.tasks.metrics import METRICS

LISTED_LABELS = 30


def write_evaluation_page(
    out: Path, result: EvaluateResult, file: LabelledFile, candidate: Candidate, answers: Answers
) -> None:
    """Write the page on the last of the models, whose estimates are in `candidate` and targets in `answers`."""
    evaluation = result.models[-1]
    assert evaluation.scores
    model = candidate.model
    rows = np.flatnonzero(answers.scorable)
    table = file.rows.table
    texts = file.texts(-1).take(rows)
    scored = ScoredRows(
        task=model.task,
        rules=model.rules,
        text_columns=file.text_columns[-1],
        texts=texts,
        corpus=encode(texts, model.rules),
        ids=table["id" if file.columns.id else "line"].take(rows),
        has_ids=file.columns.id is not None,
        lines=table["line"].take(rows),
        targets=answers.targets[rows],
        estimates=candidate.estimates[rows],
        rule=model.rule,
        scores=evaluation.scores,
        folds=np.zeros(len(rows), np.int8),
        model_of_fold=lambda _: model,
    )
    provenance = f"Scored on {counted(len(rows), 'row')} of {evaluation.table.name}."
    if evaluation.unlabelled:
        provenance += f" It also has {counted(evaluation.unlabelled, 'row')} without a label."
    heading = Heading(candidate.folder.resolve().name, f"on {evaluation.table.name}", provenance)
    first_sections = []
    if evaluation.unknown:
        first_sections.append(_unknown_labels(evaluation.unknown))
    if result.comparisons:
        first_sections.append(_comparisons(result.comparisons))
    write_page(out, heading, scored, first_sections=first_sections)


def _unknown_labels(unknown: UnknownLabels) -> Section:
    note = (
        f"The scores above leave out these labels, which are in {counted(unknown.rows, 'row')}. "
        f"With those rows as mistakes, the accuracy is {decimal(unknown.accuracy)}."
    )
    if unknown.turned_away is not None:
        note += f" The model turns away {count(unknown.turned_away)} of them."
    chips = Chips("The commonest", list(unknown.labels.items())[:LISTED_LABELS])
    return Section("Labels that the model lacks", note, [chips])


def _comparisons(comparisons: list[Comparison]) -> Section:
    first = comparisons[0]
    metric = METRICS[first.metric]

    def cells(each: Comparison) -> list[str]:
        low, high = (metric_value(metric, end) for end in each.interval)
        scores = [metric_value(metric, value) for value in (each.value, each.difference)]
        return [str(each.model), each.verdict, *scores, f"{low} to {high}"]

    baseline = [str(first.baseline), "baseline", metric_value(metric, first.baseline_value), "", ""]
    header = ["model", "verdict", metric.title, "difference", "95% interval"]
    note = f"On the same {counted(first.rows, 'row')}. Where the interval spans 0, the difference may be noise."
    if not first.same_labels:
        note += " A label that only some of the models have counts against the others."
    return Section("Against the first model", note, [Table(header, [baseline, *map(cells, comparisons)], wide=True)])
