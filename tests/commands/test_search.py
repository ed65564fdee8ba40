"""`qiqc search`, mostly on the linear model and on a toy kind whose quality the test controls."""

import random
import shlex
import subprocess
import sys
import time
import tomllib
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import LINEAR, QIQC, SMOKE, write_csv

from qiqc.core.errors import QiqcError
from qiqc.core.settings import Section
from qiqc.models.kind import Design, Kind
from qiqc.models.kinds import KINDS
from qiqc.models.training import Fitted


def rows(count, name="row", seed=0):
    """Each text starts with a word of its own, and holds a cue that is right four times in five."""
    rng = random.Random(seed)
    spelt = ["".join("abcdefghij"[int(digit)] for digit in str(number)) for number in range(count)]
    cues = [number % 2 if rng.random() < 0.8 else 1 - number % 2 for number in range(count)]
    return [[f"{name}{spelt[n]} {['bad', 'good'][cues[n]]} w{rng.randrange(20)}", n % 2] for n in range(count)]


@pytest.fixture
def table(tmp_path):
    return write_csv(tmp_path / "table.csv", ["text", "label"], rows(300))


def space(text):
    Path("space.toml").write_text(text)
    return "--space", "space.toml"


def config():
    return tomllib.loads(Path("search.toml").read_text(encoding="utf-8"))


def outcomes(result):
    return [(trial["settings"], trial["state"], trial["value"]) for trial in result["models"][0]["trials"]]


class ToySettings(Section):
    skill: float = 0.2  # the weight of the cue, against noise of 1 that follows from the text
    idle: float = 0  # changes only which noise
    fails_from_seed: int = 99
    seconds: float = 0


@pytest.fixture
def toy(monkeypatch, table):
    """Adds `--model toy`, and gives the options that search it."""

    def fit(design, data, job):
        if int(job.title.partition("seed ")[2] or 0) >= design.plan.fails_from_seed:
            raise QiqcError("it diverged")
        time.sleep(design.plan.seconds)
        noise_seed = job.seed + round(design.plan.idle * 1000)
        return Fitted({"skill": np.array(design.plan.skill), "seed": np.array(noise_seed)}, rows_per_second=1)

    def load(members, precision):
        def score(texts_by_member):
            corpus, arrays = next(iter(texts_by_member)).corpus, members[0].arrays
            is_good = corpus.tokens[corpus.offsets[:-1] + 1] == corpus.words.index("good")
            noise = np.random.default_rng(int(arrays["seed"])).normal(size=len(corpus.words))
            logits = arrays["skill"] * is_good + noise[corpus.tokens[corpus.offsets[:-1]]]
            return np.column_stack([-logits, logits])

        return score

    def design(section, situation):
        return Design(section.as_json(), section)

    monkeypatch.setitem(KINDS, "toy", Kind("toy", "words", ToySettings, design, fit, load, iterative=True))
    return "search", "--train", table, "--model", "toy", "--folds", "1"


def test_a_real_gain_is_written_with_the_users_settings(qiqc, toy):
    options = *space("skill = [0.1, 5]"), "--set", "text.lowercase=true", "--set", "vectors.prefer={glove=2}"
    result = qiqc(*toy, *options, "--time-budget", "10m", "--json").json
    (found,) = result["models"]
    assert (found["verdict"], found["judgement"]["seeds"], len(found["trials"])) == ("better", 3, 3)
    assert "Every choice" in result["notices"][0]
    assert config() == {
        "text": {"lowercase": True},
        "split": {"folds": 1},
        "vectors": {"prefer": {"glove": 2}},
        "train": {"models": ["toy"]},
        "toy": {"skill": 5},
    }
    qiqc(*shlex.split(result["next_command"])[1:])
    assert [np.load(path)["skill"] for path in Path("artifacts").rglob("weights.npz")] == [5]


def test_a_gain_that_is_luck_is_called_noise_and_is_not_applied(qiqc, toy):
    options = *toy, *space("idle = { low = 0, high = 1 }"), "--trials", "12"
    printed = qiqc(*options).out
    (found,) = qiqc(*options, "--json").json["models"]
    assert found["best"]["value"] > found["trials"][0]["value"] + 0.03  # It did look like a gain.
    assert found["verdict"] == "unclear" and "within noise" in printed
    assert config()["toy"] == {}
    assert f"# idle = {found['best']['settings']['idle']}" in Path("search.toml").read_text()


def test_failures_cost_a_trial_or_the_winner_but_not_the_search(qiqc, toy):
    (found,) = qiqc(*toy, *space("skill = [5]\nfails_from_seed = [0, 2]"), "--json").json["models"]
    assert Counter(trial["state"] for trial in found["trials"]) == {"complete": 2, "failed": 1}
    assert found["verdict"] == "unjudged" and "it diverged" in found["failure"]
    assert config()["toy"] == {}
    assert "no defaults to judge" in qiqc(*toy, "--space", "space.toml", "--set", "toy.fails_from_seed=0", status=2).err


def test_a_time_budget_leaves_time_for_the_judgement(qiqc, toy):
    options = *toy, *space("skill = { low = 1, high = 9 }"), "--set", "toy.seconds=0.1", "--json"
    qiqc(*options, "--trials", "1")
    started = time.monotonic()
    (found,) = qiqc(*options, "--time-budget", "2s").json["models"]
    assert time.monotonic() - started < 3.5  # with a margin for a busy machine
    assert 2 < len(found["trials"]) <= 2 + (2 - 6 * 0.1) / 0.1 and found["judgement"]
    assert "time ran out" in qiqc(*options, "--trials", "99", "--time-budget", "0.1s").json["notices"][0]


@pytest.mark.parametrize("given", ["folds", "valid"])
def test_no_trial_meets_the_rows_that_judge_it_nor_their_groups(qiqc, monkeypatch, given):
    header = ["text", "label", "user"]
    train = [[*row, f"u{number // 4}"] for number, row in enumerate(rows(200))]
    valid = [[*row, f"v{number // 2}"] for number, row in enumerate(rows(60, "valid"))]
    # The extra rows come from the same users, and some repeat a text under another user's name.
    extra = [[*row, f"{'uv'[number % 2]}{number // 2}"] for number, row in enumerate(rows(80, "extra"))]
    extra += [[text, label, "other"] for text, label, _ in train[::9] + valid[::9]]
    user_of = {text.split()[0]: user for text, _, user in reversed(train + valid + extra)}
    linear = KINDS["linear"]
    met, scored = set(), set()

    def names(corpus):
        return {corpus.words[token] for token in corpus.tokens[corpus.offsets[:-1]]}

    def fit(design, data, job):
        met.update(names(data.texts.corpus.take(np.union1d(data.rows, data.valid_rows))))
        assert not np.delete(data.targets, data.rows, axis=0).any()
        return linear.fit(design, data, job)

    def load(members, precision):
        return lambda texts: scored.update(names(texts[0].corpus)) or linear.load(members, precision)(texts)

    monkeypatch.setitem(KINDS, "linear", replace(linear, fit=fit, load=load))
    tables = "--train", write_csv("t.csv", header, train), "--extra-train", write_csv("e.csv", header, extra)
    split = ("--valid", write_csv("v.csv", header, valid)) if given == "valid" else ("--folds", "2")
    options = "--model", "linear", "--group-column", "user", "--trials", "2", "--json"
    result = qiqc("search", *tables, *split, *options).json

    judged = scored - met
    assert len(judged) == result["set_aside"]["rows"] >= 28
    assert all(name.startswith("valid" if given == "valid" else "row") for name in judged)
    assert not {user_of[name] for name in judged} & {user_of[name] for name in met}
    assert any(name.startswith("extra") for name in met) and result["set_aside"]["related_rows"]


@pytest.mark.parametrize(
    ("label", "options", "metric"),
    [
        (lambda n: "abc"[n % 3], ["--metric", "accuracy"], "accuracy"),
        (lambda n: ["a", "b", "a;c"][n % 3], ["--task", "labels"], "ap"),
        (lambda n: n % 3 + n / 500, ["--task", "number"], "rmse"),
    ],
)
def test_every_task_is_searched_in_its_metrics_direction(qiqc, label, options, metric):
    write_csv("t.csv", ["text", "label"], [(f"note {n} on w{n % 3}x today", label(n)) for n in range(120)])
    result = qiqc("search", "--train", "t.csv", *LINEAR, *options, *space("c = [0.001, 30]"), "--json").json
    values = [value for _, _, value in outcomes(result)]
    assert result["metric"] == metric
    assert result["models"][0]["best"]["value"] == (min if metric == "rmse" else max)(values)


def test_a_network_is_pruned_by_epoch_and_may_diverge(qiqc, table):
    rates = "learning_rate = [0.02, 0.015, 0.012, 0.008, 1e30, 1e33, 1e36, 1e39]"
    Path("tiny.toml").write_text('[vectors]\ndim = 8\n[rcnn]\ncontext = 4\nlatent = 8\ncell = "plain"')
    options = "--config", "tiny.toml", "--offline", "--folds", "1", "--epochs", "4", *space(rates)
    result = qiqc("search", "--train", table, *options, "--json").json
    trials = result["models"][0]["trials"]
    pruned = [trial for trial in trials if trial["state"] == "pruned"]
    assert any(len(trial["curve"]) == 2 for trial in pruned) and all(trial["number"] >= 4 for trial in pruned)
    assert ["diverged" in trial["error"] for trial in trials if trial["state"] == "failed"] == [True]
    # With no --model the default stays in charge, and the search tunes the model that leads it.
    assert "Only rcnn was searched" in result["notices"][0] and "models" not in config()["train"]


def test_a_killed_search_goes_on_as_if_nothing_had_happened(qiqc):
    table = write_csv("t.csv", ["text", "label"], rows(80))
    options = "search", "--train", str(table), *LINEAR, "--trials", "10", "--json"
    with subprocess.Popen([*QIQC, *options], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "trial 2/" in line)
        process.kill()
    assert qiqc("status", "--json").json["unfinished"] and not Path("search.toml").exists()
    resumed = qiqc(*options)
    assert "resuming after" in resumed.err and "trial 2/" not in resumed.err and "trial 10/" in resumed.err
    assert outcomes(resumed.json) == outcomes(qiqc(*options, "--work", "fresh").json)


def test_trials_stay_out_of_the_work_folder_and_clean_takes_the_rest(qiqc, table):
    qiqc("run", "--train", table, *LINEAR)
    before = qiqc("compare").out, qiqc("status", "--json").json
    assert "Continuing with" in qiqc("search", "--trials", "5").err
    after = qiqc("status", "--json").json
    added = [artifact["stage"] for artifact in after["artifacts"] if artifact not in before[1]["artifacts"]]
    assert added in (["search"], ["search", "search"]) and not after["unfinished"]
    assert (qiqc("compare").out, after["options"]) == (before[0], before[1]["options"])
    assert len(list(Path("artifacts").rglob("weights.npz"))) == 1
    qiqc("clean")
    assert not list(Path("artifacts").iterdir())


def test_each_named_model_gets_its_own_search(qiqc, toy):
    result = qiqc(*toy, "--model", "linear", *space("[toy]\nskill = [5]\n[linear]\nc = [0.1, 1]"), "--json").json
    assert [(found["model"], len(found["trials"])) for found in result["models"]] == [("toy", 2), ("linear", 3)]
    assert config()["train"]["models"] == ["toy", "linear"]


def test_only_an_untouched_file_of_its_own_is_replaced(qiqc, table):
    options = "search", "--train", table, *LINEAR, "--trials", "1"
    qiqc(*options)
    qiqc(*options)
    for text in Path("search.toml").read_text() + "c = 3\n", "[linear]\nc = 3\n":
        Path("search.toml").write_text(text)
        assert "would be lost" in qiqc(*options, status=2).err
        assert Path("search.toml").read_text() == text


def test_bad_requests_are_refused_before_any_training(qiqc, table, monkeypatch):
    monkeypatch.setitem(KINDS, "linear", replace(KINDS["linear"], fit=lambda *_: pytest.fail("It trained.")))
    options = "search", "--train", table, *LINEAR
    assert "space.toml: c:" in qiqc(*options, *space("c = [-1]"), status=2).err
    assert "no such file" in qiqc(*options, "--space", "missing.toml", status=2).err
    assert "nothing to search" in qiqc(*options, "--set", "linear.c=1", status=2).err
    assert "1 or more" in qiqc(*options, "--trials", "0", status=2).err
    assert "one of the inputs" in qiqc(*options, "--out", table, status=2).err
    small = write_csv("small.csv", ["text", "label"], rows(20))
    assert "too small for a search" in qiqc("search", "--train", small, *LINEAR, status=2).err


def test_without_optuna_it_says_what_to_install(qiqc, table, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    for name in [name for name in sys.modules if name.startswith(("qiqc.commands.search", "qiqc.pipeline.search"))]:
        monkeypatch.delitem(sys.modules, name)
    assert "--trials" in qiqc("search", "--help").out
    assert "pip install '.[search]'" in qiqc("search", "--train", table, *SMOKE, status=2).err
