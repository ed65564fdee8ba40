"""The last step of `train`: members' logits -> calibrated estimates for the validation and test rows."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from qiqc.core.digests import digest_of
from qiqc.core.settings import MetricName
from qiqc.stages.artifacts.blended import BlendSummary, OutOfFold, save_blended
from qiqc.stages.artifacts.member import TrainedMember
from qiqc.stages.artifacts.prepared import Dataset


def blend(dataset: Dataset, members: list[TrainedMember], metric: MetricName | None, out: Path) -> BlendSummary:
    task = dataset.task
    models = list(dict.fromkeys(member.summary.model for member in members))
    folds = sorted({member.summary.fold for member in members})

    rows_by_fold = np.concatenate([dataset.validation_rows(fold) for fold in folds])
    table_order = np.argsort(rows_by_fold)
    rows = rows_by_fold[table_order]
    targets = dataset.targets[rows]

    valid_logits = {}
    test_logits = {}
    for model in models:
        its_members = [member for member in members if member.summary.model == model]
        # A validation row is scored by the seeds of its own fold, and a test row by every member.
        by_fold = [
            _mean(member.valid_logits() for member in its_members if member.summary.fold == fold) for fold in folds
        ]
        valid_logits[model] = np.concatenate(by_fold)[table_order]
        test_logits[model] = _mean(member.test_logits() for member in its_members)

    fitted = task.fit_blend(valid_logits, targets, metric)
    valid = OutOfFold(rows, targets, dataset.fold[rows], task.link(fitted.logits(valid_logits)))
    save_blended(out, dataset, fitted, valid, task.link(fitted.logits(test_logits)))
    return BlendSummary(
        models=models,
        folds=folds,
        weights=fitted.weights,
        ap=task.ranking_score(targets, valid.estimates),
        model_ap={model: task.ranking_score(targets, task.link(logits)) for model, logits in valid_logits.items()},
        validation_rows=len(rows),
        validation_digest=digest_of([dataset.validation_digest, folds]),
        rows_per_second={member.summary.model: member.summary.rows_per_second for member in members},
        cut_short=sum(member.summary.cut_short for member in members),
    )


def _mean(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """Holds one array at a time, since a large ensemble's would not fit in memory together."""
    total = np.zeros(1, np.float32)
    count = 0
    for array in arrays:
        total = total + array
        count += 1
    return total / count
