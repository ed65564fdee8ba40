"""The networks' ONNX graphs, against the oracles and against the graphs that train them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_networks import CORPUS, LENGTHS, MAX_LEN, NETWORKS, VECTORS, oracle_logits, random_weights

from qiqc.data.corpus import Corpus, offsets_of
from qiqc.models.nn.score import network_logits
from qiqc.models.onnx import score
from qiqc.models.onnx.dcnn import OnnxDcnn
from qiqc.models.onnx.encoder import OnnxEncoder
from qiqc.models.onnx.rcnn import OnnxRcnn
from qiqc.models.training import Texts

ONNX_BODIES = {"Rcnn": OnnxRcnn, "Dcnn": OnnxDcnn, "RandomEncoder": OnnxEncoder}
TEXTS = Texts(CORPUS, VECTORS)


def scorer(name):
    body, architecture, _ = NETWORKS[name]
    return score.Scorer(ONNX_BODIES[body.__name__](architecture, random_weights(name)))


@pytest.mark.parametrize("name", NETWORKS)
def test_a_graph_gives_the_oracles_logits_together_and_alone(name):
    body, architecture, oracle = NETWORKS[name]
    weights = random_weights(name)
    expected = oracle_logits(name, weights) if oracle else network_logits(body, architecture, weights, VECTORS, CORPUS)
    logits = scorer(name).logits
    np.testing.assert_allclose(logits(TEXTS), expected, atol=1e-5)
    alone = [logits(TEXTS.take(np.array([row]))) for row in range(len(CORPUS))]
    np.testing.assert_allclose(np.concatenate(alone), expected, atol=1e-5)
    assert logits(TEXTS.take(np.arange(0))).shape == (0, architecture.outputs)


@pytest.mark.parametrize("name", ["lstm", "towers", "encoder"])
def test_a_text_is_read_up_to_max_len(name):
    tokens = np.tile(CORPUS.tokens[: 3 * MAX_LEN], 2)
    long = Texts(Corpus([], tokens, offsets_of(np.array([3 * MAX_LEN, MAX_LEN, 2 * MAX_LEN]))), VECTORS)
    logits = scorer(name).logits
    whole, cut, _ = logits(long)
    np.testing.assert_allclose([whole, *logits(long.take(np.array([0])))], [cut, cut], atol=1e-6)


@pytest.mark.parametrize("name", ["gru", "towers"])
def test_tables_that_are_folded_in_parts_give_the_same_logits(name, monkeypatch):
    monkeypatch.setattr(score, "WORDS_AT_ONCE", 7)
    np.testing.assert_allclose(scorer(name).logits(TEXTS), oracle_logits(name, random_weights(name)), atol=1e-5)


@given(st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=MAX_LEN), min_size=2, max_size=4))
def test_k_max_pooling_of_repeated_words_whose_values_tie(texts):
    _, architecture, oracle = NETWORKS["maximum"]
    weights = random_weights("maximum")
    features = np.array([oracle(VECTORS[text].astype(float), weights, architecture.sizes) for text in texts])
    corpus = Corpus([], np.concatenate(texts), offsets_of(np.array(list(map(len, texts)))))
    expected = features @ weights["output/kernel"] + weights["output/bias"]
    np.testing.assert_allclose(scorer("maximum").logits(Texts(corpus, VECTORS)), expected, atol=1e-5)


def test_texts_with_too_many_words_for_one_table_are_scored_in_parts(monkeypatch):
    monkeypatch.setattr(score, "MAX_TABLE_BYTES", 2000)
    small = scorer("lstm")
    sizes = []
    tables = small._tables
    monkeypatch.setattr(small, "_tables", lambda vectors: sizes.append(len(vectors)) or tables(vectors))
    np.testing.assert_allclose(small.logits(TEXTS), oracle_logits("lstm", random_weights("lstm")), atol=1e-5)
    assert len(sizes) > 1 and max(sizes) <= LENGTHS.max()
