"""The piece tokenizer, against the tiny checkpoint's vocabulary: a word of x's is one piece to a letter."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_checkpoint import write_checkpoint

from qiqc.data.corpus import FIELD_SEPARATOR
from qiqc.models.pieces import PieceTokenizer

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
