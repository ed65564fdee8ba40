"""The default's choice of models, with a tiny checkpoint behind a stand-in for the hub."""

import json
import socket
from dataclasses import replace

import numpy as np
import pytest
from conftest import read_csv, topics, write_csv
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st
from loopback_hub import point_at, serving
from tiny_checkpoint import write_checkpoint

import qiqc as package
from qiqc.commands.request import Request
from qiqc.core.cache import Cache
from qiqc.models import default
from qiqc.pipeline.lineup import decide_lineup
from qiqc.pipeline.pipeline import Pipeline
from qiqc.pipeline.runs import all_runs, trained_member
from qiqc.stages.artifacts.prepared import Dataset

TEXTS = ["why that stupid", "admit true even", "smug lazy that"]


@pytest.fixture
def online(tmp_path, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cached"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cached"))


@pytest.fixture
def hub(tmp_path, monkeypatch, online):
    for checkpoint in default.SMALL, default.MULTILINGUAL, default.BASE:
        write_checkpoint(tmp_path / "hub" / checkpoint.name)
    with serving(tmp_path / "hub") as server:
        point_at(server.server_port, monkeypatch)
        yield server


def table(path, texts=TEXTS, rows=90):
    return write_csv(path, ["text", "label"], [(f"{texts[i % 3]} {i}", "abc"[i % 3]) for i in range(rows)])


def lineup_for(path, flags=None):
    request = Request(paths={"train": str(path)}, flags=flags or {})
    pipeline = Pipeline(Cache(path.parent / "work"), request.inputs(), request.settings())
    return decide_lineup(Dataset(pipeline.prepare().path), request.inputs(), [], request.settings())


def test_the_default_downloads_once_and_exports_one_model_that_learnt_from_every_row(qiqc, hub, tmp_path):
    table(tmp_path / "t.csv")
    write_csv(tmp_path / "new.csv", ["text"], [[text] for text in TEXTS])
    options = "run", "--train", "t.csv", "--test", "new.csv", "--probabilities", "p.csv", "--set", "encoder.epochs=1"
    first = qiqc(*options)
    assert default.SMALL.name in first.err and "on two cores" in first.err
    assert not any(word in path for _, path in hub.requests for word in ("stupid", "t.csv"))

    (run,) = all_runs(Cache(tmp_path / "artifacts"))
    assert sorted([*run.summary.models, *run.summary.dropped]) == ["encoder", "frozen", "linear"]
    assert not {"encoder", "frozen"} <= set(run.summary.models)
    assert [trained_member(entry).summary.model for entry in run.final_entries] == run.summary.models

    hub.requests.clear()
    assert qiqc(*options, "--json").json["train"]["cached"]
    qiqc("export", "--out", "model")
    assert not hub.requests
    model = package.load("model")
    assert [member.model for member in model.members] == run.summary.models
    submitted = [[float(row[f"probability_{label}"]) for label in "abc"] for row in read_csv("p.csv")]
    np.testing.assert_allclose(model.predict_proba(TEXTS), submitted, atol=1e-5)
    assert list(model.predict(TEXTS)) == ["a", "b", "c"]


def test_a_frozen_encoder_is_stored_once_and_exported_whole(qiqc, tmp_path):
    write_checkpoint(tmp_path / "tiny")
    table(tmp_path / "t.csv")
    write_csv(tmp_path / "new.csv", ["text"], [[text] for text in TEXTS])
    options = "--model", "frozen", "--set", "encoder.checkpoint=tiny", "--probabilities", "p.csv"
    outcome = qiqc("run", "--train", "t.csv", "--test", "new.csv", *options)
    assert outcome.err.count("embed sentences") == 1
    (run,) = all_runs(Cache(tmp_path / "artifacts"))
    assert all(len(trained_member(entry).load().arrays) == 2 for entry in run.member_entries)
    qiqc("export", "--out", "model")
    model = package.load("model")
    assert len(model.members) == 1
    submitted = [[float(row[f"probability_{label}"]) for label in "abc"] for row in read_csv("p.csv")]
    np.testing.assert_allclose(model.predict_proba(TEXTS), submitted, atol=1e-4)


def test_a_refitted_model_has_learnt_from_the_validation_rows(qiqc, tmp_path):
    """Each text is a word of its own, so only a model that has seen a row can know its label."""
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghij"), 9)) for _ in range(200)]
    rows = [(f"{word} {ending}", "xy"[i % 2]) for i, word in enumerate(words) for ending in ("one", "two")]
    write_csv(tmp_path / "t.csv", ["text", "label"], rows)
    options = "--model", "linear", "--set", "split.holdout=0.5", "--set", "train.refit=true"
    qiqc("run", "--train", "t.csv", *options)
    qiqc("export", "--out", "model")
    assert list(package.load("model").predict(words)) == ["xy"[i % 2] for i in range(200)]


@pytest.mark.parametrize(
    ("texts", "checkpoint"),
    [
        (TEXTS, default.SMALL),
        (["warum sind alle", "das stimmt nicht", "ganz schön faul"], default.MULTILINGUAL),
        (["почему все", "это правда", "ленивый кот"], default.MULTILINGUAL),
        (["今天天气", "股票上涨", "足球比赛"], default.MULTILINGUAL),
    ],
)
def test_the_checkpoint_follows_the_language(hub, tmp_path, texts, checkpoint):
    assert lineup_for(table(tmp_path / "t.csv", texts)).checkpoint == checkpoint.name


def test_the_best_effort_takes_the_larger_checkpoint_with_the_rcnn(hub, tmp_path):
    lineup = lineup_for(table(tmp_path / "t.csv"), {"train.effort": "best"})
    assert lineup.checkpoint == default.BASE.name
    assert {"encoder", "rcnn", "linear"} <= set(lineup.models)


@pytest.mark.parametrize("flags", [{"train.offline": True}, {"train.learning_rate": 0.01}, {"rcnn.cell": "gru"}])
def test_offline_or_a_setting_for_the_rcnn_keeps_the_recipe_that_downloads_nothing(hub, tmp_path, flags):
    assert lineup_for(table(tmp_path / "t.csv"), flags).models == ("rcnn", "linear")
    assert not hub.requests


def test_so_does_a_hub_that_is_off_or_cannot_be_reached(tmp_path, monkeypatch, request, caplog):
    assert lineup_for(table(tmp_path / "t.csv")).models == ("rcnn", "linear")
    request.getfixturevalue("online")
    with socket.create_server(("127.0.0.1", 0)) as closed:
        port = closed.getsockname()[1]
    point_at(port, monkeypatch)
    lineup = lineup_for(tmp_path / "t.csv")
    assert lineup.models == ("rcnn", "linear") and "download" in lineup.describe()


def test_the_demo_and_named_models_download_nothing(qiqc, hub, tmp_path):
    qiqc("run", "--train", topics(tmp_path / "t.csv", "ab"), "--model", "linear")
    request = Request(demo=True)
    folder = json.loads(qiqc("prepare", "--demo", "--json").out)["prepare"]["path"]
    (demo,) = Cache(tmp_path / "artifacts").entries("demo")
    inputs = replace(request.inputs(), data=demo.path)
    pipeline = Pipeline(Cache(tmp_path / "artifacts"), inputs, request.settings())
    assert pipeline.choose_lineup(Dataset(tmp_path / folder)).models == ("rcnn", "linear")
    assert not hub.requests


def sized(rows, tokens):
    folds = 4 if rows < 20_000 else 1
    fold_rows = rows // 4 if folds > 1 else max(rows // 20, min(4000, rows * 15 // 100))
    pieces = min(512, round(1.3 * tokens) + 2)
    words = int(20 * (rows * tokens) ** 0.55)
    return default.Table(rows, 0, folds, fold_rows, True, words, tokens, pieces, min(512, 3 * pieces))


@given(st.integers(20, 200_000), st.integers(3, 300), st.booleans())
def test_whatever_is_chosen_is_expected_to_fit_in_the_time(rows, tokens, english):
    checkpoints = [default.SMALL if english else default.MULTILINGUAL]
    lineup = default.choose(sized(rows, tokens), checkpoints, default.allowed_seconds(rows, False, None), best=False)
    assert lineup.expected_seconds <= (120 if rows <= 1000 else 900)


def test_a_small_table_gets_the_encoder_and_a_large_one_the_rcnn():
    def chosen(rows, budget=None):
        return default.choose(sized(rows, 15), [default.SMALL], default.allowed_seconds(rows, False, budget), False)

    assert "encoder" in chosen(1000).models
    assert "encoder" not in chosen(1000, budget=30).models
    assert "rcnn" in chosen(190_000).models and chosen(190_000).derives_vectors
    assert "encoder" in chosen(190_000, budget=7200).models
