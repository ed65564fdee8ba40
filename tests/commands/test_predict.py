"""One row comes out for each row in, with its id as it was."""

import json
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from conftest import LINEAR, QIQC, read_csv, topics, write_csv


@pytest.fixture(autouse=True)
def model(qiqc, tmp_path):
    qiqc("run", "--train", topics(tmp_path / "t.csv", ["ok", "bad"]), *LINEAR)
    qiqc("export")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "case,remark,sort\n1,a note on w0x,praise\n2,a note on w1x,question\n3,one more on w0x,praise\n"),
        ("a.txt", "note on w0x\nQuestion w1x\nnote on w0x\n"),
        ("a.jsonl", '{"text": "w0x"}\n{"text": "w1x"}\n{"text": "w0x"}\n'),
    ],
)
def test_every_row_is_scored_on_its_text(name, content, qiqc):
    Path(name).write_text(content)
    qiqc("predict", "model", name, "--out", "out.csv")
    assert [row["prediction"] for row in read_csv("out.csv")] == ["ok", "bad", "ok"]


def test_a_blank_row_keeps_its_place(qiqc):
    Path("a.csv").write_text("text\nw0x\n\nw1x\n")
    rows = list(map(json.loads, qiqc("predict", "model", "a.csv", "--json").out.splitlines()))
    assert (len(rows), rows[0]["prediction"], rows[2]["prediction"]) == (3, "ok", "bad")


def test_only_ids_that_could_run_are_guarded_and_those_are_counted(qiqc):
    write_csv("a.csv", ["id", "text"], [(name, "w0x") for name in ("+31 6", "+ab/Q==", "=2+2", "@MAX(B2)")])
    assert "2 cell(s)" in qiqc("predict", "model", "a.csv", "--out", "out.csv").err
    assert [row["id"] for row in read_csv("out.csv")] == ["+31 6", "+ab/Q==", "'=2+2", "'@MAX(B2)"]


def test_integer_ids_join_again(qiqc):
    table = pd.DataFrame({"id": [7, 2**60], "text": ["w1x", "w0x"]})
    table.to_parquet("a.parquet")
    qiqc("predict", "model", "a.parquet", "--out", "out.parquet")
    assert table.merge(pd.read_parquet("out.parquet"), on="id").prediction.tolist() == ["bad", "ok"]


def test_standard_input_to_parquet():
    subprocess.run([*QIQC, "predict", "model", "--out", "out.parquet"], input=b"w0x\nw1x", check=True)
    assert pd.read_parquet("out.parquet").prediction.tolist() == ["ok", "bad"]
