"""Export, predict, explain and the Python API."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import LINEAR, QIQC, SMOKE, in_a_process, read_csv, topics, write_csv

from qiqc import QiqcError, load
from qiqc.inference import model as model_module
from qiqc.inference.explain import without

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMAT_1 = FIXTURES / "format-1"


def test_a_format_1_model_still_gives_its_scores():
    expected = json.loads((FIXTURES / "format-1-scores.json").read_text())
    model = load(FORMAT_1)
    assert {member.model for member in model.members} == {"rcnn", "dcnn", "linear", "encoder"}
    np.testing.assert_allclose(model.predict_proba(list(expected))[:, 1], list(expected.values()), atol=1e-5)


@pytest.mark.parametrize("vectors", ["glove", "none"])
def test_an_export_outlives_its_data_and_scores_the_same(vectors, qiqc, data):
    models = "--model", "rcnn", "--model", "dcnn", "--model", "linear"
    qiqc("run", "--data", data, *SMOKE, *models, "--folds", 2, "--vectors", vectors, "--probabilities", "p.csv")
    qiqc("export", "--out", "model")
    shutil.move(data / "test.csv", "new.csv")
    shutil.rmtree(data)
    shutil.rmtree("artifacts")
    shutil.move("model", "moved")
    qiqc("predict", "moved", "new.csv", "--out", "out.csv")
    out = pd.read_csv("out.csv")
    assert list(out) == ["qid", "prediction", "probability", "confidence"]
    assert out[["qid", "prediction"]].equals(pd.read_csv("submission.csv"))
    np.testing.assert_allclose(out.probability, pd.read_csv("p.csv").probability, atol=1e-5)
    model, texts = load("moved"), pd.read_csv("new.csv").question_text
    np.testing.assert_allclose(model.predict_proba(texts)[:, 1], out.probability, atol=1e-6)
    assert model.predict(texts).tolist() == out.prediction.tolist()


def test_an_export_knows_words_that_its_tables_lacked(qiqc, tmp_path):
    Path("v.txt").write_text("w0x 1 0\nw1x 0 1\nsynonym 0 1\n")
    qiqc("run", "--train", topics(tmp_path / "t.csv", "ab"), "--vectors", "v.txt", *SMOKE)
    qiqc("export")
    texts = ["on synonym", "on synonyms", "on zzz"]
    qiqc("submit", "--test", write_csv("new.csv", ["text"], [[text] for text in texts]), "--probabilities", "p.csv")
    new, inflected, unknown = scores = load("model").predict_proba(texts)[:, 1]
    assert new == pytest.approx(inflected) and new != pytest.approx(unknown)
    np.testing.assert_allclose(scores, pd.read_csv("p.csv").probability, atol=1e-3)


def test_damage_and_newer_formats_get_a_clear_error(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "model")
    for path in list(folder.iterdir()):
        content = path.read_bytes()
        path.write_bytes(content[:-9])
        with pytest.raises(QiqcError, match="damaged"):
            load(folder)
        path.write_bytes(content)
    (folder / "model.json").write_text('{"format": 99}')
    with pytest.raises(QiqcError, match=r"format 99.*Upgrade"):
        load(folder)


def test_export_replaces_only_an_earlier_export(qiqc, data):
    qiqc("run", "--data", data, *LINEAR)
    qiqc("export")
    qiqc("export")
    Path("model/notes.txt").write_text("mine")
    for folder in "model", data:
        assert "something other than" in qiqc("export", "--out", folder, status=2).err


def test_many_classes_in_chinese_from_a_spreadsheet(qiqc):
    subjects = {"体育": "足球", "财经": "股票", "=科技": "芯片"}
    rows = [(f"第{i}条{word}新闻", label) for i in range(40) for label, word in subjects.items()]
    pd.DataFrame(rows, columns=["标题", "类别"]).to_csv("t.csv", index=False)
    qiqc("run", "--train", "t.csv", "--text-column", "标题", "--label-column", "类别", *LINEAR)
    qiqc("export")
    pd.DataFrame({"标题": ["今天的股票", "+芯片(1)", "足球😀"] * 3000}).to_excel("new.xlsx", index=False)
    qiqc("predict", "model", "new.xlsx", "--out", "out.csv", "--with-text")
    out = read_csv("out.csv")
    assert [row["prediction"] for row in out] == ["财经", "'=科技", "体育"] * 3000 and out[1]["标题"] == "'+芯片(1)"
    assert sum(float(out[0][f"probability_{label}"]) for label in subjects) == pytest.approx(1)


def test_lines_on_standard_input_and_single_texts(qiqc, data):
    qiqc("run", "--data", data, *LINEAR)
    qiqc("export")
    texts = ["Why are bakers in Lima so smug?", "", 'a, "b']
    piped = in_a_process("predict", "model", input="\r\n".join(texts)).stdout
    assert piped == qiqc("predict", "model", *(part for text in texts for part in ("--text", text))).out
    assert [line.split(",")[0] for line in piped.splitlines()] == ["prediction", "1", "0", "0"]
    no_rows = qiqc("predict", "model", write_csv("none.csv", ["id", "text"], []))
    assert no_rows.out == "id,prediction,probability,confidence\n"
    assert "would be lost" in qiqc("predict", "model", "none.csv", "--out", "none.csv", status=2).err


def test_what_predict_accepts():
    model = load(FORMAT_1)
    assert model.predict_proba([]).shape == (0, 2)
    np.testing.assert_allclose(model.predict_proba(pd.Series([None, "Why?"])), model.predict_proba(iter(["", "Why?"])))
    with pytest.raises(QiqcError, match="not one string"):
        model.predict("Why?")
    with pytest.raises(QiqcError, match="not a dict"):
        model.predict({"text": ["Why?"]})


def test_long_texts_are_scored_in_blocks_of_bounded_bytes(monkeypatch):
    model = load(FORMAT_1)
    texts = ["Why so smug? " * repeats for repeats in (1, 30, 200, 2, 2, 30)]
    expected = model.predict_proba(texts)
    sizes = []
    encode = model_module.encode
    monkeypatch.setattr(model_module, "BLOCK_BYTES", 500)
    monkeypatch.setattr(model_module, "encode", lambda block, rules: sizes.append(len(block)) or encode(block, rules))
    np.testing.assert_allclose(model.predict_proba(texts), expected, atol=1e-5)
    assert sorted(sizes) == [1, 2, 3]


def test_explanations_are_faithful(qiqc, data):
    qiqc("run", "--data", data, *SMOKE, "--model", "rcnn", "--model", "linear", "--epochs", 8)
    qiqc("export")
    model, rng, table = load("model"), np.random.default_rng(0), pd.read_csv(data / "train.csv")
    falls = []
    for text in table.question_text[table.target == 1][:40]:
        words = sorted(model.explain(text)["words"], key=lambda word: -word["contribution"])
        spans = [(word["start"], word["end"]) for word in words]
        shuffled = [spans[i] for i in rng.permutation(len(spans))]
        probabilities = model.predict_proba([text, without(text, spans[:2]), without(text, shuffled[:2])])
        whole, *rest = np.log(probabilities[:, 1] / probabilities[:, 0])
        falls.append(whole - np.array(rest))
    top, random = np.mean(falls, axis=0)
    assert top > 2 * abs(random)
    assert qiqc("explain", "model", "--text", text, "--json").json == model.explain(text)
    assert "\x1b" not in qiqc("explain", "model", "--text", "Why \x1b[2J so smug?").out


def test_a_terminated_command_leaves_the_old_output_and_nothing_else(tmp_path):
    out = tmp_path / "scored.csv"
    out.write_text("old")
    with subprocess.Popen([*QIQC, "predict", FORMAT_1, "--out", out], stdin=subprocess.PIPE) as process:
        while process.poll() is None and len(list(tmp_path.iterdir())) == 1:
            time.sleep(0.01)  # until it has begun the new file
        process.terminate()
        assert process.wait() == 143
    assert list(tmp_path.iterdir()) == [out] and out.read_text() == "old"
