"""What the user last asked for in a work folder, and which run that leaves as the current one."""

import contextlib
from dataclasses import replace
from pathlib import Path

from qiqc.commands.demo import demo_folder
from qiqc.commands.request import Request
from qiqc.core.cache import Cache
from qiqc.core.checksummed import read_checksummed, write_checksummed
from qiqc.core.config import with_auto_as_default
from qiqc.core.errors import QiqcError
from qiqc.core.records import Json, Record
from qiqc.data.inputs import Inputs
from qiqc.pipeline.choices import choose_threshold, find_run
from qiqc.pipeline.runs import Run, all_runs
from qiqc.pipeline.staleness import is_current, trained_with

LAST = "qiqc-last.json"
NO_RUNS = "Nothing has been trained in {}. Start with `qiqc run`, or name the folder with --work."


class Last(Record):
    request: Request
    run: str | None  # the key of the run that the request trained, if it got that far
    named_run: str | None = None  # another run's, if a stage has since been given it with --run


def read_last(cache: Cache) -> Last | None:
    path = cache.root / LAST
    stored = read_checksummed(path)
    if stored is None and path.exists():
        raise QiqcError(
            f"{path} is damaged, so the last command's options are lost. Give them again to `qiqc run`, or delete it."
        )
    if stored is None:
        return None
    return Last.model_validate(stored) if "request" in stored else _from_format_1(cache, stored)


def write_last(cache: Cache, last: Last) -> None:
    write_checksummed(cache.root / LAST, last.replace(request=last.request.with_default_folder()).as_json())


def inputs_of(cache: Cache, request: Request) -> Inputs:
    inputs = request.inputs()
    if not request.demo:
        return inputs
    if inputs.data or inputs.train:
        raise QiqcError("--demo brings its own data. Drop it, or drop --data and --train.")
    return replace(inputs, data=demo_folder(cache))


def chosen_run(cache: Cache, name: str | None) -> Run:
    """The run that --run names, or else the one that the user last worked on. Nothing is trained."""
    if name:
        with contextlib.suppress(QiqcError):
            read_last(cache)  # A work folder in format 1 holds the choice of its current run's threshold there.
        return find_run(cache, name)
    last = read_last(cache)
    if not all_runs(cache) and last is None:
        raise QiqcError(NO_RUNS.format(cache.root))
    key = last and (last.named_run or last.run)
    if not key:
        asked = f" ({last.request})" if last else ""
        raise QiqcError(
            f"The last command{asked} left no trained run. Train one with `qiqc train`, or name an earlier one with "
            "--run: `qiqc compare` lists them."
        )
    if entry := cache.open("train", key):
        return Run(cache, entry)
    raise QiqcError("The last run has been deleted or damaged. Train it again, or name another with --run.")


def _from_format_1(cache: Cache, stored: Json) -> Last:
    """Format 1 stored the request alone, and found its run by training again."""
    request = Request.model_validate(stored | {"flags": with_auto_as_default(stored["flags"])})
    run = _run_trained_by(cache, request)
    if run:
        choose_threshold(run, request.settings().threshold)
    last = Last(request=request, run=run.entry.key if run else None)
    write_last(cache, last)
    return last


def _run_trained_by(cache: Cache, request: Request) -> Run | None:
    try:
        settings = request.settings()
    except QiqcError:  # its config file has gone
        return None
    runs = [run for run in reversed(all_runs(cache)) if trained_with(run, settings)]
    with contextlib.suppress(QiqcError):  # its data has gone
        for run in runs:
            if is_current(run, inputs_of(cache, request), settings):
                return run
    named = set(map(Path, request.paths.values()))
    return next(
        (run for run in runs if named & {run.summary.tables["train"], run.summary.tables["train"].parent}), None
    )
