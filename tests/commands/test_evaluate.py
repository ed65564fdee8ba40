"""`evaluate`, held to scikit-learn's metrics on what the loaded model predicts."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from qiqc import load
from qiqc.cli.main import status_of

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"
TOPICS = np.array(["billing", "bug", "login", "refund"])
HOSTILE = "<script>alert(1)</script>"


def made_up(rows, seed):
    """Each text names its topic, except that one in four is vague."""
    rng = np.random.default_rng(seed)
    topic = rng.integers(len(TOPICS), size=rows)
    named = np.where(rng.random(rows) < 0.25, "something", TOPICS[topic])
    urgent = rng.random(rows) < 0.4
    fillers = rng.integers(10**6, size=rows)
    words = zip(named, np.where(urgent, "now", "later"), fillers, strict=True)
    table = pd.DataFrame({"text": [f"about {a} please {b} {c}" for a, b, c in words], "topic": TOPICS[topic]})
    return table.assign(
        is_bug=(topic == 1).astype(int),
        tags=table.topic + np.where(urgent, ",urgent", ""),
        hours=(2.0 * topic - 3 * urgent + rng.normal(0, 0.3, rows)).round(2),
        stars=topic + 1,
        billing=(topic == 0).astype(int),
        urgent=urgent.astype(int),
    )


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Export a linear model of some label columns. The same request gives the same folder."""
    root = tmp_path_factory.mktemp("exports")
    folders = {}

    def export(*columns, options=(), without="text != text"):
        key = columns, options, without
        if key not in folders:
            folder = folders[key] = root / f"model-{len(folders)}"
            made_up(400, 0).query(f"not ({without})")[["text", *columns]].to_csv(f"{folder}.csv", index=False)
            labels = [part for name in columns for part in ("--label-column", name)]
            work = ["--work", str(root / "work")]
            train = ["run", "--train", f"{folder}.csv", "--model", "linear", "--folds", "2", *labels, *options]
            assert status_of([*train, *work]) == 0
            assert status_of(["export", "--out", str(folder), *work]) == 0
        return folders[key]

    return export


@pytest.fixture
def new():
    return made_up(300, 1)


def evaluated(qiqc, table, *arguments):
    table.to_csv("new.csv", index=False)
    return qiqc("evaluate", *arguments, "new.csv", "--json").json


def scores_of(qiqc, table, *arguments):
    return evaluated(qiqc, table, *arguments)["models"][0]["scores"]


def test_two_classes(qiqc, exported, new):
    model = load(exported("is_bug"))
    predicted = model.predict(new.text)
    probability = model.predict_proba(new.text)[:, 1]
    expected = {
        "f1": metrics.f1_score(new.is_bug, predicted),
        "auc": metrics.roc_auc_score(new.is_bug, probability),
        "ap": metrics.average_precision_score(new.is_bug, probability),
        "log-loss": metrics.log_loss(new.is_bug, probability),
    }
    for name, value in expected.items():
        scores = scores_of(qiqc, new, exported("is_bug"), "--metric", name)
        low, high = scores["intervals"][name.replace("-", "_")]
        assert scores["value"] == pytest.approx(value) and low < value < high
    assert scores["precision"] == pytest.approx(metrics.precision_score(new.is_bug, predicted))


def test_many_classes_and_each_of_them(qiqc, exported, new):
    predicted = load(exported("topic")).predict(new.text)
    scores = scores_of(qiqc, new, exported("topic"))
    assert scores["value"] == pytest.approx(metrics.f1_score(new.topic, predicted, average="macro"))
    each = [[row[key] for row in scores["classes"]] for key in ("precision", "recall", "f1", "rows")]
    np.testing.assert_allclose(each, metrics.precision_recall_fscore_support(new.topic, predicted, average=None))
    printed = qiqc("evaluate", exported("topic"), "new.csv").out
    assert f"macro F1 {scores['value']:.4f}" in printed and all(topic in printed for topic in TOPICS)


@pytest.mark.parametrize("written", [",".join, "|".join, json.dumps])
def test_several_labels_however_they_are_joined(written, qiqc, exported, new):
    model = load(exported("tags"))
    truth = new.tags.str.get_dummies(",")[model.labels]
    scores = scores_of(qiqc, new.assign(tags=new.tags.str.split(",").map(written)), exported("tags"))
    assert scores["value"] == pytest.approx(metrics.f1_score(truth, model.predict(new.text), average="macro"))
    assert scores["micro_f1"] == pytest.approx(metrics.f1_score(truth, model.predict(new.text), average="micro"))


def test_a_number_is_led_by_the_runs_metric_and_may_have_a_decimal_comma(qiqc, exported, new):
    folder = exported("hours", options=("--metric", "mae"))
    predicted = load(folder).predict(new.text)
    scores = scores_of(qiqc, new.assign(hours=new.hours.astype(str).str.replace(".", ",")), folder)
    assert scores["metric"] == "mae"
    assert scores["value"] == pytest.approx(metrics.mean_absolute_error(new.hours, predicted))
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(new.hours, predicted))

    new.assign(hours=["soon", *new.hours[1:]]).to_csv("new.csv", index=False)
    assert "new.csv, line 2" in qiqc("evaluate", folder, "new.csv", status=2).err


def test_labels_are_spelt_as_freely_as_in_training(qiqc, exported, new):
    plain = scores_of(qiqc, new, exported("is_bug"))
    for no, yes in ("No", " YES"), ("0.0", "1.0"), ("false", "True"):
        assert scores_of(qiqc, new.assign(is_bug=np.where(new.is_bug, yes, no)), exported("is_bug")) == plain
    renamed = new.rename(columns={"text": "Body", "is_bug": "gold"})
    assert scores_of(qiqc, renamed, exported("is_bug"), "--text-column", "Body", "--label-column", "gold") == plain


def test_classes_may_come_as_a_column_for_each(qiqc, exported, new):
    one_hot = new[["text"]].join(pd.get_dummies(new.topic, dtype=int))
    columns = [part for topic in TOPICS[::-1] for part in ("--label-column", topic)]
    assert scores_of(qiqc, one_hot, exported("topic"), *columns) == scores_of(qiqc, new, exported("topic"))


def test_unknown_labels_and_unlabelled_rows_are_counted(qiqc, exported, new):
    predicted = load(exported("topic")).predict(new.text)
    new.loc[:11, "topic"] = [*["Shipping"] * 4, "shipping ", HOSTILE, *[""] * 6]
    (result,) = evaluated(qiqc, new, exported("topic"), "--out", "page.html")["models"]
    assert (result["rows"], result["unlabelled"], result["scores"]["rows"]) == (300, 6, 288)
    assert result["unknown"]["labels"] == {"Shipping": 5, HOSTILE: 1}
    assert result["scores"]["accuracy"] == pytest.approx(metrics.accuracy_score(new.topic[12:], predicted[12:]))
    labelled = new.topic != ""
    overall = metrics.accuracy_score(new.topic[labelled], predicted[labelled])
    assert result["unknown"]["accuracy"] == pytest.approx(overall)
    assert "lacks, in 6 rows: Shipping (5)" in qiqc("evaluate", exported("topic"), "new.csv").out
    page = Path("page.html").read_text()
    assert "Shipping" in page and "<script" not in page


def test_a_row_without_a_text_is_pointed_out(qiqc, exported, new):
    new.loc[299, "text"] = ""
    result = evaluated(qiqc, new, exported("topic"))
    assert result["models"][0]["scores"]["rows"] == 300 and "line 301" in result["notices"][0]


def test_a_row_keeps_its_known_labels_beside_an_unknown_one(qiqc, exported, new):
    plain = scores_of(qiqc, new, exported("tags"))
    new.loc[:4, "tags"] += ",vip"
    (result,) = evaluated(qiqc, new, exported("tags"))["models"]
    assert result["scores"] == plain and result["unknown"]["labels"] == {"vip": 5}


def test_a_model_that_abstains(qiqc, exported, new):
    folder = exported("topic", options=("--min-precision", "0.9"))
    cut = load(folder).rule.min_confidence
    probabilities = load(folder).predict_proba(new.text)
    new.loc[:19, "topic"] = "other"
    answered = probabilities.max(axis=1) >= cut
    assert 0.5 < answered.mean() < 0.95
    right = (TOPICS[probabilities.argmax(axis=1)] == new.topic).to_numpy()

    (result,) = evaluated(qiqc, new, folder, "--out", "page.html")["models"]
    assert result["scores"]["answered"] == pytest.approx(answered[20:].mean())
    assert result["scores"]["precision"] == pytest.approx(right[20:][answered[20:]].mean())
    assert result["unknown"]["turned_away"] == (~answered[:20]).sum()
    assert result["unknown"]["precision"] == pytest.approx(right[answered].mean())
    assert "accuracy of answers" in Path("page.html").read_text()

    (result,) = evaluated(qiqc, new.assign(topic="other"), folder)["models"]
    assert result["scores"] is None and result["unknown"]["turned_away"] == (~answered).sum()
    assert "it turns away" in qiqc("evaluate", folder, "new.csv").out


def test_a_new_model_with_one_more_class_is_better(qiqc, exported, new):
    old, newer = exported("topic", without="topic == 'bug'"), exported("topic")
    old_right, new_right = (load(folder).predict(new.text) == new.topic for folder in (old, newer))
    better, same = evaluated(qiqc, new, old, newer, old, "--metric", "accuracy", "--out", "page.html")["comparisons"]
    gains = new_right.astype(int) - old_right
    assert (better["verdict"], better["rows"], better["same_labels"]) == ("better", 300, False)
    assert better["baseline_value"] == pytest.approx(old_right.mean())
    np.testing.assert_allclose(better["interval"], gains.mean() + np.array([-1.968, 1.968]) * gains.sem(), atol=1e-4)
    assert (same["verdict"], same["difference"]) == ("unclear", 0)
    assert "Against the first model" in Path("page.html").read_text()
    assert "is worse than" in qiqc("evaluate", newer, old, "new.csv").out


def test_ordered_classes_keep_their_order_when_one_model_lacks_some(qiqc, exported, new):
    old, newer = exported("stars", without="stars == 2"), exported("stars")
    (comparison,) = evaluated(qiqc, new, old, newer, "--metric", "qwk")["comparisons"]
    for key, folder in ("baseline_value", old), ("value", newer):
        expected = metrics.cohen_kappa_score(new.stars, load(folder).predict(new.text), weights="quadratic")
        assert comparison[key] == pytest.approx(expected)


def test_models_of_different_label_columns(qiqc, exported, new):
    old, newer = exported("billing", "urgent"), exported("urgent", "is_bug", "billing")
    result = evaluated(qiqc, new, old, newer)
    assert result["models"][0]["unknown"]["labels"] == {"is_bug": new.is_bug.sum()}
    padded = np.column_stack([load(old).predict(new.text), np.zeros(len(new), int)])
    expected = metrics.f1_score(new[["billing", "urgent", "is_bug"]], padded, average="macro")
    assert result["comparisons"][0]["baseline_value"] == pytest.approx(expected)
    assert result["comparisons"][0]["verdict"] == "better"


def test_each_model_reads_its_own_text_columns(qiqc, exported, new):
    old = exported("topic")
    made_up(200, 0)[["tags", "text", "topic"]].to_csv("t.csv", index=False)
    columns = "--text-column", "tags", "--text-column", "text", "--label-column", "topic"
    qiqc("run", "--train", "t.csv", *columns, "--model", "linear", "--folds", 1)
    qiqc("export")
    found = [each["scores"]["accuracy"] for each in evaluated(qiqc, new, old, "model", "--out", "page.html")["models"]]
    assert found == pytest.approx([np.mean(load(old).predict(new.text) == new.topic), 1])


def test_a_smaller_error_is_better(qiqc, exported, new):
    old, newer = exported("hours", without="hours > 1"), exported("hours", options=("--metric", "mae"))
    (comparison,) = evaluated(qiqc, new, old, newer)["comparisons"]
    assert comparison["metric"] == "rmse" and comparison["difference"] < 0 and comparison["verdict"] == "better"


def test_repeated_rows_do_not_narrow_the_interval(qiqc, exported, new):
    once, tenfold = (
        scores_of(qiqc, table, exported("topic"))["intervals"]["accuracy"] for table in (new, pd.concat([new] * 10))
    )
    np.testing.assert_allclose(once, tenfold, atol=1e-3)


@pytest.mark.parametrize("column", ["is_bug", "topic", "tags", "hours"])
def test_the_page_of_each_task_holds_for_a_single_row(column, qiqc, exported, new):
    folder = exported(column, options=("--metric", "mae") if column == "hours" else ())
    for table in new[:1], new:
        scores = scores_of(qiqc, table, folder, "--out", "page.html")
        shown = re.search(r"<b>(.*?)</b>", Path("page.html").read_text())[1]
        assert float(shown) == pytest.approx(scores["value"], abs=1e-3)


def test_an_export_in_format_1(qiqc):
    table = pd.DataFrame({"question_text": ["why so smug", "how do I learn", "lazy people", "what is it"]})
    table["target"] = [1, 0, 1, 0]
    scores = scores_of(qiqc, table, FORMAT_1, "--out", "page.html")
    expected = metrics.f1_score(table.target, load(FORMAT_1).predict(table.question_text))
    assert (scores["metric"], scores["value"]) == ("f1", pytest.approx(expected))


def test_what_is_refused(qiqc, exported, new):
    topic = exported("topic")
    new.to_csv("new.csv", index=False)
    new.assign(topic="").to_csv("empty.csv", index=False)
    new.assign(text=" ").to_csv("wordless.csv", index=False)
    refusals = {
        "column 'text' is empty": [topic, "wordless.csv"],
        "and then a labelled file": ["new.csv", topic],
        "would be lost": [topic, "new.csv", "--out", "new.csv"],
        "no row has a label": [topic, "empty.csv"],
        "does not apply": [topic, "new.csv", "--metric", "rmse"],
        "is not known": [topic, "new.csv", "--metric", "best"],
        "cannot be compared": [topic, exported("tags"), "new.csv"],
    }
    for message, arguments in refusals.items():
        assert message in qiqc("evaluate", *arguments, status=2).err


def test_a_test_table_with_labels_is_scored(qiqc, new):
    made_up(200, 0)[["text", "topic"]].to_csv("t.csv", index=False)
    new.loc[:3, "topic"] = ["", "", "shipping", "BUG"]
    new.loc[0, "text"] = ""  # A blank row is predicted, to keep the order, but is not read with the labels.
    run = "run", "--train", "t.csv", "--test", "new.csv", "--model", "linear", "--folds", 2, "--json"
    new[["text", "topic"]].to_csv("new.csv", index=False)
    found = qiqc(*run).json["test"]
    predicted = pd.read_csv("submission.csv").prediction
    assert found["scores"]["accuracy"] == pytest.approx(
        metrics.accuracy_score(new.topic[3:].str.lower(), predicted[3:])
    )
    assert (found["unlabelled"], found["unknown"]["labels"]) == (1, {"shipping": 1})

    for table in new[["text"]], new[["text"]].assign(topic=""), new[["text"]].assign(topic="?"):
        table.to_csv("new.csv", index=False)
        assert qiqc(*run).json.get("test") is None


def test_a_private_file_gives_a_private_page(qiqc, exported, new):
    new.to_csv("new.csv", index=False)
    Path("new.csv").chmod(0o600)
    qiqc("evaluate", exported("topic"), "new.csv", "--out", "page.html")
    assert Path("page.html").stat().st_mode & 0o077 == 0
