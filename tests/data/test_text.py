"""The tokenizer, and the corpus that it makes."""

import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qiqc.data.text import FEW_TEXTS, TextRules, encode, join_fields, token_spans, tokenise
from qiqc.data.text_cleaning import normal_form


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
    assert tokenise(text, TextRules()) == tokens.split()


def test_plain_texts_are_written_out_again_as_they_were():
    texts = ["Why isn't Bob's cat 3.5 kg, or more?", "我爱 NLP"]
    assert encode(texts, TextRules()).texts() == texts


def test_characters_and_lower_case():
    assert tokenise("Hé 👍🏽!", TextRules(level="char", lowercase=True)) == ["h", "é", "👍🏽", "!"]


@pytest.mark.parametrize(
    ("text", "tokens", "in_version_1"),
    [
        ("it&#39;s &quot;ok&quot;", 'it \'s " ok "', "it & # 39 ; s & quot ; ok & quot ;"),
        ("a &amp;amp; b<br />c", "a & b c", "a & amp ; amp ; b < br / > c"),
        ("?a=1&copy=2 &nosuch;", "? a = 1 & copy = 2 & nosuch ;", "? a = 1 & copy = 2 & nosuch ;"),
        ("ක්\u200dරමය", "ක්\u200dරමය", "ක් \u200d රමය"),
        ("soft\u00adware", "software", "soft \u00ad ware"),
    ],
)
def test_markup_and_joiners_are_mended_but_not_for_old_models(text, tokens, in_version_1):
    assert tokenise(text, TextRules()) == tokens.split()
    assert tokenise(text, TextRules(version=1)) == in_version_1.split()


def test_text_that_is_already_split_keeps_its_words():
    assert tokenise("cà_phê 咖啡 <unk>", TextRules(level="spaces")) == ["cà_phê", "咖啡", "<", "unk>"]


def test_a_long_run_of_marks_gets_unicodes_own_form():
    text = "a" + "\u0301\u0316\u0344\uff9e" * 300 + "b"
    assert normal_form(text) == unicodedata.normalize("NFKC", text)


def decoded(corpus):
    return [[corpus.words[i] for i in text] for text in np.split(corpus.tokens, corpus.offsets[1:-1])]


PARTS = [*"aB .3\t\n\u00a0é中\x1e\u200d\u00ad", "n't", "&amp;", "&#32;", "<br />", "&lt;br&gt;", "<sep>"]
TEXT = st.lists(st.sampled_from(PARTS), max_size=10).map("".join)
RULES = st.builds(
    TextRules,
    level=st.sampled_from(["word", "char", "spaces"]),
    lowercase=st.booleans(),
    version=st.sampled_from([1, 2]),
    fields=st.sampled_from([1, 2]),
)


@given(st.lists(TEXT, min_size=1, max_size=6), RULES)
def test_encoding_in_bulk_equals_tokenising_each_text(texts, rules):
    few = encode(texts, rules)
    bulk = encode(texts * (FEW_TEXTS + 1), rules).take(np.arange(len(texts)))
    assert decoded(bulk) == [tokenise(text, rules) or ["<unk>"] for text in texts]
    np.testing.assert_equal(vars(few.take(np.arange(len(texts)))), vars(bulk))


@given(TEXT)
def test_spans_point_at_the_tokens(text):
    normal, spans = token_spans(text, TextRules())
    assert [normal[start:end] for start, end in spans] == tokenise(text, TextRules())


def test_a_long_body_does_not_push_out_the_title():
    bodies = pa.chunked_array([["one two three four five six", "one", None]])
    titles = pa.chunked_array([["my title", "a\x1eb", "alone"]])
    corpus = encode(join_fields([bodies, titles]), TextRules(fields=2)).fitted(max_len=6)
    assert list(map(" ".join, decoded(corpus))) == ["one two three <sep> my title", "one <sep> a b", "<sep> alone"]
