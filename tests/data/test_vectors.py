"""Reading vector files, and finding each word's vector."""

import gzip
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qiqc.core.errors import QiqcError
from qiqc.core.settings import VectorSettings
from qiqc.data.corpus import RESERVED
from qiqc.data.text import TextRules, encode
from qiqc.data.vectors.lookup import Lookup, wanted_by
from qiqc.data.vectors.matrix import combine, coverage_advice
from qiqc.data.vectors.own import own_vectors
from qiqc.data.vectors.sources import COMPETITION, Source, find_sources
from qiqc.data.vectors.stream import read_vectors


def source(folder, content, name="v.txt", weight=1.0):
    (folder / name).write_bytes(content)
    return Source(name=name, path=folder / name, weight=weight)


def binary(rows, newline=b""):
    body = b"".join(word.encode() + b" " + np.array(vector, "<f4").tobytes() + newline for word, vector in rows.items())
    return b"%d %d\n" % (len(rows), len(next(iter(rows.values())))) + body


def every(words):
    return [i for i, word in enumerate(words) if word.strip()]


def matrix_for(words, sources, how="average"):
    read = [read_vectors(source, wanted_by(words)) for source in sources]
    return combine(words, read, sources, VectorSettings(combine=how))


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
        (b"<!DOCTYPE html>\n<html><body>Error 404\n</body></html>", "not a vector file"),
    ],
)
def test_bad_files(content, message, tmp_path):
    with pytest.raises(QiqcError, match=message):
        read_vectors(source(tmp_path, content), every)


@pytest.mark.parametrize("content", [b"3 2\na 3 4\nb -1 .5\n", binary(TWO).replace(b"2", b"3", 1)])
def test_a_header_that_counts_one_word_too_many_gets_a_notice(content, tmp_path):
    (notice,) = assert_holds(source(tmp_path, content), TWO).notices
    assert "has 2 words, though its first line says 3" in notice


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("cc.bin", (793712314).to_bytes(4, "little") + bytes(60), "a fastText model"),
        ("v.kv", pickle.dumps({"vectors": [1.0]}), "a Python pickle"),
        ("v.vec.gz", b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\n", "a Git LFS pointer"),
        ("v.zip", b"<!DOCTYPE html>\n<html>", "a web page"),
    ],
    ids=["fastText", "gensim", "LFS", "web page"],
)
def test_another_kind_of_file_is_called_what_it_is(name, content, what, tmp_path):
    with pytest.raises(QiqcError, match=what) as caught:
        read_vectors(*find_sources((str(source(tmp_path, content, name).path),), None, VectorSettings()), every)
    assert "again" not in str(caught.value)


@pytest.mark.parametrize("start", [b"", b"a 1 2\n", b"2 2\na 1 2\n"])
def test_an_endless_line_is_refused_without_being_read(start, tmp_path):
    endless = source(tmp_path, gzip.compress(start) + gzip.compress(b"x" * 1_000_000) * 200, "v.gz")
    tracemalloc.start()
    try:
        with pytest.raises(QiqcError, match="bytes long"):
            read_vectors(endless, every)
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("text", "in_file"),
    [
        ("ක්\u200dරමය", "ක්\u200dරමය"),  # a joiner inside the word
        ("ㅎㅎ", "ㅎㅎ"),  # Korean letters, which NFKC respells
        ("café", "cafe\u0301"),
        ("it&#39;s", "it 's"),
    ],
)
def test_a_word_meets_its_vector(text, in_file, tmp_path):
    content = "".join(f"{word} 1 2\n" for word in in_file.split()).encode()
    combined = matrix_for(encode([text], TextRules()).words, [source(tmp_path, content)])
    assert combined.found[len(RESERVED) :].tolist() == [True] * len(in_file.split())


def test_an_old_model_reads_the_file_as_it_is_written(tmp_path):
    assert list(read_vectors(source(tmp_path, "ㅎㅎ 1 2\n".encode()), every, TextRules(version=1)).words) == ["ㅎㅎ"]


def test_another_spelling_never_displaces_a_words_own_vector(tmp_path):
    assert_holds(source(tmp_path, "&amp; 9 1\n\uff1f 9 1\n& 1 2\n? 3 4\n".encode()), {"&": [1, 2], "?": [3, 4]})


@pytest.mark.parametrize("text", ["cà_phê rất ngon", "咖啡 很 好喝"])
def test_low_coverage_of_split_text_points_to_the_setting_that_mends_it(text, tmp_path):
    sources = [source(tmp_path, "".join(f"{word} 1 2\n" for word in text.split()).encode())]

    def coverage(rules):
        corpus = encode([text], rules)
        return matrix_for(corpus.words, sources).found[corpus.tokens].mean()

    assert "--set text.level=spaces" in coverage_advice(coverage(TextRules()), TextRules(), [text])
    assert coverage(TextRules(level="spaces")) == 1


@pytest.mark.parametrize("text", ["is snake_case better than camel case in most of the languages we use", "咖啡很好喝"])
def test_ordinary_text_gets_no_such_advice(text):
    assert coverage_advice(0.9, TextRules(), [text]) is None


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


@pytest.mark.parametrize(("how", "expected"), [("average", [[3, 1], [0, 1]]), ("concat", [[3, 0, 0, 1], [0, 0, 0, 1]])])
def test_several_files(how, expected, tmp_path):
    sources = [source(tmp_path, b"a 5 0\n", "1.txt", 3), source(tmp_path, b"a 0 2\nb 0 7\n", "2.txt")]
    combined = matrix_for([*RESERVED, "a", "B", "7"], sources, how)
    matrix, flags = np.hsplit(combined.matrix, [-4])
    found = combined.found
    assert (flags[2:] > 0).tolist() == [[0, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1]]
    assert found.tolist() == [False, False, True, True, False] and not matrix[~found].any()
    np.testing.assert_allclose(
        *(x / np.linalg.norm(x, axis=1, keepdims=True) for x in (matrix[found], np.array(expected))), atol=2e-3
    )


def test_no_coverage_is_an_error(tmp_path):
    with pytest.raises(QiqcError, match="none of the words"):
        matrix_for([*RESERVED, "x"], [source(tmp_path, b"a 1 2\n")])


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
    corpus = encode(texts, TextRules())
    vectors = dict(zip(corpus.words, own_vectors(corpus, 32), strict=True))
    assert vectors["cat"] @ vectors["Kitten"] > 10 * abs(vectors["cat"] @ vectors["lorry"])
    assert vectors["once"].shape == (32,) and not vectors["once"].any()
