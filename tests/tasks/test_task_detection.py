"""What a training table's label columns are taken to mean."""

import json

import numpy as np
import pyarrow as pa
import pytest

from qiqc.core.errors import QiqcError
from qiqc.core.settings import DataSettings
from qiqc.tasks.catalogue import task_from_json
from qiqc.tasks.detect import find_task
from qiqc.tasks.task import BadTarget

MEASURED = [f"{value:.4f}" for value in np.random.default_rng(0).normal(size=40)]


def as_cells(cells):
    columns = cells if isinstance(cells, dict) else {"label": cells}
    return {name: pa.chunked_array([column[:1], column[1:]], pa.string()) for name, column in columns.items()}


def found(cells, metric=None, wants_numbers=None, **settings):
    """The task, after a trip through JSON as in a work folder or an export."""
    task, _ = find_task(as_cells(cells), DataSettings(**settings), metric, wants_numbers)
    stored = task_from_json(json.loads(json.dumps(task.as_json())))
    assert stored == task
    return stored


def read_back(task, cells):
    """Each row's label as it would be predicted, or None."""
    targets, labelled = task.parse(as_cells(cells))
    return [cell if known else None for cell, known in zip(task.spell(targets), labelled, strict=True)]


def refusal(task, cells):
    with pytest.raises(BadTarget) as caught:
        task.parse(as_cells(cells))
    return caught.value.rows.tolist(), str(caught.value)


@pytest.mark.parametrize(
    ("cells", "labels", "digits"),
    [
        (["1", "0.0", "1.0", "0", "1", "0"], ["0", "1"], ["0", "1"]),
        (["TRUE", "TRUE", "false", "True"], ["false", "TRUE"], ["0", "1"]),
        (["yes", "yes", "no ", "Y", "N"], ["no", "yes"], ["0", "1"]),
        (["1", "1", "-1"], ["-1", "1"], ["0", "1"]),
        (["spam", "spam", "Spam", "ok", "ok", "ok", "ok"], ["ok", "spam"], None),
        (["10", "2", "-1"], ["-1", "2", "10"], None),
        (["0", "1", "-1"], ["-1", "0", "1"], None),
        (["pos", "neg", "n"], ["n", "neg", "pos"], None),
        (["positive", "negative", "n", "y", "t"], ["n", "negative", "positive", "t", "y"], None),
        (["EU", "NA", "ASIA"], ["ASIA", "EU", "NA"], None),
        (["007", "012", "7.0", "007", "3"], ["3", "007", "012"], None),
        (["01", "001", "1", "2"], ["001", "01", "1", "2"], None),
        (["1.1", "1.10", "1.2", "2.10"] * 4, ["1.1", "1.10", "1.2", "2.10"], None),
        (["1", "1.0", "1.5"] * 4, ["1", "1.0", "1.5"], None),
        (['["a"]', '["b"]', '["c"]'], ["a", "b", "c"], None),
    ],
)
def test_classes(cells, labels, digits):
    task = found(cells)
    assert task.labels == labels
    assert task.digits == digits
    assert None not in read_back(task, cells)


def test_codes_come_back_as_typed():
    codes = [f"{chapter}.{section}" for chapter in (1, 2, 3) for section in range(1, 13)] * 3
    assert read_back(found(codes), codes) == codes


@pytest.mark.parametrize(
    "names",
    [
        ["Food, drink", "Travel", "Food"],
        ["Food, drink", "Food, other", "Sport"],
        ["C#", "F#", "C", "Java"],
        ["Portland, OR", "Portland, ME", "Salem, OR", "Salem, ME"],
        ["food#price", "food#taste", "drink#price", "drink#taste"],
        ["[deleted]", "[removed]", "kept"],
    ],
)
def test_a_name_that_holds_a_mark_is_one_class(names):
    task = found(names * 2)
    assert task.name == "multiclass"
    assert read_back(task, names) == names


@pytest.mark.parametrize(
    "both",
    [
        "billing,bug",
        "bug, Billing",
        "billing#bug",
        "bug|billing",
        "billing;bug;",
        '["billing", "bug"]',
        "['billing', 'bug']",
        "['billing' 'bug']",
        '{"choices": ["bug", "billing"]}',
    ],
)
def test_several_labels_in_a_cell(both):
    cells = ["billing", "bug", both, "billing", ""]
    task = found(cells)
    assert read_back(task, cells) == [["billing"], ["bug"], ["billing", "bug"], ["billing"], None]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["billing", "other", "billing,bug"], ["billing", "bug", "other"]),
        (["a,b", "b,c", "a,c"], ["a", "b", "c"]),
        (["0", "3", "12", "0,3", "3,12"], ["0", "3", "12"]),
        (["C#", "Java", "C#|Java"], ["C#", "Java"]),
        (["Food, drink", "Travel", "Food, drink;Travel"], ["Food, drink", "Travel"]),
        (['["yes", "y"]', '["no", "n"]'], ["n", "no", "y", "yes"]),
    ],
)
def test_which_labels_joined_cells_hold(cells, labels):
    task = found(cells)
    assert (task.name, task.labels) == ("multilabel", labels)


def test_the_separator_is_printed_and_can_be_given_or_declined():
    _, notices = find_task(as_cells(["a", "b", "a#b"]), DataSettings())
    assert "joined by '#'" in notices[0]
    assert found(["a", "b", "a#b"], label_separator="none").labels == ["a", "a#b", "b"]
    assert found(["a b", "c"], label_separator=" ").labels == ["a", "b", "c"]


def test_a_row_may_have_no_label():
    lists = ['["a", "b"]', "[]", ""]
    assert read_back(found(lists), lists) == [["a", "b"], [], None]
    joined = ["a", "a,b", ""]
    assert read_back(found(joined, task="labels"), joined)[2] == []
    assert read_back(found(joined, label_separator=","), joined)[2] == []
    assert found(['["spam"]', "[]"]).name == "multilabel"


def test_a_question_mark_is_not_labelled_yet_where_an_empty_cell_means_none():
    cells = ["a,b", "a", "", "?"]
    assert read_back(found(cells, task="labels"), cells) == [["a", "b"], ["a"], [], None]


def test_an_empty_list_among_single_labels_is_not_labelled_yet():
    cells = ['["a"]', '["b"]', "[]"]
    assert read_back(found(cells), cells) == ["a", "b", None]


def test_columns_of_zeros_and_ones():
    cells = {"rude": ["1", "0", "1.0", "", ""], "spam": ["true", "0", "0", "1", ""]}
    task = found(cells)
    assert read_back(task, cells) == [["rude", "spam"], [], ["rude"], ["spam"], None]
    assert read_back(task, {"Spam": ["1"], "Rude": ["0"]}) == [["spam"]]
    assert refusal(task, {"rude": ["0", "maybe"], "spam": ["0", "0"]})[0] == [1]
    assert refusal(task, {"rude": ["0", "-1"], "spam": ["0", "-1"]})[0] == [1]


def test_one_hot_columns_are_classes():
    cells = {"b": ["1", "0", "0"], "a": ["0", "1", "0"], "tie": ["0", "0", "1"]}
    assert read_back(found(cells), cells) == ["b", "a", "tie"]
    assert found(cells, task="labels").name == "multilabel"


@pytest.mark.parametrize(
    ("cells", "options", "name"),
    [
        (MEASURED, {}, "regression"),
        ([str(7 * year) for year in range(40)], {}, "regression"),
        (["0", "0.25", "0.5", "0.75", "1"] * 10, {}, "regression"),
        (["1", "1,5", "2", "2,5", "3", "5"] * 10, {"metric": "mae"}, "regression"),
        (["1", "1,5", "2", "2,5", "3", "NA"] * 10, {}, "regression"),
        (list("12345") * 10, {}, "multiclass"),
        (list("12345") * 10, {"metric": "qwk"}, "multiclass"),
        (list("12345") * 10, {"metric": "rmse"}, "regression"),
        (list("12345") * 10, {"wants_numbers": True}, "regression"),
        (list("12345") * 10, {"task": "number"}, "regression"),
        ([str(k) for k in range(1000)] * 2, {}, "multiclass"),
        (MEASURED, {"task": "classes"}, "multiclass"),
        (MEASURED, {"metric": "accuracy"}, "multiclass"),
        ({"a": MEASURED, "b": ["0", "1"] * 20}, {}, "regression"),
    ],
)
def test_numbers_or_classes(cells, options, name):
    assert found(cells, **options).name == name


@pytest.mark.parametrize(
    ("cells", "values"),
    [(["1,5", "2,125"], [1.5, 2.125]), (["1,500", "20"], [1500, 20]), (["1e-2", "-.5"], [0.01, -0.5])],
)
def test_how_numbers_are_written(cells, values):
    targets, _ = found(cells, task="number").parse(as_cells(cells))
    assert targets[:, 0] == pytest.approx(values)


@pytest.mark.parametrize("known", [["0", "1"], ["yes", "no"], ["1", "2", "3"], MEASURED])
def test_gaps_are_unlabelled_rows(known):
    cells = [*known, "", " ", "NA", "null"]
    _, labelled = found(cells).parse(as_cells(cells))
    assert labelled.tolist() == [True] * len(known) + [False] * 4


@pytest.mark.parametrize("numbers", [MEASURED, ["0", "1"] * 20, ["0", "1"] * 3])
@pytest.mark.parametrize("text", ["see note", "inf"])
def test_text_among_numbers_is_refused_with_its_row(numbers, text):
    cells = [*numbers[:3], text, *numbers[3:]]
    rows, message = refusal(found(cells), cells)
    assert rows == [3]
    assert repr(text) in message


def test_a_common_word_among_numbers_is_a_class():
    assert found(["1", "2", "other"] * 20).labels == ["1", "2", "other"]


def test_a_row_with_only_some_of_its_numbers_is_refused():
    cells = {"a": MEASURED, "b": [*MEASURED[:-1], ""]}
    assert refusal(found(cells), cells)[0] == [39]


def test_another_table_is_read_by_the_training_tables_labels():
    task = found(["ok", "ok", "spam"])
    assert task.parse(as_cells(["Spam"] * 9 + ["ok"]))[0].tolist() == [1] * 9 + [0]
    rows, message = refusal(task, ["ok", "ham", "NA"])
    assert rows == [1, 2]
    assert "'ham' is not in the training table" in message
    assert refusal(found(["a", "b", "a,b"]), ["a", "b,c"])[0] == [1]

    answers = found(["pos", "neg"])
    assert read_back(answers, ["1", "0"]) == ["pos", "neg"]
    assert refusal(answers, ["pos", "neg", "n"])[0] == [2]


def test_the_positive_label():
    assert found(["auto", "auto", "manual"]).labels == ["auto", "manual"]
    assert found(["auto", "auto", "manual"], positive_label="auto").labels == ["manual", "auto"]
    assert found(["yes", "no"], positive_label="0").digits == ["1", "0"]
    with pytest.raises(QiqcError, match="classes are: a, b"):
        found(["a", "b"], positive_label="c")


def test_the_class_that_a_spelling_means():
    task = found(["Yes", "No"])
    assert [task.find_label(spelling) for spelling in ("0", "1.0", "TRUE", "no", "2")] == [0, 1, 1, 0, None]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"c{k}" for k in range(1001)], "limit is 1,000"),
        (["a", "A", ""], "one class only, 'a'"),
        (["", ""], "holds no labels"),
        ({"a": ["x", "y"], "b": ["0", "1"]}, "'a' holds names"),
    ],
)
def test_columns_that_make_no_task(cells, message):
    with pytest.raises(QiqcError, match=message):
        found(cells)
