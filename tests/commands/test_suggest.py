"""`suggest` writes a file that goes straight back into training, round after round."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from conftest import LINEAR, read_csv, write_csv

from qiqc.stages.artifacts.prepared import Dataset

CLASSES = ["billing", "delivery", "account"]


def message(number):
    return f"note {number} is about w{number % 3}x today"


def half_labelled(path="t.csv", label=lambda number: CLASSES[number % 3], labelled=60, rows=120):
    cells = [[f"{i:03}", message(i), label(i) if i < labelled else "", f"2025-01-{i % 28 + 1:02}"] for i in range(rows)]
    return write_csv(path, ["id", "message", "team", "date"], cells)


def fill_in(path, count, label=lambda number: CLASSES[number % 3]):
    """Label the first rows, as a person would. Returns their ids."""
    rows = read_csv(path)
    for row in rows[:count]:
        row["team"] = label(int(row["id"]))
    write_csv(path, list(rows[0]), [row.values() for row in rows])
    return {row["id"] for row in rows[:count]}


def suggested(qiqc, *options):
    return qiqc("suggest", *options, "--json").json


def follow(qiqc, result):
    """Run the printed command, and open what it trained on."""
    trained = qiqc(*shlex.split(result["next_command"])[1:], "--json").json
    return Dataset(Path(trained["prepare"]["path"]))


def extra_labels(dataset):
    rows = dataset.rows("extra_train")
    return rows[dataset.labelled[rows]]


def test_three_rounds_lose_no_label_and_validate_on_the_same_rows(qiqc):
    table = {row["id"]: row for row in read_csv(half_labelled())}
    qiqc("run", "--train", "t.csv", *LINEAR)
    labelled = set()
    for name in "next.csv", "next-2.csv", "next-3.csv":
        members = sorted(Path("artifacts").glob("member/*/"))
        result = suggested(qiqc, "--rows", 12)
        rows = read_csv(name)
        assert sorted(Path("artifacts").glob("member/*/")) == members
        assert list(rows[0]) == ["id", "message", "team", "guess", "date"] and len(rows) == 12
        assert all(row == table[row["id"]] | {"guess": CLASSES[int(row["id"]) % 3]} for row in rows)
        assert not any(row["team"] or row["id"] in labelled for row in rows)
        assert result["candidates"] == 60 - len(labelled)
        labelled |= fill_in(name, 9)
        dataset = follow(qiqc, result)
        assert set(dataset.column("id", extra_labels(dataset))) == labelled
        assert set(extra_labels(dataset)) <= set(dataset.training_rows(0))
    assert [run["series"] for run in qiqc("compare", "--json").json["runs"]] == [1] * 4
    assert list(qiqc("prepare", "--extra-train", "next.csv", "--json").json["prepare"]["rows"]) == [
        "train",
        "extra_train",
    ]


def test_a_file_that_someone_has_worked_on_is_kept_and_counted_before_any_training(qiqc):
    qiqc("run", "--train", half_labelled(), *LINEAR)
    for rows in 5, 40:
        qiqc("suggest", "--rows", rows, "--out", "next.csv")
    labelled = fill_in("next.csv", 30)
    filled = Path("next.csv").read_bytes()
    assert "--out next-2.csv" in qiqc("suggest", "--out", "next.csv", status=2).err
    qiqc("suggest", "--out", "t.csv", status=2)
    result = suggested(qiqc, "--rows", 100)
    assert Path("next.csv").read_bytes() == filled and result["rows"] == 30 and "fewer than" in result["notices"][-1]
    assert not labelled & {row["id"] for row in read_csv("next-2.csv")}
    assert result["next_command"] == "qiqc train --extra-train next.csv --extra-train next-2.csv"


def test_another_file_gives_no_text_that_is_labelled_repeated_or_empty(qiqc):
    qiqc("run", "--train", half_labelled(labelled=120), *LINEAR, "--text-column", "message")
    assert "--unlabelled" in qiqc("suggest", status=2).err
    texts = [message(1).upper() + "!", "is it w1x", "Is it w1x?", " ", "=)", "=1+1 w2x"]
    Path("pool.txt").write_text("\n".join(texts))
    result = suggested(qiqc, "--unlabelled", "pool.txt")
    rows = read_csv("next.csv")
    assert sorted(row["message"] for row in rows) == ["'=)", "'=1+1 w2x", "is it w1x"]
    write_csv("next.csv", list(rows[0]), [(row | {"team": "account"}).values() for row in rows])
    assert len(extra_labels(follow(qiqc, result))) == 3
    assert "has a label already" in qiqc("suggest", "--unlabelled", "pool.txt", status=2).err


@pytest.mark.parametrize(
    "label",
    [
        lambda number: "yes" if number % 3 == 0 else "no",
        lambda number: ["a|b", "b", "c|a"][number % 3],
        lambda number: json.dumps([["a", "b"], ["b"], []][number % 3]),
        lambda number: str(number % 3 + number / 1000),
    ],
    ids=["two classes", "joined labels", "lists", "a number"],
)
def test_every_task_goes_round_and_its_guesses_are_valid_labels(qiqc, label):
    qiqc("run", "--train", half_labelled(label=label), *LINEAR)
    result = suggested(qiqc, "--rows", 15)
    guesses = {int(row["id"]): row["guess"] for row in read_csv("next.csv")}
    fill_in("next.csv", 10, guesses.get)
    assert len(extra_labels(follow(qiqc, result))) == 10


def test_a_skipped_row_is_not_learnt_as_one_without_labels(qiqc):
    half_labelled(label=lambda number: ["a,b", "b", ""][number % 3], labelled=120)
    write_csv("pool.csv", ["id", "message"], [[i, message(i)] for i in range(200, 210)])
    qiqc("run", "--train", "t.csv", *LINEAR, "--task", "labels")
    result = suggested(qiqc, "--unlabelled", "pool.csv")
    fill_in("next.csv", 3, lambda number: "")
    assert len(extra_labels(follow(qiqc, result))) == 3


def test_a_column_for_each_label_and_two_texts(qiqc):
    rows = [[message(i), f"the body of note {i}", *([i % 2, int(i % 3 == 0)] if i < 60 else "  ")] for i in range(90)]
    qiqc("run", "--train", write_csv("t.csv", ["title", "body", "odd", "third"], rows), *LINEAR)
    result = suggested(qiqc, "--rows", 4)
    sheet = pd.read_csv("next.csv")
    assert list(sheet) == ["title", "body", "odd", "third", "guess"]
    sheet.loc[:1, "odd"] = 1
    sheet.to_csv("next.csv", index=False)
    assert len(extra_labels(follow(qiqc, result))) == 2


@pytest.mark.parametrize("out", ["next.xlsx", "next.jsonl", "next.parquet", "next.tsv"])
def test_other_formats_go_round(qiqc, out):
    qiqc("run", "--train", half_labelled(), *LINEAR)
    result = suggested(qiqc, "--rows", 6, "--out", out)
    read, write, options = {
        ".xlsx": (lambda path: pd.read_excel(path, dtype=str), "to_excel", {}),
        ".jsonl": (lambda path: pd.read_json(path, lines=True, dtype=False), "to_json", {"orient": "records"}),
        ".parquet": (pd.read_parquet, "to_parquet", {}),
        ".tsv": (lambda path: pd.read_csv(path, sep="\t", dtype=str), "to_csv", {"sep": "\t"}),
    }[Path(out).suffix]
    sheet = read(out)
    getattr(sheet.assign(team=sheet["guess"]), write)(out, index=False, **options)
    dataset = follow(qiqc, result)
    assert dataset.column("id", extra_labels(dataset)) == sheet["id"].tolist()


@pytest.mark.parametrize("header", [[], ["--no-header"]])
def test_the_file_follows_the_options_that_will_read_it(qiqc, header):
    lines = [f"{CLASSES[i % 3] if i < 60 else ''};привет {message(i)}\n" for i in range(70)]
    Path("t.csv").write_text("".join(lines), encoding="cp1251")
    qiqc("run", "--train", "t.csv", *LINEAR, "--separator", ";", "--encoding", "cp1251", *header)
    result = suggested(qiqc)
    Path("next.csv").write_bytes((b"\n" + Path("next.csv").read_bytes()).replace(b"\n;", b"\nbilling;")[1:])
    dataset = follow(qiqc, result)
    texts = dataset.column("text", extra_labels(dataset))
    assert sorted(texts) == [f"привет {message(i)}" for i in range(60, 70)]


def test_an_earlier_run_gets_its_own_options_back_and_guesses_where_it_would_abstain(qiqc):
    work = "--work", "my work"
    first = qiqc("run", "--train", half_labelled(), *LINEAR, "--set", "linear.c=3", "--name", "a", *work, "--json").json
    qiqc("run", "--train", "t.csv", "--model", "linear", "--min-precision", 0.7, *work)
    suggested(qiqc, *work)
    assert all(row["guess"] for row in read_csv("next.csv"))
    result = suggested(qiqc, "--run", "a", *work)
    fill_in("next.csv", 5)
    second = qiqc(*shlex.split(result["next_command"])[1:], "--json").json
    assert second["train"]["settings"] == first["train"]["settings"] and second["prepare"]["rows"]["extra_train"] == 60


def test_the_guess_is_not_taken_for_the_label_when_the_file_is_a_training_table(qiqc):
    qiqc("run", "--train", half_labelled(), *LINEAR)
    qiqc("suggest")
    fill_in("next.csv", 60)
    columns = qiqc("prepare", "--train", "next.csv", "--json").json["prepare"]["columns"]["train"]
    assert (columns["text"], columns["label"]) == ("message", "team")


def test_nothing_is_written_without_a_run_or_a_count(qiqc):
    assert "Nothing has been trained" in qiqc("suggest", status=2).err
    assert "--rows 0" in qiqc("suggest", "--rows", 0, status=2).err
    assert not Path("next.csv").exists()
