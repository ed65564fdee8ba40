import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny_checkpoint as tiny
from conftest import SMOKE, write_csv

from qiqc import load
from qiqc.models.nn import fit

TINY = ("--set", "encoder.checkpoint=tiny")


@pytest.fixture(autouse=True)
def checkpoint(tmp_path):
    return tiny.write_checkpoint(tmp_path / "tiny")


def test_the_encoder_learns_blends_and_exports(qiqc, data):
    models, training = ("--model", "encoder", "--model", "linear"), ("--epochs", 12, "--set", "train.tune_vectors=true")
    result = qiqc("run", "--data", data, *SMOKE, *TINY, *models, *training, "--probabilities", "p.csv", "--json").json
    assert result["train"]["model_ap"]["encoder"] > 0.5  # chance is 0.15
    qiqc("export")
    Path("tiny").rename("gone")
    found = load("model").predict_proba(pd.read_csv(data / "test.csv").question_text)[:, 1]
    np.testing.assert_allclose(found, pd.read_csv("p.csv").probability, atol=1e-5)


def test_an_export_keeps_the_family_the_pooling_and_the_prompt(qiqc, data):
    tiny.write_checkpoint(Path("tiny"), "modernbert")
    modules = "Transformer", "Pooling", "Normalize"
    tiny.declare(Path("tiny"), {"pooling_mode": "max"}, modules, prompts={"classification": "admit that "})
    qiqc("run", "--data", data, *TINY, "--model", "encoder", "--epochs", 1, "--folds", 1, "--probabilities", "p.csv")
    qiqc("export")
    Path("tiny").rename("gone")
    found = load("model").predict_proba(pd.read_csv(data / "test.csv").question_text)[:, 1]
    assert found.std() > 1e-3
    np.testing.assert_allclose(found, pd.read_csv("p.csv").probability, atol=1e-5)


def test_neither_teacher_nor_student_learns_from_the_validation_texts(qiqc, data, monkeypatch):
    # A word of its own in each row shows where a splice came from.
    train = pd.read_csv(data / "train.csv")
    train["question_text"] = texts = [f"row{i} {text}" for i, text in enumerate(train.question_text)]
    train.to_csv(data / "train.csv", index=False)
    write_csv("more.csv", ["text"], [[text.upper()] for text in [*texts, "an unlabelled novelty"]])
    taught = []
    fit_network = fit.fit_network

    def recording(body, architecture, plan, data, job):
        taught.append((body.__name__, data))
        return fit_network(body, architecture, plan, data, job)

    monkeypatch.setattr(fit, "fit_network", recording)
    small = *TINY, "--epochs", 1, "--set", "rcnn.context=8"
    result = qiqc("run", "--data", data, "--config", "distilled", *small, "--unlabelled", "more.csv", "--json").json
    table = pd.read_feather(Path(result["prepare"]["path"], "rows.arrow"))
    validated = set(
        table.text[table.id.isin(pd.read_parquet(Path(result["train"]["path"], "oof.parquet")).id)].str.lower()
    )
    assert [model for model, _ in taught] == ["Encoder", "Rcnn"] and len(validated) > 50
    for _, given in taught:
        real = table.text[given.rows[given.rows < len(table)]]
        assert not validated & set(real.str.lower())
    assert "AN UNLABELLED NOVELTY" in set(real)
    spliced = given.texts.corpus.take(given.rows[given.rows >= len(table)])
    assert len(spliced) > len(real) and set(spliced.tokens) <= set(given.texts.corpus.take(real.index).tokens)
    qiqc("export")
    assert [member.model for member in load("model").members] == ["rcnn"] and not Path("model/tokenizer.json").exists()


def test_a_student_without_vectors_takes_its_teachers(qiqc, data):
    def embedded(*options):
        return qiqc("embed", "--train", data / "train.csv", "--config", "distilled", *TINY, *options, "--json").json[
            "embed"
        ]

    assert embedded()["sources"] == [f"hf:{Path.cwd() / 'tiny'}"]
    assert embedded("--vectors", "none")["sources"] == []


def test_vectors_from_a_checkpoint_cover_every_word(qiqc, data):
    result = qiqc("run", "--data", data, *SMOKE, "--vectors", "hf:tiny", "--json").json["embed"]
    assert (result["word_coverage"], result["dim"]) == (1, tiny.DIM)
    qiqc("export")
    assert "q" in load("model").vocabulary.words  # a word of the checkpoint's that no table has


def test_bad_checkpoints_get_a_clear_message(qiqc, data, monkeypatch):
    def error(name):
        return qiqc("train", "--data", data, "--model", "encoder", "--set", f"encoder.checkpoint={name}", status=2).err

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "is not on this machine, and downloads are off" in error("nobody/nothing")
    Path("tiny/model.safetensors").write_text("cut short")
    assert "damaged" in error("tiny")
    Path("tiny/config.json").write_text(json.dumps({"model_type": "gpt2"}))
    assert "unsupported architecture 'gpt2'" in error("tiny")


@pytest.mark.parametrize("options", [TINY, ("--config", "mine.toml"), (*TINY, "--vectors", "hf:tiny")])
def test_a_relative_checkpoint_is_the_same_folder_after_cd(options, qiqc, data, tmp_path, monkeypatch):
    Path("mine.toml").write_text('[encoder]\ncheckpoint = "tiny"\n')
    qiqc("prepare", "--data", data, *options[:2])
    if len(options) > 2:
        qiqc("embed", *options[2:])
    monkeypatch.chdir(data)
    arguments = "--work", tmp_path / "artifacts", "--model", "encoder", "--epochs", 1, "--folds", 1
    assert qiqc("train", *arguments, "--json").json["train"]["models"] == ["encoder"]
    assert len(options) == 2 or qiqc("embed", *arguments[:2], "--json").json["embed"]["cached"]
