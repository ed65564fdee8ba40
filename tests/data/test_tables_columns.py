"""Which columns are chosen, in tables shaped like published ones."""

import json

import pytest
from table_files import LABELS, TEXTS, as_csv, for_scoring, for_training, saved

from qiqc.core.errors import QiqcError
from qiqc.core.settings import DataSettings
from qiqc.data.tables.columns import Columns, choose_columns
from qiqc.data.tables.read import open_table
from qiqc.data.text import FIELD_SEPARATOR

NUMBERS = range(len(TEXTS))
KINDS = {
    "text": TEXTS,
    "other": [f"why was {text}?" for text in reversed(TEXTS)],
    "class": LABELS,
    "flag": [number % 2 for number in NUMBERS],
    "zero": [0] * len(TEXTS),
    "stars": [number % 5 + 1 for number in NUMBERS],
    "score": [number * 7 % 40 / 9 for number in NUMBERS],
    "id": [1000 + number for number in NUMBERS],
    "date": [f"Mon Apr 06 22:19:{number:02} PDT 2009" for number in NUMBERS],
    "url": [f"https://example.org/page/{number}" for number in NUMBERS],
    "user": [f"user_{number}x" for number in NUMBERS],
    "person": [f"{text.split()[1]} {text.split()[3]}" for text in TEXTS],
}


def table_of(folder, header, kinds, name="t.csv"):
    rows = zip(*(KINDS[kind] for kind in kinds.split()), strict=True)
    return saved(folder, as_csv([*([header.split(",")] if header else []), *rows]), name)


@pytest.mark.parametrize(
    ("header", "kinds", "text", "label"),
    [
        ("", "stars text other", "2,3", "1"),
        ("Class Index,Title,Description", "stars text other", "Title,Description", "Class Index"),
        ("id,qid1,question1,question2,is_duplicate", "id id text other flag", "question1,question2", "is_duplicate"),
        ("Quality,#1 ID,#2 ID,#1 String,#2 String", "flag id id text other", "#1 String,#2 String", "Quality"),
        ("genre,s1_parse,s1,s2,label1,gold_label", "class text text other class class", "s1,s2", "gold_label"),
        ("id,keyword,location,text,target", "id person other text flag", "text", "target"),
        ("url_legal,license,excerpt,target,standard_error", "url other text score score", "excerpt", "target"),
        ("posted,by,who,page,text,label", "date other person url text class", "text", "label"),
        ("text,label,explanation", "text class other", "text", "label"),
        ("id,text,author", "id text class", "text", "author"),
        ("review,body,label", "stars text class", "body", "label"),
        ("essay,grade", "text score", "essay", "grade"),
        ("comment_text,toxic,threat,insult", "text flag zero flag", "comment_text", "toxic,threat,insult"),
        ("TITLE,ABSTRACT,Physics,Biology", "text other flag flag", "TITLE,ABSTRACT", "Physics,Biology"),
        ("annotator,id,lead_time,mood,text", "zero id score class text", "text", "mood"),
        ("speaker,line", "class text", "line (column 2)", "speaker"),
    ],
)
def test_the_columns_are_found(header, kinds, text, label, tmp_path):
    columns = for_training(table_of(tmp_path, header, kinds)).columns
    assert (",".join(columns.text), ",".join(columns.label)) == (text, label)


def test_a_table_sorted_by_its_label_beside_a_constant_column(tmp_path):
    rows = [
        [4 * (row >= 3000), row, KINDS["date"][row % 40], "NO_QUERY", f"u{row}", f"{TEXTS[row % 40]} {row}"]
        for row in range(3100)
    ]
    assert for_training(saved(tmp_path, as_csv(rows))).columns == Columns(text=("6",), label=("1",))


def test_several_texts_are_joined_and_every_choice_is_printed(tmp_path):
    read = for_training(table_of(tmp_path, "title,body,label,urgent", "text other flag flag"))
    assert read.texts[0] == TEXTS[0] + FIELD_SEPARATOR + KINDS["other"][0]
    assert "columns 'title', 'body'" in read.notices
    assert "'label' alone. To learn 'urgent' too" in read.notices


@pytest.mark.parametrize(
    ("header", "kinds", "options", "message"),
    [
        ("text,label,target", "text flag flag", {}, "'label' and 'target' could each be the label"),
        ("Inhalt,Urteil,Sterne", "text class stars", {}, "'Urteil' and 'Sterne' could each be .* --label-column"),
        ("", "text class score", {}, "columns 2 and 3 could each be the label"),
        ("ticket,text", "id text", {}, "no label column among 'ticket', 'text'"),
        ("id,label", "id class", {}, "no text column among 'id', 'label'. Name it with --text-column"),
        ("text,label", "text class", {"text_column": "3"}, "no text column '3'"),
        ("text,label", "text class", {"id_column": "key"}, "no id column 'key'"),
        ("text,label", "text class", {"text_column": "1", "label_column": "Text"}, "the same column"),
    ],
)
def test_an_unclear_choice_names_the_option(header, kinds, options, message, tmp_path):
    with pytest.raises(QiqcError, match=message):
        for_training(table_of(tmp_path, header, kinds), **options)


def test_options_choose_by_name_or_number(tmp_path):
    path = table_of(tmp_path, "Key,text,Other Text,label,score,w", "id text other class score stars")
    read = for_training(
        path, text_column="other_text", label_column="5", id_column="1", weight_column="W", group_column="none"
    )
    assert read.columns == Columns(text=("Other Text",), label=("score",), id="Key", weight="w")


def test_candidates_narrow_the_choice_only_where_columns_have_names(tmp_path):
    def chosen(path, labels, texts):
        columns = choose_columns(open_table(path, DataSettings()), DataSettings(), True, None, labels, texts)
        return columns.text, columns.label

    named = table_of(tmp_path, "text,selected,topic,grade", "text other class score")
    assert chosen(named, ["grade"], ["text", "topic"]) == (("text",), ("grade",))
    assert chosen(table_of(tmp_path, "", "class text other"), ["3"], ["1", "2"]) == (("2", "3"), ("1",))


@pytest.mark.parametrize("options", [{}, {"text_column": ("2", "3"), "label_column": "1"}])
@pytest.mark.parametrize("header", ["", "kind,a,b"])
@pytest.mark.parametrize("with_labels", [True, False])
def test_a_test_table_may_lack_the_label_column(header, options, with_labels, tmp_path):
    train = for_training(table_of(tmp_path, header, "class text other"), **options)
    path = tmp_path / "t.csv" if with_labels else table_of(tmp_path, header[5:], "text other", "test.csv")
    assert for_scoring(path, train.columns, **options).texts == train.texts


def test_when_scoring_the_known_names_win_and_their_number_must_match(tmp_path):
    path = table_of(tmp_path, "text,Feedback", "other text")
    assert for_scoring(path, Columns(text=("feedback",))).texts == TEXTS
    assert for_scoring(path, Columns(text=("feedback",)), text_column="text").texts == KINDS["other"]
    with pytest.raises(QiqcError, match=r"had 2 text column.*'title', 'body'.* has 1"):
        for_scoring(table_of(tmp_path, "id,body", "id text"), Columns(text=("title", "body")))
    with pytest.raises(QiqcError, match="'title' and 'body' could each be the text"):
        for_scoring(table_of(tmp_path, "title,body", "other text"))


def test_labels_that_are_sentences_beside_the_only_text(tmp_path):
    wishes = [f"wants the {thing} put right" for thing in ("tea", "room", "desk", "road", "soup")] * 8
    read = for_training(saved(tmp_path, as_csv([("query", "wish"), *zip(TEXTS, wishes, strict=True)])))
    assert (read.texts, read.labels) == (TEXTS, wishes)


def test_a_label_for_each_word_is_refused(tmp_path):
    tags = [[int(digit) for digit in f"{row % 7:05b}"] for row in range(len(TEXTS))]
    records = [json.dumps({"tokens": text.split(), "labels": each}) for text, each in zip(TEXTS, tags, strict=True)]
    with pytest.raises(QiqcError, match="a label for each item of 'tokens'"):
        for_training(saved(tmp_path, "\n".join(records), "t.jsonl"))
