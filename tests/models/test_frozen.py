"""The head on a frozen encoder, against scikit-learn, and the choice among the default's candidates."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from qiqc.models.frozen import fit_head, starting_from_head
from qiqc.models.training import OUTPUT_BIAS, OUTPUT_KERNEL, SentenceVectors, TrainingData
from qiqc.stages.blend import useful_models
from qiqc.stages.encode import label_names
from qiqc.tasks.catalogue import task_of_classes
from qiqc.tasks.links import sigmoid, softmax

ROWS, DIM, C = 150, 6, 3.0


def data_for(loss, targets, vectors, weights, pretrained=None):
    rows = np.arange(ROWS)
    sentences = SentenceVectors(rows, vectors, np.zeros(0, int), vectors[:0])
    task = SimpleNamespace(loss=loss, outputs=targets.shape[1])
    targets = targets.astype(np.float32)
    return TrainingData(task, None, rows, targets, weights, rows[:0], rows[:0], pretrained or {}, sentences=sentences)


@pytest.mark.parametrize("loss", ["softmax", "sigmoid", "squared"])
def test_the_head_is_scikit_learns_on_standardised_vectors(loss):
    rng = np.random.default_rng(0)
    vectors = rng.normal(5, 3, (ROWS, DIM)).astype(np.float32)
    weights = rng.uniform(0.5, 2, ROWS).astype(np.float32)
    signal = (vectors - 5) @ rng.normal(size=(DIM, 3)) + rng.normal(0, 3, (ROWS, 3))
    targets = {"softmax": np.eye(3)[signal.argmax(axis=1)], "sigmoid": signal > 0, "squared": signal}[loss]
    head = fit_head(data_for(loss, targets, vectors, weights), C)
    logits = vectors @ head[OUTPUT_KERNEL] + head[OUTPUT_BIAS]

    x = vectors - vectors.mean(axis=0)
    x /= np.sqrt((x**2).sum(axis=1).mean())
    if loss == "softmax":
        ours = softmax(logits)
        theirs = LogisticRegression(alpha=1 / C, tol=1e-8).fit(x, signal.argmax(axis=1), weights).predict_proba(x)
    elif loss == "sigmoid":
        ours = sigmoid(logits)
        fitted = [LogisticRegression(alpha=1 / C, tol=1e-8).fit(x, column, weights) for column in targets.T]
        theirs = np.stack([model.predict_proba(x)[:, 1] for model in fitted], axis=1)
    else:
        ours = logits
        theirs = Ridge(alpha=1 / C).fit(x, targets, weights).predict(x)
    np.testing.assert_allclose(ours, theirs, atol=1e-2)


def test_lower_blocks_learn_more_slowly_and_the_head_faster():
    vectors = np.random.default_rng(0).normal(size=(ROWS, DIM)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    names = ["encoder/norm/bias", "encoder/block0/up/bias", "encoder/block1/up/bias"]
    data = data_for("squared", vectors[:, :1], vectors, np.ones(ROWS, np.float32), dict.fromkeys(names, vectors[0]))
    factors = starting_from_head(data, head_rate=100, layer_decay=0.5).rate_factors
    assert [factors[name] for name in [*names, OUTPUT_KERNEL]] == pytest.approx([0.25, 0.5, 1, 100])


def test_only_names_that_are_words_serve_as_examples():
    task = task_of_classes(["C12", "cardArrival", "group 1", "group 2", "lost_or_stolen", "体育"])
    assert label_names(task) == {1: "card arrival", 4: "lost or stolen", 5: "体育"}


@pytest.mark.parametrize(
    ("noise", "kept"),
    [
        ({"encoder": 1, "frozen": 3, "linear": 1}, ["encoder", "linear"]),
        ({"encoder": 3, "frozen": 1, "linear": 1}, ["frozen", "linear"]),
        ({"encoder": 1, "frozen": 1.5, "linear": 100}, ["encoder"]),
        ({"encoder": 100, "frozen": 100, "linear": 1}, ["linear"]),
    ],
)
def test_one_encoder_is_kept_and_a_model_that_adds_nothing_is_dropped(noise, kept):
    rng = np.random.default_rng(0)
    targets = rng.integers(3, size=2000).astype(np.int16)
    dataset = SimpleNamespace(
        task=task_of_classes(["a", "b", "c"]), targets=targets, validation_rows=lambda fold: np.arange(2000)
    )

    def member(model):
        logits = np.eye(3)[targets] + rng.normal(0, noise[model], (2000, 3))
        return SimpleNamespace(summary=SimpleNamespace(model=model, fold=0), valid_logits=lambda: logits)

    assert useful_models(dataset, list(map(member, noise)), may_drop=True) == kept
