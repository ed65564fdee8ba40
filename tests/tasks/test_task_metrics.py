"""Every metric against scikit-learn, and every jackknife against leaving rows out one by one."""

from functools import partial

import numpy as np
import pytest
from simulated import (
    asking,
    classes_task,
    draw_label_probabilities,
    draw_numbers,
    draw_probabilities,
    labels_task,
    numbers_task,
)
from sklearn import metrics as reference

from qiqc.core.errors import QiqcError
from qiqc.tasks.metrics import AP, MACRO_F1, METRICS
from qiqc.tasks.rule import Rule
from qiqc.tasks.scoring.curves import Ranking

ROWS = 60
OF_PREDICTIONS = {
    "precision": reference.precision_score,
    "recall": reference.recall_score,
    "f1": reference.f1_score,
    "macro-f1": partial(reference.f1_score, average="macro"),
    "micro-f1": partial(reference.f1_score, average="micro"),
    "accuracy": reference.accuracy_score,
    "qwk": partial(reference.cohen_kappa_score, weights="quadratic"),
}


def with_ties(probabilities):
    coarse = probabilities.round(1) + 0.01
    return coarse / coarse.sum(axis=1, keepdims=True)


def case(name):
    rng = np.random.default_rng(0)
    if name == "labels":
        targets, estimates = draw_label_probabilities(rng, ROWS, [0.5, 0.2, 0.15], skill=1)
        return labels_task(3), targets, estimates.round(1).clip(0.01, 0.99), Rule()
    if name == "numbers":
        return numbers_task(2), *draw_numbers(rng, ROWS, columns=2), Rule()
    shares = [2, 1] if name == "two" else [3, 2, 2, 1]
    targets, estimates = draw_probabilities(rng, ROWS, shares, skill=1)
    return classes_task(len(shares)), targets, with_ties(estimates), Rule()


def scikit_learn(name, metric, targets, estimates, predicted):
    if metric in OF_PREDICTIONS:
        return OF_PREDICTIONS[metric](targets, predicted)
    if metric == "log-loss" and name == "labels":
        return np.mean([reference.log_loss(*column) for column in zip(targets.T, estimates.T, strict=True)])
    scorers = {
        "auc": partial(reference.roc_auc_score, multi_class="ovr"),
        "ap": reference.average_precision_score,
        "log-loss": reference.log_loss,
        "rmse": reference.root_mean_squared_error,
        "mae": reference.mean_absolute_error,
    }
    return scorers[metric](targets, estimates[:, 1] if name == "two" else estimates)


CASES = [
    pytest.param(name, metric, id=f"{name}-{metric.name}")
    for name in ("two", "many", "labels", "numbers")
    for metric in dict.fromkeys(case(name)[0].metrics + case(name)[0].reported)
    if (name, metric.name) != ("numbers", "qwk")
]


@pytest.mark.parametrize(("name", "metric"), CASES)
def test_a_metric_and_its_jackknife(name, metric):
    task, targets, estimates, rule = case(name)
    arrays = targets, estimates, task.decide(rule, estimates)
    measured = task.measure(metric, *arrays)
    assert measured.value == pytest.approx(scikit_learn(name, metric.name, *arrays))
    without = [task.measure(metric, *(np.delete(array, row, 0) for array in arrays)).value for row in range(ROWS)]
    assert measured.value + measured.changes == pytest.approx(without)


def test_kappa_and_r2_of_numbers():
    levels = [0.1, 0.2, 0.7, 3.0]
    rng = np.random.default_rng(0)
    ranks = rng.integers(0, 4, 200)
    targets = np.array(levels, np.float32)[ranks, None]
    estimates = targets + rng.normal(0, 0.2, targets.shape)
    task = numbers_task(levels=levels)
    rule = task.fit_rule(targets, estimates, asking("qwk"))
    scores = task.score(targets, estimates, rule, asking("qwk"))
    rated = [levels.index(value) for value in task.decide(rule, estimates)[:, 0]]
    assert scores.value == pytest.approx(OF_PREDICTIONS["qwk"](ranks, rated))
    assert scores.r2 == pytest.approx(reference.r2_score(targets, estimates))


def test_a_class_without_validation_rows_is_left_out_of_averages():
    targets, estimates = draw_probabilities(np.random.default_rng(0), 200, [1, 1, 1, 1], skill=1)
    kept = targets != 1
    targets, estimates = targets[kept], estimates[kept]
    scores = classes_task(4).score(targets, estimates, Rule(), asking())
    present = [0, 2, 3]
    assert scores.macro_f1 == pytest.approx(OF_PREDICTIONS["macro-f1"](targets, estimates.argmax(1), labels=present))
    each = [reference.average_precision_score(targets == k, estimates[:, k]) for k in present]
    assert scores.ap == pytest.approx(np.mean(each))


@pytest.mark.parametrize("metric", [MACRO_F1, AP])
def test_the_jackknife_of_classes_with_one_row(metric):
    targets, estimates = draw_probabilities(np.random.default_rng(0), 80, np.ones(40))
    task = classes_task(40)
    arrays = targets, estimates, estimates.argmax(1)
    measured = task.measure(metric, *arrays)
    without = [task.measure(metric, *(np.delete(array, row, 0) for array in arrays)).value for row in range(80)]
    assert measured.value + measured.changes == pytest.approx(without, abs=1e-3)


def test_the_curve_agrees_with_scikit_learn_at_every_cut():
    _, targets, estimates, _ = case("two")
    scores = estimates[:, 1]
    curve = Ranking(scores).curve(targets)
    assert len(curve.scores) == len(set(scores))
    for cut in range(len(curve.scores)):
        predicted = scores >= curve.threshold(cut)
        for name in "precision", "recall", "f1", "macro-f1", "accuracy":
            assert getattr(curve, name.replace("-", "_"))[cut] == pytest.approx(
                OF_PREDICTIONS[name](targets, predicted)
            )


@pytest.mark.parametrize("name", ["two", "many", "labels", "numbers"])
def test_a_metric_is_either_served_or_refused_before_training(name):
    task, targets, estimates, _ = case(name)
    for metric in METRICS.values():
        settings = asking(metric.name)
        if metric not in task.metrics or (name, metric.name) == ("numbers", "qwk"):
            with pytest.raises(QiqcError, match=f"--metric {metric.name}"):
                task.check(settings)
            continue
        rule = task.fit_rule(targets, estimates, settings)
        scores = task.score(targets, estimates, rule, settings)
        needs_none = metric.name in ("auc", "ap", "log-loss", "rmse", "mae")
        assert scores.metric == metric.name
        assert scores.needs_threshold != needs_none
        assert ("needs no threshold" in task.describe_rule(rule, scores)) == needs_none
    if name != "two":
        with pytest.raises(QiqcError, match="needs two classes"):
            task.check(asking(min_recall=0.5))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["two", "many", "labels"])
@pytest.mark.parametrize("rows", [1, 3])
def test_validation_rows_that_are_all_alike_can_be_scored(name, rows):
    task, targets, estimates, _ = case(name)
    targets = np.zeros_like(targets[:rows])
    logits = dict.fromkeys("ab", np.zeros_like(estimates[:rows]))
    for metric in [None, *(metric.name for metric in task.metrics)]:
        estimates = task.link(task.fit_blend(logits, targets, metric).logits(logits))
        scores = task.score(targets, estimates, task.fit_rule(targets, estimates, asking(metric)), asking(metric))
        assert scores.useless
        assert np.isfinite([scores.value, scores.chance, *scores.interval]).all()
