"""Ordinary files and awkward ones, from the command line to what the user sees."""

import csv
import io
import json

import numpy as np
import pytest
from conftest import LINEAR, read_csv, topics, write_csv
from safetensors.numpy import load_file, save_file
from table_files import LABELS, TEXTS, as_csv, saved
from tiny_checkpoint import write_checkpoint

PAIRS = list(zip(TEXTS, LABELS, strict=True))


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def chosen(label):
    return {"cats": {"ok": float(label == "ok"), "bad": float(label == "bad")}}


ORDINARY_FILES = {
    "unknown-names.csv": as_csv([("v1", "v2"), *zip(LABELS, TEXTS, strict=True)]),
    "semicolons.csv": as_csv([("Yorum", "Durum"), *PAIRS], delimiter=";"),
    "no-header.tsv": as_csv(PAIRS, delimiter="\t"),
    "unnamed-columns.csv": as_csv([("v1", "v2", "", ""), *((*pair, "", "") for pair in PAIRS)]),
    "wide-header.csv": as_csv(
        [("text", "label", *(f"{n} " + "x" * 99 for n in range(250))), *((*pair, *[0] * 250) for pair in PAIRS)]
    ),
    "form.csv": as_csv(
        [("Timestamp", "What did you make of it today?", "Would you come again next year?")]
        + [("2024/01/02 10:11:12", *pair) for pair in PAIRS]
    ),
    "doccano.jsonl": json_lines({"id": n, "text": text, "label": [label]} for n, (text, label) in enumerate(PAIRS)),
    "spacy.jsonl": json_lines({"text": text} | chosen(label) for text, label in PAIRS),
    "spacy.json": json.dumps([(text, chosen(label)) for text, label in PAIRS]),
    "fasttext.txt": "".join(f"__label__{label} {text}\n" for text, label in PAIRS),
}


@pytest.mark.parametrize("name", ORDINARY_FILES)
def test_an_ordinary_file_needs_no_option(name, qiqc, tmp_path):
    (tmp_path / name).write_text(ORDINARY_FILES[name])
    prepared = qiqc("prepare", "--train", name, "--json").json["prepare"]
    assert dict(zip(prepared["classes"], prepared["class_rows"], strict=True)) == {"ok": 20, "bad": 20}
    assert prepared["words"] == len(set(" ".join(TEXTS).split()))


def test_a_first_row_without_its_label_is_not_taken_for_a_header(qiqc, tmp_path):
    (tmp_path / "t.csv").write_text(as_csv([("lovely", ""), *PAIRS]))
    assert "--no-header" in qiqc("prepare", "--train", "t.csv", status=2).err
    assert qiqc("prepare", "--train", "t.csv", "--no-header", "--json").json["prepare"]["unlabelled_rows"] == 1


@pytest.mark.parametrize("labels", [["1.1", "1.10", "1.2", "2.10"], ["pos", "neg", "n"], ["NA", "None", "EU"]])
def test_labels_come_back_as_typed(labels, qiqc, tmp_path):
    table = topics(tmp_path / "t.csv", labels, rows=60)
    qiqc("run", "--train", table, *LINEAR)
    qiqc("export", "--out", "model")
    predicted = csv.DictReader(io.StringIO(qiqc("predict", "model", table).out))
    assert [row["prediction"] for row in predicted] == [row["label"] for row in read_csv(table)]


def test_the_submission_has_the_samples_header_labels_and_ids(qiqc, tmp_path):
    ids = ["+1 555", "=A1", "007", "-"]
    (tmp_path / "data").mkdir()
    topics(tmp_path / "data/train.csv", ["no", "yes"], rows=60)
    write_csv(tmp_path / "data/test.csv", ["id", "text"], [(name, f"on w{n % 2}x") for n, name in enumerate(ids)])
    write_csv(tmp_path / "data/sample_submission.csv", ["id", "target"], [(name, "NO") for name in ids[::-1]])
    qiqc("run", "--data", "data", "--out", "out.csv", *LINEAR)
    expected = [{"id": name, "target": ["NO", "YES"][n % 2]} for n, name in enumerate(ids)]
    assert read_csv(tmp_path / "out.csv") == expected[::-1]


def test_a_folder_of_unlabelled_texts_is_no_class(qiqc, tmp_path):
    for number, (text, label) in enumerate([*PAIRS, ("not looked at yet", "unlabelled")]):
        saved(tmp_path, text, f"texts/{label}/{number}.txt")
    prepared = qiqc("prepare", "--train", "texts", "--json").json["prepare"]
    assert (sorted(prepared["classes"]), prepared["unlabelled_rows"]) == (["bad", "ok"], 1)


def test_a_checkpoint_stored_in_int8_is_refused(qiqc, tmp_path):
    write_checkpoint(tmp_path / "tiny")
    weights = tmp_path / "tiny/model.safetensors"
    save_file({name: (100 * array).astype(np.int8) for name, array in load_file(weights).items()}, weights)
    table = topics(tmp_path / "t.csv", ["a", "b"], rows=40)
    refusal = qiqc("train", "--train", table, "--model", "frozen", "--set", "encoder.checkpoint=tiny", status=2)
    assert "stored as int8" in refusal.err
