"""Several labels, numbers and several text columns, through every command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny_checkpoint
from conftest import SMOKE, in_a_process
from sklearn.metrics import f1_score, root_mean_squared_error

from qiqc import QiqcError, load

WORDS = np.array(["smug", "lazy", "true"])
NETWORKS = "--model", "rcnn", "--model", "dcnn", "--model", "encoder", "--set", "encoder.checkpoint=tiny"
ENOUGH = "--epochs", 12, "--set", "train.tune_vectors=true", "--set", "train.batch_size=32"


@pytest.fixture
def table(tmp_path):
    """Each of three words gives a text a label, and adds to its number."""
    tiny_checkpoint.write_checkpoint(tmp_path / "tiny")
    holds = np.random.default_rng(0).random((500, 3)) < 0.35
    table = pd.DataFrame(
        {
            "text": [f"why {' '.join(WORDS[row])} {i}" for i, row in enumerate(holds)],
            "labels": [json.dumps(WORDS[row].tolist()) for row in holds],
            "target": 100 + holds @ [1.5, -3.25, 7] + np.random.default_rng(1).normal(0, 0.1, 500),
        }
    )
    table[["text"]][400:].to_csv(tmp_path / "new.csv", index=False)
    return table


def test_several_labels(qiqc, table):
    table[["text", "labels"]][:400].to_csv("t.csv", index=False)
    options = *SMOKE, *NETWORKS, "--model", "linear", *ENOUGH, "--probabilities", "p.csv"
    result = qiqc("run", "--train", "t.csv", "--test", "new.csv", *options, "--json").json
    assert result["threshold"]["metric"] == "macro-f1" and min(result["train"]["model_ap"].values()) > 0.7
    qiqc("export")
    rows = list(map(json.loads, qiqc("predict", "model", "new.csv", "--json").out.splitlines()))
    truth = [sorted(json.loads(labels)) for labels in table.labels[400:]]
    assert np.mean([row["prediction"] == labels for row, labels in zip(rows, truth, strict=True)]) > 0.95
    found = [row["probability_lazy"] for row in rows]
    np.testing.assert_allclose(found, pd.read_csv("p.csv").probability_lazy, atol=1e-5)

    model = load("model")
    indicators = [[label in labels for label in model.labels] for labels in truth]
    assert f1_score(indicators, model.predict(table.text[400:]), average="macro") > 0.95
    words = model.explain("why smug lazy", "lazy")["words"]
    assert max(words, key=lambda word: word["contribution"])["word"] == "lazy"
    qiqc("tune-threshold", "--metric", "micro-f1")
    assert "micro F1" in qiqc("compare").out


def test_a_number(qiqc, table):
    table[["text", "target"]][:400].to_csv("t.csv", index=False)
    outcome = qiqc(
        "run", "--train", "t.csv", "--test", "new.csv", *SMOKE, *NETWORKS, "--model", "linear", *ENOUGH, "--json"
    )
    assert outcome.json["threshold"]["metric"] == "rmse" and min(outcome.json["train"]["model_ap"].values()) > 0.5
    submitted = pd.read_csv("submission.csv").prediction
    assert root_mean_squared_error(table.target[400:], submitted) < 1  # The targets' own spread is 3.7.
    assert "needs no threshold" in qiqc("tune-threshold", "--metric", "mae").out
    qiqc("export")
    model = load("model")
    np.testing.assert_allclose(model.predict(table.text[400:]), submitted, atol=1e-3)
    contributions = {word["word"]: word["contribution"] for word in model.explain("why lazy true")["words"]}
    assert contributions["true"] > 4 and contributions["lazy"] < -2
    with pytest.raises(QiqcError, match="no probabilities"):
        model.predict_proba(["why"])
    assert "MAE" in qiqc("compare").out


@pytest.mark.parametrize("target", ["labels", "target"])
def test_a_student_learns_each_task_from_its_teacher(target, qiqc, table):
    table[["text", target]].to_csv("t.csv", index=False)
    teacher = "--set", "train.teacher=dcnn", "--set", "dcnn.epochs=12", "--set", "dcnn.batch_size=32"
    result = qiqc("train", "--train", "t.csv", *SMOKE, *teacher, "--epochs", 3, "--json").json
    assert result["train"]["models"] == ["rcnn"] and result["train"]["ap"] > 0.8


def test_a_long_body_does_not_push_out_the_title(qiqc, table):
    rng = np.random.default_rng(0)
    bodies = [" ".join(rng.choice(["how", "do", "that", "all", "in"], 90)) for _ in range(400)]
    titles = [f"why so {WORDS[i % 2]} even {i}" for i in range(400)]
    rows = pd.DataFrame({"body": bodies, "title": titles, "label": np.arange(400) % 2})
    rows.to_csv("t.csv", index=False)
    networks = "--model", "rcnn", "--model", "encoder", "--set", "encoder.checkpoint=tiny"
    result = qiqc("run", "--train", "t.csv", *SMOKE, *networks, *ENOUGH, "--set", "text.max_len=16", "--json").json
    assert result["prepare"]["columns"]["train"]["text"] == ["body", "title"]
    assert min(result["train"]["model_ap"].values()) > 0.9
    qiqc("export")
    model = load("model")
    assert model.predict(rows[["title", "label", "body"]][:4]).tolist() == [0, 1, 0, 1]
    assert model.predict([(bodies[0], titles[1])]).tolist() == [1]
    with pytest.raises(QiqcError, match="reads 2 text"):
        model.predict(titles)
    qiqc("predict", "model", "t.csv", "--with-text", "--out", "out.csv")
    assert pd.read_csv("out.csv")[["body", "title"]].equals(rows[["body", "title"]])
    piped = in_a_process("predict", "model", input=f"{bodies[0]}\t{titles[1]}\n").stdout
    assert piped == qiqc("predict", "model", "--text", bodies[0], "--text", titles[1]).out
    assert "lazy" in qiqc("explain", "model", "--text", "how", "--text", "so lazy").out and Path("model").is_dir()
