"""The RCNN's contexts as language models, and the cached step that trains them."""

import json
from pathlib import Path

import numpy as np
import oracles
import pytest
from conftest import SMOKE, write_csv
from scipy.special import log_softmax
from tiny_networks import CORPUS, DIM, LENGTHS, MAX_LEN, NETWORKS, ROW_WEIGHTS, TEXTS, VECTORS

from qiqc.models.nn import batches, packing, rcnn
from qiqc.models.nn.language_model import RcnnLanguageModel
from qiqc.models.nn.trainer import Examples, Trainer

PRETRAINED = (*SMOKE, "--set", "rcnn.pretrain=true")


def oracle_loss(text, weights):
    """Each word is predicted from the state before it, among all the words of TEXTS."""
    words = np.unique(CORPUS.tokens)
    outputs = VECTORS[words] @ weights["candidates/kernel"] + weights["candidates/bias"]
    loss = 0
    for side, order, output in zip(("left", "right"), (text, text[::-1]), np.hsplit(outputs, 2), strict=True):
        cell = [weights[f"rcnn/{side}/rnn/lstm_cell/{name}"] for name in ("kernel", "recurrent_kernel", "bias")]
        logits = oracles.states(VECTORS[order], "lstm", *cell)[:-1] @ output[:, :-1].T + output[:, -1]
        loss -= log_softmax(logits, axis=1)[np.arange(len(text)), np.searchsorted(words, order)].sum()
    return loss


@pytest.mark.parametrize("on_gpu", [False, True])
def test_the_loss_and_its_gradient_match_a_plain_language_model(on_gpu, monkeypatch):
    monkeypatch.setattr(rcnn, "on_gpu", lambda: on_gpu)
    trainer = Trainer(RcnnLanguageModel, NETWORKS["lstm"].architecture, "softmax", "float32", False, shards=1)
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.3, weight.shape).astype(np.float32) for name, weight in trainer.weights.items()}
    trainer.start_from(weights)
    rows = np.arange(len(TEXTS))
    (layout,) = (
        batches.one_to_a_lane(rows, LENGTHS, 10, rows) if on_gpu else packing.pack(rows, LENGTHS, 5, MAX_LEN, rng)
    )
    ones = np.ones((len(rows), 3), np.float32)
    batch = batches.fill(layout, CORPUS)
    examples = Examples(batch, ones, ROW_WEIGHTS[layout.rows], np.ones(DIM, np.float32), ones[:, :1])
    found = trainer.gradients(VECTORS.astype(np.float16), examples)

    direction = {name: rng.normal(size=weight.shape) for name, weight in weights.items()}

    def expected(step):
        moved = {name: weight + step * direction[name] for name, weight in weights.items()}
        return ROW_WEIGHTS @ [oracle_loss(text, moved) for text in TEXTS]

    assert float(found.loss) == pytest.approx(expected(0), rel=1e-3)
    slope = sum(np.sum(gradient * change) for gradient, change in zip(found.weights, direction.values(), strict=True))
    assert slope == pytest.approx((expected(1e-5) - expected(-1e-5)) / 2e-5, rel=1e-2)


def test_unlabelled_texts_teach_words_that_no_labelled_row_holds(qiqc, tmp_path):
    """Cats purr and cars honk. Only unlabelled texts say which of the new words are which."""

    def word(kind, number):
        return f"{kind}{chr(97 + number)}"

    kinds = {"zu": "purrs softly", "ka": "honks loudly"}
    known = [(f"see {word(kind, i % 13)} {i}", kind) for i in range(100) for kind in kinds]
    new = [(f"see {word(kind, i)} 1", kind) for i in range(13, 26) for kind in kinds]
    many = [[f"{i} {word(kind, i % 26)} {sound}"] for i in range(1300) for kind, sound in kinds.items()]
    tables = (
        *("--train", write_csv(tmp_path / "known.csv", ["text", "label"], known)),
        *("--valid", write_csv(tmp_path / "new.csv", ["text", "label"], new)),
    )
    unlabelled = "--unlabelled", write_csv(tmp_path / "many.csv", ["text"], many)
    options = "--epochs", 10, "--set", "train.batch_size=16", "--json"
    assert qiqc("train", *tables, *SMOKE, *options).json["train"]["ap"] < 0.6
    assert qiqc("train", *tables, *unlabelled, *PRETRAINED, *options).json["train"]["ap"] > 0.9


def test_one_pretraining_serves_every_fold_and_seed_and_reads_no_label(qiqc, data):
    options = "--data", data, *PRETRAINED, "--folds", 2, "--set", "rcnn.pretrain_epochs=1"
    assert qiqc("train", *options, "--seeds", 2).err.count("pretrain rcnn: epoch") == 1
    assert "pretrain rcnn" not in qiqc("train", *options, "--set", "rcnn.dropout=0.2").err

    header, *lines = (data / "train.csv").read_text().splitlines()
    (data / "train.csv").write_text("\n".join([header, *(line[:-1] + str(1 - int(line[-1])) for line in lines)]))
    qiqc("train", *options)
    manifests = [json.loads(path.read_text()) for path in Path("artifacts").glob("pretrain/*/manifest.json")]
    assert len(manifests) == 2 and manifests[0]["files"] == manifests[1]["files"]


def test_a_time_budget_cuts_pretraining_short_and_still_submits(qiqc, data):
    options = "--set", "rcnn.pretrain_epochs=100000", "--time-budget", "8s", "--seeds", 1, "--json"
    assert qiqc("run", "--data", data, *PRETRAINED, *options).json["train"]["cut_short"] == 1
    assert Path("submission.csv").exists()
