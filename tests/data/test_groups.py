"""Which rows count as repeats, and how repeats and a group column combine."""

import html
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qiqc.data.groups import join_groups, number_groups, number_texts
from qiqc.data.text import join_fields


def numbers(*texts):
    return number_texts(pa.chunked_array([texts], pa.string())).tolist()


@pytest.mark.parametrize(
    "repeat",
    [
        "It's 5\nfine",
        "it's\u00a05 fine.",
        "ITS 5, FINE!",
        "It\u2019s \uff15 \ufb01ne",
        "It&#39;s 5 fine",
        "It's 5 fine 🙂",
    ],
)
def test_texts_with_the_same_letters_and_digits_are_one(repeat):
    assert numbers("It's 5 fine", "It's 6 fine", repeat) == [0, 1, 0]


def test_texts_without_letters_are_not_all_one():
    assert numbers("🙂", "🙁", "!!", "?", "🙂 ", "! !", "", " ", "❤️", "☀️") == [0, 1, 2, 3, 0, 2, 4, 4, 5, 6]


@given(st.lists(st.text("aAéÉe\u0301ß1 .\n&中", max_size=4).map("x{}".format), min_size=2, max_size=30))
def test_the_fast_path_agrees_with_plain_python_on_sliced_chunks(texts):
    folded = [unicodedata.normalize("NFKC", html.unescape(text)).casefold() for text in texts]
    keys = ["".join(filter(str.isalnum, text)) for text in folded]
    expected = [list(dict.fromkeys(keys)).index(key) for key in keys]
    whole = pa.array(texts)
    assert number_texts(pa.chunked_array([whole[:1], whole[:0], whole[1:]])).tolist() == expected


def test_a_pair_repeats_in_either_order_but_not_by_sharing_one_text():
    first = pa.chunked_array([["a b", "C", "a b", "a"]])
    second = pa.chunked_array([["c", "a b?", "d", "b c"]])
    assert number_texts(join_fields([first, second]), fields=2).tolist() == [0, 0, 1, 2]


def test_a_long_text_joins_groups_and_a_short_one_does_not_chain_them():
    named = np.repeat(np.arange(200), 3)
    texts = np.arange(600)
    lengths = np.full(600, 9)
    texts[::3] = 0  # Every group holds the same short text.
    lengths[::3] = 1
    texts[4] = texts[1]  # The first two groups share a long one.
    groups = join_groups(named, texts, lengths, slice(0, 600))
    assert groups[0] == groups[5]
    assert len(set(groups)) == 199


def test_empty_cells_are_no_group_and_other_tables_join_no_groups():
    cells = pa.chunked_array([["a", "b", "", " ", "", "t", "t"]])
    texts = np.array([0, 1, 2, 3, 2, 0, 1])
    groups = join_groups(number_groups(cells), texts, np.full(7, 5), slice(0, 5))
    assert groups.tolist() == [0, 1, 2, 3, 2, 0, 1]
