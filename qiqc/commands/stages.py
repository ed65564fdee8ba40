"""`prepare`, `embed`, `train`, `tune-threshold`, `submit` and `run`: bring the work folder up to a stage."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from qiqc.commands.evaluate.test_table import score_test_table
from qiqc.commands.last import Last, chosen_run, inputs_of, read_last, write_last
from qiqc.commands.request import Request
from qiqc.commands.results import (
    EmbedResult,
    PiecesResult,
    PrepareResult,
    StagesResult,
    SubmitResult,
    ThresholdResult,
    TrainResult,
)
from qiqc.core.cache import Cache, Entry
from qiqc.core.config import flatten
from qiqc.core.errors import QiqcError
from qiqc.core.files import check_outputs, no_more_readable_than
from qiqc.core.progress import log
from qiqc.data.tables.write import check_output_name
from qiqc.models.kinds import settings_from
from qiqc.pipeline import choices
from qiqc.pipeline.choices import Decision, OutputTable
from qiqc.pipeline.ensemble import Resources
from qiqc.pipeline.pipeline import Pipeline
from qiqc.pipeline.runs import Run
from qiqc.pipeline.staleness import is_current

Goal = Literal["prepare", "embed", "train", "threshold", "submit", "run"]
NO_TEST = "There is no test table to submit for. Name one with --test, or use `qiqc export` and `qiqc predict`."


@dataclass(frozen=True)
class Outputs:
    submission: Path | None = None
    probabilities: Path | None = None

    def files(self) -> dict[OutputTable, Path]:
        named: dict[OutputTable, Path | None] = {"submission": self.submission, "probabilities": self.probabilities}
        return {table: path for table, path in named.items() if path}

    def check(self, inputs: list[Path]) -> None:
        check_outputs({"--out": self.submission, "--probabilities": self.probabilities}, inputs)
        for path in self.files().values():
            check_output_name(path)


def advance(
    goal: Goal,
    request: Request,
    work: Path,
    *,
    outputs: Outputs | None = None,
    resources: Resources | None = None,
    run_name: str | None = None,
    new_name: str | None = None,
) -> StagesResult:
    """Run a stage and whatever is missing before it.

    Args:
        goal: The stage, or "run" for as far as the data allows.
        request: The command's own options. All goals but "run" take the rest from the last command.
        work: The folder of artifacts.
        outputs: The files that `submit` writes.
        resources: Where to train.
        run_name: A trained run to take on, in place of the request's.
        new_name: What to call the run from now on.
    """
    if new_name is not None:
        choices.check_name(new_name)
    cache = Cache(work)
    outputs = outputs or Outputs()
    with cache.in_use():
        last = None if goal == "run" else read_last(cache)
        only_threshold = goal in ("threshold", "submit") and request.without_threshold() == Request()
        if run_name and not only_threshold:
            raise QiqcError("--run names a run that is already trained. Drop the options for data and training.")
        if only_threshold and (run_name or (last and last.named_run)):
            return _take_on_named_run(goal, request, chosen_run(cache, run_name), last, outputs, new_name)
        try:
            return _follow_request(goal, request, cache, last, outputs, resources, new_name)
        except QiqcError as error:
            if last and (remedy := request.after(last.request).how_to_drop(request, str(error))):
                raise QiqcError(f"{error}{remedy}") from None
            raise


def _take_on_named_run(
    goal: Goal, own: Request, run: Run, last: Last | None, outputs: Outputs, new_name: str | None
) -> StagesResult:
    choice = choices.read_choice(run)
    read = [*choice.tables.values(), *(source.path for source in choice.sources if source.path)]
    outputs.check([*read, *(last.request.other_files() if last else [])])
    with no_more_readable_than([*choice.tables.values(), run.prepared.path]):
        if own.flags:
            metric = {"threshold.objective": choice.threshold.objective}
            decision = choices.tune(run, settings_from(metric | own.flags).threshold)
        else:
            decision = choices.decide(run)
        last = last or Last(request=Request(), run=None)
        if last.run == run.entry.key:
            # The next stage must not put the request's own, earlier threshold back.
            flags = last.request.without_threshold().flags | flatten({"threshold": decision.settings.as_json()})
            write_last(run.cache, Last(request=last.request.replace(flags=flags), run=last.run))
        else:
            write_last(run.cache, last.replace(named_run=run.entry.key))
        return _finish(StagesResult(train=_named(run, new_name)), goal, run, decision, outputs)


def _follow_request(
    goal: Goal,
    own: Request,
    cache: Cache,
    last: Last | None,
    outputs: Outputs,
    resources: Resources | None,
    new_name: str | None,
) -> StagesResult:
    request = own.after(last.request) if last else own
    if request != own:
        log.info("Continuing with %s", request)
    if request.demo:
        log.info("The demo data is synthetic: its scores say nothing about real questions.")
    pipeline = Pipeline(cache, inputs_of(cache, request), request.settings(), resources)
    tables = pipeline.inputs.tables()
    outputs.check([*tables.values(), *request.other_files()])
    if goal == "submit" and "test" not in tables:
        raise QiqcError(NO_TEST)
    unchanged = last is not None and request.without_threshold() == last.request.without_threshold()

    with no_more_readable_than(tables.values()):
        if goal in ("prepare", "embed"):
            prepared = pipeline.prepare()
            embedded = pipeline.embed() if goal == "embed" else None
            write_last(cache, last.replace(request=request) if last and unchanged else Last(request=request, run=None))
            return _before_training(request, prepared, embedded)

        run = _current_run(pipeline, last) if unchanged and goal != "train" else None
        if run:
            result = _before_training(
                request, run.prepared, run.embeddings.get("vectors"), run.embeddings.get("pieces")
            )
        else:
            run = _train(pipeline)
            result = _before_training(request, pipeline.prepare(), pipeline.embedded, pipeline.pieces)
        result = result.replace(train=_named(run, new_name))

        threshold = pipeline.settings.threshold
        if goal == "train":
            choices.choose_threshold(run, threshold)
            write_last(cache, Last(request=request, run=run.entry.key))
            return result
        # The run is the current one from here on, even if the threshold that was asked for cannot be had.
        write_last(cache, Last(request=_without_operating_point(own, last), run=run.entry.key))
        as_chosen = not own.threshold_flags() and goal != "run" and threshold == choices.read_choice(run).threshold
        decision = choices.decide(run) if as_chosen else choices.tune(run, threshold)
        write_last(cache, Last(request=request, run=run.entry.key))
        return _finish(result, goal, run, decision, outputs)


def _named(run: Run, new_name: str | None) -> TrainResult:
    return TrainResult.of(run, choices.give_name(run, new_name) if new_name else [])


def _without_operating_point(own: Request, last: Last | None) -> Request:
    """What the request would be without its own --min-precision and --min-recall."""
    request = own.without_operating_point()
    return request.after(last.request) if last else request


def _current_run(pipeline: Pipeline, last: Last | None) -> Run | None:
    """The last command's run, if its data and settings are as they were. Then an upgrade does not train it again."""
    entry = pipeline.cache.open("train", last.run) if last and last.run else None
    if entry is None:
        return None
    run = Run(pipeline.cache, entry)
    with contextlib.suppress(QiqcError):  # The pipeline will meet the same fault, and say so.
        if is_current(run, pipeline.inputs, pipeline.settings):
            return run
    return None


def _train(pipeline: Pipeline) -> Run:
    pretrains = any(key.endswith(".pretrain") for key in pipeline.settings.chosen())
    if pipeline.inputs.unlabelled and not (pretrains or pipeline.settings.train.teacher):
        raise QiqcError(
            "--unlabelled texts need a teacher to label them, or a model to pretrain on them. "
            "Add --config distilled or --set rcnn.pretrain=true, or drop the option. "
            "To choose some for a person to label, give it to `qiqc suggest`."
        )
    run = pipeline.train()
    tables = {name: path.absolute() for name, path in pipeline.inputs.tables().items()}
    choices.write_choice(run, choices.read_choice(run).replace(tables=tables, sources=pipeline.sources_used))
    return run


def _before_training(
    request: Request, prepared: Entry, embedded: Entry | None, pieces: Entry | None = None
) -> StagesResult:
    return StagesResult(
        synthetic=request.demo,
        prepare=PrepareResult.of_entry(prepared),
        embed=EmbedResult.of(embedded) if embedded else None,
        pieces=PiecesResult.of(pieces) if pieces else None,
    )


def _finish(result: StagesResult, goal: Goal, run: Run, decision: Decision, outputs: Outputs) -> StagesResult:
    result = result.replace(threshold=ThresholdResult.of(run, decision))
    has_test = len(run.dataset.rows("test")) > 0
    if goal == "submit" and not has_test:
        raise QiqcError(NO_TEST)
    test_table = choices.read_choice(run).tables.get("test")
    if test_table and test_table.exists():
        result = result.replace(test=score_test_table(run, decision, run.blended.test_estimates, test_table))
    files = outputs.files()
    if not (files and has_test):
        return result
    written = [choices.write_submission(run, decision, table, path) for table, path in files.items()]
    return result.replace(submit=SubmitResult.of(written[0], files))
