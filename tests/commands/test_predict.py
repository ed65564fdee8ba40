"""One row comes out for each row in, with the user's own cells as they were."""

import datetime
import decimal
import io
import json
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import LINEAR, read_csv, topics, write_csv

from qiqc.cli.main import main
from qiqc.commands.predict import prediction_records
from qiqc.inference.folder import load, save


def exported(folder, labels):
    main("run", "--train", topics(folder / "t.csv", labels), "--work", folder / "work", *LINEAR)
    main("export", "--work", folder / "work", "--out", folder / "model")
    return folder / "model"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("two"), ["ok", "bad"])


@pytest.fixture(scope="module")
def colours(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("many"), ["red", "green", "blue"])


def json_lines(text):
    return list(map(json.loads, text.splitlines()))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "case,remark,sort\n1,a note on w0x,praise\n2,a note on w1x,question\n3,one more on w0x,praise\n"),
        ("a.txt", "note on w0x\nQuestion w1x\nnote on w0x\n"),
        ("a.jsonl", '{"text": "w0x"}\n{"text": "w1x"}\n{"text": "w0x"}\n'),
    ],
)
@pytest.mark.parametrize("options", [[], ["--keep-columns"]])
def test_every_row_is_scored_on_its_text(name, content, options, model, qiqc):
    Path(name).write_text(content)
    qiqc("predict", model, name, "--out", "out.csv", *options)
    assert [row["prediction"] for row in read_csv("out.csv")] == ["ok", "bad", "ok"]


def test_a_blank_row_keeps_its_place(model, qiqc):
    Path("a.csv").write_text("text\nw0x\n\nw1x\n")
    rows = json_lines(qiqc("predict", model, "a.csv", "--json").out)
    assert (len(rows), rows[0]["prediction"], rows[2]["prediction"]) == (3, "ok", "bad")
    assert rows == prediction_records(load(model), ["w0x", "", "w1x"])


def test_only_ids_that_could_run_are_guarded_and_those_are_counted(model, qiqc):
    write_csv("a.csv", ["id", "text"], [(name, "w0x") for name in ("+31 6", "+ab/Q==", "=2+2", "@MAX(B2)")])
    assert "2 cell(s)" in qiqc("predict", model, "a.csv", "--out", "out.csv").err
    assert [row["id"] for row in read_csv("out.csv")] == ["+31 6", "+ab/Q==", "'=2+2", "'@MAX(B2)"]


def test_integer_ids_join_again(model, qiqc):
    table = pd.DataFrame({"id": [7, 2**60], "text": ["w1x", "w0x"]})
    table.to_parquet("a.parquet")
    qiqc("predict", model, "a.parquet", "--out", "out.parquet")
    assert table.merge(pd.read_parquet("out.parquet"), on="id").prediction.tolist() == ["bad", "ok"]


def test_standard_input_to_parquet(model, qiqc, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"w0x\nw1x")))
    qiqc("predict", model, "--out", "out.parquet", "--keep-columns")
    assert pd.read_parquet("out.parquet")[["text", "prediction"]].values.tolist() == [["w0x", "ok"], ["w1x", "bad"]]


def test_confidence_and_top_follow_the_probabilities(colours, qiqc):
    text = "--text", "w2x w2x w1x"
    (full,) = json_lines(qiqc("predict", colours, *text, "--json").out)
    (top,) = json_lines(qiqc("predict", colours, *text, "--json", "--top", 2).out)
    first, second, _ = sorted(["red", "green", "blue"], key=lambda label: -full[f"probability_{label}"])
    assert top == {
        "prediction": first,
        "confidence": full[f"probability_{first}"],
        "top_1": first,
        "top_1_probability": full["confidence"],
        "top_2": second,
        "top_2_probability": full[f"probability_{second}"],
    }
    assert "--top 0" in qiqc("predict", colours, *text, "--top", 0, status=2).err


@pytest.mark.parametrize("out", ["o.csv", "o.jsonl", "o.parquet", "o.xlsx"])
def test_an_unsure_row_has_no_prediction(out, colours, qiqc):
    model = load(colours)
    model.rule = model.rule.replace(min_confidence=0.6)
    save(model, Path("unsure"))
    assert qiqc("predict", "unsure", "--text", "", "--text", "on w1x", "--out", out, "--json").json["abstained"] == 1
    readers = {"csv": pd.read_csv, "parquet": pd.read_parquet, "xlsx": pd.read_excel}
    written = readers.get(out[2:], lambda path: pd.read_json(path, lines=True))(out)
    assert written.prediction.fillna("none").tolist() == ["none", "green"]
    assert written.confidence[0] < 0.6 < written.confidence[1]


def test_kept_cells_are_unchanged_and_make_way_for_the_answers(model, qiqc):
    header = ["line", "text", "prediction", "input_prediction", "zip", "zip", "note"]
    write_csv("a.csv", header, [["1.50", "on w1x", "old", "older", "007", "", "-1+1"]])
    assert "input_input_prediction" in qiqc("predict", model, "a.csv", "--keep-columns", "--out", "o.csv").err
    (row,) = read_csv("o.csv")
    assert list(row.items())[:8] == [
        ("line", "1.50"),
        ("text", "on w1x"),
        ("input_input_prediction", "old"),
        ("input_prediction", "older"),
        ("zip", "007"),
        ("zip (column 6)", ""),
        ("note", "'-1+1"),
        ("prediction", "bad"),
    ]


def test_kept_columns_stay_beside_their_rows_across_blocks(model, qiqc, monkeypatch):
    monkeypatch.setattr("qiqc.data.tables.table.LARGE_BLOCK_ROWS", 700)
    classes = np.random.default_rng(0).integers(2, size=5000)
    pq.write_table(pa.table({"text": [f"w{k}x" for k in classes], "k": classes}), "a.parquet", row_group_size=450)
    qiqc("predict", model, "a.parquet", "--keep-columns", "--out", "o.parquet")
    written = pd.read_parquet("o.parquet")
    assert written.k.tolist() == classes.tolist() == (written.prediction == "bad").tolist()


def test_parquet_types_reach_every_format(model, qiqc):
    noon = datetime.datetime(2024, 5, 1, 12)
    table = pa.table(
        {
            "text": ["w0x", "w1x"],
            "count": pa.array([3, None], pa.int16()),
            "share": [0.5, float("nan")],
            "seen": [True, None],
            "when": [noon, None],
            "zoned": [noon.replace(tzinfo=datetime.UTC), None],
            "price": [decimal.Decimal("1.50"), None],
            "tags": [["a,b", None], []],
            "place": [{"x": 1}, None],
            "blob": [b"\xff", None],
            "sort": pa.array(["=a", "b"]).dictionary_encode(),
            "wait": [datetime.timedelta(seconds=61), None],
        }
    )
    pq.write_table(table, "a.parquet")
    for out in "o.parquet", "o.jsonl", "o.csv", "o.xlsx":
        qiqc("predict", model, "a.parquet", "--keep-columns", "--out", out)

    stored = pq.read_table("a.parquet")
    kept = pq.read_table("o.parquet").select(table.column_names)
    assert kept.schema == stored.schema
    assert kept.drop_columns("share").to_pylist() == stored.drop_columns("share").to_pylist()
    first, second = json_lines(Path("o.jsonl").read_text())
    zoned = "2024-05-01T12:00:00+00:00"
    in_json = [3, 0.5, True, noon.isoformat(), zoned, "1.50", ["a,b", None], {"x": 1}, "/w==", "=a", "0:01:01"]
    assert list(first.values())[1:12] == in_json
    assert (second["count"], second["share"]) == (None, None)
    row = read_csv("o.csv")[0]
    assert (row["count"], json.loads(row["tags"]), row["sort"]) == ("3", ["a,b", None], "'=a")
    sheet = openpyxl.load_workbook("o.xlsx").active
    assert [cell.value for cell in sheet[2]][1:7] == [3, 0.5, True, noon, zoned, 1.5]


def test_json_values_come_back_as_they_were(model, qiqc):
    records = [
        {"text": "w0x", "n": 1, "x": 2, "ok": True, "tags": ["a"], "mixed": "7", "spans": [{"at": 1}], "big": 2**70},
        {"text": "w1x", "n": None, "x": 0.5, "ok": False, "tags": [], "mixed": 7, "spans": [{}], "big": 1},
    ]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, records)))
    rows = json_lines(qiqc("predict", model, "a.jsonl", "--keep-columns", "--json").out)
    assert [{name: row[name] for name in records[0]} for row in rows] == records
    qiqc("predict", model, "a.jsonl", "--keep-columns", "--out", "o.parquet")
    assert pq.read_schema("o.parquet").types[1:4] == [pa.int64(), pa.float64(), pa.bool_()]


def test_a_workbook_keeps_its_numbers_and_dates(model, qiqc):
    rows = [
        ("text", "code", "price", "day"),
        ("a note on w0x", "007", 1.5, datetime.datetime(2024, 5, 1)),
        (None, None, None, None),
        ("a note on w1x", "008", 2, None),
    ]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("a.xlsx")
    qiqc("predict", model, "a.xlsx", "--keep-columns", "--out", "o.xlsx")
    assert [row[:4] for row in openpyxl.load_workbook("o.xlsx").active.values] == rows
