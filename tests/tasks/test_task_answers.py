"""Abstaining, confidence and the columns that `predict` writes."""

import re

import numpy as np
import pyarrow as pa
import pytest
from simulated import (
    asking,
    classes_task,
    draw_label_probabilities,
    draw_probabilities,
    labels_task,
    numbers_task,
)

from qiqc.core.errors import QiqcError
from qiqc.tasks.catalogue import task_of_classes
from qiqc.tasks.rule import Rule

ABC = task_of_classes(["a", "b", "c"])
ESTIMATES = np.array([[0.1, 0.2, 0.7], [0.45, 0.4, 0.15]])
ABSTAINING = Rule(min_confidence=0.5)
PROMISE = asking(min_precision=0.95)


def on_new_rows(chance_of_right, draws, rows=770, repeats=1):
    """The true coverage and accuracy of each rule that was granted, and the coverage that knowing the truth gives."""
    rng = np.random.default_rng(0)
    confidence = np.sort(draw_probabilities(rng, 20_000, np.ones(77), skill=3.5)[1].max(axis=1))[::-1].clip(min=0.4)
    truth = chance_of_right(confidence)
    estimates = np.column_stack([confidence, (1 - confidence) / 2, (1 - confidence) / 2])
    groups = np.arange(rows).repeat(repeats)
    results = []
    for _ in range(draws):
        drawn = rng.integers(len(truth), size=rows)
        targets = (rng.random(rows) > truth[drawn]).astype(np.int16)
        try:
            rule = ABC.fit_rule(targets[groups], estimates[drawn][groups], PROMISE, groups)
        except QiqcError:
            continue
        answered = confidence >= rule.min_confidence
        results.append((answered.mean(), truth[answered].mean()))
    coverage, accuracy = np.reshape(results, (-1, 2)).T
    return coverage, accuracy, np.mean(truth.cumsum() / np.arange(1, len(truth) + 1) >= 0.95)


@pytest.mark.parametrize(
    ("chance_of_right", "repeats", "loss"),
    [(lambda p: p, 1, 0.07), (lambda p: p, 3, 0.07), (lambda p: 0.99 * p, 1, 0.1), (lambda p: p**2, 1, 0.1)],
    ids=["calibrated", "repeated rows", "wrong labels", "overconfident"],
)
def test_the_promised_accuracy_holds_and_few_answers_are_given_up_for_it(chance_of_right, repeats, loss):
    coverage, accuracy, best_coverage = on_new_rows(chance_of_right, draws=250, repeats=repeats)
    assert len(coverage) >= 240
    assert np.mean(accuracy >= 0.95) >= 0.9
    assert coverage.mean() > best_coverage - loss


def test_trying_many_cuts_seldom_finds_an_accuracy_that_is_not_there():
    granted, _, _ = on_new_rows(lambda p: np.full(len(p), 0.949), draws=250)
    assert len(granted) <= 25


def test_an_accuracy_that_cannot_be_shown_says_what_can():
    targets, estimates = draw_probabilities(np.random.default_rng(0), 200, [1, 1, 1], skill=1)
    with pytest.raises(QiqcError, match=r"cannot be met.*by answering \d+% .*Ask for less") as caught:
        ABC.fit_rule(targets, estimates, PROMISE)
    most = float(re.search(r"of ([0-9.]+) at most", str(caught.value))[1])
    assert ABC.fit_rule(targets, estimates, asking(min_precision=most)).abstains
    with pytest.raises(QiqcError):
        ABC.fit_rule(targets, estimates, asking(min_precision=most + 0.002))


def test_the_scores_of_an_abstaining_rule():
    targets, estimates = draw_probabilities(np.random.default_rng(0), 2000, [1, 1, 1])
    rule = ABC.fit_rule(targets, estimates, PROMISE)
    scores = ABC.score(targets, estimates, rule, PROMISE)
    right = estimates.argmax(axis=1) == targets
    answered = estimates.max(axis=1) >= scores.min_confidence
    assert (scores.answered, scores.precision) == pytest.approx((answered.mean(), right[answered].mean()))
    assert scores.accuracy == pytest.approx(right.mean())
    assert scores.intervals["precision"][0] < scores.precision < scores.intervals["precision"][1]
    assert f"answers {answered.mean():.1%}" in ABC.describe_rule(rule, scores)

    curve = ABC.coverage_curve(rule, targets, estimates)
    cut = answered.sum() - 1
    assert (curve.coverage[cut], curve.precision[cut]) == pytest.approx((scores.answered, scores.precision))


def test_an_unsure_row_has_a_guess_but_no_answer():
    table = pa.table(ABC.answer_columns(ABSTAINING, ESTIMATES))
    assert table.column_names == ["prediction", "probability_a", "probability_b", "probability_c", "confidence"]
    assert table["prediction"].to_pylist() == ABC.python_answers(ABSTAINING, ESTIMATES).tolist() == ["c", None]
    assert table["confidence"].to_pylist() == [0.7, 0.45]
    assert ABC.decide(ABSTAINING, ESTIMATES).tolist() == [2, 0]
    for block in ESTIMATES[1:], ESTIMATES[:0]:
        assert pa.table(ABC.answer_columns(ABSTAINING, block)).schema == table.schema


def test_the_likeliest_labels_replace_the_probabilities():
    assert pa.table(ABC.answer_columns(ABSTAINING, ESTIMATES, top=2)).to_pylist()[1] == {
        "prediction": None,
        "confidence": 0.45,
        "top_1": "a",
        "top_1_probability": 0.45,
        "top_2": "b",
        "top_2_probability": 0.4,
    }
    assert list(ABC.answer_columns(Rule(), ESTIMATES, top=9))[-1] == "top_3_probability"


def test_a_number_has_no_confidence():
    task = numbers_task()
    assert list(task.answer_columns(Rule(), ESTIMATES[:, :1])) == ["prediction"]
    with pytest.raises(QiqcError, match="--top"):
        task.answer_columns(Rule(), ESTIMATES[:, :1], top=2)


@pytest.mark.parametrize(
    ("task", "rule"),
    [
        (classes_task(2), Rule(threshold=0.2)),
        (ABC, Rule(factors=[1, 2, 4])),
        (labels_task(3), Rule(thresholds=[0.5, 0.3, 0.2])),
    ],
    ids=["two", "many", "labels"],
)
def test_confidence_is_the_chance_of_being_right_and_a_small_margin_is_easily_crossed(task, rule):
    rng = np.random.default_rng(0)
    draw = draw_label_probabilities if task.name == "multilabel" else draw_probabilities
    targets, estimates = draw(rng, 20_000, [0.6, 0.3, 0.1][: task.outputs])
    predicted = task.decide(rule, estimates)

    def equals_prediction(other):
        return (other == predicted).reshape(len(other), -1).all(axis=1)

    confidence = task.confidence(predicted, estimates)
    for part in np.array_split(np.argsort(confidence), 4):
        assert confidence[part].mean() == pytest.approx(equals_prediction(targets)[part].mean(), abs=0.02)

    margin = task.margin(rule, estimates)
    nudged = task.decide(rule, estimates * rng.uniform(0.99, 1.01, estimates.shape))
    assert margin[~equals_prediction(nudged)].max() < 0.02
    assert 0.95 < margin.max() <= 1


def test_a_rule_of_format_1_answers_every_row():
    rule = Rule.model_validate_json('{"threshold": null, "factors": [1, 1, 1]}')
    assert ABC.answered(rule, ESTIMATES).all()
