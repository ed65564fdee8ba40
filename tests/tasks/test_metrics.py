import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from qiqc.core.settings import SplitSettings
from qiqc.data.folds import assign_folds
from qiqc.tasks import metrics
from qiqc.tasks.decision import fit_blend

SCORED = st.lists(st.tuples(st.booleans(), st.integers(1, 9)), min_size=2, max_size=25)


def arrays(rows):
    positive, scores = np.array([row[0] for row in rows]), np.array([row[1] / 10 for row in rows])
    assume(0 < positive.sum() < len(positive))
    return positive, scores


@given(SCORED)
def test_the_curve_agrees_with_scikit_learn_at_every_cut(rows):
    positive, scores = arrays(rows)
    curve = metrics.Ranking(scores).curve(positive)
    assert curve.average_precision == pytest.approx(reference.average_precision_score(positive, scores))
    assert len(curve.scores) == len(set(scores))
    for cut in range(len(curve.scores)):
        each = reference.f1_score(positive, scores >= curve.threshold(cut), average=None)
        assert (curve.f1[cut], curve.macro_f1[cut]) == pytest.approx((each[1], each.mean()))


@given(SCORED, st.sampled_from([0.5, 0.75, 1]))
def test_operating_points_against_trying_every_cut(rows, target):
    positive, scores = arrays(rows)

    def point(threshold):
        return positive[scores >= threshold].mean(), (scores >= threshold)[positive].mean()

    points, curve = [point(score) for score in scores], metrics.Ranking(scores).curve(positive)
    threshold = metrics.constrained_threshold(curve, target, None)
    recalls = [recall for precision, recall in points if precision >= target]
    assert point(threshold)[0] >= target and point(threshold)[1] == max(recalls) if recalls else threshold is None
    precision, recall = point(metrics.constrained_threshold(curve, None, target))
    assert recall >= target and precision == max(p for p, r in points if r >= target)


def test_the_threshold_loses_less_on_new_rows_than_the_highest_spike():
    rng = np.random.default_rng(0)

    def draw(rows):
        probabilities = 1 / (1 + np.exp(-rng.normal(-4, 2.5, rows)))
        return rng.random(rows) < probabilities, probabilities

    new_positive, new_scores = draw(100_000)
    future = metrics.Ranking(new_scores).curve(new_positive)
    ours, spike = [], []
    for positive, scores in (draw(1000) for _ in range(60)):
        curve = metrics.Ranking(scores).curve(positive)
        ours.append(metrics.best_threshold(positive, scores, macro=False))
        spike.append(curve.threshold(curve.f1.argmax()))
    losses = [
        future.f1.max() - future.f1[np.searchsorted(-future.scores, -np.array(each))].mean() for each in (ours, spike)
    ]
    assert losses[0] < 0.7 * losses[1]


def test_a_threshold_above_a_half_is_found():
    scores = np.array([0.8] * 50 + [0.81] * 10 + [0.999] * 40)
    assert 0.81 < metrics.best_threshold(scores > 0.9, scores, macro=True) < 0.999


def test_many_class_scores_and_their_interval():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 4, 2000)
    predicted = np.where(rng.random(2000) < 0.7, labels, 0)
    matrix = metrics.confusion(labels, predicted, 4)
    accuracy = reference.accuracy_score(labels, predicted)
    assert metrics.headline(matrix) == pytest.approx(
        {"accuracy": accuracy, "macro_f1": reference.f1_score(labels, predicted, average="macro")}
    )
    margin = 1.96 * np.sqrt(accuracy * (1 - accuracy) / 2000)
    assert metrics.headline_intervals(matrix)["accuracy"] == pytest.approx(
        [accuracy - margin, accuracy + margin], abs=0.003
    )


def test_the_blend_is_a_logistic_regression_on_the_logits():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 2))
    labels = (rng.random(20_000) < 1 / (1 + np.exp(-(x @ [2, 0.5] - 2)))).astype(int)
    logits = {name: np.column_stack([np.zeros(20_000), column]) for name, column in zip("ab", x.T, strict=True)}
    expected = LogisticRegression(C=1e6).fit(x, labels).predict_proba(x)
    np.testing.assert_allclose(fit_blend(logits, labels).probabilities(logits), expected, atol=3e-3)


@given(st.lists(st.integers(5, 40), min_size=2, max_size=4), st.integers(2, 5))
def test_folds_are_stratified(sizes, folds):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    classes, settings = list("abcd"[: len(sizes)]), SplitSettings(folds=folds)
    assigned = assign_folds(np.arange(len(labels)), labels, classes, folds, settings, str)
    assert all(np.ptp(np.bincount(assigned[labels == k], minlength=folds)) <= 1 for k in range(len(sizes)))
