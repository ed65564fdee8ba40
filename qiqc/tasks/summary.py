"""All the scores of a run, and whether they show that the model has learnt anything."""

import math

import numpy as np

from qiqc.core.settings import ThresholdSettings
from qiqc.tasks.metrics import ANSWERED, AP, PRECISION, Metric
from qiqc.tasks.rule import Rule
from qiqc.tasks.scores import Scores
from qiqc.tasks.scoring.intervals import group_sums, interval
from qiqc.tasks.scoring.measurement import Measurement, mean_of_rows, ratio, ratio_of_rows
from qiqc.tasks.task import Task

# These three are in standard errors. They are stricter than is usual because the same rows chose
# the epoch and the rule, which flatters a model that has learnt nothing.
CLEAR_ASSOCIATION = 2.8
SOME_ASSOCIATION = 1.6
CLEAR_LEAD = 2.58

BLOCK_ROWS = 4096  # bounds the memory that 1,000 classes take


def summarise(
    task: Task,
    targets: np.ndarray,
    estimates: np.ndarray,
    rule: Rule,
    settings: ThresholdSettings,
    groups: np.ndarray | None,
) -> Scores:
    """The work of `Task.score`."""
    metric = task.metric_for(settings, targets)
    predicted = task.decide(rule, estimates)
    measured = {each: task.measure(each, targets, estimates, predicted) for each in task.reported}
    if rule.abstains:
        answered = task.answered(rule, estimates).astype(np.int64)
        measured[ANSWERED] = mean_of_rows(answered)
        measured[PRECISION] = ratio_of_rows(answered * (predicted == targets), answered)
    reported = {each.key: measured[each].value for each in measured}
    if metric not in measured:
        measured[metric] = task.measure(metric, targets, estimates, predicted)

    chance = task.chance(metric, targets)
    association = _association(task, targets, estimates, groups)
    # Too few rows of a rare class cannot show a clear association, but can still give a clear lead.
    shown = association > CLEAR_ASSOCIATION or (
        association > SOME_ASSOCIATION and _leads_clearly(metric, measured[metric], chance, groups)
    )
    # A rule that was tuned for a precision or a recall gives up some of the metric on purpose.
    constrained = bool(settings.min_precision or settings.min_recall)
    beats_chance = constrained or metric.gain(measured[metric].value, chance) > 0

    return Scores(
        metric=metric.name,
        value=measured[metric].value,
        chance=chance,
        useless=not (shown and beats_chance),
        needs_threshold=metric.needs_threshold or constrained,
        intervals={each.key: interval(each, measured[each], groups) for each in measured},
        rows=len(targets),
        objective=rule.objective,
        threshold=rule.threshold,
        factors=rule.factors,
        thresholds=rule.thresholds,
        cuts=rule.cuts,
        min_confidence=rule.min_confidence,
        ap_chance=task.chance(AP, targets) if AP in task.reported else None,
        classes=task.label_scores(targets, predicted),
    ).replace(**reported)


def _association(task: Task, targets: np.ndarray, estimates: np.ndarray, groups: np.ndarray | None) -> float:
    """The covariance of estimates and targets, in standard errors. It is about normal if nothing was learnt."""
    blocks = [slice(start, start + BLOCK_ROWS) for start in range(0, len(targets), BLOCK_ROWS)]
    target_sums = [task.training_targets(targets[block]).sum(axis=0, dtype=np.float64) for block in blocks]
    mean_target = np.sum(target_sums, axis=0) / len(targets)
    mean_estimate = estimates.mean(axis=0)
    products = np.empty(len(targets))
    for block in blocks:
        deviations = task.training_targets(targets[block]) - mean_target
        products[block] = np.einsum("ro,ro->r", deviations, estimates[block] - mean_estimate)
    by_group = group_sums(products, groups)
    return float(ratio(by_group.sum(), math.sqrt(by_group @ by_group)))


def _leads_clearly(metric: Metric, measured: Measurement, chance: float, groups: np.ndarray | None) -> bool:
    return all(metric.gain(end, chance) > 0 for end in interval(metric, measured, groups, CLEAR_LEAD))
