"""Nothing of the user's is overwritten, given away or made more readable."""

import json
import os
import stat
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import LINEAR, QIQC, SMOKE, read_csv, topics, write_csv

from qiqc import load


@pytest.mark.parametrize("vectors", ["none", "v.txt"])
def test_an_export_lists_no_word_that_could_give_a_text_away(vectors, qiqc):
    Path("v.txt").write_text("w0x 1 0\nw1x 0 1\nlisted 1 1\nstem 2 1\n")
    rows = [(f"zebra on w{i % 2}x apple {i}", "ab"[i % 2]) for i in range(100)]
    rows += [("Quillfeather listed stems", "a"), ("Quillfeather listed stems.", "a"), ("shared once", "b")]
    rows += [("unseen first", ""), ("unseen second", "")]
    write_csv("t.csv", ["text", "label"], rows)
    tests = ["secret w0x", "secret w1x shared", "zebras stems"]
    write_csv("new.csv", ["text"], [[text] for text in tests])
    qiqc("run", "--train", "t.csv", "--test", "new.csv", *SMOKE, "--vectors", vectors, "--probabilities", "p.csv")
    qiqc("export")
    words = json.loads(Path("model/words.json").read_text())
    assert words == sorted(words) and {"zebra", "apple", "shared"} <= set(words)
    assert not {"Quillfeather", "quillfeather", "secret", "unseen", "once", "17"} & set(words)
    assert ("listed" in words) == (vectors != "none")
    rows_of_vectors = dict(zip(words, np.load("model/words.npz")["rows"].tolist(), strict=True))
    assert rows_of_vectors["apple"] < rows_of_vectors["on"] < rows_of_vectors["zebra"]
    np.testing.assert_allclose(load("model").predict_proba(tests)[:, 1], pd.read_csv("p.csv").probability, atol=1e-5)


def open_to_others(path):
    return stat.S_IMODE(Path(path).stat().st_mode) & 0o077


def test_copies_of_a_private_table_are_private(qiqc, tmp_path):
    table = topics(tmp_path / "t.csv", "ab")
    qiqc("run", "--train", table, "--test", table, *LINEAR)
    assert open_to_others("submission.csv")
    table.chmod(0o600)
    qiqc("run", "--train", table, "--test", table, *LINEAR)
    qiqc("export")
    qiqc("report", "--out", "report.html", "--suspects", "suspects.csv")
    qiqc("predict", "model", table, "--out", "scored.csv", "--with-text")
    entries = [path.parent for path in Path("artifacts").glob("*/*/manifest.json")]
    outputs = ["submission.csv", "model", "model/model.json", "report.html", "suspects.csv", "scored.csv"]
    assert len(entries) >= 5 and [path for path in (*entries, *outputs) if open_to_others(path)] == []
    Path("later.txt").touch()
    assert open_to_others("later.txt")


def test_an_export_keeps_its_folders_privacy(qiqc, tmp_path):
    qiqc("run", "--train", topics(tmp_path / "t.csv", "ab"), *LINEAR)
    Path("model").mkdir(mode=0o700)
    qiqc("export")
    assert not open_to_others("model")


def test_no_output_replaces_an_input(qiqc, data):
    Path("mine.toml").write_text("[train]\nmodels = ['linear']\n")
    Path("v.txt").write_text("Why 1 0\n")
    for out in "mine.toml", "v.txt", data / "test.csv", data / "embeddings.zip":
        arguments = "run", "--data", data, "--config", "mine.toml", "--vectors", "v.txt", "--out", out
        assert "would be lost" in qiqc(*arguments, status=2).err
    qiqc("run", "--data", data, "--config", "mine.toml")
    qiqc("export")
    assert "same file" in qiqc("report", "--out", "x.csv", "--suspects", "x.csv", status=2).err
    assert "would be lost" in qiqc("report", "--out", "mine.toml", status=2).err
    with open("v.txt") as lines:
        done = subprocess.run([*QIQC, "predict", "model", "--out", "v.txt"], stdin=lines, capture_output=True)
    assert done.returncode == 2 and Path("v.txt").read_text() == "Why 1 0\n"


@pytest.mark.skipif(not os.path.exists("/dev/stdout"), reason="needs /dev/stdout")
def test_standard_output_is_added_to_and_gets_only_rows(qiqc, data):
    qiqc("run", "--data", data, *LINEAR)
    Path("all.csv").write_text("earlier\n")
    with open("all.csv", "a") as appended:
        subprocess.run(
            [*QIQC, "submit", "--out", "/dev/stdout"], stdout=appended, stderr=subprocess.DEVNULL, check=True
        )
    assert Path("all.csv").read_text() == "earlier\n" + Path("submission.csv").read_text()
    assert len(read_csv("submission.csv")) == 120
