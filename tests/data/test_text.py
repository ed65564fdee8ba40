import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from qiqc.core.settings import TextSettings
from qiqc.data.text import encode, tokenise
from qiqc.models import linear


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Why isn’t Bob's C++ 3.5% faster?!", "Why is n't Bob 's C + + 3.5 % faster ? !"),
        ("我爱NLP。東京へ", "我 爱 NLP 。 東 京 へ"),
        ("cafe\u0301 naïve हिन्दी", "café naïve हिन्दी"),
        ("ok👍🏽👨‍👩‍👧🇫🇷🇩🇪", "ok 👍🏽 👨‍👩‍👧 🇫🇷 🇩🇪"),
        ("<pad> a_b", "< pad > a _ b"),
    ],
)
def test_words(text, tokens):
    assert tokenise(text, TextSettings()) == tokens.split()


def test_plain_texts_are_written_out_again_as_they_were():
    texts = ["Why isn't Bob's cat 3.5 kg, or more?", "我爱 NLP"]
    assert encode(texts, TextSettings()).texts() == texts


def test_characters_and_lower_case():
    assert tokenise("Hé 👍🏽!", TextSettings(level="char", lowercase=True)) == ["h", "é", "👍🏽", "!"]


@given(st.lists(st.text("aB n't.3\t\n\u00a0é中", max_size=14), min_size=1, max_size=6))
def test_encoding_in_bulk_equals_tokenising_each_text(texts):
    corpus = encode(texts, TextSettings())
    decoded = [[corpus.words[i] for i in text] for text in np.split(corpus.tokens, corpus.offsets[1:-1])]
    assert decoded == [tokenise(text, TextSettings()) or ["<unk>"] for text in texts]


TEXTS = [
    "the cat sat on the mat",
    "dogs chase the cat",
    "a bird sang",
    "cats and dogs sat",
    "mat mat mat",
    "birds sang on",
]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("word", {"ngram_range": (1, 2), "token_pattern": r"\S+"}),
        ("char", {"analyzer": "char_wb", "ngram_range": (2, 5)}),
    ],
)
def test_the_linear_models_features_are_scikit_learns_tf_idf(kind, options):
    corpus = encode(TEXTS, TextSettings())
    arrays, _ = linear.fit_linear(corpus, np.arange(6), np.arange(6) % 2, 2, 1.0, 2, None)
    ours, theirs = (
        linear.Grams(corpus, kind, 2).tf_idf(arrays),
        TfidfVectorizer(sublinear_tf=True, **options).fit_transform(TEXTS),
    )
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-6)


def test_the_linear_model_learns_in_shards(monkeypatch):
    monkeypatch.setattr(linear, "SHARD_TOKENS", 100)
    labels = np.arange(150) % 3
    corpus = encode([f"row {i} {['red', 'green', 'blue'][k]}" for i, k in enumerate(labels)], TextSettings())
    arrays, share = linear.fit_linear(corpus, np.arange(150), labels, 3, 1.0, 2, None)
    assert share == 1
    new = encode(["so blue", "reddish", "green zzz"], TextSettings())
    assert linear.linear_logits([arrays], new).argmax(axis=1).tolist() == [2, 0, 1]


def test_linear_models_with_different_n_grams_score_together_as_they_do_apart():
    corpus, new = encode(TEXTS, TextSettings()), encode([*TEXTS, "", "ζζζ"], TextSettings())
    models = [linear.fit_linear(corpus, np.arange(i, i + 3), np.arange(6) % 2, 2, 1.0, 2, None)[0] for i in (0, 3)]
    apart = np.mean([[linear.linear_logits([m], new.take(np.array([i])))[0] for i in range(8)] for m in models], axis=0)
    np.testing.assert_allclose(linear.linear_logits(models, new), apart, atol=1e-6)
    np.testing.assert_allclose(apart[-1], (models[0]["bias"] + models[1]["bias"]) / 2, atol=1e-6)
