"""The last step of `train`: members' logits -> calibrated estimates for the validation and test rows."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qiqc.core.digests import digest_of
from qiqc.core.settings import MetricName
from qiqc.models.kinds import kind_of
from qiqc.stages.artifacts.blended import BlendSummary, OutOfFold, save_blended
from qiqc.stages.artifacts.member import TrainedMember
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.tasks.blend import LogitsByModel

LEAST_GAIN = 0.005  # the share of the loss that a model must save the blend to keep its place
# At an equal loss, a fine-tuned encoder gets more rows right than a frozen one. So that must win by this share.
FROZEN_HANDICAP = 0.05


@dataclass(frozen=True)
class Validation:
    """The rows of the folds that every model was validated on, in the table's order."""

    folds: list[int]
    rows: np.ndarray
    logits: LogitsByModel


def validation_of(dataset: Dataset, members: list[TrainedMember]) -> Validation:
    """A validation row is scored by the seeds of its own fold."""
    by_model: dict[str, dict[int, list[TrainedMember]]] = {}
    for member in members:
        by_model.setdefault(member.summary.model, {}).setdefault(member.summary.fold, []).append(member)
    folds = sorted(set.intersection(*map(set, by_model.values())))
    rows_by_fold = np.concatenate([dataset.validation_rows(fold) for fold in folds])
    table_order = np.argsort(rows_by_fold)
    logits = {}
    for model, by_fold in by_model.items():
        means = [_mean(member.valid_logits() for member in by_fold[fold]) for fold in folds]
        logits[model] = np.concatenate(means)[table_order]
    return Validation(folds, rows_by_fold[table_order], logits)


def useful_models(dataset: Dataset, members: list[TrainedMember], may_drop: bool) -> list[str]:
    """The models to keep: at most one encoder, and if `may_drop`, no model that adds nothing to the blend.

    They are judged by the calibrated loss, which is steadier on a few hundred rows than any count of right answers.
    """
    task = dataset.task
    validation = validation_of(dataset, members)
    targets = dataset.targets[validation.rows]

    @functools.cache
    def loss(models: tuple[str, ...]) -> float:
        logits = {model: validation.logits[model] for model in models}
        return task.calibrated_loss(task.calibrate(logits, targets).logits(logits), targets)

    def handicapped_loss(models: tuple[str, ...]) -> float:
        return loss(models) * (1 + FROZEN_HANDICAP * any(kind_of(model).head_only for model in models))

    kept = tuple(validation.logits)
    while len(encoders := [model for model in kept if kind_of(model).is_encoder]) > 1:
        kept = min(_without_one_of(kept, encoders), key=handicapped_loss)
    while may_drop and len(kept) > 1:
        fewer = min(_without_one_of(kept, kept), key=loss)
        if loss(fewer) > loss(kept) * (1 + LEAST_GAIN):
            break
        kept = fewer
    return list(kept)


def _without_one_of(models: tuple[str, ...], candidates: Iterable[str]) -> list[tuple[str, ...]]:
    return [tuple(model for model in models if model != left_out) for left_out in candidates]


def blend(
    dataset: Dataset, members: list[TrainedMember], final: list[TrainedMember], metric: MetricName | None, out: Path
) -> BlendSummary:
    """`members` are those of the folds. The test rows are scored by all of them, or by the `final` ones if any."""
    task = dataset.task
    validation = validation_of(dataset, members)
    folds = validation.folds
    rows = validation.rows
    valid_logits = validation.logits
    targets = dataset.targets[rows]
    models = list(valid_logits)
    test_logits = {
        model: _mean(member.test_logits() for member in final or members if member.summary.model == model)
        for model in models
    }

    fitted = task.fit_blend(valid_logits, targets, metric)
    valid = OutOfFold(rows, targets, dataset.fold[rows], task.link(fitted.logits(valid_logits)))
    save_blended(out, dataset, fitted, valid, task.link(fitted.logits(test_logits)))
    return BlendSummary(
        models=models,
        folds=folds,
        weights=fitted.weights,
        shares=_shares(fitted.weights, valid_logits),
        ap=task.ranking_score(targets, valid.estimates),
        model_ap={model: task.ranking_score(targets, task.link(logits)) for model, logits in valid_logits.items()},
        validation_rows=len(rows),
        validation_digest=digest_of([dataset.validation_digest, folds]),
        rows_per_second={member.summary.model: member.summary.rows_per_second for member in members},
        cut_short=sum(member.summary.cut_short for member in members),
    )


def _shares(weights: dict[str, float], logits: LogitsByModel) -> dict[str, float]:
    """A weight alone says little, since the models' logits differ in scale."""
    spreads = {model: weight * float(logits[model].std(axis=0).mean()) for model, weight in weights.items()}
    return {model: spread / (sum(spreads.values()) or 1) for model, spread in spreads.items()}


def _mean(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """Holds one array at a time, since a large ensemble's would not fit in memory together."""
    total = np.zeros(1, np.float32)
    count = 0
    for array in arrays:
        total = total + array
        count += 1
    return total / count
