"""What the user last chose for a run, and the stages that follow from it: the threshold and the submission."""

import contextlib
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from qiqc.core.cache import Cache, Entry
from qiqc.core.checksummed import read_checksummed, write_checksummed
from qiqc.core.config import flatten, with_auto_as_default
from qiqc.core.errors import QiqcError
from qiqc.core.files import replacing
from qiqc.core.manifest import Recipe
from qiqc.core.records import Record
from qiqc.core.settings import ThresholdSettings
from qiqc.data.vectors.sources import Source
from qiqc.pipeline.runs import Run, all_runs, named_run
from qiqc.stages.artifacts.decided import load_rule
from qiqc.stages.submit import SubmitSummary, submit
from qiqc.stages.threshold import keep_rule, tune_threshold
from qiqc.tasks.rule import Rule
from qiqc.tasks.scores import Scores

CHOICES = "choices"  # a folder of the work folder, with a file for each run
OutputTable = Literal["submission", "probabilities"]
NAME = re.compile(r"\w[\w.+-]{0,63}")
LIKE_AN_ID = re.compile(r"[0-9a-f]{8,}")


class Choice(Record):
    """A run's artifacts never change. This is the part of it that does."""

    threshold: ThresholdSettings
    decided: str | None = None  # the key of the rule that was tuned for those settings
    # Where its inputs were last seen.
    tables: dict[str, Path]
    sources: list[Source]
    name: str | None = None  # from --name; no other run has it
    suggested: dict[Path, str] = {}  # the files that `suggest` wrote from this run, each with its digest at the time


@dataclass(frozen=True)
class Decision:
    entry: Entry
    settings: ThresholdSettings

    @property
    def rule(self) -> Rule:
        return load_rule(self.entry.path)

    @property
    def scores(self) -> Scores:
        return Scores.model_validate(self.entry.manifest.summary)


def read_choice(run: Run) -> Choice:
    path = _choice_path(run)
    if stored := read_checksummed(path):
        return Choice.model_validate(stored)
    if path.exists():
        raise QiqcError(
            f"{path} is damaged, so the threshold chosen for run {run.name} is lost. Delete that file, and choose "
            f"again with `qiqc tune-threshold --run {run.name}`."
        )
    choice = Choice(
        threshold=ThresholdSettings(objective=run.settings.threshold.objective),
        tables=run.summary.tables,
        sources=run.summary.sources,
    )
    # A run in format 1 recorded no choice, so its newest rule stands for one.
    rules = _rules_in_format_1(run)
    return choice.replace(threshold=rules[-1][0], decided=rules[-1][1]) if rules else choice


def write_choice(run: Run, choice: Choice) -> None:
    write_checksummed(_choice_path(run), choice.as_json())


def name_of(run: Run) -> str:
    """What the user calls the run: its --name, or else its id."""
    return read_choice(run).name or run.name


def check_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise QiqcError(f"--name {name!r}: use up to 64 letters, digits and . _ + -, with a letter or a digit first.")
    if LIKE_AN_ID.fullmatch(name):
        raise QiqcError(f"--name {name} could be taken for a run's id. Add a letter beyond f, as in run-{name}.")


def give_name(run: Run, name: str) -> list[str]:
    """Name a run, and take the name from any other. Returns a notice of each name that is lost."""
    notices = []
    for other, its_choice in every_choice(run.cache):
        if its_choice.name == name and other.entry.key != run.entry.key:
            write_choice(other, its_choice.replace(name=None))
            notices.append(f"The name {name} has moved to this run. The run that had it is still --run {other.name}.")
    choice = read_choice(run)
    if choice.name not in (None, name):
        notices.append(f"This is the run that was named {choice.name}. It is now named {name}.")
    write_choice(run, choice.replace(name=name))
    return notices


def find_run(cache: Cache, name_or_id: str) -> Run:
    """The run with this --name, or else the one whose id starts with it."""
    named = [run for run, choice in every_choice(cache) if choice.name == name_or_id]
    return named[-1] if named else named_run(cache, name_or_id)


def every_choice(cache: Cache) -> list[tuple[Run, Choice]]:
    """Oldest first. A damaged choice is left out here, and is reported when its own run is used."""
    found = []
    for run in all_runs(cache):
        with contextlib.suppress(QiqcError):
            found.append((run, read_choice(run)))
    return found


def choose_threshold(run: Run, settings: ThresholdSettings) -> None:
    """Record these settings without tuning for them yet. A rule that was tuned for them stays as it is."""
    choice = read_choice(run)
    if settings != choice.threshold:
        write_choice(run, choice.replace(threshold=settings, decided=dict(_rules_in_format_1(run)).get(settings)))


def try_threshold(run: Run, settings: ThresholdSettings) -> Decision:
    """Tune a rule for these settings, and leave the run's choice as it is."""
    run.dataset.task.check(settings)
    entry = _fetch_rule(run, settings, {}, partial(tune_threshold, run.dataset, run.blended.out_of_fold, settings))
    return Decision(entry, settings)


def tune(run: Run, settings: ThresholdSettings) -> Decision:
    """Tune a rule for these settings, and make it the run's choice. If they cannot be met, the former one stays."""
    decision = try_threshold(run, settings)
    write_choice(run, read_choice(run).replace(threshold=settings, decided=decision.entry.key))
    return decision


def decide(run: Run) -> Decision:
    """The rule that the user last chose. It is tuned only if it is not there, so an upgrade does not move it."""
    choice = read_choice(run)
    entry = run.cache.open("threshold", choice.decided) if choice.decided else None
    if entry is None:
        return tune(run, choice.threshold)
    if _is_format_1(entry):
        score = partial(keep_rule, run.dataset, run.blended.out_of_fold, choice.threshold, _rule_in_format_1(entry))
        entry = _fetch_rule(run, choice.threshold, {"rule": entry.digest}, score)
        write_choice(run, choice.replace(decided=entry.key))
    return Decision(entry, choice.threshold)


def write_submission(run: Run, decision: Decision, table: OutputTable, out: Path) -> Entry:
    name = table + (out.suffix.lower() or ".csv")
    metric = decision.settings.objective

    def build(folder: Path) -> SubmitSummary:
        return submit(run.dataset, run.blended.test_estimates, decision.rule, metric, table, folder / name)

    recipe = Recipe(
        stage="submit",
        title=f"submit {name}",
        settings={"file": name, "metric": metric},
        inputs={"prepare": run.prepared.digest, "train": run.entry.digest, "threshold": decision.entry.digest},
        code=run.cache.code_digest(submit),
    )
    entry = run.cache.fetch(recipe, build)
    with replacing(out) as temporary, temporary.open("wb") as target, (entry.path / name).open("rb") as source:
        shutil.copyfileobj(source, target)
    return entry


def _fetch_rule(
    run: Run, settings: ThresholdSettings, inputs: dict[str, str], build: Callable[[Path], Scores]
) -> Entry:
    recipe = Recipe(
        stage="threshold",
        title="tune-threshold",
        settings=flatten({"threshold": settings.as_json()}) | {"growth": run.row_growth},
        inputs={"prepare": run.prepared.digest, "train": run.entry.digest, **inputs},
        code=run.cache.code_digest(tune_threshold),
    )
    return run.cache.fetch(recipe, lambda folder: build(folder).allowing_for_more_rows(run.row_growth))


def _choice_path(run: Run) -> Path:
    return run.cache.root / CHOICES / f"{run.entry.key}.json"


def _is_format_1(entry: Entry) -> bool:
    return "metric" not in entry.manifest.summary


def _rule_in_format_1(entry: Entry) -> Rule:
    return load_rule(entry.path).replace(objective=entry.manifest.summary["objective"])


def _rules_in_format_1(run: Run) -> list[tuple[ThresholdSettings, str]]:
    """The settings and the key of each rule that format 1 tuned for this run, oldest first."""
    if run.summary.format > 1:
        return []
    rules = []
    for entry in run.cache.entries("threshold"):
        if _is_format_1(entry) and entry.manifest.inputs["train"] == run.entry.digest:
            dotted = with_auto_as_default(entry.manifest.settings)
            settings = {field: dotted[f"threshold.{field}"] for field in ("objective", "min_precision", "min_recall")}
            rules.append((ThresholdSettings(**settings), entry.key))
    return rules
