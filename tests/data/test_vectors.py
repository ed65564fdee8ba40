import gzip
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qiqc.core.errors import QiqcError
from qiqc.core.settings import TextSettings, VectorSettings
from qiqc.data.text import RESERVED, encode
from qiqc.data.vectors.lookup import Lookup, wanted_by
from qiqc.data.vectors.own import own_vectors
from qiqc.data.vectors.sources import COMPETITION, Source, find_sources
from qiqc.data.vectors.stream import read_vectors
from qiqc.stages.embed import matrix_for


def source(folder, content, name="v.txt", weight=1.0):
    (folder / name).write_bytes(content)
    return Source(name, folder / name, None, weight)


def binary(rows, newline=b""):
    body = b"".join(word.encode() + b" " + np.array(vector, "<f4").tobytes() + newline for word, vector in rows.items())
    return b"%d %d\n" % (len(rows), len(next(iter(rows.values())))) + body


def every(words):
    return [i for i, word in enumerate(words) if word.strip()]


def assert_holds(source, expected):
    vectors = read_vectors(source, every)
    assert vectors.words.keys() == expected.keys()
    for word, vector in expected.items():
        np.testing.assert_allclose(vectors.matrix[vectors.words[word]], vector / np.linalg.norm(vector), atol=1e-3)
    return vectors


TWO = {"a": [3, 4], "b": [-1, 0.5]}


@pytest.mark.parametrize(
    "content",
    [
        b"a 3 4\nb -1 .5\n",
        b"a 3 4\nb -1 5e-1",
        b"2 2\na 3 4 \nb -1 0.5 \n",
        b"\xef\xbb\xbfa 3 4\r\nb -1 0.5\r\n\r\n",
        b"a\t3\t4\nb\t-1\t0.5\n",
        b"a 3 4\nb -1  0.5\na 9 9\n",
        binary(TWO),
        binary(TWO, b"\n"),
    ],
)
def test_the_formats(content, tmp_path):
    assert_holds(source(tmp_path, content), TWO)
    assert_holds(source(tmp_path, gzip.compress(content), "v.gz"), TWO)


def test_a_token_with_spaces_never_lends_its_vector_to_its_first_part(tmp_path):
    content = "the 0.1 0.2 0.3\n. . . 0.4 0.5 0.6\nat 5 9 9 9\n.\u00a0. 1 1 1\n. 1 2 2\n".encode()
    assert_holds(source(tmp_path, content), {"the": [1, 2, 3], ".\u00a0.": [1, 1, 1], ".": [1, 2, 2]})


def test_invalid_utf8_is_skipped_and_counted(tmp_path):
    assert assert_holds(source(tmp_path, b"caf\xe9 1 2\ncaf 3 4\n"), {"caf": [3, 4]}).skipped == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (binary({"a": [1, 2, 3], "b": [4, 5, 6]})[:-5], "truncated at word 2 of 2"),
        (b"3 2\na 1 2\n", "truncated at word 2 of 3"),
        (b"a 1 2 3\nb 1", "line 2: 1 numbers where 3"),
        (b"a 1 2\nb 1 x\n", "line 2: the vector of 'b'"),
        (b"a 1 2\nb 1 nan\n", "not all finite"),
        (b"a 1 2\rb 3 4\r", "lone carriage return"),
        (b"", "not a vector file"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "not a vector file"),
        (b"<!DOCTYPE html>\n<html><body>Error 404\n</body></html>", "not a vector file"),
    ],
)
def test_bad_files(content, message, tmp_path):
    with pytest.raises(QiqcError, match=message):
        read_vectors(source(tmp_path, content), every)


WORDS = st.text("abé中1.", min_size=1, max_size=5)
VECTORS = st.lists(st.floats(0.125, 9, width=32), min_size=3, max_size=3)


@given(st.dictionaries(WORDS, VECTORS, min_size=1, max_size=9), st.booleans())
def test_any_vectors_come_back(tmp_path_factory, rows, as_binary):
    text = "".join(f"{word} {' '.join(map(repr, vector))}\n" for word, vector in rows.items())
    assert_holds(source(tmp_path_factory.mktemp("v"), binary(rows) if as_binary else text.encode()), rows)


def test_the_look_up_chain():
    file = ["Apple", "apple", "NASA", "study", "run", "hope", "box"]
    words = ["Apple", "APPLE", "nasa", "Studies", "running", "hoped", "boxes", "zzz"]
    lookup = Lookup({file[i]: i for i in wanted_by(words)(file)})
    assert lookup.find_all(words).tolist() == [0, 1, 2, 3, 4, 5, 6, -1]


@pytest.mark.parametrize(
    ("combine", "expected"), [("average", [[3, 1], [0, 1]]), ("concat", [[3, 0, 0, 1], [0, 0, 0, 1]])]
)
def test_several_files(combine, expected, tmp_path):
    sources = [source(tmp_path, b"a 5 0\n", "1.txt", 3), source(tmp_path, b"a 0 2\nb 0 7\n", "2.txt")]
    matrix, found, _ = matrix_for([*RESERVED, "a", "B", "7"], sources, VectorSettings(combine=combine))
    matrix, flags = matrix[:, :-4], matrix[:, -4:]
    assert (flags[2:] > 0).tolist() == [[0, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1]]
    assert found.tolist() == [False, False, True, True, False] and not matrix[~found].any()
    np.testing.assert_allclose(
        *(x / np.linalg.norm(x, axis=1, keepdims=True) for x in (matrix[found], np.array(expected))), atol=2e-3
    )


def test_no_coverage_is_an_error(tmp_path):
    with pytest.raises(QiqcError, match="none of the words"):
        matrix_for([*RESERVED, "x"], [source(tmp_path, b"a 1 2\n")], VectorSettings())


def test_the_competitions_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "embeddings.zip", "w") as archive:
        archive.writestr(COMPETITION["google-news"], binary(TWO))
        archive.writestr(COMPETITION["glove"], "c 1 2\n")
    assert_holds(*find_sources(("google-news",), tmp_path, VectorSettings()), TWO)
    assert_holds(*find_sources((str(tmp_path / "embeddings.zip"),), None, VectorSettings()), {"c": [1, 2]})
    present = find_sources((), tmp_path, VectorSettings(prefer={"glove": 0.7, "paragram": 0.3}))
    assert [(source.member, source.weight) for source in present] == [(COMPETITION["glove"], 0.7)]
    with pytest.raises(QiqcError, match="paragram"):
        find_sources(("paragram",), tmp_path, VectorSettings())


def test_words_that_keep_the_same_company_get_like_vectors():
    texts = ["cat purrs softly", "Kitten purrs softly", "truck hauls gravel", "lorry hauls gravel"] * 5 + ["once"]
    corpus = encode(texts, TextSettings())
    vectors = dict(zip(corpus.words, own_vectors(corpus, 32), strict=True))
    assert vectors["cat"] @ vectors["Kitten"] > 10 * abs(vectors["cat"] @ vectors["lorry"])
    assert vectors["once"].shape == (32,) and not vectors["once"].any()
