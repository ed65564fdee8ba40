"""Seeded simulations of what the printed scores promise."""

import re
from functools import partial

import numpy as np
import pytest
from simulated import (
    asking,
    classes_task,
    draw_classes,
    draw_label_probabilities,
    draw_labels,
    draw_numbers,
    draw_probabilities,
    labels_task,
    numbers_task,
)

from qiqc.core.errors import QiqcError
from qiqc.tasks.metrics import AP, AUC, METRICS
from qiqc.tasks.rule import Rule
from qiqc.tasks.scores import paired_difference

TWO = classes_task(2)
RARE = partial(draw_probabilities, shares=[94, 6], skill=2.0)
EVEN = partial(draw_probabilities, shares=[1, 1], skill=1.3)


def true_scores(task, draw, rule, metric=None, rows=200_000):
    return task.score(*draw(np.random.default_rng(99), rows), rule, asking(metric))


def coverage(task, draw, rule, rows, metric, draws, truth, repeats=1, grouped=False):
    """For each score, the share of intervals that hold its true value."""
    rng = np.random.default_rng(0)
    true_values = truth.as_json() | {METRICS[metric].key: truth.value}
    groups = np.arange(rows).repeat(repeats)
    held = []
    for _ in range(draws):
        targets, estimates = draw(rng, rows)
        scores = task.score(targets[groups], estimates[groups], rule, asking(metric), groups if grouped else None)
        values = scores.as_json() | {METRICS[metric].key: scores.value}
        assert all(low <= values[key] <= high for key, (low, high) in scores.intervals.items())
        held.append([low <= true_values[key] <= high for key, (low, high) in scores.intervals.items()])
    return np.mean(held, axis=0)


@pytest.mark.parametrize(
    ("task", "draw", "rows", "metric", "most"),
    [
        (TWO, EVEN, 8, "auc", 1),
        (TWO, EVEN, 400, "qwk", 0.985),
        (TWO, RARE, 3000, "log-loss", 0.985),
        (classes_task(10), partial(draw_probabilities, shares=1 / np.arange(1, 11)), 600, "qwk", 0.99),
        (labels_task(4), partial(draw_label_probabilities, shares=[0.3, 0.1, 0.05, 0.03]), 1000, "auc", 0.99),
        (numbers_task(2), partial(draw_numbers, columns=2), 200, "rmse", 0.985),
    ],
)
def test_intervals_cover_about_95_in_100(task, draw, rows, metric, most):
    covered = coverage(task, draw, Rule(), rows, metric, 300, true_scores(task, draw, Rule(), metric))
    assert covered.min() >= 0.91
    assert covered.max() <= most


def test_intervals_cover_with_four_rows_to_a_class():
    task = classes_task(200)
    draw = partial(draw_probabilities, shares=np.ones(200), skill=3)
    truth = true_scores(task, draw, Rule(), rows=30_000)
    assert coverage(task, draw, Rule(), 800, "macro-f1", 30, truth).min() >= 0.9


def test_related_rows_count_as_one_draw():
    covered = partial(coverage, TWO, EVEN, Rule(), 150, "auc", 200, true_scores(TWO, EVEN, Rule(), "auc"), repeats=8)
    assert covered(grouped=True).min() >= 0.91
    assert covered(grouped=False).max() < 0.7


@pytest.mark.parametrize(("classes", "rows", "highest_low"), [(2, 8, 0.7), (45, 90, 0.97), (1000, 1500, 0.999)])
def test_a_perfect_score_has_an_interval_that_ends_at_one(classes, rows, highest_low):
    targets = (np.arange(rows) % classes).astype(np.int16)
    task = classes_task(classes)
    scores = task.score(targets, task.link(20 * task.training_targets(targets)), Rule(), asking())
    assert not scores.useless
    for low, high in scores.intervals.values():
        assert 0.3 < low < highest_low
        assert high == 1


def test_a_large_tables_interval_is_the_textbook_one():
    scores = true_scores(TWO, RARE, Rule(), "accuracy", rows=65_000)
    margin = 1.96 * np.sqrt(scores.value * (1 - scores.value) / 65_000)
    assert scores.interval == pytest.approx((scores.value - margin, scores.value + margin), abs=margin / 20)


def test_a_paired_difference_tells_a_small_gain_from_noise():
    rng = np.random.default_rng(0)

    def difference(metric, rows, first_noise, second_noise):
        targets, logits = draw_classes(rng, rows, [4, 1], skill=1.3)
        runs = [
            (TWO.link(logits + rng.normal(0, noise, logits.shape)), Rule()) for noise in (first_noise, second_noise)
        ]
        return paired_difference(TWO, metric, targets, *runs)

    ties = [difference(AP, 500, 0.5, 0.5) for _ in range(200)]
    assert 0.91 <= np.mean([low <= 0 <= high for _, low, high in ties]) <= 0.99
    gain, low, _ = difference(AUC, 4000, 0, 0.35)
    assert 0 < low < gain < 0.015


def on_new_rows(draw, rows, settings, draws, repeats=1):
    """The true precision and recall of each threshold that was granted."""
    rng = np.random.default_rng(0)
    # The probabilities are the true ones, so they give a precision with far less noise than drawn labels would.
    truth = draw(rng, 200_000)[1][:, 1]
    groups = np.arange(rows).repeat(repeats)
    results = []
    for _ in range(draws):
        targets, estimates = draw(rng, rows)
        try:
            rule = TWO.fit_rule(targets[groups], estimates[groups], settings, groups)
        except QiqcError:
            continue
        accepted = truth >= rule.threshold
        true_positives = truth[accepted].sum()
        results.append((true_positives / accepted.sum(), true_positives / truth.sum()))
    return np.array(results).reshape(-1, 2)


@pytest.mark.parametrize(
    ("draw", "rows", "repeats", "precision", "recall"),
    [
        (RARE, 2000, 1, 0.75, None),
        (RARE, 8000, 1, 0.9, None),
        (RARE, 2000, 1, None, 0.9),
        (EVEN, 1000, 1, 0.8, 0.6),
        (EVEN, 400, 5, 0.8, None),
    ],
)
def test_a_promised_precision_or_recall_holds_on_new_rows(draw, rows, repeats, precision, recall):
    results = on_new_rows(draw, rows, asking(min_precision=precision, min_recall=recall), 50, repeats)
    wanted = np.array([precision or 0, recall or 0])
    assert len(results) >= 45
    assert (results >= wanted).all(axis=1).mean() >= 0.9
    if not (precision and recall):
        assert (results.mean(axis=0) - wanted)[wanted > 0] < 0.1  # It is not bought by being far too careful.


def test_trying_many_cuts_seldom_finds_a_precision_that_is_not_there():
    just_short = partial(draw_probabilities, shares=[205, 795], skill=0.001)
    assert len(on_new_rows(just_short, 2000, asking(min_precision=0.8), 100)) <= 10


@pytest.mark.parametrize("target", ["min_precision", "min_recall"])
def test_a_target_that_cannot_be_shown_says_what_can(target):
    targets, estimates = RARE(np.random.default_rng(0), 500)
    with pytest.raises(QiqcError, match=r"cannot be met.*Ask for less") as caught:
        TWO.fit_rule(targets, estimates, asking(**{target: 0.95}))
    most = float(re.search(r"of ([0-9.]+) at most", str(caught.value))[1])
    TWO.fit_rule(targets, estimates, asking(**{target: most}))
    with pytest.raises(QiqcError):
        TWO.fit_rule(targets, estimates, asking(**{target: most + 0.002}))


def share_called_useless(task, draw, shuffled, metric=None, draws=100):
    """The blend and the rule are fitted on the rows that are then scored, as in a run."""
    rng = np.random.default_rng(0)
    verdicts = []
    for _ in range(draws):
        targets, logits = draw(rng)
        targets = rng.permutation(targets) if shuffled else targets
        by_model = {"model": logits}
        estimates = task.link(task.fit_blend(by_model, targets, metric).logits(by_model))
        rule = task.fit_rule(targets, estimates, asking(metric))
        verdicts.append(task.score(targets, estimates, rule, asking(metric)).useless)
    return np.mean(verdicts)


@pytest.mark.parametrize(
    ("task", "draw", "metric"),
    [
        (TWO, partial(draw_classes, rows=40, shares=[1, 1]), None),
        (TWO, partial(draw_classes, rows=1000, shares=[1, 1], skill=0.3), None),
        (TWO, partial(draw_classes, rows=1000, shares=[97, 3]), None),
        (TWO, partial(draw_classes, rows=1000, shares=[9, 1], skill=0.7), "auc"),
        (classes_task(20), partial(draw_classes, rows=300, shares=np.arange(1, 21), skill=1.2), None),
        (labels_task(5), partial(draw_labels, rows=400, shares=[0.3, 0.2, 0.1, 0.02, 0.01], skill=1), None),
        (numbers_task(), partial(draw_numbers, rows=200, noise=3), None),
    ],
)
def test_random_labels_are_useless_and_real_ones_are_not(task, draw, metric):
    assert share_called_useless(task, draw, shuffled=True, metric=metric) >= 0.95
    assert share_called_useless(task, draw, shuffled=False, metric=metric) <= 0.05


def test_three_positives_in_a_thousand_show_little():
    def draw(rng):
        return (np.arange(1000) < 3).astype(np.int16), rng.normal(size=(1000, 2))

    assert share_called_useless(TWO, draw, shuffled=False) >= 0.97


@pytest.mark.parametrize("task", [TWO, classes_task(3), labels_task(3)], ids=lambda task: task.name)
def test_chance_is_the_best_that_ignoring_the_texts_achieves(task):
    rng = np.random.default_rng(0)
    shares = [0.7, 0.2, 0.1][: task.outputs]
    draw = draw_label_probabilities if task.name == "multilabel" else draw_probabilities
    targets, estimates = draw(rng, 20_000, shares, skill=1e-6)
    constants = [np.zeros_like(targets), np.ones_like(targets), task.decide(Rule(), estimates)]
    for metric in task.metrics:
        guesses = [*constants, rng.permutation(targets)]
        values = [task.measure(metric, targets, estimates, guess).value for guess in guesses]
        assert task.chance(metric, targets) == pytest.approx(max(values), abs=0.015), metric.name
