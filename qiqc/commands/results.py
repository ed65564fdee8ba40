"""What the stage commands report. `--json` prints these records as they are."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

from qiqc.commands.evaluate.results import Evaluation
from qiqc.core.cache import Entry
from qiqc.core.records import Json, Record
from qiqc.pipeline.choices import Decision, OutputTable, read_choice
from qiqc.pipeline.runs import Run, RunFacts
from qiqc.stages.artifacts.embedded import EmbedSummary, PiecesSummary
from qiqc.stages.artifacts.prepared import PrepareSummary
from qiqc.stages.submit import SubmitSummary
from qiqc.tasks.scores import Scores


class Built(Record):
    """What every stage's result says about its artifact."""

    cached: bool
    seconds: float
    path: Path


def _built(entry: Entry) -> Json:
    return Built(cached=entry.cached, seconds=entry.manifest.seconds, path=entry.path).as_json()


class PrepareResult(Built, PrepareSummary):
    @classmethod
    def of_entry(cls, entry: Entry) -> Self:
        return cls.of(entry.manifest.summary | _built(entry))


class EmbedResult(Built, EmbedSummary):
    @classmethod
    def of(cls, entry: Entry) -> Self:
        return cls.model_validate(entry.manifest.summary | _built(entry))


class PiecesResult(Built, PiecesSummary):
    @classmethod
    def of(cls, entry: Entry) -> Self:
        return cls.model_validate(entry.manifest.summary | _built(entry))


class TrainResult(Built, RunFacts):
    run: str
    name: str | None  # from --name
    members: int
    refitted: bool  # whether final members learnt from every row
    ranking: str  # the title of the score in `ap` and `model_ap`
    notices: list[str]

    @classmethod
    def of(cls, run: Run, notices: list[str]) -> Self:
        choice = read_choice(run)
        own = {
            "run": run.name,
            "name": choice.name,
            "members": len(run.summary.members),
            "refitted": bool(run.summary.final),
            "ranking": run.dataset.task.ranking_name,
            "tables": choice.tables,
            "notices": notices,
        }
        return cls.model_validate(run.summary.as_json() | _built(run.entry) | own)


class ThresholdResult(Built, Scores):
    rule: str  # in words

    @classmethod
    def of(cls, run: Run, decision: Decision) -> Self:
        # What an abstaining rule answers is among the scores, and is not said twice.
        rule = run.dataset.task.describe_rule(decision.rule, None if decision.rule.abstains else decision.scores)
        return cls.model_validate(decision.scores.as_json() | _built(decision.entry) | {"rule": rule})


class SubmitResult(Built, SubmitSummary):
    files: dict[OutputTable, Path]

    @classmethod
    def of(cls, entry: Entry, files: Mapping[OutputTable, Path]) -> Self:
        return cls.model_validate(entry.manifest.summary | _built(entry) | {"files": files})


class StagesResult(Record):
    """A stage that the command did not reach is None, and is left out of the JSON."""

    synthetic: bool = False
    prepare: PrepareResult | None = None
    embed: EmbedResult | None = None
    pieces: PiecesResult | None = None
    train: TrainResult | None = None
    threshold: ThresholdResult | None = None
    test: Evaluation | None = None  # if the test table has labels
    submit: SubmitResult | None = None

    def as_json(self) -> Json:
        return {stage: result for stage, result in super().as_json().items() if result is not None}
