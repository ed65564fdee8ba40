import html
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import LINEAR, SMOKE, read_csv, topics

ATTACK = "<script>alert(1)</script><img src=//x>"


def out_of_fold(result, table):
    return pd.read_parquet(Path(result["train"]["path"], "oof.parquet")).merge(table, left_on="id", right_on="qid")


def test_the_page_is_self_contained_and_keeps_text_as_text(qiqc, data):
    table = pd.read_csv(data / "train.csv")
    table = table.assign(
        question_text=table.question_text + ATTACK,
        qid=table.qid + ATTACK,
        target=table.target.map({0: "ok", 1: ATTACK}),
    )
    table.to_csv(data / "train.csv", index=False)
    result = qiqc("run", "--data", data, *SMOKE, "--folds", 2, "--epochs", 3, "--json").json
    Path("terms.txt").write_text(f"Cyclist\nchess players\n{ATTACK}\nabsent\n")
    qiqc("report", "--terms", "terms.txt")
    page = Path("report.html").read_text()
    assert (
        page.count("<script") == 1 and "<img" not in page and not re.search(r"<[^<>]*\b(src|href)=|url\(|@import", page)
    )
    assert all(
        part in page
        for part in (
            "Key phrases",
            "<mark",
            "Learning: training loss",
            "Commonest missing",
            f"{result['threshold']['f1']:.3f}",
        )
    )

    rows = out_of_fold(result, table).query("target == 'ok'")
    for term in "Cyclist", "chess players":
        flagged = rows.probability[rows.question_text.str.contains(term.lower())] >= result["threshold"]["threshold"]
        assert f"<td>{term}</td><td>{len(flagged)}</td><td>{flagged.sum()}</td>" in page


def test_a_report_on_many_classes(qiqc, tmp_path):
    qiqc("run", "--train", topics(tmp_path / "t.csv", [f"c{i}" for i in range(45)], rows=450), *LINEAR)
    qiqc("report", "--out", "many.html")
    assert "the 40 of 45 classes" in Path("many.html").read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_slider_in_a_browser(qiqc, data, tmp_path):
    result = qiqc("run", "--data", data, "--model", "linear", "--json").json
    qiqc("report")
    page = tmp_path / "report.html"
    page.write_text(page.read_text() + "<script>slider.value = 30; slider.dispatchEvent(new Event('input'))</script>")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        f"--user-data-dir={tmp_path / 'profile'}",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    shown = subprocess.run(
        ["chromium", *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    rows = out_of_fold(result, pd.read_csv(data / "train.csv"))
    for name, label, flagged in ("tp", 1, True), ("fn", 1, False), ("fp", 0, True), ("tn", 0, False):
        assert (
            f'id="{name}">{((rows.target == label) & ((rows.probability >= 0.03) == flagged)).sum()}<'
            in html.unescape(shown)
        )


def test_suspects_find_flipped_labels(qiqc, tmp_path):
    table = pd.read_csv(topics(tmp_path / "t.csv", "ab", rows=1000))
    flipped = np.random.default_rng(0).choice(1000, 20, replace=False)
    table.loc[flipped, "label"] = table.label[flipped].map({"a": "b", "b": "a"})
    table.to_csv("t.csv", index=False)
    qiqc("run", "--train", "t.csv", "--model", "linear")
    qiqc("report", "--suspects", "suspects.csv")
    assert {int(row["line"]) - 2 for row in read_csv("suspects.csv")[:20]} == set(flipped) and not Path(
        "report.html"
    ).exists()


def test_compare_tells_progress_from_noise_and_names_runs(qiqc, data):
    def train(*options):
        return qiqc("run", "--data", data, "--folds", 2, *options, "--json").json["train"]["run"]

    elsewhere = train("--model", "linear", "--set", "split.seed=5")
    poor = train(*SMOKE, "--set", "train.learning_rate=0.00001")
    first_submission = Path("submission.csv").read_text()
    twins = {train("--model", "linear"), train("--model", "linear", "--set", "linear.c=0.27")}
    best, second, third, last = qiqc("compare", "--json").json["runs"]
    assert {best["run"], second["run"]} == twins and second["ap_interval"][0] < 0 < second["ap_interval"][1]
    assert third["run"] == poor and third["ap_interval"][1] < 0 and third["differs"]["train.models"] == "rcnn"
    assert (last["run"], last["comparable"]) == (elsewhere, False) and "not comparable" in qiqc("compare").out
    qiqc("submit", "--run", poor)
    assert Path("submission.csv").read_text() == first_submission
    assert qiqc("export", "--run", poor, "--json").json["models"] == ["rcnn"]
    assert qiqc("report", "--run", poor, "--json").json["run"] == poor
