"""The `evaluate` command."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from qiqc.commands.evaluate.comparison import Candidate, compare
from qiqc.commands.evaluate.labelled_file import read_labelled
from qiqc.commands.evaluate.page import write_evaluation_page
from qiqc.commands.evaluate.results import EvaluateResult, ModelEvaluation
from qiqc.commands.evaluate.scoring import score
from qiqc.core.errors import QiqcError
from qiqc.core.files import check_outputs, no_more_readable_than
from qiqc.core.progress import bar
from qiqc.core.settings import DataSettings, ThresholdSettings
from qiqc.data.tables.read import open_table
from qiqc.inference.folder import INDEX, load
from qiqc.inference.model import BLOCK_TEXTS, Model
from qiqc.tasks.answers import Answers
from qiqc.tasks.metrics import METRICS, Metric
from qiqc.tasks.union import union_of


def evaluate(
    folders: Sequence[Path],
    file: Path,
    reading: DataSettings | None = None,
    metric: str | None = None,
    out: Path | None = None,
) -> EvaluateResult:
    """Score each model on the file, and set each later model against the first.

    Args:
        folders: The exported models, the oldest first.
        file: A labelled table that none of them has learnt from.
        reading: How to read it.
        metric: The name of the metric that leads. By default it is the one that led the first model's run.
        out: A page to write, which reports on the last model.
    """
    if not folders or (file / INDEX).is_file() or any(folder.is_file() for folder in folders):
        raise QiqcError("Give a model's folder and then a labelled file, as in `qiqc evaluate model test.csv`.")
    if metric is not None and metric not in METRICS:
        raise QiqcError(f"--metric {metric} is not known. Choose one of {', '.join(METRICS)}.")
    check_outputs({"--out": out}, [*folders, file])
    models = list(map(load, folders))
    union = union_of([model.task for model in models])
    for model in models:
        model.task.check(ThresholdSettings.model_validate({"objective": metric}))

    # Everything that could be wrong with the file is found before any text is scored.
    reading = reading or DataSettings()
    labelled = read_labelled(open_table(file, reading, models[0].columns), reading, [each.columns for each in models])
    answers = [labelled.answers(model.task) for model in models]
    if out and not answers[-1].scorable.any():
        raise QiqcError(f"{file} has none of the labels of {folders[-1]}, so there is nothing for --out to show.")
    lead = METRICS[metric] if metric else _own_metric(models[0], answers[0])

    candidates = []
    evaluations = []
    for number, (folder, model) in enumerate(zip(folders, models, strict=True)):
        estimates = _estimates(model, labelled.texts(number), str(folder))
        evaluation = score(labelled, answers[number], model.task, model.rule, estimates, _settings(model, lead))
        candidates.append(Candidate(folder, model, estimates))
        evaluations.append(ModelEvaluation(model=folder, **dict(evaluation)))
    comparisons = compare(labelled, union, candidates, lead) if len(models) > 1 else []

    result = EvaluateResult(models=evaluations, comparisons=comparisons, out=out, notices=labelled.table.notices)
    if out:
        with no_more_readable_than([file]):
            write_evaluation_page(out, result, labelled, candidates[-1], answers[-1])
    return result


def _own_metric(model: Model, answers: Answers) -> Metric:
    """The metric that led the model's run. Format 1 recorded only what its threshold was tuned for."""
    name = model.scores.get("metric") or model.scores.get("objective")
    if name in METRICS:
        return METRICS[name]
    targets = answers.targets[answers.scorable]
    return model.task.default_metric(targets) if len(targets) else model.task.metrics[0]


def _settings(model: Model, lead: Metric) -> ThresholdSettings:
    """What the model's rule was tuned with, but led by `lead` if that applies to its task."""
    tuned = model.settings.get("threshold", {})
    promises = {name: tuned.get(name) for name in ("min_precision", "min_recall")}
    return ThresholdSettings.model_validate(promises | {"objective": lead.name if lead in model.task.metrics else None})


def _estimates(model: Model, texts: pa.ChunkedArray, title: str) -> np.ndarray:
    estimates = np.empty((len(texts), model.task.outputs))
    with bar(title, len(texts), " rows") as progress:
        for start in range(0, len(texts), BLOCK_TEXTS):
            block = texts[start : start + BLOCK_TEXTS]
            estimates[start : start + len(block)] = model.task.link(model.logits(block))
            progress.update(len(block))
    return estimates
