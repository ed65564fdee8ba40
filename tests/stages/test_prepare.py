"""Targets, weights and folds, as `prepare` writes them and `Dataset` reads them."""

import json
from collections import Counter

import numpy as np
import pytest
from prepared_folders import cycle, folds_of, prepared, sentences

from qiqc.core.errors import QiqcError
from qiqc.core.settings import DataSettings, TextSettings
from qiqc.stages.artifacts.prepared import Dataset, PrepareSummary
from qiqc.stages.prepare import check_tables


def table(labels, start=0, **more):
    return {"text": sentences(len(labels), start), "label": labels, **more}


def said(summary):
    return " ".join(summary.notices)


@pytest.mark.parametrize("split", [{}, {"folds": 1}])
def test_repeated_texts_with_random_labels_cannot_leak(split, tmp_path):
    texts = sentences(300)
    labels = np.random.default_rng(0).integers(2, size=300).tolist()
    repeats = [text.replace(" ", "\n", 1) for text in texts] + [text.replace(" ", "\u00a0") + "." for text in texts]
    extra = {"text": [text.upper() for text in texts], "label": labels}
    _, dataset = prepared(
        tmp_path, split=split, train={"text": texts + repeats, "label": labels * 3}, extra_train=extra
    )
    for training, validation in folds_of(dataset):
        assert not set(training % 300) & set(validation % 300)
        assert len(training) + len(validation) * 4 / 3 == 1200


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ({}, "122312143424331321424212411343122312"),
        ({"holdout": 0.25, "seed": 3}, "000100010000000001100100100011000100"),
    ],
)
def test_folds_are_those_of_the_first_release(split, expected, tmp_path):
    train = {"text": sentences(30) + sentences(6), "label": cycle("aabac", 30) + list("abcabc")}
    _, dataset = prepared(tmp_path, split=split, train=train)
    assert "".join(map(str, dataset.fold + 1)) == expected


def test_folds_are_stratified(tmp_path):
    labels = ["a"] * 50 + ["b"] * 13 + ["c"] * 6
    _, dataset = prepared(tmp_path, split={"folds": 5}, train=table(labels))
    for label in range(3):
        assert np.ptp(np.bincount(dataset.fold[dataset.targets == label], minlength=5)) <= 1


def test_rows_without_a_label_are_counted_and_kept(tmp_path):
    summary, dataset = prepared(
        tmp_path, train=table(cycle(["ok", "bad", ""], 30)), unlabelled={"text": sentences(2, 50)}
    )
    assert summary.class_rows == [10, 10]
    assert "10 of 30 rows have no label" in said(summary)
    for fold, (training, validation) in enumerate(folds_of(dataset)):
        assert sorted([*training, *validation]) == [row for row in range(30) if row % 3 != 2]
        assert dataset.unlabelled_rows(fold).tolist() == [*range(2, 30, 3), 30, 31]


@pytest.mark.parametrize("split", [{}, {"folds": 1}, {"folds": 10}])
@pytest.mark.parametrize(
    "labels", ["abab", "aaab", "aabbcd", "aabbccdd", "aaaaaaaaaabbxyz", ["a,b", "a", "b", "c,a", "b"]]
)
def test_tiny_tables_and_rare_classes_leave_every_fold_usable(labels, split, tmp_path):
    summary, dataset = prepared(tmp_path, split=split, train=table(list(labels)))
    held = [cell.split(",") for cell in labels]
    counts = Counter(label for cell in held for label in cell)
    single = [label for label in counts if counts[label] == 1]
    for training, validation in folds_of(dataset):
        assert {label for row in training for label in held[row]} == set(counts)
        assert len(validation)
        assert not {label for row in validation for label in held[row]} & set(single)
    assert all(repr(label) in said(summary) for label in single)


@pytest.mark.parametrize("split", [{}, {"folds": 1}])
def test_a_tiny_table_of_numbers_is_split(split, tmp_path):
    _, dataset = prepared(tmp_path, split=split, train=table([0.5, 1.25, -3.0, 8.5, 2.75]))
    assert dataset.task.name == "regression"
    assert all(len(training) and len(validation) for training, validation in folds_of(dataset))


def test_the_training_table_alone_decides_the_positive_class(tmp_path):
    summary, _ = prepared(tmp_path, train=table(cycle(["ok", "ok", "spam"], 12)), extra_train=table(["spam"] * 40, 20))
    assert summary.classes == ["ok", "spam"]
    assert summary.columns["train"] == {"text": "text", "label": "label"}


def test_weights_have_a_mean_of_one(tmp_path):
    train = table(["a", "b", "a", "b", ""], w=["1", "3", "0", "4e0", ""])
    _, dataset = prepared(tmp_path, data={"weight_column": "w"}, train=train, extra_train=table(["a"], 9))
    assert dataset.weights.tolist() == [0.5, 1.5, 0, 2, 1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"train": table(cycle("ab", 8)), "valid": table(["a", "z"], 9)}, r"valid.csv, line 3: label 'z' is not in"),
        ({"train": table([*np.linspace(0, 9, 30), "tall"])}, r"train.csv, line 32: .*'tall'"),
        ({"train": table(["a", "a"])}, r"train.csv: .*one class only, 'a'"),
        ({"train": table(["a", "b", "c"])}, r"train.csv: nothing is left to validate on"),
        ({"train": table(cycle("ab", 4)), "valid": table(["a", "b", "a"])}, r"leave some rows of every label"),
        ({"train": table(cycle("ab", 4)), "valid": table(["a", "b"], 9), "split": {"folds": 2}}, r"Drop --valid"),
        ({"train": table(cycle("ab", 4), w=[1, -2, 1, "x"]), "data": {"weight_column": "w"}}, r"line 3, 5: .*'-2'"),
        ({"train": table(cycle("ab", 4)), "test": {"id": "aa", "text": sentences(2)}}, r"line 3: id 'a' is repeated"),
    ],
)
def test_bad_input_gets_its_file_and_line(arguments, message, tmp_path):
    with pytest.raises(QiqcError, match=message):
        prepared(tmp_path, **arguments)


def test_check_tables_finds_a_bad_target(tmp_path):
    (tmp_path / "t.csv").write_text("text,label\none,a\ntwo,a\n")
    with pytest.raises(QiqcError, match="one class only"):
        check_tables({"train": tmp_path / "t.csv"}, DataSettings())


def grouped(groups, first_group=0, start=0):
    """Groups of 1 to 12 rows, each with a leaning towards one class, and each with the text "the"."""
    rng = np.random.default_rng(first_group)
    threads = np.repeat(np.arange(groups), rng.integers(1, 13, groups))
    labels = np.where(rng.random(len(threads)) < 0.7, threads % 3, 0)
    columns = table(labels.tolist(), start, thread=(threads + first_group).tolist())
    for row in np.unique(threads, return_index=True)[1]:
        columns["text"][row] = "the"
    return columns


def without_labels(columns):
    return {name: cells for name, cells in columns.items() if name != "label"}


@pytest.mark.parametrize(("split", "share"), [({}, 0.25), ({"holdout": 0.2}, 0.2)])
def test_groups_that_the_test_table_does_not_share_stay_whole_in_balanced_folds(split, share, tmp_path):
    train = grouped(150)
    summary, dataset = prepared(tmp_path, split=split, train=train, test=without_labels(grouped(5, 900, 5000)))
    assert "'thread' repeat in train.csv and never occur in test.csv" in said(summary)
    for training, validation in folds_of(dataset):
        for column in "thread", "text":
            cells = np.array(train[column])
            assert not set(cells[training]) & set(cells[validation])
        per_class = np.bincount(dataset.targets[validation]) / np.bincount(train["label"])
        assert per_class == pytest.approx([share] * 3, abs=0.02)
        assert len(training) > 0.8 * (1 - share) * len(train["text"])


@pytest.mark.parametrize(
    ("in_train", "in_test", "data"),
    [
        (cycle(range(20), 100), [50, 51, 52], {"group_column": "none"}),
        (cycle(range(20), 100), [50, 51, 3], {}),
        (range(100), [150, 151, 152], {}),
        (cycle(range(3), 100), [50, 51, 52], {}),
        ([""] * 70 + cycle(range(10), 30), [50, 51, 52], {}),
        (cycle(range(20), 100), ["", "", ""], {}),
        (cycle(range(90), 100), [150, 151, 152], {}),
    ],
    ids=["declined", "shared", "no repeats", "too few", "mostly empty", "empty in test", "coincidence"],
)
def test_other_columns_are_not_groups(in_train, in_test, data, tmp_path):
    train = table(cycle("ab", 100), batch=list(in_train))
    summary, _ = prepared(tmp_path, data=data, train=train, test={"text": sentences(3, 200), "batch": in_test})
    assert "group" not in summary.columns["train"]


def test_a_named_group_holds_across_tables_and_with_a_given_split(tmp_path):
    train = table(cycle("ab", 12), user=cycle("uvw", 12))
    tables = {"train": train, "valid": table("ab", 20, user="ux"), "extra_train": table("ab", 30, user="xy")}
    _, dataset = prepared(tmp_path, data={"group_column": "user"}, **tables)
    assert dataset.training_rows(0).tolist() == [1, 2, 4, 5, 7, 8, 10, 11, 15]
    assert dataset.validation_rows(0).tolist() == [12, 13]


def test_the_digest_is_of_the_validated_rows_alone(tmp_path):
    train = table(cycle("ab", 20))
    edited = train | {"text": [text.replace("the", "thy") for text in train["text"]]}
    plain = prepared(tmp_path, train=train)[0].validation_digest
    assert prepared(tmp_path, train=train, extra_train=table("ab", 50))[0].validation_digest == plain
    assert prepared(tmp_path, train=train, split={"seed": 1})[0].validation_digest != plain
    assert prepared(tmp_path, train=edited)[0].validation_digest != plain


def test_a_folder_in_format_1_opens(tmp_path):
    summary, new = prepared(tmp_path, train=table(cycle("aab", 24)), unlabelled={"text": sentences(3, 23)})
    expected = [(new.training_rows(1), new.unlabelled_rows(1), new.groups, new.weights), new.validation_digest]
    keys = ["classes", "digits", "spans", "folds", "max_len", "columns", "has_sample"]
    about = {key: summary.as_json()[key] for key in keys} | {"validation_digest": "of lengths"}
    (new.folder / "dataset.json").write_text(json.dumps(about))
    for name in "labelled", "weights", "groups", "text_numbers":
        (new.folder / f"{name}.npy").unlink()

    old = Dataset(new.folder, TextSettings(lowercase=True))
    assert (old.rules.version, old.rules.lowercase, old.task) == (1, True, new.task)
    found = [(old.training_rows(1), old.unlabelled_rows(1), old.groups, old.weights), old.validation_digest]
    np.testing.assert_equal(found, expected)
    counts = {key: summary.as_json()[key] for key in ["rows", "class_rows", "words", "cut", "empty"]}
    assert PrepareSummary.of(about | counts).task_line == summary.task_line
