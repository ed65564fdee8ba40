"""The piece tokenizer, against the tiny checkpoint's vocabulary: a word of x's is one piece to a letter."""

import json

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_checkpoint import write_checkpoint

from qiqc.data.corpus import FIELD_SEPARATOR
from qiqc.models.pieces import FEW_TEXTS, PieceTokenizer
from qiqc.models.pieces_by_word import splits_at_spaces

MAX_LEN = 12


@pytest.fixture(scope="module")
def definition(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    write_checkpoint(folder)
    return (folder / "tokenizer.json").read_text()


def test_what_cannot_be_spelt_is_the_unknown_piece(definition):
    tokenizer = PieceTokenizer(definition, MAX_LEN)
    assert tokenizer.encode(["\u03a9"]).tokens.tolist()[1:-1] == [tokenizer.unknown]


@given(st.integers(1, 3), st.lists(st.lists(st.integers(0, 14), min_size=3, max_size=3), max_size=4))
def test_lengths_are_measured_before_cutting(definition, fields, rows):
    texts = [FIELD_SEPARATOR.join("x" * letters for letters in row[:fields]) for row in rows]
    tokenizer = PieceTokenizer(definition, MAX_LEN, fields)
    corpus, lengths = tokenizer.encode_and_measure(pa.chunked_array([texts], pa.string()))
    expected = [sum(row[:fields]) + fields + 1 for row in rows]
    assert lengths.tolist() == expected
    assert corpus.lengths.tolist() == [min(length, MAX_LEN) for length in expected]
    assert corpus.tokens.tolist() == tokenizer.encode(texts).tokens.tolist()


BERT = {
    "normalizer": {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": True,
        "strip_accents": None,
        "lowercase": True,
    },
    "pre_tokenizer": {"type": "BertPreTokenizer"},
}
AWKWARD = [" ", " ", "so", "Why", "a", "?", "x" * 20, "[SEP]", "\t", "\x00", "\u0301", "\u00a0", "\u4e2d", "\u0130"]
TEXTS = st.lists(st.lists(st.sampled_from(AWKWARD) | st.characters(codec="utf-8")).map("".join), min_size=1)


def added(content, number):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"added_tokens": [{"id": number, "content": content, "special": True, **flags}]}


@pytest.mark.parametrize(
    ("changes", "by_word"),
    [({}, True), (BERT | added("[SEP]", 3), True), (BERT | added("so a", 91), False)],
)
@given(texts=TEXTS)
def test_many_texts_get_the_pieces_that_the_library_gives_each(definition, changes, by_word, texts):
    changed = json.loads(definition) | changes
    assert splits_at_spaces(changed) == by_word
    tokenizer = PieceTokenizer(json.dumps(changed), MAX_LEN)
    texts = [*texts, "so a"]
    expected = [tokenizer.tokenizer.encode(text).ids for text in texts] * FEW_TEXTS
    corpus = tokenizer.encode(pa.chunked_array([["before", *texts], texts * (FEW_TEXTS - 1)])[1:])
    assert corpus.lengths.tolist() == list(map(len, expected))
    assert corpus.tokens.tolist() == [piece for pieces in expected for piece in pieces]
