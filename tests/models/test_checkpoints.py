"""Each family of checkpoint, and what one may declare, against the NumPy oracles."""

import json

import numpy as np
import oracles
import pytest
import tensorflow as tf
import tiny_checkpoint as tiny
from safetensors.numpy import save_file

from qiqc.core.errors import QiqcError
from qiqc.data.corpus import FIELD_SEPARATOR
from qiqc.data.text import TextRules
from qiqc.data.vectors.sources import Source
from qiqc.models.checkpoint import load_checkpoint
from qiqc.models.checkpoint_declarations import with_prompt
from qiqc.models.derived import read_source
from qiqc.models.encoder_positions import FARTHEST, distance_buckets
from qiqc.models.nn import batches, packing
from qiqc.models.nn.encoder import Encoder, _dropout
from qiqc.models.nn.network import Network
from qiqc.models.nn.score import network_logits
from qiqc.models.onnx.encoder import OnnxEncoder
from qiqc.models.onnx.score import Scorer
from qiqc.models.pieces import PieceTokenizer
from qiqc.models.training import Texts

SPLIT = {"Why are we so smug?": "why are w ##e so smug ?", "": "", "how": "how", "so lazy": "so lazy"}
SPLIT |= {"do so " * 35: "do so " * 31, "admit it all": "admit i ##t all"}
IDENTITY = {"output/kernel": np.eye(tiny.DIM), "output/bias": np.zeros(tiny.DIM)}
MODERN = tiny.GLOBAL_EVERY, tiny.WINDOW, tiny.GLOBAL_THETA, tiny.LOCAL_THETA
POOLS = {"mean": lambda x: x.mean(axis=0), "cls": lambda x: x[0], "max": lambda x: x.max(axis=0)}
NORMALISED = ("Transformer", "Pooling", "Normalize")


class Case:
    """A tiny checkpoint, as qiqc reads it and as the oracle does."""

    def __init__(self, folder, family, pooling, normalise):
        self.family, self.pooling, self.normalise = family, pooling, normalise
        self.tensors, pieces = tiny.write_checkpoint(folder, family)
        tiny.declare(folder, {"pooling_mode": pooling}, NORMALISED[: 2 + normalise])
        self.ids = [list(map(pieces.index, f"[CLS] {each} [SEP]".split())) for each in SPLIT.values()]
        self.checkpoint = load_checkpoint(str(folder))
        self.architecture = self.checkpoint.architecture(tiny.DIM, tiny.POSITIONS)
        self.corpus = PieceTokenizer(self.checkpoint.tokenizer, tiny.POSITIONS).encode(list(SPLIT))
        self.weights = self.checkpoint.arrays | IDENTITY

    def expected(self, tensors=None):
        extra = MODERN if self.family == "modernbert" else ()
        oracle = getattr(oracles, self.family)
        states = [oracle(ids, tensors or self.tensors, tiny.LAYERS, tiny.HEADS, *extra) for ids in self.ids]
        pooled = np.array([POOLS[self.pooling](each) for each in states])
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True) if self.normalise else pooled

    def in_training(self, precision="float32", dropout=0.0, seed=0):
        """The summaries in packed lanes with spare rows, and the gradient of the sum of their first features."""
        sizes = self.architecture.sizes.replace(dropout=dropout)
        network = Network(Encoder, self.architecture.replace(sizes=sizes), precision)
        weights = {name: network.weights[name].value for name in self.checkpoint.arrays}
        for name, weight in weights.items():
            weight.assign(self.weights[name])
        rows = np.arange(len(self.corpus))
        (layout,) = packing.pack(rows, self.corpus.lengths, 3, tiny.POSITIONS, np.random.default_rng(0))
        batch = batches.fill(layout, self.corpus)
        with tf.GradientTape() as tape:
            summaries = network.body.summarise_in_training([self.checkpoint.vectors], batch, 16, tf.constant(seed))
            total = tf.reduce_sum(summaries[: len(rows), 0])
        gradients = {name: tf.convert_to_tensor(each).numpy() for name, each in tape.gradient(total, weights).items()}
        return summaries.numpy()[np.argsort(layout.rows)], gradients


@pytest.fixture(
    scope="module",
    params=[("bert", "max", True), ("mpnet", "mean", True), ("modernbert", "cls", False)],
    ids=lambda param: param[0],
)
def case(request, tmp_path_factory):
    return Case(tmp_path_factory.mktemp("checkpoint"), *request.param)


@pytest.fixture
def folder(tmp_path):
    tiny.write_checkpoint(tmp_path / "tiny")
    return tmp_path / "tiny"


def configure(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_tensorflow_gives_the_oracles_summaries(case):
    found = network_logits(Encoder, case.architecture, case.weights, case.checkpoint.vectors, case.corpus)
    np.testing.assert_allclose(found, case.expected(), atol=1e-5)


def test_onnx_gives_the_oracles_summaries_together_and_alone(case):
    logits = Scorer(OnnxEncoder(case.architecture, case.weights)).logits
    texts = Texts(case.corpus, case.checkpoint.vectors)
    alone = np.concatenate([logits(texts.take(np.array([row]))) for row in range(len(SPLIT))])
    np.testing.assert_allclose([logits(texts), alone], [case.expected()] * 2, atol=1e-5)


def test_the_gradient_is_the_oracles_slope(case, tmp_path):
    rng = np.random.default_rng(0)
    direction = {name: rng.normal(size=each.shape) for name, each in case.tensors.items()}
    for name in {"embeddings.word_embeddings.weight", "embeddings.tok_embeddings.weight"} & set(direction):
        direction[name] *= 0
    # Reading the direction as a checkpoint puts it under our names.
    tiny.write_checkpoint(tmp_path, case.family)
    save_file(direction, tmp_path / "model.safetensors")
    ours = load_checkpoint(str(tmp_path)).arrays

    def total(step):
        return case.expected({name: each + step * direction[name] for name, each in case.tensors.items()})[:, 0].sum()

    _, gradients = case.in_training()
    slope = sum(np.vdot(gradients[name], ours[name]) for name in ours)
    assert slope == pytest.approx((total(1e-7) - total(-1e-7)) / 2e-7, rel=1e-3)


def test_bfloat16_is_close_and_trainable(case):
    summaries, gradients = case.in_training("bfloat16")
    assert 1e-5 < np.abs(summaries - case.expected()).max() < 0.1
    assert all(np.isfinite(each).all() and each.any() for each in gradients.values())


def test_dropout_follows_from_the_seed(case):
    first, again, other = (case.in_training(dropout=0.1, seed=seed)[0] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert np.abs(first - other).max() > 0.01


def test_dropout_keeps_the_mean_and_has_a_new_mask_for_each_use():
    dropout = _dropout(0.1, tf.constant(3))
    first, second = (dropout(tf.ones([500, 64])).numpy() for _ in range(2))
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert (first == 0).mean() == pytest.approx(0.1, abs=0.01)
    assert ((first == 0) & (second == 0)).mean() == pytest.approx(0.01, abs=0.005)


def test_mpnets_buckets():
    assert distance_buckets().tolist() == [oracles.mpnet_bucket(0, key) for key in range(-FARTHEST, FARTHEST + 1)]


def test_roberta_counts_positions_from_after_its_padding_id(folder):
    bert = load_checkpoint(str(folder))
    configure(folder, model_type="roberta", pad_token_id=1, hidden_dropout_prob=0.2)
    roberta = load_checkpoint(str(folder))
    np.testing.assert_array_equal(roberta.arrays["encoder/positions"], bert.arrays["encoder/positions"][2:])
    assert (roberta.architecture(outputs=2, max_len=64).max_len, roberta.sizes.dropout) == (62, 0.2)


def test_modernberts_newer_config_is_read(tmp_path):
    tiny.write_checkpoint(tmp_path, "modernbert")
    ropes = {"full_attention": {"rope_theta": 7.0}, "sliding_attention": {"rope_theta": 5.0}}
    configure(tmp_path, layer_types=["sliding_attention", "full_attention"], rope_parameters=ropes)
    assert [(each.base, each.reach) for each in load_checkpoint(str(tmp_path)).sizes.rotary] == [(5, 3), (7, None)]
    for change in {"mlp_bias": True}, {"mlp_bias": False, "rope_scaling": {"rope_type": "yarn"}}:
        configure(tmp_path, **change)
        with pytest.raises(QiqcError, match="unsupported"):
            load_checkpoint(str(tmp_path))


def test_pooling_may_be_declared_by_flags(folder):
    assert load_checkpoint(str(folder)).sizes.pooling == "mean"
    tiny.declare(folder, {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False})
    assert load_checkpoint(str(folder)).sizes.pooling == "cls"


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"pooling": {}, "modules": ("Transformer", "Pooling", "Dense")}, "a Dense module"),
        ({"pooling": {"pooling_mode_lasttoken": True}}, "pooling by lasttoken"),
        ({"pooling": {"pooling_mode": ["cls", "mean"]}}, "pooling by cls and mean"),
        ({"pooling": {"include_prompt": False}, "prompts": {"classification": "so "}}, "leaves out its prompt"),
    ],
)
def test_what_qiqc_does_not_compute_gets_a_notice(declared, message, folder, caplog):
    tiny.declare(folder, **declared)
    assert load_checkpoint(str(folder)).sizes.pooling == "mean"
    assert message in caplog.text


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"pooling": {}, "default_prompt_name": "missing"}, "damaged"),
        ({"pooling": []}, "not a JSON object"),
    ],
)
def test_a_damaged_declaration_is_refused(declared, message, folder):
    tiny.declare(folder, **declared)
    with pytest.raises(QiqcError, match=message):
        load_checkpoint(str(folder))


@pytest.mark.parametrize("fields", [1, 2])
@pytest.mark.parametrize(("default", "prompt"), [("query", "why a? "), (None, "admit that ")])
def test_a_prompt_is_read_as_the_start_of_the_text(default, prompt, fields, folder):
    plain = PieceTokenizer(load_checkpoint(str(folder)).tokenizer, 12, fields)
    tiny.declare(folder, {}, prompts={"query": "why a? ", "Classification": "admit that "}, default_prompt_name=default)
    prompted = PieceTokenizer(load_checkpoint(str(folder)).tokenizer, 12, fields)
    texts = [FIELD_SEPARATOR.join([text, "how"][:fields]) for text in SPLIT]
    expected = plain.encode([prompt + text for text in texts])
    np.testing.assert_array_equal(prompted.encode(texts).tokens, expected.tokens)


def test_a_prompts_last_space_joins_the_first_piece_in_byte_level_bpe():
    pieces = ["<s>", "</s>", "a", "b", "Ġ", "Ġa", "Ġb"]
    definition = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True},
        "post_processor": {"type": "RobertaProcessing", "cls": ["<s>", 0], "sep": ["</s>", 1]},
        "model": {"type": "BPE", "vocab": {piece: i for i, piece in enumerate(pieces)}, "merges": ["Ġ a", "Ġ b"]},
    }
    found = PieceTokenizer(with_prompt(json.dumps(definition), "a b "), 12).encode(["a b"]).tokens
    assert [pieces[i] for i in found] == ["<s>", "a", "Ġb", "Ġa", "Ġb", "</s>"]


def test_derived_word_vectors_ignore_what_is_declared(folder):
    def derived():
        return read_source(Source(name=f"hf:{folder}", path=None), ["why", "smugly"], TextRules()).matrix

    before = derived()
    tiny.declare(folder, {"pooling_mode": "cls"}, (*NORMALISED, "Dense"), prompts={"classification": "so "})
    np.testing.assert_array_equal(derived(), before)
