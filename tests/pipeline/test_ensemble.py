import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import SMOKE, read_csv

from qiqc.core.settings import TrainSettings
from qiqc.models.nn.schedule import Clock
from qiqc.pipeline.ensemble import Schedule, members_of


def test_a_blend_trains_only_what_is_missing(qiqc, data):
    def trained(*options):
        outcome = qiqc("train", "--data", data, *SMOKE, "--folds", 2, *options, "--json")
        return outcome.err.count("epoch 1/1"), outcome.json["train"]

    assert trained("--model", "rcnn")[0] == 2
    assert trained("--model", "rcnn", "--seeds", 2)[0] == 2
    count, result = trained("--model", "rcnn", "--model", "dcnn", "--model", "linear", "--seeds", 2)
    assert (count, result["members"], result["validation_rows"]) == (4, 10, 1000)
    assert result["ap"] > max(result["model_ap"].values()) - 0.03

    next(Path("artifacts").glob("member/*/weights.npz")).unlink()
    assert "missing or damaged member" in qiqc("export", "--run", result["run"], status=2).err


def test_a_time_budget_cuts_training_short_and_still_submits(qiqc, data):
    arguments = "run", "--data", data, *SMOKE, "--folds", 2, "--epochs", 100_000, "--time-budget", "9s", "--json"
    result = qiqc(*arguments).json["train"]
    assert (result["cut_short"], result["folds"]) == (1, [0]) and len(read_csv("submission.csv")) == 120
    assert qiqc("submit", "--json").json["train"]["run"] == result["run"]


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(time, "time", lambda: now.seconds)
    monkeypatch.setattr(time, "monotonic", lambda: now.seconds)
    return now


@pytest.mark.parametrize(("budget", "members"), [(35, 2), (45, 4), (105, 10)])
def test_the_schedule_fits_whole_folds_into_the_budget(budget, members, clock):
    def train(member, deadline):
        clock.seconds += 10
        return SimpleNamespace(summary={"share": 1}, manifest={"seconds": 10})

    wanted = members_of(("rcnn", "dcnn"), 3, TrainSettings(time_budget=budget))
    assert len(Schedule(wanted, {}, train, 1, budget).run(None)) == members and clock.seconds <= budget


@pytest.mark.parametrize(("deadline", "hurried"), [(60, True), (200, False)])
def test_the_learning_rate_schedule_ends_before_the_deadline(deadline, hurried, clock):
    schedule = Clock(deadline, scoring_steps=50)
    for by_steps in np.arange(1000) / 1000:
        if schedule.progress(by_steps) >= 1:
            break
        clock.seconds += 0.1
    assert schedule.hurried == hurried and min(deadline, 100) - 9 < clock.seconds < deadline - 5
