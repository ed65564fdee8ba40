"""Train one model with some settings changed, as `qiqc train` would, and score it."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from qiqc.core.cache import Entry
from qiqc.core.digests import digest_of
from qiqc.core.records import Json
from qiqc.core.settings import ThresholdSettings
from qiqc.models.kinds import settings_from
from qiqc.models.lineup import Lineup
from qiqc.pipeline.members import Members
from qiqc.pipeline.runs import trained_member
from qiqc.pipeline.schedule import members_of
from qiqc.stages.artifacts.blended import Blended, OutOfFold
from qiqc.stages.artifacts.member import ALL_ROWS, MemberId
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.stages.blend import blend
from qiqc.tasks.metrics import Metric
from qiqc.tasks.rule import Rule
from qiqc.tasks.scoring.measurement import Measurement


@dataclass(frozen=True)
class Scored:
    """One model's calibrated estimates, and the rule that was tuned on its validation rows."""

    valid: OutOfFold
    aside_estimates: np.ndarray  # for the rows that were set aside; empty if it needs a final member and has none
    rule: Rule


@dataclass(frozen=True)
class Bench:
    defaults: Members  # with the user's settings; their cache is the study's scratch folder
    lineup: Lineup  # of the one model
    dataset: Dataset  # without the rows that were set aside, but for their texts as its test table
    metric: Metric

    @property
    def model(self) -> str:
        return self.lineup.models[0]

    @property
    def seed(self) -> int:
        return self.defaults.settings.train.seed

    def members(self, settings: Json) -> Members:
        """`settings` are by the keys of the model's section."""
        changed = {f"{self.model}.{key}": value for key, value in settings.items() if value is not None}
        return replace(self.defaults, settings=settings_from(self.defaults.settings.chosen() | changed))

    def folds(self, seed: int) -> list[MemberId]:
        """One member for each fold."""
        return members_of(self.lineup, self.dataset.folds, self.defaults.settings.train.replace(seed=seed, seeds=1))

    def key(self, settings: Json) -> str:
        """Equal for settings that train the same members."""
        members = self.members(settings)
        return digest_of([members.recipe(member).key for member in self.folds(self.seed)])

    def score(self, entries: list[Entry]) -> Scored:
        """`entries` are those of one seed's members, on the folds and on all rows."""
        trained = list(map(trained_member, entries))
        validated = [member for member in trained if member.summary.fold != ALL_ROWS]
        final = [member for member in trained if member.summary.fold == ALL_ROWS]
        # A promised precision or recall is left out, since a poor trial could not keep the promise.
        threshold = ThresholdSettings(objective=self.defaults.settings.threshold.objective)
        with tempfile.TemporaryDirectory(dir=self.defaults.cache.root) as folder:
            blend(self.dataset, validated, final, threshold.objective, Path(folder))
            blended = Blended(Path(folder))
            valid = blended.out_of_fold
            aside_estimates = blended.test_estimates
        rule = self.dataset.task.fit_rule(valid.targets, valid.estimates, threshold, self.dataset.groups[valid.rows])
        return Scored(valid, aside_estimates, rule)

    def measure(self, targets: np.ndarray, estimates: np.ndarray, rule: Rule) -> Measurement:
        task = self.dataset.task
        return task.measure(self.metric, targets, estimates, task.decide(rule, estimates))


def discard(members: Members, wanted: list[MemberId]) -> None:
    """Delete these members' weights, whole or half trained. A teacher stays, for the next trial."""
    for recipe in map(members.recipe, wanted):
        for folder in members.cache.root.glob(f"{recipe.stage}/{recipe.key}*/"):
            shutil.rmtree(folder)
