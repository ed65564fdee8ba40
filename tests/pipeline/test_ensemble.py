import json
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import SMOKE, read_csv

from qiqc.core.errors import QiqcError
from qiqc.core.settings import TrainSettings
from qiqc.data.text import TextRules, encode
from qiqc.models.lineup import Lineup
from qiqc.models.training import Texts, TrainingData
from qiqc.pipeline import ensemble
from qiqc.pipeline.schedule import Schedule, members_of, on_shared_folds
from qiqc.stages.artifacts.taught import SoftLabels
from qiqc.stages.train import with_soft_labels


def test_a_blend_trains_only_what_is_missing(qiqc, data):
    def trained(*options):
        outcome = qiqc("train", "--data", data, *SMOKE, "--folds", 2, *options, "--json")
        return outcome.err.count("epoch 1/1"), outcome.json["train"]

    assert trained("--model", "rcnn")[0] == 2
    assert trained("--model", "rcnn", "--seeds", 2)[0] == 2
    count, result = trained("--model", "rcnn", "--model", "dcnn", "--model", "linear", "--seeds", 2)
    assert (count, result["members"], result["validation_rows"]) == (4, 10, 1000)
    assert result["ap"] > max(result["model_ap"].values()) - 0.005

    next(Path("artifacts").glob("member/*/weights.npz")).unlink()
    assert "missing or damaged member" in qiqc("export", "--run", result["run"], status=2).err


def test_a_time_budget_cuts_training_short_and_still_submits(qiqc, data):
    arguments = "run", "--data", data, *SMOKE, "--folds", 2, "--epochs", 100_000, "--time-budget", "9s", "--json"
    result = qiqc(*arguments).json["train"]
    assert (result["cut_short"], result["folds"]) == (1, [0]) and len(read_csv("submission.csv")) == 120
    assert qiqc("submit", "--json").json["train"]["run"] == result["run"]
    assert "cut this run short" in qiqc("export").out and "cut short" in qiqc("compare").out


def test_a_run_that_was_cut_short_is_trained_again_when_there_is_time(qiqc, data, monkeypatch):
    arguments = (
        "run",
        "--data",
        data,
        *SMOKE,
        "--folds",
        2,
        "--epochs",
        3,
        "--seeds",
        1,
        "--time-budget",
        "1h",
        "--json",
    )
    with monkeypatch.context() as patch:
        patch.setattr(ensemble, "RESERVED_SECONDS", 3600)
        assert qiqc(*arguments).json["train"]["cut_short"] == 1
    whole = qiqc(*arguments).json["train"]
    assert (whole["cut_short"], whole["folds"], whole["cached"]) == (0, [0, 1], False)
    assert qiqc(*arguments).json["train"]["cached"]


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(time, "time", lambda: now.seconds)
    monkeypatch.setattr(time, "monotonic", lambda: now.seconds)
    return now


def no_pretraining(member, deadline):
    pass


def scheduled(clock, budget, broken=(), pretraining=0):
    """What is kept of a required RCNN and two optional models on 3 folds, if each member takes 10 seconds."""
    pretrained = set()

    def pretrain(member, deadline):
        clock.seconds += pretraining * (member.model not in pretrained)
        pretrained.add(member.model)

    def train(member, deadline):
        if member.model in broken:
            raise QiqcError(f"{member.title} diverged.")
        clock.seconds += 10
        summary = member.as_json() | {"completed": 1, "cut_short": False, "rows_per_second": 1}
        return SimpleNamespace(manifest=SimpleNamespace(summary=summary, seconds=10))

    settings = TrainSettings(time_budget=budget, required_models=1)
    wanted = members_of(Lineup(models=("rcnn", "dcnn", "chars")), 3, settings)
    trained = Schedule(wanted, ["rcnn"], {}, train, pretrain, 1, budget).run(None)
    return Counter(member.model for member in on_shared_folds(trained, ["rcnn"]))


@pytest.mark.parametrize(
    ("budget", "kept"),
    [
        (25, {"rcnn": 2}),
        (55, {"rcnn": 3}),
        (85, {"rcnn": 3, "dcnn": 3}),
        (95, {"rcnn": 3, "dcnn": 3, "chars": 3}),
        (115, {"rcnn": 4, "dcnn": 4, "chars": 3}),
    ],
)
def test_a_budget_is_filled_best_first_and_an_optional_model_never_costs_a_fold(budget, kept, clock):
    assert scheduled(clock, budget) == kept


def test_pretraining_is_not_expected_again_for_each_fold(clock):
    assert scheduled(clock, 133, pretraining=100)["rcnn"] == 3


def test_a_run_with_a_deadline_survives_an_optional_model_but_not_a_required_one(clock):
    assert scheduled(clock, 65, broken=["dcnn"]) == {"rcnn": 3, "chars": 3}
    with pytest.raises(QiqcError, match="diverged"):
        scheduled(clock, 200, broken=["rcnn"])


@pytest.mark.parametrize(("budget", "members"), [(35, 2), (45, 4), (105, 10)])
def test_the_schedule_fits_whole_folds_into_the_budget(budget, members, clock):
    def train(member, deadline):
        clock.seconds += 10
        summary = member.as_json() | {"completed": 1, "cut_short": False, "rows_per_second": 1}
        return SimpleNamespace(manifest=SimpleNamespace(summary=summary, seconds=10))

    wanted = members_of(Lineup(models=("rcnn", "dcnn")), 3, TrainSettings(time_budget=budget))
    trained = Schedule(wanted, ["rcnn", "dcnn"], {}, train, no_pretraining, 1, budget).run(None)
    assert len(on_shared_folds(trained, ["rcnn", "dcnn"])) == members and clock.seconds <= budget


def test_soft_labels_are_mixed_with_a_rows_own_by_weight():
    corpus = encode(["labelled", "unlabelled", "untaught"], TextRules())
    targets = np.array([[1, 0], [0, 0], [0, 1]], np.float32)
    weights = np.array([2, 0, 1], np.float32)
    data = TrainingData(None, Texts(corpus), np.array([0, 2]), targets, weights, None, None)
    soft_targets = np.array([[0.2, 0.8], [0.4, 0.6]], np.float32)
    soft = SoftLabels(np.array([0, 1]), soft_targets, corpus.take(np.array([0])), np.array([[0.9, 0.1]], np.float32))
    mixed = with_soft_labels(data, np.array([True, False, True]), soft, Texts(soft.splices))
    assert mixed.rows.tolist() == [0, 1, 2, 3] and len(mixed.texts.corpus) == 4
    expected = [[0.3 * 2 + 0.7 * 0.2, 0.7 * 0.8], [0.4, 0.6], [0, 1], [0.9, 0.1]]
    np.testing.assert_allclose(mixed.targets * mixed.weights[:, None], expected, atol=1e-6)


def test_a_kinds_own_settings_win_and_leave_its_teacher_alone(qiqc, data):
    both = "--set", "train.learning_rate=0.02", "--set", "train.teacher=dcnn"
    qiqc("train", "--data", data, *SMOKE, *both, "--set", "rcnn.learning_rate=0.005")
    manifests = [json.loads(path.read_text()) for path in Path("artifacts").glob("member/*/manifest.json")]
    rates = {each["settings"]["model"]: each["settings"]["train.learning_rate"] for each in manifests}
    assert rates == {"rcnn": 0.005, "dcnn": 0.02}


def test_an_encoder_gets_the_time_that_the_other_models_leave(clock):
    deadlines = {}

    def train(member, deadline):
        deadlines[member.model] = deadline
        clock.seconds += 10
        summary = member.as_json() | {"completed": 1, "cut_short": False, "rows_per_second": 1}
        return SimpleNamespace(manifest=SimpleNamespace(summary=summary, seconds=10))

    wanted = members_of(Lineup(models=("encoder", "rcnn", "linear")), 1, TrainSettings(time_budget=300, seeds=1))
    Schedule(wanted, ["encoder", "rcnn", "linear"], {}, train, no_pretraining, 1, 300).run(None)
    assert deadlines["encoder"] == 300 > deadlines["rcnn"]
