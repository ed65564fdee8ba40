"""Formats other than CSV, and the exports of labelling tools."""

import gzip
import json
import zipfile

import openpyxl
import pandas as pd
import pytest
from table_files import LABELS, TEXTS, as_csv, for_scoring, for_training, saved

from qiqc.core.errors import QiqcError
from qiqc.data.tables.read import files_of

FRAME = pd.DataFrame({"id": range(len(TEXTS)), "text": TEXTS, "label": LABELS})


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("train.csv", FRAME.to_csv(index=False))
        archive.writestr("__MACOSX/._train.csv", "")


def with_two_sheets(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["see the next sheet"]}).to_excel(book, sheet_name="About")
        FRAME.to_excel(book, sheet_name="Data", startrow=2, index=False)
        book.sheets["Data"]["A1"] = "Our survey"


WRITERS = {
    "t.parquet": FRAME.to_parquet,
    "t.parquet.gzip": lambda path: FRAME.to_parquet(path, compression="gzip"),
    "t.parquet.gz": lambda path: path.write_bytes(gzip.compress(FRAME.to_parquet())),
    "categories.parquet": FRAME.astype({"label": "category"}).to_parquet,
    "t.zip": zipped,
    "t.xlsx": with_two_sheets,
    "headless.xlsx": lambda path: FRAME.to_excel(path, header=False, index=False),
    "array.json": lambda path: FRAME.to_json(path, orient="records", indent=1),
    "one-line.json": lambda path: FRAME.to_json(path, orient="records"),
    "columns.json": FRAME.to_json,
    "index.json": lambda path: FRAME.to_json(path, orient="index"),
    "split.json": lambda path: FRAME.to_json(path, orient="split"),
    "table.json": lambda path: FRAME.to_json(path, orient="table"),
    "lists.json": lambda path: path.write_text(json.dumps(FRAME.to_dict("list"))),
    "rows.json": lambda path: FRAME.to_json(path, orient="values"),
    "lines.txt": lambda path: FRAME.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_what_pandas_writes_is_read_back(name, tmp_path):
    WRITERS[name](tmp_path / name)
    read = for_training(tmp_path / name)
    assert (read.texts, read.labels) == (TEXTS, LABELS)


def test_a_large_json_array_is_read_in_pieces(tmp_path):
    texts = [f'é "{number}" \\ ' * (number % 40) for number in range(3000)]
    for indent in None, 1:
        content = json.dumps([{"text": text, "label": 1.10, "seen": True} for text in texts], indent=indent)
        assert for_training(saved(tmp_path, content, "t.json")).texts == texts


def test_integer_ids_keep_their_type_unless_some_id_is_not_one(tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet")
    assert for_scoring(tmp_path / "t.parquet").ids == list(range(len(TEXTS)))
    for ids, expected in ([7, None], [7, None]), ([7, "007"], ["7", "007"]), ([7, 2**70], ["7", str(2**70)]):
        path = saved(tmp_path, json_lines({"id": value, "text": "a"} for value in ids), "t.jsonl")
        assert for_scoring(path).ids == expected


def test_json_lines_whose_keys_vary(tmp_path):
    records = [{"text": "no label"}] * 3000 + [{"label": "ok", "meta": {"page": 1}, "text": "cut \ud83d"}]
    read = for_training(saved(tmp_path, json_lines(records), "t.jsonl"))
    assert read.labels == [""] * 3000 + ["ok"]
    assert read.texts[-1] == "cut \ufffd"


def label_studio_task(*annotations):
    return {"id": 1, "data": {"text": "a b"}, "annotations": list(annotations), "meta": {}}


def choice(*labels, **more):
    return {"result": [{"from_name": "topic", "type": "choices", "value": {"choices": labels}}], **more}


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("doccano.jsonl", json_lines({"text": "a", "label": v, "Comments": []} for v in (["x"], [])), [["x"], []]),
        ("spacy.jsonl", json_lines({"text": "a", "cats": v} for v in ({"A": 1.0, "B": 0.0}, {})), [["A"], ""]),
        ("choices.jsonl", json_lines([{"text": "a", "accept": [1, 2], "answer": "accept"}] * 2), [["1", "2"]] * 2),
        (
            "studio.json",
            json.dumps([label_studio_task(choice("x", "y"), choice("z", was_cancelled=True)), label_studio_task()]),
            [["x", "y"], ""],
        ),
        (
            "min.json",
            json.dumps([{"text": "a", "topic": v} for v in ("x", {"choices": ["x", "y"]})]),
            ["x", ["x", "y"]],
        ),
        ("studio.csv", as_csv([["text", "topic"], ["a", "x"], ["b", '{"choices":["x","y"]}']]), ["x", ["x", "y"]]),
        ("pandas.csv", as_csv([["text", "labels"], ["a", "['x', 'y']"], ["b", "[3 14]"]]), [["x", "y"], ["3", "14"]]),
        ("brackets.csv", "text,label\na,[BUG]\n", ["[BUG]"]),
        ("fast.txt", "__label__x a, b\n\n__label__x __label__y c\nd __label__y\n", ["x", ["x", "y"], "y"]),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value and len(value) < 20 else "",
)
def test_structured_labels_become_json_lists(name, content, labels, tmp_path):
    expected = [label if isinstance(label, str) else json.dumps(label) for label in labels]
    assert for_training(saved(tmp_path, content, name)).labels == expected


def test_lists_of_labels_in_parquet(tmp_path):
    pd.DataFrame({"text": ["a", "b", "c"], "labels": [[1, 2], [], None]}).to_parquet(tmp_path / "t.parquet")
    assert for_training(tmp_path / "t.parquet").labels == ['["1", "2"]', "[]", ""]


def test_only_accepted_rows_of_prodigy_are_learnt_and_all_are_scored(tmp_path):
    answers = ["accept", "reject", "ignore", "accept"]
    records = [{"text": text, "label": "FOOD", "answer": answer} for text, answer in zip(TEXTS, answers, strict=False)]
    path = saved(tmp_path, json_lines(records), "t.jsonl")
    read = for_training(path)
    assert read.texts == [TEXTS[0], TEXTS[3]]
    assert "left out 2 row(s)" in read.notices
    assert for_training(path, label_column="answer").labels == ["accept", "reject", "accept"]
    assert for_scoring(path).texts == TEXTS[:4]


def test_a_folder_for_each_class(tmp_path):
    files = {"bad/1.txt": "trop sucré\n".encode("cp1252"), "ok/2": "two\nlines", "ok/.DS_Store": "", "README": "hi"}
    for name, content in files.items():
        saved(tmp_path, content, name)
    read = for_training(tmp_path)
    assert (read.ids, read.texts, read.labels) == (["bad/1.txt", "ok/2"], ["trop sucré", "two\nlines"], ["bad", "ok"])
    assert "README" in read.notices and "cp1252" in read.notices
    assert tmp_path / "ok/2" in files_of(tmp_path)
    saved(tmp_path, "text\n", "ok/t.csv")
    with pytest.raises(QiqcError, match="not one plain text"):
        for_training(tmp_path)


def test_a_sheet_keeps_its_empty_cells_and_its_escapes_are_undone(tmp_path):
    book = openpyxl.Workbook()
    for value in "text", "ha _xD83D__xDE02_", None, "_x005F_x0041_ a_x000D_b":
        book.active.append([value])
    book.save(tmp_path / "t.xlsx")
    assert for_scoring(tmp_path / "t.xlsx").texts == ["ha 😂", "", "_x0041_ a\rb"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", '{"text": "a", "label": 0}\n[1]\n', "line 2: not a JSON object"),
        ("t.jsonl", '{"text": "a", "label": 0}\n{"text": "b\n{"text": "c"}\n', "line 2: not valid JSON"),
        ("t.json", '[{"text": "a", "label": 0},\n', "ends before its array"),
        ("t.json", '{"train": [{"text": "a"}], "test": [{"text": "b"}]}', "each hold a table"),
        ("t.jsonl", '{"text": "a", "label": [[0, 1, "PER"]]}\n', "line 1: .* not of spans"),
        ("t.jsonl", '{"text": [{"word": "a"}], "label": 0}\n' * 2, "holds records"),
        ("t.parquet", "text,label\n", "cannot be read as Parquet"),
        ("t.xlsx", "text,label\n", "cannot be read as an Excel workbook"),
    ],
)
def test_a_malformed_file_names_the_cause(name, content, message, tmp_path):
    with pytest.raises(QiqcError, match=message) as caught:
        for_training(saved(tmp_path, content, name))
    assert name in str(caught.value)
