"""The linear model, against scikit-learn."""

import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from qiqc.data.text import FIELD_SEPARATOR, TextRules, encode
from qiqc.models.linear import fit, fit_linear, linear_logits, ngrams, outputs, score
from qiqc.models.linear.ngrams import Documents, Ngrams
from qiqc.models.linear.solver import Problem, fit_ridge, fit_svm
from qiqc.models.training import Texts, TrainingData, TrainingJob
from qiqc.tasks.catalogue import task_of_classes
from qiqc.tasks.multilabel import SeveralLabels
from qiqc.tasks.regression import Numbers

RULES = TextRules()
PAIRS = TextRules(fields=2)
TEXTS = ["the cat sat on the mat", "dogs chase the cat", "a bird sang", "cats and dogs sat", "mat mat", "birds sang on"]
VECTORIZERS = {
    "word": {"ngram_range": (1, 2), "token_pattern": r"\S+"},
    "char": {"analyzer": "char_wb", "ngram_range": (2, 5)},
}
WORDS = np.array(["".join(word) for word in np.random.default_rng(0).choice(list("abcdefghiklmnoprstuw"), (3000, 6))])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def classes(count):
    return task_of_classes([str(k) for k in range(count)])


def fitted(task, texts, targets, rules=RULES, weights=None, deadline=None):
    """It is given no validation rows."""
    rows = np.arange(len(texts))
    weights = np.ones(len(texts), np.float32) if weights is None else weights
    data = TrainingData(
        task, Texts(encode(texts, rules)), rows, task.training_targets(targets), weights, rows[:0], targets[:0]
    )
    return fit_linear(data, None, 2, TrainingJob("linear", 0, Path("unused"), deadline))


def logits_of(model, texts, rules=RULES):
    return linear_logits([model.arrays], encode(texts, rules))


def topical(rng, rows, count, telling=2):
    """Texts of common words, with a few of their class's own three."""
    targets = rng.integers(count, size=rows).astype(np.int16)
    own = 500 + 3 * targets[:, None] + rng.integers(3, size=(rows, telling))
    common = rng.zipf(1.3, (rows, 6)) % 500
    return [" ".join(words) for words in WORDS[rng.permuted(np.hstack([own, common]), axis=1)]], targets


@pytest.mark.parametrize("unit", VECTORIZERS)
def test_features_are_scikit_learns_tf_idf_without_the_n_grams_of_one_text(unit):
    counted = Ngrams(Documents.of(encode(TEXTS, RULES), fields=1), unit, order=2)
    ours = counted.tf_idf(counted.vocabulary()).toarray()
    theirs = TfidfVectorizer(sublinear_tf=True, **VECTORIZERS[unit]).fit_transform(TEXTS).toarray()
    theirs = theirs[:, np.count_nonzero(theirs, axis=0) > 1]
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-6)


def with_ones(texts):
    features = TfidfVectorizer().fit_transform(texts)
    return sparse.csr_array(sparse.hstack([features, np.ones((len(texts), 1))]), dtype=np.float32)


@pytest.mark.parametrize(("count", "negatives"), [(2, 1000), (30, 1000), (30, 200)])
def test_the_svm_is_linear_svc(rng, count, negatives):
    texts, targets = topical(rng, 1000, count, telling=1)
    features = with_ones(texts)
    signs = np.where(targets == 0, 1, -1).astype(np.float32)
    costs = rng.uniform(0.2, 1, 1000).astype(np.float32)
    theirs = LinearSVC(fit_intercept=False, tol=1e-6).fit(features, signs, sample_weight=costs).coef_[0]
    ours = fit_svm(Problem(features, signs, costs), negatives)

    def objective(weights):
        return weights @ weights / 2 + costs @ (1 - signs * (features @ weights)).clip(min=0) ** 2

    assert objective(ours) < (1.02 if negatives == 1000 else 1.25) * objective(theirs)
    assert np.corrcoef(features @ ours, features @ theirs)[0, 1] > 0.98


def test_the_ridge_regression_is_scikit_learns(rng):
    texts, targets = topical(rng, 500, 5)
    features = with_ones(texts)
    values = (targets + rng.normal(size=500)).astype(np.float32)
    costs = rng.uniform(0.2, 1, 500).astype(np.float32)
    theirs = Ridge(alpha=0.5, fit_intercept=False, tol=1e-8).fit(features, values, sample_weight=costs)
    ours = fit_ridge(Problem(features, values, costs))
    np.testing.assert_allclose(features @ ours, theirs.predict(features), atol=0.02)


@pytest.mark.parametrize("count", [2, 5, 150])
def test_classes_are_learnt_as_well_as_by_scikit_learn(rng, count):
    texts, targets = topical(rng, 2500, count)
    ours = logits_of(fitted(classes(count), texts[:1500], targets[:1500]), texts[1500:]).argmax(axis=1)
    theirs = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LinearSVC()).fit(texts[:1500], targets[:1500])
    assert np.mean(ours == targets[1500:]) > theirs.score(texts[1500:], targets[1500:]) - 0.02


def test_several_labels_are_learnt_even_if_one_never_occurs(rng):
    targets = (rng.random((600, 3)) < [0.5, 0.2, 0]).astype(np.int8)
    texts = [" ".join([*WORDS[:3][row == 1], *rng.choice(WORDS[3:60], 4)]) for row in targets]
    model = fitted(SeveralLabels(labels=list("abc")), texts[:500], targets[:500])
    assert np.mean((logits_of(model, texts[500:]) > 0) == targets[500:]) > 0.98


def test_numbers_are_learnt(rng):
    texts, level = topical(rng, 600, 5)
    targets = np.column_stack([level, -10 * level]).astype(np.float32)
    task = Numbers(labels=["a", "b"], means=[2, -20], deviations=[1.4, 14])
    estimates = task.link(logits_of(fitted(task, texts[:500], targets[:500]), texts[500:]))
    assert task.ranking_score(targets[500:], estimates) > 0.85


def test_a_pair_is_judged_by_how_alike_its_texts_are_even_in_new_words(rng):
    def pairs(words):
        same = rng.integers(2, size=300).astype(np.int16)
        first, other = rng.choice(words, (2, 300, 5))
        second = np.where(same[:, None] & (np.arange(5) < 3), first, other)
        return [" ".join([*a, FIELD_SEPARATOR, *b]) for a, b in zip(first, second, strict=True)], same

    model = fitted(classes(2), *pairs(WORDS[:1000]), rules=PAIRS)
    texts, same = pairs(WORDS[1000:])
    assert np.mean(logits_of(model, texts, PAIRS).argmax(axis=1) == same) > 0.95


def test_heavier_rows_win_a_disagreement():
    texts = ["red one", "red two", "red three", "red four"]
    targets = np.int16([0, 0, 1, 1])
    for weights, winner in ([5, 5, 1, 1], 0), ([1, 1, 5, 5], 1):
        assert logits_of(fitted(classes(2), texts, targets, weights=np.float32(weights)), ["red"]).argmax() == winner


def test_texts_that_share_nothing_still_give_a_model():
    model = fitted(classes(3), ["a", "b", "c"], np.int16([0, 1, 2]))
    assert np.isfinite(logits_of(model, ["a", ""])).all()


def test_shards_learn_and_a_deadline_leaves_some_out(rng, monkeypatch):
    monkeypatch.setattr(fit, "SHARD_TOKENS", 600)
    monkeypatch.setattr(fit, "cores", lambda: 2)
    texts, targets = topical(rng, 400, 3)
    whole, hurried = (fitted(classes(3), texts[:300], targets[:300], deadline=deadline) for deadline in (None, 1.0))
    assert (whole.completed, hurried.completed) == (1, 0.25)
    assert np.mean(logits_of(whole, texts[300:]).argmax(axis=1) == targets[300:]) > 0.97


def test_too_many_weights_are_pruned_with_little_loss(rng, monkeypatch):
    texts, targets = topical(rng, 900, 30)
    dense = fitted(classes(30), texts[:600], targets[:600])
    monkeypatch.setattr(outputs, "MAX_DENSE_WEIGHTS", 0)
    monkeypatch.setattr(outputs, "MAX_SPARSE_WEIGHTS", 6000)
    pruned = fitted(classes(30), texts[:600], targets[:600])
    assert pruned.arrays["word_weights"].size + pruned.arrays["char_weights"].size <= 6100
    agree = logits_of(pruned, texts[600:]).argmax(axis=1) == logits_of(dense, texts[600:]).argmax(axis=1)
    assert agree.mean() > 0.98


def test_the_number_of_cores_changes_nothing(rng, monkeypatch):
    monkeypatch.setattr(fit, "SHARD_TOKENS", 600)
    texts, targets = topical(rng, 300, 2)
    models = []
    for count in 1, 4:
        for module in fit, outputs:
            monkeypatch.setattr(module, "cores", lambda count=count: count)
        models.append(fitted(classes(2), texts, targets).arrays)
    np.testing.assert_equal(*models)


def test_models_score_together_and_in_blocks_as_they_do_apart(rng, monkeypatch):
    texts, targets = topical(rng, 100, 3)
    models = [fitted(classes(3), texts[half::2], targets[half::2]) for half in (0, 1)]
    new = [*texts[:6], "", "ζζζ"]
    apart = np.mean([[logits_of(model, [text])[0] for text in new] for model in models], axis=0)
    monkeypatch.setattr(score, "SCORING_TOKENS", 20)
    together = linear_logits([model.arrays for model in models], encode(new, RULES))
    np.testing.assert_allclose(together, apart, atol=1e-6)
    np.testing.assert_allclose(apart[-1], (models[0].arrays["bias"] + models[1].arrays["bias"]) / 2, atol=1e-6)
    assert logits_of(models[0], []).shape == (0, 3)


@pytest.mark.parametrize(
    ("secrets", "rules"),
    [
        (["zelda owes 9931"], RULES),
        (["zelda owes 9931", "Zelda owes 9931!", "zelda owes 9931"], RULES),
        ([f"zelda owes 9931{FIELD_SEPARATOR}zelda owes 9931 now"], PAIRS),
        ([f"zelda owes 9931{FIELD_SEPARATOR}{other}" for other in ("yes", "no")], PAIRS),
    ],
    ids=["once", "repeated", "in both fields", "in two pairs"],
)
def test_nothing_that_only_one_text_holds_is_stored(secrets, rules):
    texts = [FIELD_SEPARATOR.join([text] * rules.fields) for text in TEXTS] + secrets
    arrays = fitted(classes(2), texts, np.arange(len(texts), dtype=np.int16) % 2, rules).arrays

    def stored(unit, symbols):
        key = 0
        for symbol in symbols:
            key = (key * int(ngrams.HASH_MULTIPLIER) + symbol) % 2**64
        return key in arrays[f"{unit}_keys"].tolist()

    def has_words(phrase):
        return stored("word", [zlib.crc32(word.encode()) for word in phrase.split()])

    assert has_words("the cat")
    assert stored("char", map(ord, "sang"))
    assert not any(map(has_words, ["zelda", "zelda owes", "owes 9931", "9931"]))
    assert not any(stored("char", map(ord, part)) for part in ["zel", "993", "31 "])


def test_the_linear_model_does_not_import_scikit_learn():
    code = "import sys, qiqc.models.linear; sys.exit('sklearn' in sys.modules or 'pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
