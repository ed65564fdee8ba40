import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import read_csv
from hypothesis import given
from hypothesis import strategies as st

from qiqc.core.errors import QiqcError
from qiqc.data.tables.columns import Wanted
from qiqc.data.tables.read import read_table
from qiqc.data.tables.write import write_delimited, write_table
from qiqc.tasks.labels import find_classes

LABELLED = Wanted(("text", "label"), ("id",))
HEADER = ["qid", "question_text", "target"]
ROWS = [
    ["007", "NA", "0"],
    ["00012e34", "null", "1"],
    ["c", "42", "0"],
    ["d", "", "0"],
    ["e", 'Is 6" long, or;\tnot?\nSecond line', "1"],
    ["f", "Où est le café de José?", "0"],
]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def cells(path, wanted=LABELLED, roles=("id", "text", "label")):
    table = read_table(path, wanted).table
    return [
        list(row)
        for row in zip(*(table[role].to_pylist() for role in roles if role in table.column_names), strict=True)
    ]


def saved(tmp_path, content, name="t.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


CLEAN = as_csv([HEADER, *ROWS])
FORMS = {
    "clean.csv": CLEAN,
    "no-final-newline.csv": CLEAN.rstrip("\n"),
    "semicolons.csv": as_csv([HEADER, *ROWS], delimiter=";"),
    "tabs.tsv": as_csv([HEADER, *ROWS], delimiter="\t"),
    "all-quoted.csv": as_csv([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "crlf.csv": as_csv([HEADER, *ROWS], lineterminator="\r\n"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "windows.csv": CLEAN.encode("cp1252"),
    "empty-rows.csv": as_csv([[], HEADER, ROWS[0], [], ["", "", ""], *ROWS[1:], []]),
    "title.csv": "Questions, as exported on Monday\n\n" + CLEAN,
    "sep-line.csv": "sep=;\n" + as_csv([HEADER, *ROWS], delimiter=";"),
    "names.csv": as_csv([[" QID", "Question_Text ", "TARGET"], *ROWS]),
    "empty-columns.csv": as_csv([[*row, "", ""] for row in [HEADER, *ROWS]]),
    "joined.csv": as_csv([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "t.csv.gz": gzip.compress(CLEAN.encode()),
    "t.csv.bz2": bz2.compress(CLEAN.encode()),
    "t.csv.xz": lzma.compress(CLEAN.encode()),
    "t.jsonl": "\n".join(json.dumps({"qid": a, "question_text": b, "target": int(c)}) for a, b, c in ROWS),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(name, tmp_path):
    assert cells(saved(tmp_path, FORMS[name], name)) == ROWS


def test_zip_parquet_and_xlsx(tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER).astype({"target": float})
    frame.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["see the next sheet"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="Data", startrow=2, index=False)
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("train.csv", CLEAN)
    assert [cells(tmp_path / name) for name in ("t.parquet", "t.xlsx", "t.zip")] == [ROWS] * 3


def test_a_late_accent_decides_the_encoding(tmp_path):
    content = "text,label\n" + "plain words all the way,0\n" * 60_000 + "un café très chaud,1\n"
    for encoding in "cp1252", "utf-8":
        assert cells(saved(tmp_path, content.encode(encoding)))[-1] == ["un café très chaud", "1"]


def test_the_separator_comes_from_the_header(tmp_path):
    path = saved(tmp_path, "label,text\nok,Why 'S my cats' bowl empty\nbad,Who took the dogs' toy; a|b\n")
    assert cells(path) == [["Why 'S my cats' bowl empty", "ok"], ["Who took the dogs' toy; a|b", "bad"]]


@pytest.mark.parametrize("texts", [['"Hi" he said', "b"], ['"Open', "middle", 'shut"'], ['"Open', "never shut"]])
def test_every_line_of_an_unquoted_tsv_is_a_row(texts, tmp_path):
    assert cells(saved(tmp_path, "text\tlabel\n" + "".join(f"{text}\t0\n" for text in texts))) == [
        [text, "0"] for text in texts
    ]


def test_under_one_column_a_comma_is_text(tmp_path):
    assert cells(saved(tmp_path, 'text\nHello, why\n""\n\nBye\n'), Wanted(("text",))) == [["Hello, why"], [""], ["Bye"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", 'id,text,label\na,"Is it 5 inches,0\nb,Why not?,1\nc,Is 6" long,0\n', "line 2: a quote opens"),
        ("t.csv", 'id,text,label\na,"Is it 5 inches,0\nb,Why not?,1\nc,Or 6",0\n', "line 2: a quote opens"),
        ("t.csv", 'id,text,label\na,"two\nlines",0\nb,Hello, why,0\n', "line 4: 4 cells under a header of 3"),
        ("t.csv", "id,text,label,\na,Hello, why,0\n", "line 2: 4 cells"),
        ("t.csv", "id,text,label\na,Hello\n", "line 2: 2 cells"),
        (
            "t.csv",
            "id,Inhalt,label\na,b,0\n",
            "no text column among 'id', 'Inhalt', 'label'. Name it with --text-column",
        ),
        ("t.csv", "text,label,target\na,0,1\n", "'label' and 'target' could each be"),
        ("t.csv", "text,label\n", "has no rows"),
        ("t.csv", "", "is empty"),
        ("t.csv", "text,label\n" + "x" * 1_000_001 + ",0\n", "line 2: a cell is over"),
        ("t.csv", "text,label\n今天天气很好，我们去公园散步吧,0\n".encode("gb18030"), "--encoding"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-20], "cannot be decompressed"),
        ("t.jsonl", '{"text": "a", "label": 0}\n[1]\n', "line 2: not a JSON object"),
        ("t.jsonl", '{"text": "a", "label": [0, 1]}\n', "not a single value"),
        ("t.parquet", "text,label\n", "cannot be read as Parquet"),
        ("t.xlsx", "text,label\n", "cannot be read as an Excel workbook"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_malformed_table_names_its_file_and_the_cause(name, content, message, tmp_path):
    with pytest.raises(QiqcError, match=message) as caught:
        cells(saved(tmp_path, content, name))
    assert name in str(caught.value)


@given(st.lists(st.text("ab ,;\"\n'é", max_size=12), min_size=1, max_size=8), st.sampled_from(",;\t|"))
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, texts, separator):
    rows = [[f"row{i}", text, "yes"] for i, text in enumerate(texts)]
    assert cells(saved(tmp_path_factory.mktemp("t"), as_csv([HEADER, *rows], delimiter=separator))) == rows


@given(st.binary(max_size=60), st.sampled_from(["t.csv", "t.jsonl", "t.csv.gz"]))
def test_noise_gives_rows_or_our_own_error(tmp_path_factory, noise, name):
    try:
        assert all(len(row) == 2 for row in cells(saved(tmp_path_factory.mktemp("t"), b"text,label\n" + noise, name)))
    except QiqcError as error:
        assert name in str(error)


@pytest.mark.parametrize(
    ("counts", "positive", "names"),
    [
        ({"0": 1, "1": 5}, None, ["0", "1"]),
        ({"1.0": 5, "0.0": 1, "1": 1, "０": 2}, None, ["0", "1"]),
        ({"TRUE": 5, "false": 2, "True": 1}, None, ["false", "TRUE"]),
        ({"yes": 5, "no ": 1}, None, ["no", "yes"]),
        ({"-1": 1, "1": 5}, None, ["-1", "1"]),
        ({"spam": 2, "ok": 5, "Spam": 1}, None, ["ok", "spam"]),
        ({"spam": 2, "ok": 5}, "OK", ["spam", "ok"]),
        ({"10": 1, "2": 1, "-1": 1}, None, ["-1", "2", "10"]),
        ({"0": 1, "1": 1, "-1": 1}, None, ["-1", "0", "1"]),
        ({"0": 1, "1": 1, "NA": 1, "": 1}, None, ["0", "1"]),
        ({"EU": 1, "NA": 1, "ASIA": 1}, None, ["ASIA", "EU", "NA"]),
    ],
)
def test_labels(counts, positive, names):
    assert find_classes(counts, positive).names == names


def test_too_many_classes_and_an_unknown_positive_label():
    with pytest.raises(QiqcError, match="limit is 1,000"):
        find_classes({f"c{i}": 1 for i in range(1001)}, None)
    with pytest.raises(QiqcError, match="classes are: a, b"):
        find_classes({"a": 1, "b": 1}, "c")


def test_written_text_stays_text(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "-2+3", " =A1", "-1", "a\rb", "plain"]
    for name in "o.csv", "o.xlsx":
        write_table(tmp_path / name, [{"text": texts}])
    assert [row["text"] for row in read_csv(tmp_path / "o.csv")] == [
        "'=1+1",
        "'@SUM(A1)",
        "'-2+3",
        "' =A1",
        "-1",
        "a\rb",
        "plain",
    ]
    first = openpyxl.load_workbook(tmp_path / "o.xlsx").active["A2"]
    assert (first.value, first.data_type) == ("=1+1", "s")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def blocks():
        yield {"a": ["new"]}
        raise QiqcError("bad row")

    path = saved(tmp_path, "old")
    with pytest.raises(QiqcError):
        write_table(path, blocks())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@given(
    st.lists(st.tuples(st.text('ab ,\t"\r\né', max_size=4).map("x{}".format), st.floats(0, 1)), max_size=5),
    st.sampled_from(",\t"),
)
def test_delimited_output_reads_back_with_the_csv_module(rows, separator):
    blocks = [
        {"a, b": [text for text, _ in part], "p": np.array([p for _, p in part])} for part in (rows[:2], rows[2:])
    ]
    write_delimited(file := io.StringIO(newline=""), blocks, separator)
    header, *found = csv.reader(io.StringIO(file.getvalue(), newline=""), delimiter=separator)
    assert header == ["a, b", "p"] and [(text, float(p)) for text, p in found] == rows
