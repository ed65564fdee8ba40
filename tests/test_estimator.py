"""The scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import topics
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from qiqc import QiqcError, TextClassifier, TextRegressor, load

HOLDS = np.random.default_rng(0).random((300, 2)) < 0.4
TEXTS = [f"note {i} {'red' * red} {'round' * is_round}" for i, (red, is_round) in enumerate(HOLDS.tolist())]


def test_the_classifier_works_with_scikit_learn(tmp_path):
    table = pd.read_csv(topics(tmp_path / "t.csv", ["spam", "ok", "ok"]))
    estimator = TextClassifier(["rcnn", "linear"], config="smoke", settings={"linear.c": 1})
    assert clone(estimator).get_params() == estimator.get_params()
    pipeline = make_pipeline(FunctionTransformer(lambda texts: texts.str.upper()), estimator)
    assert cross_val_score(pipeline, table.text, table.label, cv=2, scoring="roc_auc").min() > 0.95
    fitted = pickle.loads(pickle.dumps(clone(estimator).fit(table.text, table.label == "ok")))
    assert fitted.predict(["note 1 on w0x today", "note 1 on w1x today"]).tolist() == [False, True]
    assert fitted.classes_[fitted.predict_proba(["note 1 on w0x today"]).argmax()] == np.False_
    fitted.export(tmp_path / "model")
    assert load(tmp_path / "model").labels == ["False", "True"]


def test_a_grid_of_numpy_values():
    grid = {"seed": np.arange(2), "settings": [{"linear.c": np.float32(1)}]}
    search = GridSearchCV(TextClassifier("linear", folds=np.int64(1)), grid, cv=2, error_score="raise")
    assert search.fit(TEXTS, HOLDS[:, 0]).best_score_ > 0.95


def test_an_indicator_matrix():
    fitted = TextClassifier("linear").fit(TEXTS, pd.DataFrame(HOLDS.astype(int), columns=["z", "a"]))
    assert fitted.predict(["red", "round", "red round", "note"]).tolist() == [[1, 0], [0, 1], [1, 1], [0, 0]]
    assert fitted.model_.labels == ["z", "a"] and fitted.predict_proba(["red"]).argmax() == 0


@pytest.mark.parametrize("weights", [[3, -2], [[3, 0], [-2, 50]]])
def test_the_regressor(weights):
    numbers = HOLDS @ np.array(weights)
    fitted = TextRegressor("linear").fit(TEXTS, numbers)
    assert fitted.predict(TEXTS).shape == numbers.shape and fitted.score(TEXTS, numbers) > 0.9
    with pytest.raises(QiqcError, match="must be numbers"):
        TextRegressor("linear").fit(TEXTS, ["x"] * len(TEXTS))


@pytest.mark.parametrize("model", ["linear", "rcnn"])
def test_sample_weight_settles_a_disagreement(model):
    texts = [f"{word} {i}" for i in range(100) for word in ("good", "bad", "mixed", "mixed")]
    labels = np.array([1, 0, 1, 0] * 100)

    def chance_of_mixed(weights):
        fitted = TextClassifier(model, config="smoke", epochs=8).fit(texts, labels, np.tile(weights, 100))
        return fitted.predict_proba(["mixed"])[0, 1]

    assert chance_of_mixed([1, 1, 1, 0.01]) > chance_of_mixed([1, 1, 0.01, 1]) + 0.1


def test_offline_reaches_the_settings():
    fitted = TextClassifier("linear", offline=True).fit(TEXTS, HOLDS[:, 0])
    assert fitted.model_.settings["train"]["offline"] is True


def test_labels_that_would_be_merged_are_refused():
    with pytest.raises(QiqcError, match="mean the same"):
        TextClassifier("linear").fit(TEXTS, np.array(["Spam", "spam", "ok"] * 100))
