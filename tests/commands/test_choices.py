"""A command uses the run and the threshold that the user last chose, and `export` never trains."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import LINEAR, SMOKE, topics
from sklearn.metrics import log_loss

from qiqc import load
from qiqc.core.cache import Cache
from qiqc.pipeline.runs import Run

OLD_WORK = Path(__file__).parents[1] / "fixtures/work-format-1"


def tuned(qiqc, *options):
    return qiqc("tune-threshold", *options, "--json").json["threshold"]["threshold"]


def exported(qiqc, *options):
    result = qiqc("export", *options, "--json").json
    assert load("model").rule.threshold == result["threshold"]
    return result["run"], result["threshold"]


def trained(qiqc, *options):
    return qiqc("run", "--model", "linear", *options, "--json").json["train"]["run"]


def members():
    return sorted(Path("artifacts").glob("member/*/"))


def test_export_ships_the_threshold_just_chosen_for_a_named_run(qiqc, data):
    first = trained(qiqc, "--data", data)
    threshold = tuned(qiqc, "--run", first, "--min-recall", 0.9)
    assert exported(qiqc) == (first, threshold) and f"{threshold:.4f}" in qiqc("export").out
    qiqc("train")
    assert exported(qiqc) == (first, threshold)

    second = trained(qiqc, "--data", data, "--set", "linear.c=2")
    assert exported(qiqc)[0] == second
    threshold = tuned(qiqc, "--run", first, "--min-precision", 0.8)
    assert exported(qiqc) == (first, threshold) and qiqc("submit", "--json").json["train"]["run"] == first


def test_going_back_to_an_earlier_target(qiqc, data):
    run = trained(qiqc, "--data", data)
    a, b, a_again = (tuned(qiqc, "--min-recall", recall) for recall in (0.5, 0.9, 0.5))
    assert a == a_again != b and exported(qiqc, "--run", run) == (run, a)


def test_a_target_that_cannot_be_met_still_moves_on_to_the_new_table(qiqc, data, tmp_path):
    trained(qiqc, "--train", topics(tmp_path / "old.csv", "ab"))
    impossible = "--min-precision", 1, "--min-recall", 1
    assert "Ask for less" in qiqc("run", "--train", data / "train.csv", *LINEAR, *impossible, status=2).err
    qiqc("tune-threshold")
    assert "train.csv" in qiqc("export").out and load("model").labels == ["0", "1"]


def test_each_run_exports_its_own_text_settings(qiqc, tmp_path):
    table = topics(tmp_path / "t.csv", "ab")
    for lowercase in False, True:
        trained(qiqc, "--train", table, "--set", f"text.lowercase={json.dumps(lowercase)}")
        qiqc("export")
        assert load("model").rules.lowercase is lowercase


def test_a_run_survives_a_change_of_the_code(qiqc, data, monkeypatch):
    run = trained(qiqc, "--data", data)
    before = members()
    monkeypatch.setattr(Cache, "code_digest", lambda *_: "another release")
    assert [each["run"] for each in qiqc("compare", "--json").json["runs"]] == [run]
    assert exported(qiqc)[0] == qiqc("report", "--json").json["run"] == run
    assert qiqc("submit", "--json").json["train"]["run"] == run and members() == before


def test_export_says_what_is_missing_or_changed_and_does_not_train(qiqc, data, tmp_path):
    assert "Nothing has been trained" in qiqc("export", status=2).err
    run = trained(qiqc, "--data", data)
    before = members()
    with (data / "train.csv").open("a") as file:
        file.write("new,A new row?,0\n")
    assert "train.csv has changed since" in qiqc("export").out and exported(qiqc)[0] == run
    qiqc("prepare", "--train", topics(tmp_path / "t.csv", "ab"))
    assert "left no trained run" in qiqc("export", status=2).err and members() == before


def test_a_work_folder_in_format_1_opens_and_scores_as_it_did(qiqc, tmp_path):
    """The first release wrote it from made-up rows: three classes, and then two with --min-recall 0.9."""
    shutil.copytree(OLD_WORK, tmp_path, dirs_exist_ok=True)
    before = members()
    reviews, things = (each["run"] for each in qiqc("compare", "--json").json["runs"])
    assert exported(qiqc) == (reviews, pytest.approx(0.3534, abs=1e-4))
    for name, run in ("reviews", reviews), ("things", things):
        qiqc("submit", "--run", run, "--probabilities", "p.csv")
        expected = pd.read_csv(f"{name}-probabilities.csv")
        pd.testing.assert_frame_equal(pd.read_csv("p.csv"), expected)
        pd.testing.assert_frame_equal(pd.read_csv("submission.csv"), pd.read_csv(f"{name}-submission.csv"))
        qiqc("export", "--run", run)
        qiqc("predict", "model", "new.csv", "--out", "new-scores.csv")
        found = pd.read_csv("new-scores.csv")[expected.columns[1:]]
        np.testing.assert_allclose(found, expected.iloc[:, 1:], atol=1e-5)
        qiqc("report", "--run", run)
    assert members() == before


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
    assert "rcnn.context" in third["differs"] and "dcnn.k_top" not in third["differs"]
    assert (last["run"], last["comparable"]) == (elsewhere, False) and "not comparable" in qiqc("compare").out
    qiqc("submit", "--run", poor)
    assert Path("submission.csv").read_text() == first_submission
    assert qiqc("export", "--run", poor, "--json").json["models"] == ["rcnn"]


def test_a_run_on_other_folds_leaves_an_earlier_series_comparable(qiqc, data):
    series = {trained(qiqc, "--data", data, "--set", f"linear.c={c}", "--metric", "log-loss") for c in (0.001, 1)}
    trained(qiqc, "--data", data, "--folds", 5)
    _, best, other = qiqc("compare", "--json").json["runs"]
    assert {best["run"], other["run"]} == series and best["metric"] == "log-loss"
    assert other["comparable"] and other["value"] > best["value"] and other["difference"] > 0


def names(qiqc):
    return {each["run"]: each["name"] for each in qiqc("compare", "--json").json["runs"]}


def test_a_name_finds_its_run_and_is_not_handed_on_to_the_next(qiqc, tmp_path):
    first = trained(qiqc, "--train", topics(tmp_path / "t.csv", "ab"), "--name", "base")
    second = qiqc("train", "--set", "linear.c=2", "--json").json["train"]["run"]
    assert names(qiqc) == {first: "base", second: None} and f"base ({first})" in qiqc("compare").out
    # A name wins over the start of an id.
    qiqc("tune-threshold", "--run", "base", "--name", second[:4])
    assert exported(qiqc, "--run", second[:4])[0] == first
    assert trained(qiqc, "--train", "t.csv") == first
    qiqc("clean", "--keep", second[:4])
    assert names(qiqc) == {first: second[:4]}


def test_a_name_moves_to_a_new_run_with_a_notice(qiqc, tmp_path):
    first = trained(qiqc, "--train", topics(tmp_path / "t.csv", "ab"), "--name", "live")
    assert f"still --run {first}" in qiqc("train", "--set", "linear.c=2", "--name", "live").out
    second = exported(qiqc, "--run", "live")[0]
    assert names(qiqc) == {first: None, second: "live"}


@pytest.mark.parametrize("name", ["", "3fa9c2d1", "a b", "../x"])
def test_a_name_that_could_mislead_is_refused_before_training(qiqc, data, name):
    assert "--name" in qiqc("run", "--data", data, *LINEAR, "--name", name, status=2).err and not members()


def test_compare_scores_runs_on_the_folds_that_all_of_them_have(qiqc, data, monkeypatch):
    partial = trained(qiqc, "--data", data, "--metric", "log-loss")
    whole = qiqc("run", "--data", data, "--model", "linear", "--set", "linear.c=2", "--json").json["train"]
    open_run = Run.__init__

    def with_fewer_folds(run, *arguments):
        open_run(run, *arguments)
        if run.name == partial:
            run.summary = run.summary.replace(folds=[0, 1])

    monkeypatch.setattr(Run, "__init__", with_fewer_folds)
    compared = {each["run"]: each for each in qiqc("compare", "--json").json["runs"]}[whole["run"]]
    shared = pd.read_parquet(Path(whole["path"], "oof.parquet")).query("fold < 2")
    assert (compared["series"], compared["rows"]) == (1, len(shared))
    assert compared["value"] == pytest.approx(log_loss(shared["label"], shared["probability"]), abs=1e-5)


def test_a_test_table_is_scored_if_it_has_labels(qiqc, tmp_path):
    test = pd.read_csv(topics(tmp_path / "test.csv", "abc", rows=30))
    test.loc[:2, "label"] = ["b", "c", "a"]
    test.to_csv("test.csv", index=False)
    result = qiqc("run", "--train", topics(tmp_path / "t.csv", "abc"), "--test", "test.csv", *LINEAR, "--json").json
    assert result["test"]["scores"]["accuracy"] == pytest.approx(0.9)
    assert "accuracy 0.9000" in qiqc("submit").out.partition("\ntest ")[2]
    test[["text"]].to_csv("test.csv", index=False)
    assert "test" not in qiqc("submit", "--json").json


def test_an_option_that_was_kept_from_the_last_command_is_named_as_such(qiqc, tmp_path):
    qiqc("prepare", "--train", topics(tmp_path / "t.csv", "ab"), "--positive-label", "a")
    assert "kept from the last command" in qiqc("prepare", "--train", topics(tmp_path / "t.csv", "cd"), status=2).err
