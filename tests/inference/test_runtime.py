"""A loaded model in the places where programs put it. The fixtures hold every kind between them."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import get_scorer, log_loss, r2_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from qiqc import TextClassifier, load
from qiqc.inference.arrays import read_arrays
from qiqc.inference.folder import save
from qiqc.models.kinds import KINDS, kind_name
from qiqc.tasks.binary import TwoClasses
from qiqc.tasks.regression import Numbers

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMAT_1 = FIXTURES / "format-1"
FORMAT_2 = FIXTURES / "format-2"
VARIANTS = FIXTURES / "format-2-variants"
STORED = [FORMAT_1, FORMAT_2, VARIANTS]
WORDS = ["why", "are", "so", "smug", "Bakers", "lazy", "?", "how", "do", "goal", "zzz"]
RNG = np.random.default_rng(0)
TEXTS = [" ".join(RNG.choice(WORDS, length)) for length in RNG.integers(0, 30, 300)]
ANSWERS = RNG.integers(0, 2, len(TEXTS))


@pytest.mark.parametrize("folder", [FORMAT_2, VARIANTS])
def test_a_format_2_model_still_gives_the_scores_of_its_training(folder):
    expected = json.loads((FIXTURES / f"{folder.name}-scores.json").read_text(encoding="utf-8"))
    model = load(folder)
    np.testing.assert_allclose(model.predict_proba(list(expected)), list(expected.values()), atol=1e-5)
    assert model.run == "fixture" and datetime.fromisoformat(model.trained).tzinfo


def test_the_stored_models_hold_every_kind():
    assert {kind_name(model) for folder in STORED for model in load(folder).blend.weights} == set(KINDS)
    assert load(FORMAT_1).run is None and load(FORMAT_1).trained is None


@pytest.mark.parametrize("folder", STORED)
def test_a_score_is_the_same_alone_in_threads_mapped_and_pickled(folder):
    model = load(folder)
    with ThreadPoolExecutor(4) as pool:  # The threads also race to set the model up.
        alone = np.concatenate(list(pool.map(lambda text: model.predict_proba([text]), TEXTS)))
    for other in model, pickle.loads(pickle.dumps(model)), pickle.loads(pickle.dumps(load(folder, mapped=True))):
        np.testing.assert_allclose(other.predict_proba(TEXTS), alone, atol=1e-5)


def test_it_scores_after_a_fork_and_never_imports_tensorflow():
    script = """
import multiprocessing, sys
import qiqc

def scores(number):
    return models[number].predict_proba([f"why so {i} smug" for i in range(2000)]).tolist()

models = [qiqc.load(folder) for folder in sys.argv[1:]]
before = [scores(0), scores(1)]
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(scores, [0, 1]).get(120) == before
qiqc.main("predict", sys.argv[2], "--text", "why")
qiqc.main("explain", sys.argv[1], "--text", "why")
assert not {"tensorflow", "keras", "sklearn", "onnx", "huggingface_hub"} & set(sys.modules)
"""
    ran = subprocess.run([sys.executable, "-c", script, FORMAT_1, FORMAT_2], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


def test_it_is_a_step_of_a_pipeline_and_an_argument_of_a_scorer():
    model = load(FORMAT_1)
    positive = model.predict_proba(TEXTS)[:, 1]
    pipeline = make_pipeline(FunctionTransformer(lambda rows: [text for _, text in rows]), model)
    rows = list(enumerate(TEXTS))
    assert pipeline.fit(rows, ANSWERS).score(rows, ANSWERS) == np.mean(model.predict(TEXTS) == ANSWERS)
    assert get_scorer("roc_auc")(pipeline, rows, ANSWERS) == roc_auc_score(ANSWERS, positive)
    everything = [(np.arange(2), np.arange(len(TEXTS)))]
    scores = cross_val_score(model, TEXTS, ANSWERS, cv=everything, scoring="neg_log_loss", error_score="raise")
    assert scores == pytest.approx(-log_loss(ANSWERS, positive))

    numbers = replace(model, task=Numbers(labels=["a", "b"], means=[0, 0], deviations=[1, 1]))
    targets = np.column_stack([ANSWERS, ANSWERS])
    assert get_scorer("r2")(numbers, TEXTS, targets) == r2_score(targets, numbers.predict(TEXTS))


def test_classes_out_of_order_get_a_warning_and_a_way_to_sort_them(tmp_path):
    model = replace(load(FORMAT_1), task=TwoClasses(labels=["ok", "abuse"]))
    labels = np.array(model.labels)[ANSWERS]
    with pytest.warns(UserWarning, match="TextClassifier.load"):
        assert get_scorer("accuracy")(model, TEXTS, labels) == np.mean(model.predict(TEXTS) == labels)
    save(model, tmp_path / "model")
    classifier = TextClassifier.load(tmp_path / "model")
    assert classifier.predict(TEXTS).tolist() == model.predict(TEXTS).tolist()
    auc = roc_auc_score(ANSWERS, model.predict_proba(TEXTS)[:, 1])
    assert get_scorer("roc_auc")(classifier, TEXTS, labels) == pytest.approx(auc)


def test_a_row_left_to_a_person_is_none():
    model = load(FORMAT_2)
    probabilities = model.predict_proba(TEXTS)
    least = np.median(probabilities.max(axis=1))
    model.rule = model.rule.replace(factors=None, min_confidence=least)
    assert model.predict(TEXTS).tolist() == [
        model.labels[row.argmax()] if row.max() >= least else None for row in probabilities
    ]


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_mapped_arrays_equal_those_that_numpy_reads(write, tmp_path):
    table = RNG.normal(size=(5, 3)).astype(np.float16)
    arrays = {"table": table, "by_column": table.T, "count": np.array(3), "empty": table[:0]}
    write(tmp_path / "a.npz", **arrays)
    np.testing.assert_equal(read_arrays(tmp_path / "a.npz", mapped=arrays), arrays)
