"""Blends, calibration and rules, judged on rows that they were not fitted to."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from simulated import (
    asking,
    classes_task,
    draw_classes,
    draw_label_probabilities,
    draw_labels,
    draw_probabilities,
    labels_task,
    numbers_task,
)
from sklearn import metrics as reference
from sklearn.linear_model import LinearRegression, LogisticRegression, QuantileRegressor

from qiqc.core.errors import QiqcError
from qiqc.tasks.blend import Blend
from qiqc.tasks.catalogue import task_of_classes
from qiqc.tasks.metrics import METRICS
from qiqc.tasks.rule import Rule

TWO = classes_task(2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def blended(task, by_model, targets, metric=None):
    return task.link(task.fit_blend(by_model, targets, metric).logits(by_model))


def as_two_columns(log_odds):
    return np.column_stack([np.zeros(len(log_odds)), log_odds])


def macro_f1(targets, predicted):
    return reference.f1_score(targets, predicted, average="macro")


def test_the_blend_is_a_logistic_regression_on_the_logits(rng):
    x = rng.normal(size=(20_000, 2))
    targets = (rng.random(20_000) < expit(x @ [2, 0.5] - 2)).astype(np.int16)
    estimates = blended(TWO, {"a": as_two_columns(x[:, 0]), "b": as_two_columns(x[:, 1])}, targets)
    np.testing.assert_allclose(estimates, LogisticRegression(alpha=1e-6).fit(x, targets).predict_proba(x), atol=3e-3)


@pytest.mark.parametrize("shares", [[9, 1], [5, 3, 1, 1]])
def test_a_miscalibrated_model_gets_its_true_probabilities_back(rng, shares):
    task = classes_task(len(shares))
    targets, logits = draw_classes(rng, 10_000, shares, skill=1)
    truth = softmax(logits, axis=1)
    distorted = 3 * logits + 2 * np.arange(len(shares))
    assert np.abs(task.link(distorted) - truth).mean() > 0.05
    assert np.abs(blended(task, {"model": distorted}, targets) - truth).mean() < 0.01
    assert task.calibrated_loss(distorted, targets) == pytest.approx(reference.log_loss(targets, truth), abs=0.002)


@pytest.mark.parametrize("each", [5, 10])
def test_with_few_rows_to_a_class_confidence_matches_accuracy(rng, each):
    task = classes_task(77)
    new_targets, new_logits = draw_classes(rng, 5000, np.ones(77), skill=3.2)
    gaps = []
    for _ in range(8):
        targets = np.arange(77, dtype=np.int16).repeat(each)
        logits = rng.standard_normal((len(targets), 77)) + 3.2 * task.training_targets(targets)
        estimates = task.link(task.fit_blend({"model": logits}, targets).logits({"model": new_logits / 3.2}))
        accuracy = np.mean(estimates.argmax(axis=1) == new_targets)
        assert accuracy > np.mean(new_logits.argmax(axis=1) == new_targets) - 0.007  # The biases fit little noise.
        gaps.append(estimates.max(axis=1).mean() - accuracy)
    assert abs(np.mean(gaps)) < 0.02


def test_few_rows_still_teach_the_sizes_of_the_classes(rng):
    shares = 1 / np.arange(2, 42)
    targets, logits = draw_classes(rng, 6000, shares, skill=1.5)
    balanced = logits - np.log(shares)
    estimates = softmax(classes_task(40).fit_blend({"m": balanced[:400]}, targets[:400]).logits({"m": balanced}), 1)
    true_loss = reference.log_loss(targets[400:], softmax(logits[400:], axis=1))
    assert reference.log_loss(targets[400:], estimates[400:]) < true_loss + 0.05
    assert reference.log_loss(targets[400:], softmax(balanced[400:], axis=1)) > true_loss + 0.2


def test_each_label_is_calibrated_by_itself(rng):
    task = labels_task(3)
    targets, logits = draw_labels(rng, 10_000, [0.4, 0.2, 0.1], skill=1.5)
    distorted = logits * [4, 2, 1] + [3, 0, -2]
    assert np.abs(task.link(distorted) - expit(logits)).mean() > 0.05
    assert np.abs(blended(task, {"model": distorted}, targets) - expit(logits)).mean() < 0.01
    true_loss = reference.log_loss(targets.ravel(), expit(logits).ravel())
    assert task.calibrated_loss(distorted, targets) == pytest.approx(true_loss, abs=0.002)


def test_a_rare_label_borrows_the_shared_calibration(rng):
    task = labels_task(12)
    targets, logits = draw_labels(rng, 1000, [0.3, 0.3] + [0.003] * 10)
    blend = task.fit_blend({"model": 3 * logits}, targets)
    np.testing.assert_allclose(np.array(blend.scales) * blend.weights["model"], 1 / 3, rtol=0.4)


def test_a_label_that_the_model_has_upside_down_gets_its_base_rate(rng):
    targets, logits = draw_labels(rng, 4000, [0.3] * 5 + [0.1])
    logits[:, 5] *= -1
    estimates = blended(labels_task(6), {"model": logits}, targets)
    assert estimates[:, 5] == pytest.approx(0.1, abs=0.06)


def test_numbers_are_blended_by_the_loss_of_their_metric(rng):
    task = numbers_task()
    x = rng.normal(size=(600, 2))
    targets = (x @ [2, 1] + rng.exponential(3, 600))[:, None].astype(np.float32)
    by_model = {"a": x[:, :1], "b": x[:, 1:]}
    for metric, regression in (None, LinearRegression()), ("mae", QuantileRegressor(alpha=0)):
        expected = regression.fit(x, targets[:, 0]).predict(x)
        np.testing.assert_allclose(blended(task, by_model, targets, metric)[:, 0], expected, atol=0.05)


@pytest.mark.parametrize("metric", [None, "auc", "accuracy", "macro-f1", "log-loss"])
@pytest.mark.parametrize("task", [TWO, classes_task(4), labels_task(4)], ids=lambda task: task.name)
def test_the_blend_is_no_worse_than_its_best_member_on_new_rows(rng, task, metric):
    draw = draw_labels if task.name == "multilabel" else draw_classes
    targets, logits = draw(rng, 12_000, [0.4, 0.2, 0.1, 0.1][: task.outputs], skill=1.3)
    noise = {"good": 0.3, "fair": 1.5, "random": 100}
    by_model = {model: logits + rng.normal(0, spread, logits.shape) for model, spread in noise.items()}

    def on_new_rows(models):
        known = {model: by_model[model][:2000] for model in models}
        estimates = task.link(task.fit_blend(known, targets[:2000], metric).logits(by_model))
        rule = task.fit_rule(targets[:2000], estimates[:2000], asking(metric))
        return task.score(targets[2000:], estimates[2000:], rule, asking(metric)).value

    assert METRICS[metric or "macro-f1"].gain(on_new_rows(noise), on_new_rows(["good"])) > -0.007


@pytest.mark.parametrize("metric", [None, "auc"])
def test_the_metric_overrules_the_likelihood_where_it_clearly_gains(rng, metric):
    targets, logits = draw_classes(rng, 3000, [1, 1], skill=1.5)
    log_odds = logits[:, 1] - logits[:, 0]
    # The first ranks the rows as well as can be, but on a scale that the likelihood cannot use.
    by_model = {
        "ranks well": as_two_columns(np.exp(3 * log_odds - 20)),
        "fair": as_two_columns(log_odds + rng.normal(0, 3, 3000)),
    }
    best = reference.roc_auc_score(targets, log_odds)
    assert reference.roc_auc_score(targets, blended(TWO, by_model, targets, "log-loss")[:, 1]) < best - 0.02
    assert reference.roc_auc_score(targets, blended(TWO, by_model, targets, metric)[:, 1]) > best - 0.002


def test_the_metric_leaves_a_sound_blend_alone(rng):
    targets, logits = draw_classes(rng, 1000, [3, 1], skill=1.3)
    by_model = {model: logits + rng.normal(0, 1, logits.shape) for model in "ab"}
    for metric in "auc", "accuracy", "f1":
        assert TWO.fit_blend(by_model, targets, metric) == TWO.fit_blend(by_model, targets)


@pytest.mark.parametrize("task", [classes_task(4), labels_task(4)], ids=lambda task: task.name)
def test_a_label_without_validation_rows_can_still_be_predicted(rng, task):
    draw = draw_labels if task.name == "multilabel" else draw_classes
    targets, logits = draw(rng, 2000, [0.5, 0.3, 0.2, 1e-9])
    logits[:, 3] = rng.normal(-6, 1, 2000)
    blend = task.fit_blend({"model": logits}, targets)
    rule = task.fit_rule(targets, task.link(blend.logits({"model": logits})), asking())
    sure = task.link(blend.logits({"model": np.array([[-3.0, -3, -3, 1]])}))
    assert task.training_targets(task.decide(rule, sure)).tolist() == [[0, 0, 0, 1]]


def test_the_threshold_loses_less_on_new_rows_than_the_highest_spike(rng):
    def f1_curve(targets, estimates):
        precision, recall, thresholds = reference.precision_recall_curve(targets, estimates[:, 1])
        return thresholds, (2 * precision * recall / (precision + recall + 1e-12))[:-1]

    new_thresholds, new_f1 = f1_curve(*draw_probabilities(rng, 100_000, [9, 1], skill=1.5))
    chosen = []
    for _ in range(60):
        targets, estimates = draw_probabilities(rng, 1000, [9, 1], skill=1.5)
        thresholds, f1 = f1_curve(targets, estimates)
        chosen.append((TWO.fit_rule(targets, estimates, asking()).threshold, thresholds[f1.argmax()]))
    our_loss, spike_loss = (new_f1.max() - new_f1[np.searchsorted(new_thresholds, chosen)]).mean(axis=0)
    assert our_loss < 0.7 * spike_loss


def test_the_metric_sets_the_threshold(rng):
    targets, estimates = draw_probabilities(rng, 20_000, [9, 1], skill=1.3)
    best_f1 = TWO.fit_rule(targets, estimates, asking())
    f1 = reference.f1_score(targets, TWO.decide(best_f1, estimates))
    # For calibrated probabilities, F1 is best at half of itself, and accuracy at one half.
    assert (best_f1.objective, best_f1.threshold) == ("f1", pytest.approx(f1 / 2, abs=0.04))
    assert TWO.fit_rule(targets, estimates, asking("accuracy")).threshold == pytest.approx(0.5, abs=0.04)


def test_a_threshold_above_a_half_is_found():
    scores = np.array([0.8] * 50 + [0.81] * 10 + [0.999] * 40)
    rule = TWO.fit_rule((scores > 0.9).astype(np.int16), np.column_stack([1 - scores, scores]), asking())
    assert 0.81 < rule.threshold < 0.999


def test_rare_classes_are_favoured_for_macro_f1_and_not_for_accuracy(rng):
    task = classes_task(4)
    targets, estimates = draw_probabilities(rng, 3000, [80, 12, 5, 3], skill=1.2)
    new_targets, new_estimates = draw_probabilities(rng, 30_000, [80, 12, 5, 3], skill=1.2)
    favouring = task.fit_rule(targets, estimates, asking())
    likeliest = new_estimates.argmax(axis=1)
    assert task.describe_rule(favouring) == "favouring rare classes"
    assert macro_f1(new_targets, task.decide(favouring, new_estimates)) > macro_f1(new_targets, likeliest) + 0.03
    assert (task.decide(task.fit_rule(targets, estimates, asking("accuracy")), new_estimates) == likeliest).all()
    assert task.fit_rule(*draw_probabilities(rng, 3000, np.ones(4)), asking()).factors is None


@pytest.mark.parametrize("rows", [300, 3000])
def test_cuts_raise_the_kappa_of_ordered_classes_and_of_numbers(rng, rows):
    grades = rng.choice(5, 20_000, p=[0.1, 0.2, 0.4, 0.2, 0.1]).astype(np.int16)
    signal = grades + rng.normal(0, 1.5, 20_000)
    probabilities = softmax(np.log([1, 2, 4, 2, 1]) - (signal[:, None] - np.arange(5)) ** 2 / 4.5, axis=1)
    expected = probabilities @ np.arange(5.0)

    def kappa(predicted):
        return reference.cohen_kappa_score(grades[rows:], predicted[rows:].ravel(), weights="quadratic")

    for task, targets, estimates in (
        (classes_task(5), grades, probabilities),
        (numbers_task(levels=[0, 1, 2, 3, 4]), grades[:, None].astype(np.float32), expected[:, None]),
    ):
        rule = task.fit_rule(targets[:rows], estimates[:rows], asking("qwk"))
        assert kappa(task.decide(rule, estimates)) > kappa(expected.round()) + 0.05
        assert set(task.spell(task.decide(rule, estimates))) == set("01234")


def test_kappa_needs_classes_with_an_order():
    with pytest.raises(QiqcError, match="classes that have an order"):
        task_of_classes(["high", "low", "mid"]).check(asking("qwk"))


def test_each_label_gets_its_own_threshold_unless_it_is_rare(rng):
    task = labels_task(6)
    shares = [0.5, 0.3, 0.05, 0.03, 0.02, 0.02]
    skill = np.array([0.5, 3, 1, 1, 3, 1.5])
    targets, estimates = draw_label_probabilities(rng, 4000, shares, skill)
    new_targets, new_estimates = draw_label_probabilities(rng, 30_000, shares, skill)
    rule = task.fit_rule(targets, estimates, asking())
    best_shared = max(macro_f1(new_targets, new_estimates >= cut) for cut in (0.1, 0.15, 0.2, 0.3, 0.5))
    assert macro_f1(new_targets, task.decide(rule, new_estimates)) > best_shared

    # One positive row, ranked last, would by itself call for a threshold that accepts every row.
    targets[:, 5] = estimates[:, 5] == estimates[:, 5].min()
    estimates[:, 5] /= 1000
    assert task.fit_rule(targets, estimates, asking()).thresholds[5] > estimates[:, 5].max()


def test_a_row_gets_a_label_if_every_row_has_one(rng):
    task = labels_task(8)
    classes, estimates = draw_probabilities(rng, 2000, np.ones(8), skill=1.5)
    targets = np.eye(8, dtype=np.int8)[classes]
    assert task.decide(task.fit_rule(targets, estimates, asking("accuracy")), estimates).any(axis=1).all()
    targets[0] = 0
    assert not task.decide(task.fit_rule(targets, estimates, asking("accuracy")), estimates).any(axis=1).all()


def test_the_first_formats_blend_and_rule_are_read():
    blend = Blend.model_validate({"weights": {"a": 2}, "bias": [0, 1]})
    assert blend.logits({"a": np.array([[1, 3]])}).tolist() == [[2, 7]]
    rule = Rule.model_validate({"threshold": None, "factors": [1, 1, 3]})
    assert classes_task(3).decide(rule, np.array([[0.5, 0.3, 0.2]])).tolist() == [2]
