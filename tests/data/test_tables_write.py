"""Written tables, read back by other libraries."""

import csv
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table_files import for_scoring, saved

from qiqc.core.errors import QiqcError
from qiqc.data.tables.write import write_delimited, write_table

HARMLESS_IDS = ["+44 20", "+Zk9/aQ==", "-1", "@name", "+44 (0)20", "-2+3"]
FORMULAS = ["=1+1", "@SUM(A1)", " =A1", "-1+LOG10(2)", "+cmd|' /C calc'!A0"]


def test_ids_are_guarded_narrowly_texts_fully_and_a_submission_never(tmp_path):
    cells = HARMLESS_IDS + FORMULAS
    guarded = write_table(tmp_path / "o.csv", [{"id": cells, "text": cells, "qid": cells}], ["qid"], ["text"])
    written = pd.read_csv(tmp_path / "o.csv", dtype=str)
    assert list(written["qid"]) == cells
    assert list(written["id"]) == HARMLESS_IDS + ["'" + cell for cell in FORMULAS]
    assert [cell for cell in written["text"] if not cell.startswith("'")] == ["-1", "@name"]
    assert guarded == len(FORMULAS) + len(cells) - 2


def test_types_and_lists_survive_an_empty_first_block(tmp_path):
    blocks = [
        {"id": [], "labels": [], "p": np.zeros(0)},
        {"id": pa.array([1]), "labels": [[]], "p": np.array([0.5])},
        {"id": pa.chunked_array([[2]]), "labels": [["a", "b"]], "p": np.array([0.25])},
    ]
    for name in "o.parquet", "o.jsonl", "o.csv", "o.xlsx":
        write_table(tmp_path / name, blocks)
    expected = [{"id": 1, "labels": [], "p": 0.5}, {"id": 2, "labels": ["a", "b"], "p": 0.25}]
    assert pa.Table.from_pandas(pd.read_parquet(tmp_path / "o.parquet")).to_pylist() == expected
    assert list(map(json.loads, (tmp_path / "o.jsonl").read_text().splitlines())) == expected
    for frame in pd.read_csv(tmp_path / "o.csv"), pd.read_excel(tmp_path / "o.xlsx"):
        assert frame.iloc[1].tolist() == [2, "a,b", 0.25]
    write_table(tmp_path / "o.parquet", blocks[:1])
    assert list(pd.read_parquet(tmp_path / "o.parquet")) == ["id", "labels", "p"]


def test_a_workbook_holds_each_text_whole_or_is_not_written(tmp_path):
    texts = ["=1+1", "_x0041_", "_x0041\x01", "a\uffff\x01\rb", " 😂 ", "x" * 32_767]
    write_table(tmp_path / "o.xlsx", [{"text": texts, "id": [2**60 + 1] * len(texts)}])
    read = for_scoring(tmp_path / "o.xlsx")
    assert (read.texts, read.ids[0]) == (texts, str(2**60 + 1))
    sheet = openpyxl.load_workbook(tmp_path / "o.xlsx").active
    assert (sheet["A2"].value, sheet["A2"].data_type) == ("=1+1", "s")
    with pytest.raises(QiqcError, match="Row 2 has a text of 32,768 characters"):
        write_table(tmp_path / "long.xlsx", [{"text": ["x" * 32_768]}])
    assert not (tmp_path / "long.xlsx").exists()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def blocks():
        yield {"a": ["new"]}
        raise QiqcError("bad row")

    with pytest.raises(QiqcError):
        write_table(saved(tmp_path, "old"), blocks())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.text('ab ,\t"\r\né', max_size=4), st.floats(0, 1)), max_size=5),
    st.sampled_from(",\t"),
)
def test_delimited_output_reads_back_with_the_csv_module(rows, separator):
    parts = rows[:2], rows[2:]
    blocks = [{"a, b": [text for text, _ in part], "p": np.array([p for _, p in part])} for part in parts]
    file = io.StringIO(newline="")
    write_delimited(file, blocks, separator)
    header, *found = csv.reader(io.StringIO(file.getvalue(), newline=""), delimiter=separator)
    assert header == ["a, b", "p"]
    assert [(text, float(p)) for text, p in found] == rows
