"""Members that differ: variants of a kind, characters for words, and a vector mix of one's own."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import SMOKE
from hypothesis import given
from hypothesis import strategies as st

from qiqc import load
from qiqc.core.errors import QiqcError
from qiqc.data.corpus import FIELD_SEPARATOR, SEPARATOR
from qiqc.data.text import TextRules, encode
from qiqc.models.characters import ROWS, as_characters
from qiqc.models.kinds import settings_from
from qiqc.models.vector_mix import mixed

CONFIG = """
[split]
folds = 1
[vectors]
combine = "concat"
own_dim = 4
[train]
models = ["rcnn-gru", "chars", "linear", "linear-loose"]
epochs = 2
learning_rate = 0.02
[rcnn-gru]
cell = "gru"
context = 8
latent = 16
vector_mix = [1, 3]
pretrain = true
pretrain_epochs = 1
[chars]
context = 8
latent = 16
[linear-loose]
c = 5
"""


@pytest.fixture
def two_files(data, tmp_path):
    """The sample's vectors, and a file with the same numbers in another order."""
    with zipfile.ZipFile(data / "embeddings.zip") as archive:
        lines = [line.split() for line in archive.read(archive.namelist()[0]).decode().splitlines()]
    (tmp_path / "a.txt").write_text("".join(" ".join(line) + "\n" for line in lines))
    (tmp_path / "b.txt").write_text("".join(" ".join([line[0], *line[:0:-1]]) + "\n" for line in lines))
    return "--vectors", "a.txt", "--vectors", "b.txt"


def test_variants_train_blend_export_and_report(qiqc, data, two_files):
    Path("mine.toml").write_text(CONFIG)
    options = "--data", data, "--config", "mine.toml", *two_files, "--probabilities", "p.csv", "--json"
    scores = qiqc("run", *options).json["train"]["model_ap"]
    assert set(scores) == {"rcnn-gru", "chars", "linear", "linear-loose"}
    assert min(scores.values()) > 0.4  # Chance is 0.15.
    assert scores["linear"] != scores["linear-loose"]
    assert qiqc("run", *options).json["train"]["cached"]

    qiqc("export")
    model = load("model")
    assert model.members_of("rcnn-gru")[0].architecture.sizes.cell == "gru"
    texts = pd.read_csv(data / "test.csv").question_text
    np.testing.assert_allclose(model.predict_proba(texts)[:, 1], pd.read_csv("p.csv").probability, atol=2e-3)
    assert np.isfinite(model.predict_proba(["", "🐈 \U0010ffff"])).all()
    qiqc("report")
    assert "rcnn-gru" in Path("report.html").read_text()


def test_a_mix_is_the_table_that_averaging_would_have_made(qiqc, data, two_files):
    def table(work, *options):
        qiqc("embed", "--data", data, *two_files, "--set", "vectors.own_dim=4", "--work", work, *options)
        return np.load(next(Path(work).glob("embed/*/vectors.npy")))

    averaged = table("averaged", "--set", "vectors.weights=[1, 3]")
    joined = table("joined", "--set", "vectors.combine=concat")
    np.testing.assert_allclose(mixed(joined, np.float32([1, 3]), averaged.shape[1]), averaged, atol=5e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["rcnn.vector_mix=[1, 1]"], "concat"),
        (["vectors.combine=concat", "rcnn.vector_mix=[1]"], "each of the 2 vector files"),
        (["vectors.combine=concat", "rcnn.vector_mix=[0, 0]"], "each of the 2 vector files"),
        (["vectors.combine=concat", "rcnn.vector_mix=[1, 1]", "rcnn.tune_vectors=true"], "tune_vectors"),
    ],
)
def test_a_mix_that_cannot_be_made_is_refused(settings, message, qiqc, data, two_files):
    options = [part for setting in settings for part in ("--set", setting)]
    assert message in qiqc("train", "--data", data, *SMOKE, *two_files, *options, status=2).err


@pytest.mark.parametrize(
    ("dotted", "message"),
    [
        ({"train.models": "rcnn-gur", "rcnn-gru.cell": "gru"}, r"Add a section \[rcnn-gur\]"),
        ({"rcnn-gru.cel": "gru"}, "Did you mean rcnn-gru.cell"),
        ({"rnn-gru.cell": "gru"}, "Unknown setting"),
        ({"encoder-big.checkpoint": "lab/big"}, "one checkpoint"),
    ],
)
def test_a_mistyped_variant_is_refused(dotted, message):
    with pytest.raises(QiqcError, match=message):
        settings_from(dotted)


def test_a_variant_stands_alone_and_survives_being_written_out():
    settings = settings_from({"train.models": "rcnn,rcnn-wide", "rcnn.cell": "gru", "rcnn-wide.context": 300})
    again = settings_from(json.loads(json.dumps(settings.chosen())))
    assert again == settings
    assert (again.kinds["rcnn-wide"].cell, again.kinds["rcnn-wide"].context) == ("lstm", 300)


@given(st.lists(st.text("ab é猫🐈?", min_size=1).filter(str.strip), min_size=1, max_size=6))
def test_characters_spell_each_word_and_a_space(texts):
    corpus = encode(texts, TextRules())
    characters = as_characters(corpus, 1000)
    for row in range(len(texts)):
        spelt = "".join(corpus.words[token] + " " for token in corpus.take(np.array([row])).tokens)
        assert characters.take(np.array([row])).tokens.tolist() == [3 + ord(c) % (ROWS - 3) for c in spelt]


def test_a_long_field_leaves_characters_for_a_short_one():
    corpus = encode(["long " * 50 + FIELD_SEPARATOR + "ab"], TextRules(fields=2))
    tokens = as_characters(corpus, 20).tokens.tolist()
    assert len(tokens) == 20 and tokens[-4:] == [SEPARATOR, *(3 + ord(c) for c in "ab ")]
