"""From a pipeline to a judged winner, and what that leaves in the work folder.

work/search/<key>/            the data without the rows that are set aside; or a judgement
work/search/<key>.json        a study's trials: their settings and scores
work/search/<key>.building/   a study's members in training, deleted when it ends
"""

import contextlib
import logging
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from qiqc.core.cache import Cache, Entry, locked
from qiqc.core.digests import digest_of
from qiqc.core.manifest import Recipe
from qiqc.core.progress import log
from qiqc.core.records import Record
from qiqc.models.lineup import Lineup
from qiqc.pipeline.pipeline import Pipeline
from qiqc.pipeline.search.bench import Bench
from qiqc.pipeline.search.judgement import Judgement, TrainingFailed, judge, seeds_for
from qiqc.pipeline.search.space import Space
from qiqc.pipeline.search.study import Study, search_log
from qiqc.pipeline.search.trial import DEFAULTS, Trial
from qiqc.pipeline.workers import Workers
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.stages.set_aside import SetAsideSummary, original_rows, set_aside
from qiqc.tasks.metrics import AP, Metric

STAGE = "search"


class Finding(Record):
    model: str
    trials: list[Trial]  # the first is the defaults
    best: Trial
    used_up: bool  # whether every choice in the space was tried
    judgement: Judgement | None = None  # None if the defaults were best, or if there is a `failure`
    failure: str | None = None


@dataclass(frozen=True)
class Searcher:
    pipeline: Pipeline
    whole: Dataset  # as `prepare` wrote it
    lineup: Lineup

    @cached_property
    def metric(self) -> Metric:
        """The user's. Otherwise AP, which is steadier than F1, where the task has it."""
        task = self.whole.task
        threshold = self.pipeline.settings.threshold
        if threshold.objective is None and AP in task.metrics:
            return AP
        return task.metric_for(threshold, self.whole.targets[self.whole.labelled])

    @cached_property
    def prepared(self) -> Entry:
        """The data that the trials get."""
        pipeline = self.pipeline
        recipe = Recipe(
            stage=STAGE,
            title="set rows aside",
            settings=pipeline.settings.dotted("split"),
            inputs={"prepare": pipeline.prepare().digest},
            code=pipeline.cache.code_digest(set_aside),
        )
        build = partial(set_aside, self.whole, pipeline.settings.split, pipeline.inputs.tables())
        return pipeline.cache.fetch(recipe, build)

    @property
    def aside(self) -> SetAsideSummary:
        return SetAsideSummary.model_validate(self.prepared.manifest.summary)

    def search(self, model: str, space: Space, workers: Workers, count: int | None, deadline: float | None) -> Finding:
        """Run the trials that are still missing, and judge the best. `Study` explains the last two arguments."""
        bench = self._bench(model)
        path = self.pipeline.cache.root / STAGE / self._study_key(bench, space)
        scratch = path.with_suffix(".building")
        bench = replace(bench, defaults=replace(bench.defaults, cache=Cache(scratch)))
        with locked(
            path.with_suffix(".lock"), f"search {model}: waiting for another command that runs the same search"
        ):
            scratch.mkdir(exist_ok=True)
            with _without_epochs(workers):
                study = Study(bench, space, path.with_suffix(".json"), count, deadline)
                study.run(workers)
                finding = Finding(model=model, trials=study.ended(), best=study.best(), used_up=study.used_up)
                if finding.best.number != DEFAULTS:
                    finding = self._judged(finding, bench, workers)
            shutil.rmtree(scratch)
        return finding

    def _bench(self, model: str) -> Bench:
        lineup = self.lineup.replace(models=(model,))
        members = self.pipeline.members_on(self.prepared, lineup)
        # Defaults such as the epochs follow the number of rows. They must be those that the whole table will get.
        return Bench(replace(members, dataset=self.whole), lineup, members.dataset, self.metric)

    def _study_key(self, bench: Bench, space: Space) -> str:
        """Of all that shapes a trial's score. The number of trials and the time are left out, so a study can grow."""
        dimensions = {key: dimension.as_json() for key, dimension in space.items()}
        objective = self.pipeline.settings.threshold.objective
        return digest_of([bench.key({}), bench.seed, dimensions, objective, self.pipeline.cache.code_digest(Study)])

    def _judged(self, finding: Finding, bench: Bench, workers: Workers) -> Finding:
        best = finding.best
        rows = original_rows(self.prepared.path)
        seeds = len(seeds_for(bench))

        def build(out: Path) -> Judgement:
            search_log.info("search %s: judging trial %d against the defaults", bench.model, best.number)
            return judge(bench, best.settings, self.whole.targets[rows], self.whole.groups[rows], workers)

        recipe = Recipe(
            stage=STAGE,
            title=f"search {bench.model}",
            settings={"seeds": seeds, "metric": self.pipeline.settings.threshold.objective} | best.settings,
            inputs={"prepare": self.pipeline.prepare().digest, "defaults": bench.key({})},
            code=self.pipeline.cache.code_digest(judge),
        )
        try:
            entry = self.pipeline.cache.fetch(recipe, build)
        except TrainingFailed as error:
            return finding.replace(failure=str(error))
        return finding.replace(judgement=Judgement.model_validate(entry.manifest.summary))


@contextlib.contextmanager
def _without_epochs(workers: Workers) -> Iterator[None]:
    """A line for each epoch would bury the trials' own lines. Warnings and this process's progress bars stay."""

    def is_warning(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    level = log.level
    search_log.setLevel(log.getEffectiveLevel())
    log.addFilter(is_warning)
    if workers.slots > 1:
        log.setLevel(logging.WARNING)  # A worker process takes the level over, but not the filter.
    try:
        yield
    finally:
        log.setLevel(level)
        log.removeFilter(is_warning)
        search_log.setLevel(logging.NOTSET)
