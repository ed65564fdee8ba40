"""`export --onnx`: the graph and the tokenizer alone must give qiqc's own estimates."""

import ast
import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import tokenizers
from conftest import LINEAR, SMOKE, topics
from sklearn.metrics import f1_score
from tiny_checkpoint import write_checkpoint

from qiqc import QiqcError, load
from qiqc.inference.portable import save_portable
from qiqc.tasks.binary import TwoClasses
from qiqc.tasks.blend import Blend
from qiqc.tasks.multilabel import SeveralLabels
from qiqc.tasks.regression import Numbers

ROOT = Path(__file__).parents[2]
TEXTS = ["Why are bakers so smug?", "", "so", "ünknown 股票", "why so lazy " * 60]
TASKS = [
    TwoClasses(labels=["a", "b"]),
    SeveralLabels(labels=["a", "b"]),
    Numbers(labels=["a", "b"], means=[3, -1], deviations=[2, 0.5]),
]


def without_qiqc(folder, texts):
    tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    batch = (tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer).encode_batch(texts)
    inputs = {"input_ids": [text.ids for text in batch], "attention_mask": [text.attention_mask for text in batch]}
    session = onnxruntime.InferenceSession(f"{folder}/model.onnx")
    return session.run(None, {name: np.array(values) for name, values in inputs.items()})[0]


@pytest.fixture
def portable():
    """The part of the format-2 fixture that reads pieces. It has three classes."""
    model = load(ROOT / "tests/fixtures/format-2")
    weights = {"compact": 0.7, "frozen": 0.4}
    members = [member for member in model.members if member.model in weights]
    return replace(model, members=members, blend=model.blend.replace(weights=weights))


def test_the_graph_is_standard_and_gives_qiqcs_probabilities(portable, tmp_path):
    save_portable(portable, tmp_path / "out")
    onnx.checker.check_model(tmp_path / "out/model.onnx", full_check=True)
    expected = portable.predict_proba(TEXTS)
    np.testing.assert_allclose(without_qiqc(tmp_path / "out", TEXTS), expected, atol=1e-5)
    np.testing.assert_allclose(without_qiqc(tmp_path / "out", TEXTS[:1]), expected[:1], atol=1e-5)


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_every_tasks_calibration_is_in_the_graph(task, tmp_path):
    model = load(ROOT / "tests/fixtures/format-1")
    blend = Blend(weights={"encoder": 1.7}, bias=[0.3, -0.2], scales=[0.5, 2])
    model = replace(model, task=task, members=model.members_of("encoder") * 2, blend=blend)
    save_portable(model, tmp_path / "out")
    np.testing.assert_allclose(without_qiqc(tmp_path / "out", TEXTS), model.estimates(TEXTS), atol=1e-5)


def test_two_columns_are_a_pair_and_three_are_refused(portable, tmp_path):
    def reading(*names):
        pieces = replace(portable.pieces, fields=len(names))
        return replace(portable, columns=portable.columns.replace(text=names), pieces=pieces)

    pairs = [(first, second) for first in TEXTS for second in [*TEXTS, "how do " * 10]]
    save_portable(reading("a", "b"), tmp_path / "out")
    np.testing.assert_allclose(without_qiqc(tmp_path / "out", pairs), reading("a", "b").estimates(pairs), atol=1e-5)
    with pytest.raises(QiqcError, match="at most 2"):
        save_portable(reading("a", "b", "c"), tmp_path / "out")


def test_the_example_in_the_docs_runs_without_qiqc(portable, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(encoding="utf-8"), re.DOTALL)
    (example,) = (example for example in examples if "onnxruntime" in example)
    save_portable(portable, tmp_path / "onnx-model")
    blocked = "import sys; sys.modules.update(qiqc=None, onnx=None, tensorflow=None)\n"
    printed = subprocess.check_output([sys.executable, "-c", blocked + example], cwd=tmp_path, text=True)
    rows = pd.DataFrame(map(ast.literal_eval, printed.splitlines()))
    expected = portable.predict_proba(["Why is the sky blue?", "Why are cyclists so smug?"])
    np.testing.assert_allclose(rows[portable.labels], expected, atol=1e-5)


def test_a_blend_gives_its_portable_part_calibrated_afresh(qiqc, data, tmp_path):
    write_checkpoint(tmp_path / "tiny")
    options = "--data", data, "--set", "encoder.checkpoint=tiny", "--folds", 2, "--metric", "f1"
    qiqc("run", *options, "--model", "frozen", "--probabilities", "alone.csv")
    alone = qiqc("export", "--onnx", "--out", "alone", "--json").json
    qiqc("run", *options, "--model", "frozen", "--model", "linear")
    part = qiqc("export", "--onnx", "--out", "part", "--json").json

    assert alone["left_out"] is None and part["models"] == ["frozen"] and part["left_out"]["models"] == ["linear"]
    assert part["threshold"] == pytest.approx(alone["threshold"])
    assert json.loads(Path("part/labels.json").read_text())["rule"]["threshold"] == part["threshold"]
    probabilities = without_qiqc("part", pd.read_csv(data / "test.csv").question_text.tolist())
    np.testing.assert_allclose(probabilities[:, 1], pd.read_csv("alone.csv").probability, atol=1e-5)

    (alone_rows,) = Path("artifacts/train").glob(f"{alone['run']}*/oof.parquet")
    rows = pd.read_parquet(alone_rows)
    f1 = f1_score(rows.label == "1", rows.probability >= part["threshold"])
    assert f"-> {f1:.4f}" in qiqc("export", "--onnx", "--out", "part").out
    assert "Export without --onnx" in qiqc("predict", "part", "--text", "why", status=2).err


def test_a_compact_export_leaves_the_checkpoints_vectors_out(qiqc, tmp_path):
    write_checkpoint(tmp_path / "tiny")
    table = topics(tmp_path / "t.csv", "ab")
    qiqc("run", "--train", table, *SMOKE, "--model", "compact", "--set", "encoder.checkpoint=tiny", "--epochs", 1)
    qiqc("export", "--out", "model")
    model = load("model")
    assert model.pieces.vectors is None
    expected = model.predict_proba(TEXTS)
    qiqc("export", "--onnx", "--out", "model")  # Either form of export replaces the other.
    np.testing.assert_allclose(without_qiqc("model", TEXTS), expected, atol=1e-5)


def test_a_run_with_no_portable_model_is_told_what_to_train(qiqc, tmp_path):
    qiqc("run", "--train", topics(tmp_path / "t.csv", "ab"), *LINEAR)
    assert "--config compact" in qiqc("export", "--onnx", status=2).err
    assert not Path("model").exists()
