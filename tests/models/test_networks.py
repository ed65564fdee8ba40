"""One contract, held over every network: its paper's equations, its gradients and its stored names."""

import json
from pathlib import Path

import numpy as np
import oracles
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from tiny_networks import (
    CORPUS,
    DIM,
    NETWORKS,
    ROW_WEIGHTS,
    TARGETS,
    TEXTS,
    VECTORS,
    WORDS,
    cpu_gradients,
    oracle_logits,
    random_weights,
    traced_gradients,
)

from qiqc.core.errors import QiqcError
from qiqc.data.corpus import Corpus, offsets_of
from qiqc.models.architecture import Architecture, DcnnSizes, EncoderSizes, RcnnSizes
from qiqc.models.nn import batches, dcnn, packing, pooling
from qiqc.models.nn.encoder import Encoder
from qiqc.models.nn.network import Network
from qiqc.models.nn.ragged import Sentences
from qiqc.models.nn.rcnn import Rcnn
from qiqc.models.nn.rcnn_wins import wins
from qiqc.models.nn.score import network_logits, scorer_for

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"
WITH_ORACLES = [name for name, network in NETWORKS.items() if network.oracle]


def logits_of(name, corpus):
    body, architecture, _ = NETWORKS[name]
    return network_logits(body, architecture, random_weights(name), VECTORS, corpus)


@pytest.mark.parametrize("name", WITH_ORACLES)
def test_scores_match_the_papers_equations(name):
    np.testing.assert_allclose(logits_of(name, CORPUS), oracle_logits(name, random_weights(name)), atol=2e-5)


@pytest.mark.parametrize("name", ["lstm", "plain", "towers", "rowwise", "encoder"])
def test_a_score_does_not_depend_on_the_rest_of_the_batch(name):
    rows = np.arange(600) % len(TEXTS)
    alone = np.vstack([logits_of(name, CORPUS.take(np.array([row]))) for row in range(len(TEXTS))])
    np.testing.assert_allclose(logits_of(name, CORPUS.take(rows)), alone[rows], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "loss"), [*((name, "softmax") for name in WITH_ORACLES), ("plain", "sigmoid"), ("plain", "squared")]
)
def test_every_weight_receives_the_gradient_of_the_weighted_loss(name, loss):
    """The RCNN's batch has padding rows, which under the last two losses would add to it if they had any weight."""
    found_loss, gradients = cpu_gradients(name, loss)
    point = random_weights(name) | {"vectors": VECTORS}

    def loss_after(key, step):
        moved = point | {key: point[key].astype(float) + step}
        return ROW_WEIGHTS @ oracles.LOSSES[loss](TARGETS, oracle_logits(name, moved, moved["vectors"]))

    assert found_loss == pytest.approx(loss_after("vectors", 0), rel=1e-5)
    for key, gradient in gradients.items():
        assert np.abs(gradient).max() > 1e-6, key
        step = np.random.default_rng(3).normal(size=gradient.shape) * 1e-7
        change = (loss_after(key, step) - loss_after(key, -step)) / 2
        assert change == pytest.approx((gradient * step).sum(), rel=2e-3, abs=1e-11), key


def test_adversarial_training_takes_the_loss_at_vectors_moved_uphill():
    weights = random_weights("lstm")
    plain_loss, plain = cpu_gradients("lstm", "softmax")
    slopes = np.linalg.norm(plain["vectors"], axis=1, keepdims=True)
    uphill = plain["vectors"] / np.where(slopes > 0, slopes, 1)  # A word that no text holds stays where it is.
    moved = VECTORS + 0.05 * np.linalg.norm(VECTORS, axis=1, keepdims=True) * uphill
    expected = ROW_WEIGHTS @ oracles.LOSSES["softmax"](TARGETS, oracle_logits("lstm", weights, moved))
    found, _ = traced_gradients("lstm", adversarial=0.05)
    assert found == pytest.approx(expected, rel=1e-5)
    assert found > plain_loss


def test_every_weight_of_the_encoder_learns():
    _, gradients = cpu_gradients("encoder", "softmax")
    idle = {key for key, gradient in gradients.items() if not np.abs(gradient).max() > 1e-6}
    assert idle <= {"encoder/block0/key/bias"}  # softmax ignores what is added to every key alike


@pytest.mark.parametrize(
    ("member", "body", "sizes"), [(1, Rcnn, RcnnSizes), (2, dcnn.Dcnn, DcnnSizes), (3, Encoder, EncoderSizes)]
)
def test_weights_keep_the_names_order_and_shapes_of_the_first_export_format(member, body, sizes):
    stored = json.loads((FORMAT_1 / "model.json").read_text())["members"][member]["architecture"]
    architecture = Architecture(sizes=sizes(**stored["sizes"]), dim=stored["dim"], outputs=2, max_len=stored["max_len"])
    network = Network(body, architecture)
    with np.load(FORMAT_1 / f"member-{member}.npz") as arrays:
        expected = [(name, array.shape) for name, array in arrays.items()]
    assert [(name, tuple(weight.shape)) for name, weight in network.weights.items()] == expected
    assert len(network.body.named_weights()) == len(network.body.trainable_weights)


def test_the_other_cells_keep_their_stored_names():
    assert "rcnn/left/rnn/gru_cell/recurrent_kernel" in random_weights("gru")
    assert "rcnn/right/rnn/simple_rnn_cell/kernel" in random_weights("plain")


def test_a_long_text_is_cut_from_the_end():
    longer = Corpus([], np.concatenate([TEXTS[4], TEXTS[2]]), np.array([0, 42]))
    expected = oracle_logits("lstm", random_weights("lstm"))[4]
    np.testing.assert_allclose(logits_of("lstm", longer)[0], expected, atol=2e-5)


def test_no_texts_give_no_logits():
    assert logits_of("lstm", CORPUS.take(np.arange(0))).shape == (0, 3)


def test_long_texts_are_scored_in_blocks_and_batches_of_bounded_size(monkeypatch):
    body, architecture, _ = NETWORKS["maximum"]
    scorer = scorer_for(body, architecture.replace(max_len=2048))
    weights = scorer.tensors(random_weights("maximum"))
    lengths = np.array([2048] * 60 + [3] * 600)  # equal numbers of rows would put all the long ones in one block
    corpus = Corpus([], np.random.default_rng(0).integers(1, WORDS, lengths.sum(), np.int32), offsets_of(lengths))
    rows = np.array([0, 59, 60, 659])
    expected = scorer.logits(weights, VECTORS, corpus.take(rows))

    block_tokens = []
    batch_slots = []
    fill = batches.fill

    def watched_fill(layout, block):
        block_tokens.append(len(block.tokens))
        batch_slots.append(layout.lanes * layout.steps)
        return fill(layout, block)

    monkeypatch.setattr(batches, "fill", watched_fill)
    monkeypatch.setattr(scorer, "block_tokens", 40_000)
    np.testing.assert_allclose(scorer.logits(weights, VECTORS, corpus)[rows], expected, atol=1e-5)
    assert max(block_tokens) <= 40_000
    assert max(batch_slots) <= 16_384


def test_key_words_are_those_that_win_the_maximum():
    architecture = NETWORKS["lstm"].architecture
    weights = random_weights("lstm")
    expected = []
    for text in TEXTS:
        winners = oracles.rcnn_latent(VECTORS[text], weights, architecture.sizes).argmax(axis=0)
        expected += np.bincount(winners, minlength=len(text)).tolist()
    assert wins(architecture, weights, VECTORS, CORPUS).tolist() == expected


def test_an_odd_number_of_rows_cannot_be_folded():
    with pytest.raises(QiqcError, match="fold 5 rows"):
        Network(dcnn.Dcnn, Architecture(sizes=DcnnSizes(channels=(5,)), dim=DIM, outputs=2, max_len=9))


def test_k_max_keeps_the_order_and_k_follows_the_sentence():
    sentence = Sentences(tf.constant([[3.0], [9], [1], [5]]), tf.constant([4], tf.int64))
    assert dcnn.k_max_pooling(sentence, tf.constant([3], tf.int64)).values.numpy().ravel().tolist() == [3, 9, 5]
    assert [int(dcnn.dynamic_k(layer, 3, tf.constant(18), k_top=3)) for layer in (1, 2, 3)] == [12, 6, 3]


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 5)), min_size=1, max_size=6), st.integers(0, 999))
def test_both_ways_of_k_max_pooling_match_the_obvious_one_even_with_ties(shapes, seed):
    k = np.array([kept for kept, _ in shapes])
    lengths = np.array([kept + dropped for kept, dropped in shapes])
    x = np.random.default_rng(seed).integers(-2, 3, (lengths.sum(), 3)).astype(np.float32)
    texts = np.split(x, lengths.cumsum()[:-1])
    expected = np.vstack([np.apply_along_axis(oracles.k_max, 0, text, n) for text, n in zip(texts, k, strict=True)])
    by_numpy = pooling.indices_by_numpy(x, lengths, k)
    by_top_k = pooling.indices_by_top_k(tf.constant(x), tf.constant(lengths), tf.constant(k))
    assert x.ravel()[by_numpy].tolist() == expected.tolist()
    assert by_top_k.numpy().tolist() == by_numpy.tolist()


@given(st.lists(st.integers(1, 20), min_size=1, max_size=200), st.integers(1, 6), st.integers(1, 120))
def test_packing_and_splitting_place_every_text_once_and_whole(lengths, lanes, slots):
    lengths = np.array(lengths)
    corpus = Corpus([], np.arange(2, lengths.sum() + 2, dtype=np.int32), offsets_of(lengths))
    found = {}
    for layout in packing.pack(np.arange(len(lengths)), lengths, lanes, 20, np.random.default_rng(0)):
        batch = batches.fill(layout, corpus)
        assert batch.tokens.shape == (lanes, 20)
        for texts, part in batches.split(batch, slots):
            assert part.tokens.size <= max(slots, 20)
            for number, row in enumerate(layout.rows[texts]):
                assert row not in found
                assert (part.text == number).any(axis=1).sum() == 1
                found[row] = part.tokens[part.text == number].tolist()
    assert found == {row: text.tolist() for row, text in enumerate(np.split(corpus.tokens, corpus.offsets[1:-1]))}
