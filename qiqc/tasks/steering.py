"""Leaving the likeliest blend where another mix of the models is clearly better by the metric."""

from collections.abc import Iterator

import numpy as np

from qiqc.core.settings import MetricName, ThresholdSettings
from qiqc.tasks.blend import Blend, LogitsByModel
from qiqc.tasks.metrics import AP, METRICS, Metric
from qiqc.tasks.scoring.intervals import difference_interval
from qiqc.tasks.scoring.measurement import Measurement
from qiqc.tasks.task import Task

# A score is far noisier than the likelihood, so it must gain this much, and by more than its noise.
WORTHWHILE_GAIN = 0.002
WORTHWHILE_GAIN_UNASKED = 0.01  # of AP, when the user has named no metric


def steer_blend(task: Task, by_model: LogitsByModel, targets: np.ndarray, metric_name: MetricName | None) -> Blend:
    """The work of `Task.fit_blend`."""
    metric = METRICS[metric_name] if metric_name else None
    likeliest = task.calibrate(by_model, targets, metric)
    if len(by_model) == 1:
        return likeliest
    if metric is None:
        return _guarded(task, by_model, targets, likeliest) if AP in task.metrics else likeliest
    if metric.span == "error":
        return likeliest  # It was fitted to this very metric.
    return _best(task, by_model, targets, metric, likeliest, _mixes(likeliest), WORTHWHILE_GAIN)


def _guarded(task: Task, by_model: LogitsByModel, targets: np.ndarray, likeliest: Blend) -> Blend:
    """`likeliest`, unless one model alone ranks the rows clearly better."""
    to_beat = task.ranking_score(targets, task.link(likeliest.logits(by_model))) + WORTHWHILE_GAIN_UNASKED
    better = [model for model, logits in by_model.items() if task.ranking_score(targets, task.link(logits)) > to_beat]
    if not better:
        return likeliest
    mixes = (_alone(model, likeliest) for model in better)
    return _best(task, by_model, targets, AP, likeliest, mixes, WORTHWHILE_GAIN_UNASKED)


def _best(
    task: Task,
    by_model: LogitsByModel,
    targets: np.ndarray,
    metric: Metric,
    likeliest: Blend,
    mixes: Iterator[dict[str, float]],
    worthwhile: float,
) -> Blend:
    """The best of those `mixes` that clearly beat `likeliest`, or else `likeliest`."""
    baseline = _measure(task, likeliest.logits(by_model), targets, metric)
    best = likeliest
    best_gain = worthwhile
    for mix in mixes:
        blend = _calibrated(task, by_model, targets, mix)
        measured = _measure(task, blend.logits(by_model), targets, metric)
        gain = measured.value - baseline.value
        least_gain, _ = difference_interval(measured, baseline, None)
        if gain > best_gain and least_gain > 0:
            best = blend
            best_gain = gain
    return best


def _mixes(likeliest: Blend) -> Iterator[dict[str, float]]:
    """Each model alone, and halfway from `likeliest` to that."""
    total = sum(likeliest.weights.values())
    for model in likeliest.weights:
        alone = _alone(model, likeliest)
        yield alone
        yield {name: (weight / total + alone[name]) / 2 for name, weight in likeliest.weights.items()}


def _alone(model: str, blend: Blend) -> dict[str, float]:
    return {name: float(name == model) for name in blend.weights}


def _calibrated(task: Task, by_model: LogitsByModel, targets: np.ndarray, mix: dict[str, float]) -> Blend:
    """The likeliest blend whose weights are in the proportions of `mix`."""
    mixed = Blend(weights=mix, bias=[0.0] * task.outputs).logits(by_model)
    fitted = task.calibrate({"mix": mixed}, targets)
    return fitted.replace(weights={model: share * fitted.weights["mix"] for model, share in mix.items()})


def _measure(task: Task, logits: np.ndarray, targets: np.ndarray, metric: Metric) -> Measurement:
    estimates = task.link(logits)
    predicted = targets  # A metric that needs no threshold does not look at predictions.
    if metric.needs_threshold:
        settings = ThresholdSettings.model_validate({"objective": metric.name})
        predicted = task.decide(task.fit_rule(targets, estimates, settings), estimates)
    return task.measure(metric, targets, estimates, predicted)
