"""One contract, held over every network."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qiqc.core.settings import DcnnSettings, RcnnSettings
from qiqc.core.errors import QiqcError
from qiqc.data.text import Corpus, offsets_of
from qiqc.models.architecture import Architecture, EncoderSizes
from qiqc.models.nn import batches, network, pooling, tf
from qiqc.models.nn.network import Network, initial_arrays
from qiqc.models.nn.rcnn_wins import wins
from qiqc.models.nn.score import Scorer, network_logits
from qiqc.models.nn.trainer import Trainer

DIM, WORDS, MAX_LEN = 8, 30, 24
SIZES = {
    "lstm": ("rcnn", RcnnSettings(context=5, latent=7)),
    "paper": ("rcnn", RcnnSettings(own_word=False, context=5, latent=7)),
    "gru": ("rcnn", RcnnSettings(cell="gru", context=5, latent=7)),
    "plain": ("rcnn", RcnnSettings(cell="plain", own_word=False, context=5, latent=7)),
    "towers": ("dcnn", DcnnSettings(towers=((4, 3, 2), (1,)), channels=(6, 4), k_top=3)),
    "rowwise": ("dcnn", DcnnSettings(towers=((7, 5),), channels=(3, 2), convolution="rowwise", fold="all", k_top=4)),
    "encoder": ("encoder", EncoderSizes(layers=1, heads=2, inner=12, positions=MAX_LEN, epsilon=1e-12)),
}
RCNNS = ["lstm", "paper", "gru", "plain"]
VECTORS = np.random.default_rng(0).normal(size=(WORDS, DIM)).astype(np.float32)
LENGTHS = np.array([1, 2, 18, 5, 24, 5, 9, 3, 11, 1])
CORPUS = Corpus([], np.random.default_rng(1).integers(1, WORDS, LENGTHS.sum(), np.int32), offsets_of(LENGTHS))
TEXTS = np.split(CORPUS.tokens, CORPUS.offsets[1:-1])
TARGETS = np.eye(3, dtype=np.float32)[np.arange(len(TEXTS)) % 3]


def made(name):
    model, sizes = SIZES[name]
    architecture = Architecture(model=model, sizes=sizes, dim=DIM, classes=3, max_len=MAX_LEN)
    rng = np.random.default_rng(2)
    return architecture, {
        key: rng.normal(0, 0.3, x.shape).astype(np.float32) for key, x in initial_arrays(architecture, 0).items()
    }


def oracle_logits(architecture, weights, vectors=VECTORS):
    body = getattr(oracles, architecture.model)
    summaries = np.array([body(vectors[text].astype(float), weights, architecture.sizes) for text in TEXTS])
    return summaries @ weights["output/kernel"] + weights["output/bias"]


def gradients(architecture, weights):
    trainer = Trainer(architecture, "float32", True, 1)
    trainer.start_from({f"weights/{name}": array for name, array in weights.items()})
    rows = np.arange(len(TEXTS))
    if trainer.network.packed:
        (layout,) = batches.packed(rows, LENGTHS, 5, MAX_LEN, np.random.default_rng(0))
    else:
        (layout,) = batches.one_to_a_lane(rows, LENGTHS, len(rows), rows)
    masks = np.ones(DIM, np.float32), np.ones((1, trainer.network.body.width), np.float32)
    targets = batches.pad_rows(TARGETS[layout.rows], 16 if trainer.network.packed else 1)
    found = trainer.gradients(VECTORS, batches.fill(layout, CORPUS), targets, *masks)[1:]
    return dict(zip([*weights, "vectors"], (gradient.numpy() for gradient in found), strict=True))


@pytest.mark.parametrize("name", [*RCNNS, "towers", "rowwise"])
def test_scores_match_the_papers_equations(name):
    architecture, weights = made(name)
    np.testing.assert_allclose(
        network_logits(architecture, weights, VECTORS, CORPUS), oracle_logits(architecture, weights), atol=2e-5
    )


@pytest.mark.parametrize("name", SIZES)
def test_a_score_does_not_depend_on_the_rest_of_the_batch(name):
    architecture, weights = made(name)
    rows = np.arange(600) % len(TEXTS)
    among_many = network_logits(architecture, weights, VECTORS, CORPUS.take(rows))
    alone = np.vstack(
        [network_logits(architecture, weights, VECTORS, CORPUS.take(np.array([i]))) for i in range(len(TEXTS))]
    )
    np.testing.assert_allclose(among_many, alone[rows], atol=1e-5)


@pytest.mark.parametrize("name", SIZES)
def test_every_weight_receives_the_right_gradient(name):
    architecture, weights = made(name)
    found = gradients(architecture, weights)
    # Softmax ignores what is added to every key alike, so that one bias has nothing to learn.
    assert {key for key, x in found.items() if not np.abs(x).max() > 1e-6} <= {"encoder/block0/key/bias"}
    if name == "encoder":
        return

    def loss(key, step):
        moved = {**weights, "vectors": VECTORS} | {key: {**weights, "vectors": VECTORS}[key].astype(float) + step}
        logits = oracle_logits(architecture, moved, moved["vectors"])
        return -(TARGETS * (logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))).sum()

    for key, gradient in found.items():
        step = np.random.default_rng(3).normal(size=gradient.shape) * 1e-7
        assert (loss(key, step) - loss(key, -step)) / 2 == pytest.approx(
            (gradient * step).sum(), rel=2e-3, abs=1e-11
        ), key


@pytest.mark.parametrize("name", [*RCNNS, "towers"])
def test_the_gpu_path_agrees_with_the_cpu_path(name, monkeypatch):
    """The code that a GPU would run, here on the CPU: stock Keras recurrences, and top_k."""
    architecture, weights = made(name)
    expected = network_logits(architecture, weights, VECTORS, CORPUS), gradients(architecture, weights)
    monkeypatch.setattr(network, "GPUS", ["a GPU"])
    monkeypatch.setattr(pooling, "GPUS", ["a GPU"])
    scorer = Scorer(architecture)
    assert not scorer.network.packed  # so nothing is compiled for each shape
    np.testing.assert_allclose(scorer.logits(scorer.tensors(weights), VECTORS, CORPUS), expected[0], atol=2e-5)
    for key, gradient in gradients(architecture, weights).items():
        np.testing.assert_allclose(gradient, expected[1][key], atol=1e-4, err_msg=key)


def test_the_stock_lstm_meets_cudnns_conditions():
    rnn = Network(made("lstm")[0]).body.left.rnn
    assert (rnn.activation.__name__, rnn.recurrent_activation.__name__) == ("tanh", "sigmoid")
    assert (rnn.recurrent_dropout, rnn.unroll, rnn.use_bias, rnn.use_cudnn) == (0, False, True, "auto")


def test_a_long_text_is_cut_from_the_end():
    architecture, weights = made("lstm")
    longer = Corpus([], np.concatenate([TEXTS[4], TEXTS[2]]), np.array([0, 42]))
    np.testing.assert_allclose(
        network_logits(architecture, weights, VECTORS, longer)[0], oracle_logits(architecture, weights)[4], atol=2e-5
    )


def test_key_words_are_those_that_win_the_maximum():
    architecture, weights = made("lstm")
    each = [
        np.bincount(oracles.rcnn_latent(VECTORS[text], weights, architecture.sizes).argmax(axis=0), minlength=len(text))
        for text in TEXTS
    ]
    assert wins(architecture, weights, VECTORS, CORPUS).tolist() == np.concatenate(each).tolist()


def test_an_odd_number_of_rows_cannot_be_folded():
    with pytest.raises(QiqcError, match="fold 5 rows"):
        Network(Architecture(model="dcnn", sizes=DcnnSettings(channels=(5,)), dim=DIM, classes=2, max_len=9))


def test_k_max_keeps_the_order_and_k_follows_the_sentence():
    assert pooling.k_max(
        tf.constant([[3.0], [9], [1], [5]]), tf.constant([4]), tf.constant([3])
    ).numpy().ravel().tolist() == [3, 9, 5]
    assert [int(pooling.dynamic_k(tf.constant(18), layer, 3, 3)) for layer in (1, 2, 3)] == [12, 6, 3]


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 5)), min_size=1, max_size=6), st.integers(0, 999))
def test_both_k_max_pickers_match_the_obvious_one_even_with_ties(shapes, seed):
    k, lengths = np.array([(k, k + more) for k, more in shapes], np.int32).T
    x = np.random.default_rng(seed).integers(-2, 3, (lengths.sum(), 3)).astype(np.float32)
    expected = np.vstack(
        [
            np.apply_along_axis(oracles.k_max, 0, text, n)
            for text, n in zip(np.split(x, lengths.cumsum()[:-1]), k, strict=True)
        ]
    )
    assert x.ravel()[pooling.pick_in_numpy(x, lengths, k)].tolist() == expected.tolist()
    assert x.ravel()[pooling.pick_on_device(*map(tf.constant, (x, lengths, k)))].tolist() == expected.tolist()


@given(st.lists(st.integers(1, 20), min_size=1, max_size=200), st.integers(1, 6))
def test_packing_places_every_text_once_and_whole(lengths, lanes):
    lengths = np.array(lengths)
    corpus = Corpus([], np.arange(2, lengths.sum() + 2, dtype=np.int32), offsets_of(lengths))
    found = {}
    for layout in batches.packed(np.arange(len(lengths)), lengths, lanes, 20, np.random.default_rng(0)):
        batch = batches.fill(layout, corpus)
        assert batch.tokens.shape == (lanes, 20)
        for i, row in enumerate(layout.rows):
            assert row not in found and (batch.owner == i).any(axis=1).sum() == 1
            found[row] = batch.tokens[batch.owner == i].tolist()
    assert [found[row] for row in range(len(lengths))] == [
        text.tolist() for text in np.split(corpus.tokens, corpus.offsets[1:-1])
    ]
