"""`compare`: runs side by side, each against the best on its rows, so that noise is not taken for progress."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from qiqc.commands.last import NO_RUNS, read_last
from qiqc.commands.request import OPERATING_POINT
from qiqc.core.cache import Cache
from qiqc.core.config import Dotted
from qiqc.core.errors import QiqcError
from qiqc.core.manifest import spell_setting
from qiqc.core.records import Record
from qiqc.core.settings import ThresholdSettings
from qiqc.pipeline.choices import Decision, decide, read_choice, try_threshold
from qiqc.pipeline.runs import Run, all_runs
from qiqc.stages.artifacts.blended import OutOfFold
from qiqc.tasks.metrics import AP, METRICS, Metric
from qiqc.tasks.scores import Scores, paired_difference


class ComparedRun(Record):
    run: str
    name: str | None  # from --name
    series: int  # runs of one series validate on the same rows; the newest run's is 1
    rows: int  # the validation rows that its series shares, and that the scores are of
    comparable: bool  # False for an earlier run that shares its rows with no other
    best: bool  # of its series
    metric: str  # that its series is ranked by
    value: float
    difference: float | None = None  # from the best of its series
    interval: tuple[float, float] | None = None  # 95%, paired
    ap: float | None
    ap_difference: float | None = None
    ap_interval: tuple[float, float] | None = None
    f1: float | None
    seconds: float
    cut_short: bool
    differs: dict[str, str] = {}  # the settings in which any of the runs differ


class CompareResult(Record):
    runs: list[ComparedRun]


@dataclass(frozen=True)
class Candidate:
    run: Run
    decision: Decision
    folds: list[int]  # that every run of its series has scored

    @cached_property
    def valid(self) -> OutOfFold:
        """Its estimates for the rows of `folds`, in the table's order."""
        own = self.run.blended.out_of_fold
        shared = np.flatnonzero(np.isin(own.folds, self.folds))
        kept = shared[np.argsort(own.rows[shared])]
        return OutOfFold(own.rows[kept], own.targets[kept], own.folds[kept], own.estimates[kept])

    def scores(self) -> Scores:
        if set(self.folds) == set(self.run.summary.folds):
            return self.decision.scores
        valid = self.valid
        return self.run.dataset.task.score(valid.targets, valid.estimates, self.decision.rule, self.decision.settings)

    def value(self, metric: Metric) -> float:
        task = self.run.dataset.task
        valid = self.valid
        predicted = task.decide(self.decision.rule, valid.estimates)
        return task.measure(metric, valid.targets, valid.estimates, predicted).value

    def against(self, other: "Candidate", metric: Metric) -> tuple[float, tuple[float, float]]:
        dataset = self.run.dataset
        valid = self.valid
        ours = valid.estimates, self.decision.rule
        theirs = other.valid.estimates, other.decision.rule
        groups = dataset.groups[valid.rows]
        difference, low, high = paired_difference(dataset.task, metric, valid.targets, ours, theirs, groups)
        return difference, (low, high)


def compare(work: Path) -> CompareResult:
    cache = Cache(work)
    if not all_runs(cache):
        raise QiqcError(NO_RUNS.format(cache.root))
    with cache.in_use():
        with contextlib.suppress(QiqcError):
            read_last(cache)  # A work folder in format 1 holds the choice of its current run's threshold there.
        runs = [run for run in reversed(all_runs(cache)) if run.is_whole()]
        series: dict[object, list[Run]] = {}
        for run in runs:
            # A slow model may be scored on the first few folds alone. The runs of a series share at least one.
            rows_and_task = run.dataset.validation_digest, min(run.summary.folds), run.dataset.task.name
            series.setdefault(rows_and_task, []).append(run)
        rows = [row for number, each in enumerate(series.values(), 1) for row in _rank(_candidates(each), number)]
    unused_kinds = _unused_kinds(runs)
    differences = _differences({run.name: _settings_of(run, unused_kinds) for run in runs})
    return CompareResult(runs=[row.replace(differs=differences[row.run]) for row in rows])


def _candidates(runs: list[Run]) -> list[Candidate]:
    shared_folds = sorted(set.intersection(*(set(run.summary.folds) for run in runs)))
    return [Candidate(run, _decision_of(run), shared_folds) for run in runs]


def _decision_of(run: Run) -> Decision:
    try:
        return decide(run)
    except QiqcError:  # It was trained with a precision or recall in mind that it cannot reach.
        return try_threshold(run, ThresholdSettings())


def _rank(newest_first: list[Candidate], series: int) -> list[ComparedRun]:
    metric = _metric_for(newest_first)
    values = {each.run.name: each.value(metric) for each in newest_first}
    ranked = sorted(newest_first, key=lambda each: -metric.gain(values[each.run.name], 0))
    comparable = series == 1 or len(ranked) > 1
    rows = []
    for each in ranked:
        scores = each.scores()
        row = ComparedRun(
            run=each.run.name,
            name=read_choice(each.run).name,
            series=series,
            rows=len(each.valid.rows),
            comparable=comparable,
            best=comparable and each is ranked[0],
            metric=metric.name,
            value=values[each.run.name],
            ap=scores.ap,
            f1=scores.macro_f1 if scores.f1 is None else scores.f1,
            seconds=each.run.summary.train_seconds,
            cut_short=each.run.cut_short,
        )
        if comparable:
            difference, interval = each.against(ranked[0], metric)
            row = row.replace(difference=difference, interval=interval)
            if scores.ap is not None:
                ap_difference, ap_interval = (difference, interval) if metric is AP else each.against(ranked[0], AP)
                row = row.replace(ap_difference=ap_difference, ap_interval=ap_interval)
        rows.append(row)
    return rows


def _metric_for(newest_first: list[Candidate]) -> Metric:
    """The metric that was last named for these runs. Otherwise AP, which is steadier than F1, where they have it."""
    for each in newest_first:
        if each.decision.settings.objective:
            return METRICS[each.decision.settings.objective]
    scores = newest_first[0].decision.scores
    return METRICS[scores.metric] if scores.ap is None else AP


def _unused_kinds(runs: list[Run]) -> set[str]:
    """A config file may have settings for kinds of model that none of these runs trained."""
    used = {model for run in runs for model in (*run.summary.models, run.settings.train.teacher)}
    return {model for run in runs for model in run.settings.kinds} - used


def _settings_of(run: Run, unused_kinds: set[str]) -> Dotted:
    summary = run.summary
    every = run.settings.dotted(*run.settings.sections())
    # Several kinds share one checkpoint, under the name of the first.
    unused = {key for key in every if key.partition(".")[0] in unused_kinds and not key.endswith(".checkpoint")}
    settings = {key: value for key, value in every.items() if key not in OPERATING_POINT and key not in unused}
    tables = {name: f"{path.name}@{summary.table_digests.get(name, '')[:4]}" for name, path in summary.tables.items()}
    vectors = "+".join(source.name for source in summary.sources) or "none"
    return settings | tables | {"train.models": "+".join(summary.models), "vectors": vectors}


def _differences(settings_by_run: dict[str, Dotted]) -> dict[str, dict[str, str]]:
    spelt = {name: {key: spell_setting(value) for key, value in each.items()} for name, each in settings_by_run.items()}
    keys = sorted({key for each in spelt.values() for key in each})
    differing = [key for key in keys if len({each.get(key) for each in spelt.values()}) > 1]
    return {name: {key: each.get(key, "none") for key in differing} for name, each in spelt.items()}
