"""The five stages as a user runs them."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import LINEAR, SMOKE, in_a_process, read_csv, topics, write_csv
from sklearn.metrics import average_precision_score, f1_score

from qiqc.core.config import presets, read_config
from qiqc.models.kinds import settings_from
from qiqc.stages.artifacts.prepared import Dataset

STAGES = ("prepare", "embed", "train", "threshold", "submit")


def rebuilt(outcome):
    return [stage for stage in STAGES if stage in outcome.json and not outcome.json[stage]["cached"]]


@pytest.mark.parametrize("model", ["rcnn", "dcnn", "linear"])
def test_run_writes_a_valid_submission_from_a_model_that_learnt(model, qiqc, data):
    result = qiqc(
        "run", "--data", data, *SMOKE, "--model", model, "--epochs", 8, "--probabilities", "p.csv", "--json"
    ).json
    submission, probabilities = read_csv("submission.csv"), read_csv("p.csv")
    assert [row["qid"] for row in submission] == [row["qid"] for row in read_csv(data / "test.csv")]
    assert list(submission[0]) == ["qid", "prediction"] and list(probabilities[0]) == ["qid", "probability"]
    threshold = result["threshold"]
    assert [row["prediction"] for row in submission] == [
        str(int(float(row["probability"]) >= threshold["threshold"])) for row in probabilities
    ]

    saved = pd.read_parquet(Path(result["train"]["path"], "oof.parquet")).merge(
        pd.read_csv(data / "train.csv"), left_on="id", right_on="qid"
    )
    assert threshold["ap"] == pytest.approx(average_precision_score(saved.target, saved.probability), abs=1e-3)
    assert threshold["f1"] == pytest.approx(f1_score(saved.target, saved.probability >= threshold["threshold"]))
    assert threshold["ap"] > 0.6  # chance is 0.15


def test_the_demo_says_that_it_is_synthetic_and_makes_no_noise(tmp_path):
    done = in_a_process("run", "--demo", *SMOKE, cwd=tmp_path)
    assert done.returncode == 0 and "synthetic" in done.stdout and len(read_csv(tmp_path / "submission.csv")) == 500
    assert all(
        line.startswith(("The demo", "demo:", "prepare:", "embed:", "train ", "blend:", "tune-", "submit "))
        for line in done.stderr.splitlines()
    )


def test_only_training_imports_tensorflow(qiqc, data, tmp_path):
    qiqc("train", "--data", data, *SMOKE)
    check = """
import sys, qiqc
qiqc.main("--help")
assert "numpy" not in sys.modules
for command in "tune-threshold,submit,status,train,compare,export,prepare --folds 3,embed --vectors none".split(","):
    qiqc.main(*command.split())
assert "tensorflow" not in sys.modules and "keras" not in sys.modules
"""
    assert os.spawnl(os.P_WAIT, sys.executable, sys.executable, "-c", check) == 0


def test_later_stages_pick_up_and_never_serve_stale_results(qiqc, data):
    qiqc("prepare", "--data", data, *SMOKE)
    qiqc("train", "--model", "dcnn", "--epochs", 2)
    tuned = qiqc("tune-threshold", "--json")
    assert tuned.json["train"]["models"] == ["dcnn"] and rebuilt(tuned) == ["threshold"]
    assert "--model dcnn --epochs 2" in tuned.err and str(data) in tuned.err
    assert rebuilt(qiqc("submit", "--json")) == ["submit"]
    with open(data / "train.csv", "a") as file:
        file.write("new,A new row?,0\n")
    assert rebuilt(qiqc("submit", "--json")) == list(STAGES)
    assert qiqc("run", "--data", data, *LINEAR, "--json").json["train"]["models"] == ["linear"]
    qiqc("run", status=2)  # `run` remembers nothing


def test_what_is_rebuilt_and_why(qiqc, data):
    def run(*more):
        return qiqc("run", "--data", data, *SMOKE, "--json", *more)

    table = data / "train.csv"
    run()
    table.touch()
    assert rebuilt(run()) == []
    changed = run("--set", "train.dropout=0.4")
    assert rebuilt(changed) == ["train", "threshold", "submit"] and "train.dropout 0.1 -> 0.4" in changed.err
    assert "prepare: text.max_len auto -> 50" in qiqc("prepare", "--set", "text.max_len=50").err
    before = table.stat()
    table.write_bytes(table.read_bytes().replace(b"Why", b"How", 1))
    os.utime(table, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rebuilt(run())[0] == "prepare"


def test_new_labels_in_one_work_folder_are_the_users_words(qiqc, tmp_path):
    test = write_csv(tmp_path / "new.csv", ["text"], [["w1x"], [""], ["w0x"]])
    for names in ("a", "b"), ("x", "y"), ("red", "green", "blue"):
        printed = qiqc("run", "--train", topics(tmp_path / "t.csv", names), "--test", test, *LINEAR).out
        rows = read_csv("submission.csv")
        assert (len(rows), rows[0]["prediction"], rows[2]["prediction"]) == (3, names[1], names[0])
        assert "1 empty" in printed and all(name in printed for name in names)
    assert "macro F1 1.0000" in printed


def test_kaggle_gets_integers_in_the_samples_order(qiqc, data):
    train = pd.read_csv(data / "train.csv")
    train.assign(target=train.target == 1).to_csv(data / "train.csv", index=False)
    ids = [row["qid"] for row in read_csv(data / "test.csv")]
    qiqc("run", "--data", data, *LINEAR, "--out", "first.csv")
    write_csv(data / "sample_submission.csv", ["qid", "prediction"], [(name, 0) for name in ids[::-1]])
    qiqc("run", "--data", data, *LINEAR)
    assert read_csv("submission.csv") == read_csv("first.csv")[::-1]
    assert {row["prediction"] for row in read_csv("submission.csv")} == {"0", "1"}


def test_without_a_test_table_run_stops_after_the_threshold(qiqc, data):
    assert "submit" not in qiqc("run", "--train", data / "train.csv", *LINEAR, "--json").json
    assert "--test" in qiqc("submit", status=2).err and not Path("submission.csv").exists()


def test_no_text_is_both_trained_and_validated_on(qiqc, tmp_path):
    train = write_csv(
        tmp_path / "t.csv",
        ["text", "label"],
        [(f"Text {i % 40}" if i % 3 else f"text  {i % 40}", i % 2) for i in range(120)],
    )
    extra = write_csv(tmp_path / "e.csv", ["text", "label"], [(f"TEXT {i}", 1) for i in range(20, 60)])
    for split in (
        ("--folds", 4),
        ("--folds", 1),
        ("--valid", write_csv(tmp_path / "v.csv", ["text", "label"], [("text 1", 1), ("text 2", 0)])),
    ):
        result = qiqc("prepare", "--train", train, "--extra-train", extra, *split, "--json").json["prepare"]
        dataset = Dataset(Path(result["path"]))
        for fold in range(result["folds"]):
            rows = dataset.training_rows(fold), dataset.validation_rows(fold)
            trained, validated = ({text.split()[1] for text in dataset.column("text", part)} for part in rows)
            assert validated and not trained & validated and len(trained | validated) == 60
            assert not np.isin(rows[1], dataset.rows("extra_train")).any()


def test_operating_points(qiqc, data):
    qiqc("train", "--data", data, "--model", "linear")
    assert qiqc("tune-threshold", "--min-precision", 0.9, "--json").json["threshold"]["precision"] >= 0.9
    assert qiqc("tune-threshold", "--min-recall", 0.9, "--json").json["threshold"]["recall"] >= 0.9
    assert "cannot be met" in qiqc("tune-threshold", "--min-recall", 1, "--min-precision", 1, status=2).err
    assert qiqc("submit", "--json").json["threshold"]["objective"] == "recall >= 0.9"


def test_a_model_that_does_not_beat_chance_is_called_useless(qiqc):
    rng = np.random.default_rng(0)
    write_csv(
        "t.csv",
        ["text", "label"],
        [(" ".join(map(str, rng.integers(50, size=8))) + " w", rng.choice(["a", "b"])) for _ in range(400)],
    )
    printed = qiqc("run", "--train", "t.csv", "--model", "linear").out
    assert "chance is" in printed and "useless" in printed and "Next:" not in printed
    assert "useless" in qiqc("export").out


def test_a_class_named_auto_can_be_the_positive_one(qiqc, tmp_path):
    table = topics(tmp_path / "t.csv", ["auto", "auto", "home"])
    assert qiqc("prepare", "--train", table, "--positive-label", "auto", "--json").json["prepare"]["classes"] == [
        "home",
        "auto",
    ]
    assert qiqc("prepare", "--set", "data.positive_label=auto", "--json").json["prepare"]["classes"] == ["auto", "home"]


def test_probabilities_suit_new_rows_after_extra_train_of_another_mix(qiqc):
    """Each word makes a text positive with a known chance, and the extra rows are nearly all positive."""
    rng = np.random.default_rng(0)
    chances = {"calm": 0.05, "tense": 0.3, "angry": 0.7}

    def rows(count):
        words = rng.choice(list(chances), count)
        return [(f"{word} {rng.integers(10**9)}", int(rng.random() < chances[word])) for word in words]

    write_csv("t.csv", ["text", "label"], rows(3000))
    write_csv("e.csv", ["text", "label"], [row for row in rows(6000) if row[1] or rng.random() < 0.2])
    write_csv("new.csv", ["text"], [[f"{word} {rng.integers(10**9)}"] for word in chances for _ in range(100)])
    tables = "--train", "t.csv", "--extra-train", "e.csv", "--test", "new.csv"
    qiqc("run", *tables, "--model", "linear", "--set", "linear.c=0.01", "--probabilities", "p.csv")
    means = pd.read_csv("p.csv").probability.to_numpy().reshape(len(chances), -1).mean(axis=1)
    np.testing.assert_allclose(means, list(chances.values()), atol=0.07)


def test_one_seed_gives_one_result_in_any_process(data, tmp_path):
    for hash_seed in "12":
        outputs = "--work", hash_seed, "--probabilities", f"{hash_seed}.csv"
        arguments = "run", "--data", data, *SMOKE, "--vectors", "none", *outputs
        assert in_a_process(*arguments, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": hash_seed}).returncode == 0
    assert (tmp_path / "1.csv").read_bytes() == (tmp_path / "2.csv").read_bytes()


GOOD = "".join(f"t{i},{i % 2}\n" for i in range(20))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("a,1\nb,1\n", [], "one class only, '1'"),
        (GOOD, ["--metric", "rmse", "--task", "classes"], "--metric rmse does not apply"),
        (GOOD, ["--out", "x.csv", "--probabilities", "x.csv"], "name the same file"),
        (GOOD, ["--label-column", "kind"], "no label column 'kind' among 'text', 'label'"),
        (GOOD, ["--test", "twice.csv"], "twice.csv, line 3: id 'a' is repeated"),
        (GOOD, ["--data", "."], "id 'z' is not in"),
        (GOOD, ["--set", "train.epoch=3"], "Did you mean train.epochs?"),
        (GOOD, ["--epochs", 0], "train.epochs = 0"),
        (GOOD, ["--model", "cnn"], "'rcnn', 'dcnn'"),
        (GOOD, ["--time-budget", "soon"], "110m"),
        (GOOD, ["--config", "nothing"], "Presets: best, compact"),
        (GOOD, ["--vectors", "t.csv"], "not a vector file"),
        (GOOD, ["--out", "t.csv"], "would be lost"),
        (GOOD, ["--out", "t.csv/x"], "cannot be written"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing_half_written(table, options, message, qiqc):
    for name, content in {
        "t": "text,label\n" + table,
        "twice": "id,text\na,x\na,y\n",
        "test": "id,text\na,x\n",
        "sample_submission": "id,prediction\nz,0\n",
    }.items():
        Path(f"{name}.csv").write_text(content)
    assert message in qiqc("run", "--train", "t.csv", *options, status=2).err
    assert not list(Path("artifacts").glob("*/*.building")) and not list(Path("artifacts").glob("embed/*/"))


@pytest.mark.parametrize("name", presets())
def test_a_preset_lists_only_what_differs_from_the_defaults(name):
    preset = read_config(name)
    for key in preset:
        others = {other: value for other, value in preset.items() if other != key}
        assert settings_from(others) != settings_from(preset), key


def test_flags_win_over_a_config_file(qiqc, data):
    Path("mine.toml").write_text("[split]\nfolds = 3\n[text]\nmax_len = 9\n")
    result = qiqc("prepare", "--data", data, "--config", "mine.toml", "--folds", 2, "--json").json["prepare"]
    assert (result["folds"], result["max_len"]) == (2, 9) and result["cut"] > 0


def test_doctor(qiqc, data):
    result = qiqc("doctor", "--data", data, "--json").json
    assert result["problems"] == [] and result["machine"]["cores"] >= 1 and "glove" in result["vectors"][0]
    (data / "test.csv").write_text("qid,question_text\na,b,c\n")
    assert "test.csv, line 2" in qiqc("doctor", "--data", data, status=2).out
