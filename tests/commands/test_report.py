"""`report`: the page's figures are held to pandas and scikit-learn, and its layout to a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import LINEAR, SMOKE, read_csv, topics, write_csv
from sklearn.metrics import roc_auc_score

from qiqc.commands.trained import open_run

ATTACK = "<script>alert(1)</script><img src=//x>"
FORMULA = '=HYPERLINK("x")'
PHONE_WIDTH = 375
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")


def validated(table):
    """The table's validation rows, with the probability of the second class and whether the rule flags them."""
    with open_run(Path("artifacts"), None) as opened:
        valid = opened.run.blended.out_of_fold
        rows = table.iloc[valid.rows].assign(probability=valid.estimates[:, 1])
        return rows.assign(flagged=rows.probability >= opened.decision.rule.threshold)


def section(title):
    return next(part for part in Path("report.html").read_text().split("<h2>") if part.startswith(title))


def tables(title):
    """Each table of a section, as rows of text."""

    def cells(row):
        return [html.unescape(re.sub("<.*?>", "", cell)) for cell in re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row)]

    return [list(map(cells, table.split("<tr>")[1:])) for table in section(title).split("<table")[1:]]


def first_card():
    return re.search(r"<h3>(.*?)</h3>\s*<b>(.*?)</b>", Path("report.html").read_text()).groups()


def in_chromium(tmp_path, script):
    """What `script` returns once the page has loaded."""
    page = tmp_path / "shown.html"
    probe = f"addEventListener('load', () => document.title = JSON.stringify((() => {{ {script} }})()))"
    page.write_text(f"{Path('report.html').read_text()}<script>{probe}</script>")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--window-size=500,800"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = ["chromium", *flags, "--dump-dom", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search("<title>(.*?)</title>", shown)[1]))


def assert_phrases_are_counted_truly(rows, text, label):
    found = tables("Key phrases")
    for (name, *_), *phrases in found:
        for phrase, texts, share in phrases:
            holds = rows[text].str.contains(rf"(?<!\w){re.escape(phrase)}(?!\w)", case=False)
            assert re.search(r"\w", phrase)
            assert (texts, share) == (f"{holds.sum():,}", f"{(rows[label][holds].astype(str) == name).mean():.1%}")
    return {table[0][0]: [row[0] for row in table[1:]] for table in found}


def test_the_page_is_self_contained_and_keeps_text_as_text(qiqc, data):
    table = pd.read_csv(data / "train.csv")
    table = table.assign(
        question_text=table.question_text + " " + ATTACK,
        qid=table.qid + ATTACK,
        target=table.target.map({0: "ok", 1: ATTACK}),
    )
    table.to_csv(data / "train.csv", index=False)
    (data / "sample_submission.csv").unlink()
    qiqc("run", "--data", data, *SMOKE, "--folds", 1, "--epochs", 4)
    Path("terms.txt").write_text(f"Cyclist\nchess players\n{ATTACK}\nabsent\n")
    built = sorted(Path("artifacts").glob("*/*"))
    qiqc("report", "--terms", "terms.txt")
    assert sorted(Path("artifacts").glob("*/*")) == built

    page = Path("report.html").read_text()
    assert page.count("<script") == 1 and "<img" not in page
    assert not re.search(r"<[^<>]*\b(src|href)=|url\(|@import", page)
    assert all(part in page for part in ("<mark", "Training loss", "Commonest missing"))
    rows = validated(table)
    assert assert_phrases_are_counted_truly(rows, "question_text", "target")
    (by_term,) = tables("False positives by term")
    for term in "Cyclist", "chess players":
        flagged = rows.flagged[(rows.target == "ok") & rows.question_text.str.contains(term.lower())]
        assert [term, str(len(flagged)), str(flagged.sum())] in [row[:3] for row in by_term]


def test_the_runs_metric_leads(qiqc, data):
    qiqc("run", "--data", data, *LINEAR, "--metric", "auc")
    qiqc("report")
    rows = validated(pd.read_csv(data / "train.csv"))
    assert first_card() == ("AUC", f"{roc_auc_score(rows.target, rows.probability):.3f}")


@pytest.fixture
def many_classes(qiqc):
    """Forty classes that one word gives away, and two late in the alphabet that share theirs."""
    names = [f"a_rather_long_name_of_a_class_{i:02}" for i in range(40)] + ["y_twin", "z_twin"]
    rows = [(f"note {i} on w{min(i % 42, 40)}x today?", names[i % 42]) for i in range(420)]
    write_csv("t.csv", ["text", "label"], rows)
    qiqc("run", "--train", "t.csv", "--model", "linear", "--folds", 2, "--min-precision", 0.96)
    qiqc("report")
    return pd.read_csv("t.csv")


def test_many_classes_are_led_by_the_weakest(many_classes):
    weakest, others = tables("The weakest classes")
    assert {row[0] for row in weakest[1:3]} == {"y_twin", "z_twin"} and len(weakest + others) == 2 + 42
    assert re.search("[yz]_twin taken for [yz]_twin.*?w40x", section("The most confused pairs"), re.DOTALL)
    (matrix,) = tables("Confusion matrix")
    assert {row[0] for row in matrix[1:3]} == {"y_twin", "z_twin"}
    assert [sum(map(int, row[1:])) for row in matrix[1:3]] == [10, 10]

    phrases = assert_phrases_are_counted_truly(many_classes, "text", "label")
    assert any("w40x" in phrase for phrase in phrases.get("y_twin", []) + phrases.get("z_twin", []))

    (answered,) = tables("Leaving out the unsure rows")
    assert answered[1][0] == "100.0%" and float(answered[1][2]) < 1 and float(answered[-1][2]) == 1
    assert "the rule" in section("Leaving out the unsure rows")


@needs_chromium
def test_many_classes_fit_a_phone(many_classes, tmp_path):
    # Chromium's window cannot be as narrow as a phone, so the page's body is narrowed, and gets the phone's styles.
    page = Path("report.html")
    page.write_text(page.read_text().replace("max-width: 480px", "max-width: 600px"))
    script = f"""
        document.body.style.cssText = 'box-sizing: border-box; margin: 0; width: {PHONE_WIDTH}px';
        return [document.body.scrollWidth, document.querySelector('.matrix').getBoundingClientRect().right];
    """
    assert max(in_chromium(tmp_path, script)) <= PHONE_WIDTH


@needs_chromium
def test_the_slider_in_a_browser(qiqc, data, tmp_path):
    qiqc("run", "--data", data, "--model", "linear")
    qiqc("report")
    script = """
        const slider = document.getElementById('slider');
        slider.value = 30;
        slider.dispatchEvent(new Event('input'));
        return ['tn', 'fp', 'fn', 'tp'].map(id => Number(document.getElementById(id).textContent.replace(',', '')));
    """
    rows = validated(pd.read_csv(data / "train.csv"))
    assert in_chromium(tmp_path, script) == pd.crosstab(rows.target, rows.probability >= 0.03).values.ravel().tolist()


def suspect_rows(qiqc, table, *options):
    table.to_csv("t.csv", index=False)
    qiqc("run", "--train", "t.csv", "--model", "linear", *options)
    qiqc("report", "--suspects", "suspects.csv")
    assert not Path("report.html").exists()
    return {int(row["line"]) - 2 for row in read_csv("suspects.csv")}


def test_suspects_are_the_flipped_labels_and_not_the_hard_rows(qiqc, tmp_path):
    table = pd.read_csv(topics(tmp_path / "t.csv", "ab", rows=600))
    rng = np.random.default_rng(0)
    table.loc[500:, "text"] = [f"no clue {number}" for number in rng.integers(10**6, size=100)]
    flipped = rng.choice(500, 12, replace=False)
    table.loc[flipped, "label"] = table.label[flipped].map({"a": "b", "b": "a"})
    assert suspect_rows(qiqc, table) == set(flipped)


@pytest.fixture
def words():
    """Each of three words is in about a third of the texts."""
    holds = np.random.default_rng(0).random((900, 3)) < 0.35
    lists = [np.array(["smug", "lazy", "true"])[row].tolist() for row in holds]
    return pd.DataFrame({"text": [f"why {' '.join(each)} {i}" for i, each in enumerate(lists)]}), holds, lists


def test_several_labels(qiqc, words):
    table, holds, lists = words
    slips = np.flatnonzero(holds[:, 0])[:2]
    for row in slips:
        lists[row].remove("smug")
    assert suspect_rows(qiqc, table.assign(labels=list(map(json.dumps, lists))), "--metric", "micro-f1") == set(slips)
    assert all("smug" in row["suggested"] for row in read_csv("suspects.csv"))
    qiqc("report")
    assert first_card()[0] == "micro F1" and tables("The weakest labels")[0][1][0] == "smug"


def test_a_number(qiqc, words):
    table, holds, _ = words
    target = 100 + holds @ [1.5, -3.25, 7] + np.random.default_rng(1).uniform(-1, 1, len(table))
    target[[3, 30]] += 20
    assert len(suspect_rows(qiqc, table.assign(target=target), "--metric", "mae")) < 30
    assert {int(row["line"]) - 2 for row in read_csv("suspects.csv")[:2]} == {3, 30}
    qiqc("report")
    assert first_card()[0] == "MAE" and "line 5" in section("The largest errors")
    high, low = tables("Key phrases")
    assert "true" in high[1][0] and "lazy" in low[1][0]


def test_a_work_folder_in_format_1(qiqc, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/work-format-1", tmp_path, dirs_exist_ok=True)
    members = sorted(Path("artifacts").glob("member/*/"))
    result = qiqc("report", "--run", "455409dd", "--out", "report.html", "--suspects", "suspects.csv", "--json").json
    assert first_card() == ("macro F1", "1.000") and len(tables("Confusion matrix")[0]) == 1 + 3
    assert (result["suspects"]["checked"], read_csv("suspects.csv")) == (36, [])
    assert sorted(Path("artifacts").glob("member/*/")) == members


def test_suspects_stay_text_in_a_spreadsheet(qiqc, tmp_path):
    table = pd.read_csv(topics(tmp_path / "t.csv", ["=1+1", "b"], rows=400))
    table["text"] = FORMULA + " " + table.text
    table["id"] = [f"=A{row}" for row in range(400)]
    table.loc[0, "label"] = "b"
    assert suspect_rows(qiqc, table) == {0}
    (row,) = read_csv("suspects.csv")
    assert [row[name][:2] for name in ("id", "text", "suggested")] == ["'="] * 3
    qiqc("report", "--suspects", "suspects.xlsx")
    _, cells = openpyxl.load_workbook("suspects.xlsx").active.rows
    assert table.text[0] in [cell.value for cell in cells] and all(cell.data_type != "f" for cell in cells)
    assert "would be lost" in qiqc("report", "--suspects", "t.csv", status=2).err
