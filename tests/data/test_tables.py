"""The layout of text files: separators, headers, quotes, encodings and limits."""

import bz2
import csv
import gzip
import io
import json
import lzma

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table_files import LABELS, TEXTS, as_csv, for_scoring, for_training, saved

from qiqc.core.errors import QiqcError
from qiqc.core.settings import DataSettings
from qiqc.data.tables.columns import Columns
from qiqc.data.tables.read import open_table
from qiqc.data.tables.rows import line_blocks, read_rows, row_blocks
from qiqc.data.tables.table import LARGE_BLOCK_BYTES

HEADER = ["qid", "question_text", "target"]
ROWS = [
    ["007", "NA", "0"],
    ["00012e34", "null", "1"],
    ["c", "42", "0"],
    ["d", "", "0"],
    ["e", 'Is 6" long, or;\tnot?\nSecond line', "1"],
    ["f", "Où est le café de José?", "0"],
]
PAIRS = list(zip(TEXTS, LABELS, strict=True))
CLEAN = as_csv([HEADER, *ROWS])
FORMS = {
    "clean.csv": CLEAN,
    "no-final-newline.csv": CLEAN.rstrip("\n"),
    "semicolons.csv": as_csv([HEADER, *ROWS], delimiter=";"),
    "tabs.tsv": as_csv([HEADER, *ROWS], delimiter="\t"),
    "all-quoted.csv": as_csv([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "crlf.csv": as_csv([HEADER, *ROWS], lineterminator="\r\n"),
    "cr.csv": as_csv([HEADER, *ROWS], lineterminator="\r", quoting=csv.QUOTE_ALL),
    "cr-crlf.csv": as_csv([HEADER, *ROWS], lineterminator="\r\r\n"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "utf16-no-mark.csv": CLEAN.encode("utf-16-le"),
    "utf32.csv": CLEAN.encode("utf-32"),
    "windows.csv": CLEAN.encode("cp1252"),
    "empty-rows.csv": as_csv([[], HEADER, ROWS[0], [], ["", "", ""], *ROWS[1:], []]),
    "title.csv": "Questions, as exported on Monday\n\n" + CLEAN,
    "padded-title.csv": "Comment,,\nExported,2024,\n,,\n" + CLEAN,
    "comments.csv": "# made by a script, on Monday, at noon\n# licence: none\n" + CLEAN,
    "sep-line.csv": "sep=;\n" + as_csv([HEADER, *ROWS], delimiter=";"),
    "names.csv": as_csv([[" QID", "Question_Text ", "TARGET"], *ROWS]),
    "empty-columns.csv": as_csv([[*row, "", ""] for row in [HEADER, *ROWS]]),
    "trailing-separators.csv": as_csv([HEADER, *([*row, ""] for row in ROWS)]),
    "pandas-index.csv": as_csv([["", *HEADER], *([number, *row] for number, row in enumerate(ROWS))]),
    "long-header.csv": as_csv([["x" * 30_000, *HEADER], *(["", *row] for row in ROWS)]),
    "padded-end.csv": CLEAN + "\0\0\x1a",
    "joined.csv": as_csv([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "t.csv.gz": gzip.compress(CLEAN.encode()),
    "t.csv.bz2": bz2.compress(CLEAN.encode()),
    "t.csv.xz": lzma.compress(CLEAN.encode()),
    "gzip-unannounced.csv": gzip.compress(CLEAN.encode()),
    "unpacked-by-a-browser.csv.gz": CLEAN,
    "t.jsonl": "\n".join(json.dumps({"qid": a, "question_text": b, "target": int(c)}) for a, b, c in ROWS),
}


def cells(path):
    read = for_training(path)
    return [list(row) for row in zip(read.ids, read.texts, read.labels, strict=True)]


@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(name, tmp_path):
    assert cells(saved(tmp_path, FORMS[name], name)) == ROWS


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("top", [[], [["Metin", "Durum"]], [["Our survey"], ["Metin", "Durum"]], [["0", "1"]]])
def test_a_table_without_familiar_names_is_read_and_says_how(separator, top, tmp_path):
    read = for_training(saved(tmp_path, as_csv(top + PAIRS, delimiter=separator)))
    assert (read.texts, read.labels) == (TEXTS, LABELS)
    assert ("read as the header" if top else "line 1 was read as data") in read.notices
    assert ("Our survey" in read.notices) == (len(top) == 2)


@pytest.mark.parametrize("first", [["question", "is the shop open now"], ["spam", "Win"], ["1", "Text"]])
def test_a_first_row_with_a_familiar_word_is_not_lost(first, tmp_path):
    rows = [first, *([first[0] if number % 2 else "0", text] for number, text in enumerate(TEXTS))]
    try:
        assert len(for_training(saved(tmp_path, as_csv(rows))).texts) == len(rows)
    except QiqcError as error:
        assert "--no-header" in str(error)


def test_a_familiar_word_in_the_data_is_not_a_header(tmp_path):
    kinds = ["complaint", "praise", "question", "praise", "complaint"]
    rows = [["ticket", "feedback", "kind"], *zip(range(1, 6), TEXTS, kinds, strict=False)]
    assert for_scoring(saved(tmp_path, as_csv(rows))).texts == TEXTS[:5]


def test_an_unclear_first_line_is_settled_by_an_option(tmp_path):
    path = saved(tmp_path, as_csv([["What did you think of it?", "Verdict"], *PAIRS]))
    with pytest.raises(QiqcError, match=r"line 1: 'What did you think of it\?', 'Verdict' .* --header or --no-header"):
        for_training(path)
    assert for_training(path, header=True).texts == TEXTS
    assert for_training(path, header=False).labels == ["Verdict", *LABELS]


@pytest.mark.parametrize(("typed", "separator"), [("@", "@"), ("tab", "\t"), ("\\t", "\t"), (" ::: ", " ::: ")])
def test_a_named_separator(typed, separator, tmp_path):
    texts = [f'"{text} , really .' for text in TEXTS]
    content = "".join(f"{text}{separator}{label}\n" for text, label in zip(texts, LABELS, strict=True))
    read = for_training(saved(tmp_path, content, "t.txt"), separator=typed)
    assert (read.texts, read.labels) == (texts, LABELS)


def test_an_unusual_separator_is_suggested(tmp_path):
    with pytest.raises(QiqcError, match="--separator '@'"):
        for_training(saved(tmp_path, "".join(f"{text} , really .@{label}\n" for text, label in PAIRS), "t.txt"))
    path = saved(tmp_path, "".join(f"{label}:x {text}\n" for text, label in PAIRS), "t.label")
    with pytest.raises(QiqcError, match="--separator space"):
        for_training(path)
    assert for_training(path, separator="space").texts == TEXTS


def test_the_separator_never_comes_from_free_text(tmp_path):
    texts = ["Why 'S my cats' bowl empty; a|b", "Who took the dogs' toy; a|b"]
    assert for_training(saved(tmp_path, f"label,text\nok,{texts[0]}\nbad,{texts[1]}\n")).texts == texts
    assert for_training(saved(tmp_path, "Metin;Durum\na, b c;1\nd, e f;1\ng, h i;0\nj, k l;0\n")).labels == list("1100")


@pytest.mark.parametrize("texts", [['"Hi" he said', "b"], ['"Open', "middle", 'shut"'], ['"Open', "never shut"]])
def test_every_line_of_an_unquoted_tsv_is_a_row(texts, tmp_path):
    content = "text\tlabel\n" + "".join(f"{text}\t0\n" for text in texts)
    assert for_training(saved(tmp_path, content)).texts == texts


def test_a_tsv_with_backslashes_before_its_inner_quotes(tmp_path):
    path = saved(tmp_path, 'id\tsentiment\treview\n"5_8"\t1\t"a \\"fine\\" film"\n"6_1"\t0\t"dull"\n')
    assert cells(path) == [["5_8", 'a "fine" film', "1"], ["6_1", "dull", "0"]]


def test_valid_csv_is_never_refused(tmp_path):
    read = for_scoring(saved(tmp_path, 'id,text\n100001,a b\n100002,"It is late.\nThanks, Sales"\n100003,c d\n'))
    assert read.texts == ["a b", "It is late.\nThanks, Sales", "c d"]
    read = for_training(saved(tmp_path, "v1,v2,,,\nham,see you,,,\nspam,win it,,,\nham,well, maybe,,\nspam,go on,,,\n"))
    assert read.labels == ["ham", "spam"] * 2
    assert "1 row(s) have cells in unnamed columns, the first on line 4" in read.notices


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("t.csv", 'text\nHello, why\n\n""\ntext\nBye\n\n', ["Hello, why", "", "", "text", "Bye"]),
        ("t.csv", "text\nHello, why\nWell, so\n", ["Hello, why", "Well, so"]),
        ("t.csv", "id,text\n1,a\n,\n\n3,b\n", ["a", "", "b"]),
        (
            "t.csv",
            "the tea is cold, sadly\nthe room is warm, alas\n",
            ["the tea is cold, sadly", "the room is warm, alas"],
        ),
        ("t.jsonl", '{"text": "a"}\n{"text": ""}\n\n{}\n{"text": null}\n', ["a", "", "", ""]),
        ("t.csv", "text\n", []),
    ],
)
def test_scoring_gives_one_row_for_each_row(name, content, texts, tmp_path):
    assert for_scoring(saved(tmp_path, content, name)).texts == texts


@pytest.mark.parametrize(
    "texts",
    [
        ["the tea is rude", "the room is calm", "Question", "", "the lamp is neat", ""],
        ["Hello, why", "Well, so it is", '"Quite", he said'],
        ["Thanks", "it cost 1,000 pounds; too much", "a|b"],
        ["it cost 1,000 pounds | or so", "it took 2,000 days"],
        ["it cost 1,000 pounds", "far too much", "not again"],
        ["", "<html> is a tag", "[1] a note"],
    ],
)
def test_a_list_of_texts_reads_as_standard_input_does(texts, tmp_path):
    content = "".join(text + "\n" for text in texts)
    assert for_scoring(saved(tmp_path, content, "t.txt")).texts == texts
    blocks = line_blocks(io.BytesIO(content.encode()), None)
    assert [text for rows in blocks for text in rows.table["text"].to_pylist()] == texts


def test_standard_input_that_is_empty_or_holds_a_stray_return():
    assert [len(rows) for rows in line_blocks(io.BytesIO(b""), None)] == [0]
    assert sum(map(len, line_blocks(io.BytesIO(b"a\rb\r\nc"), None))) == 2
    with pytest.raises(QiqcError, match="Standard input, line 2"):
        list(line_blocks(io.BytesIO(b"a\nb\xff\n"), None))


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("cp1252", ["La crème brûlée est très bonne", "Ça ne marche pas à Noël"]),
        ("cp1252", ["¿Dónde está el baño?", "Não gostei das informações"]),
        ("cp1252", ["it’s “fine” – really", "win å£1000 now ‰Û_"]),
        ("cp1252", ["Die Größe passt überhaupt nicht", "Schöne Grüße"]),
        ("cp1254", ["Şarj aleti çalışmıyor, iade ettim", "Ayakkabı çok şık, beğendim", "Kargo hızlı ulaştı"]),
        ("cp1251", ["Очень хороший товар", "Доставка была медленной", "Спасибо продавцу"]),
        ("gb18030", ["今天天气很好，我们去公园散步吧", "这个产品的质量不是很好"]),
    ],
)
def test_an_older_encoding_gives_the_right_letters_and_is_printed(encoding, texts, tmp_path):
    path = saved(tmp_path, as_csv([["text", "label"], *([text, "ok"] for text in texts)]).encode(encoding))
    read = for_training(path)
    assert read.texts == texts
    assert encoding in read.notices
    assert for_training(path, encoding=encoding).notices == ""


def test_a_late_accent_decides_the_encoding(tmp_path):
    content = "text,label\n" + "plain words all the way,0\n" * 60_000 + "un café très chaud,1\n"
    for encoding in "cp1252", "utf-8":
        assert for_training(saved(tmp_path, content.encode(encoding))).texts[-1] == "un café très chaud"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", 'id,text,label\na,"Is it 5 inches,0\nb,Why not?,1\nc,Is 6" long,0\n', "line 2: a quote opens"),
        ("t.csv", 'id,text,label\na,"two\nlines",0\nb,Hello, why,0\n', "line 4: 4 cells under a header of 3"),
        ("t.csv", "id,text,label\na,Hello, why,0\nb,Well, so,1\n", "line 2: 4 cells"),
        ("t.csv", "id,text,label\na,Hello\n", "line 2: 2 cells"),
        ("t.tsv", 'text\tlabel\n"two\nlines"\t0\nc\t1\t2\n', "line 4: 3 cells"),
        ("t.csv", as_csv([*PAIRS[:4], ["text", "label"], *PAIRS[4:]]), "line 5: .* above it \\(lines 1 to 4"),
        ("t.csv", as_csv([PAIRS[0], ["text", "label"], *PAIRS[1:]]), "line 2: .* above it \\(line 1"),
        ("t.csv", "text,label\n", "has no rows"),
        ("t.csv", "", "is empty"),
        ("t.csv", "text,label\n" + "x" * 1_000_001 + ",0\n", "line 2: a cell is over"),
        ("t.csv", "text,label\ncafé,0\n".encode() + b"stray \xe9,1\n" + "très,0\n".encode(), "line 3: the byte 0xE9"),
        ("t.csv", ("text,label\n" + "café,0\n" * 30_000).encode() + b"\xe9,1\n", "line 30002: the byte"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-20], "cannot be decompressed"),
        ("t.csv.gz", "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("t.csv", "<!DOCTYPE html>\n<html>", "a web page"),
        ("t.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", "an .xls workbook"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_malformed_table_names_its_file_and_the_cause(name, content, message, tmp_path):
    with pytest.raises(QiqcError, match=message) as caught:
        for_training(saved(tmp_path, content, name))
    assert name in str(caught.value)


@pytest.mark.parametrize(("name", "start"), [("t.csv.gz", b"text,label\n"), ("t.jsonl.gz", b'{"text": "')])
def test_an_endless_line_is_refused_at_once(name, start, tmp_path):
    # The archive is damaged after 300 MB, so a reader that went on that far would report the damage.
    path = saved(tmp_path, gzip.compress(start) + gzip.compress(b"a" * 10**7) * 30 + b"damage", name)
    with pytest.raises(QiqcError, match=r"is over [\d,]+ characters"):
        for_training(path)


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.txt"])
def test_blocks_of_long_texts_are_bounded_by_bytes(name, tmp_path):
    text = "word " * 10_000
    line = json.dumps({"text": text}) if name == "t.jsonl" else text
    table = open_table(saved(tmp_path, "text\n" * (name == "t.csv") + f"{line}\n" * 500, name), DataSettings())
    blocks = [rows.table for rows in row_blocks(table, Columns(text=tuple(table.names)))]
    assert sum(map(len, blocks)) == 500
    assert max(block.nbytes for block in blocks) < 1.2 * LARGE_BLOCK_BYTES


def test_line_numbers_hold_across_blocks(tmp_path):
    rows = [[f"text {number}" + "\r\nmore" * (number % 3), "ok"] for number in range(20_000)]
    table = open_table(saved(tmp_path, as_csv([["text", "label"], *rows], lineterminator="\r\n")), DataSettings())
    read = read_rows(table, Columns(text=("text",), label=("label",))).table
    assert read["text"].to_pylist() == [text for text, _ in rows]
    assert read["line"].to_pylist() == [2 + 6 * (number // 3) + [0, 1, 3][number % 3] for number in range(20_000)]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab ,;|\"\n'é", max_size=12), min_size=1, max_size=8), st.sampled_from(",;\t|"))
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, texts, separator):
    rows = [[f"row{number}", text, "yes"] for number, text in enumerate(texts)]
    assert cells(saved(tmp_path_factory.getbasetemp(), as_csv([HEADER, *rows], delimiter=separator))) == rows


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from([b"", b"text,label\n", b'{"text": "a", "label": ']),
    st.binary(max_size=60) | st.text('a1 ,;\t"\r\n#[]{}:', max_size=40).map(str.encode),
    st.sampled_from(["t.csv", "t.txt", "t.json", "t.csv.gz"]),
)
def test_noise_gives_rows_or_our_own_error(tmp_path_factory, start, noise, name):
    try:
        read = for_training(saved(tmp_path_factory.getbasetemp(), start + noise, name))
        assert len(read.texts) == len(read.labels)
    except QiqcError as error:
        assert name in str(error)


@pytest.mark.parametrize("first", ["Question", "Review", "one\ttwo three"])
def test_a_list_of_texts_keeps_its_first_line(first, tmp_path):
    texts = [first, TEXTS[0]]
    assert for_scoring(saved(tmp_path, "\n".join(texts), "t.txt")).texts == texts


def test_a_list_under_the_name_of_the_text_column_has_a_header_and_says_so(tmp_path):
    read = for_scoring(saved(tmp_path, "\n".join(["text", *TEXTS]), "t.txt"))
    assert read.texts == TEXTS
    assert "--no-header" in read.notices


def test_backslashes_before_quotes_are_escapes_only_if_the_file_is_not_valid_csv(tmp_path):
    texts = ['say "hi", then go', "look in C:\\", 'a \\"quoted\\" word', *TEXTS[3:]]
    rows = [("text", "label"), *zip(texts, LABELS, strict=True)]
    escaped = as_csv(rows, doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL)
    for content in escaped, as_csv(rows), as_csv(rows, quoting=csv.QUOTE_ALL):
        read = for_training(saved(tmp_path, content))
        assert read.texts == texts
        assert ("not standard CSV" in read.notices) == (content == escaped)


def test_a_title_set_apart_from_a_table_without_a_header_is_passed_over(tmp_path):
    read = for_training(saved(tmp_path, "Our survey,\n,\n" + as_csv(PAIRS)))
    assert (read.texts, read.labels) == (TEXTS, LABELS)
    assert "'Our survey'" in read.notices
