"""What the commands on a work folder do. Each returns its result as plain data."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from qiqc.commands.demo import write_demo
from qiqc.commands.request import LAST, Request, last_request, remember
from qiqc.core.cache import Cache, Entry, Recipe, code_digest, size_of
from qiqc.core.settings import TARGETS
from qiqc.core.errors import QiqcError
from qiqc.core.files import check_writable, refuse_overwrite
from qiqc.core.progress import log
from qiqc.pipeline.pipeline import Pipeline
from qiqc.pipeline.runs import STAGES, Run, all_runs, named_run

Options = dict[str, Any]
Result = dict[str, Any]
NO_TEST = "There is no test table to submit for. Name one with --test, or use `qiqc export` and `qiqc predict`."
NO_RUNS = "Nothing has been trained in {}. Start with `qiqc run`, or name the folder with --work."


def described(entry: Entry) -> Result:
    return entry.summary | {"cached": entry.cached, "seconds": entry.manifest["seconds"], "path": str(entry.path)}


def pipeline_for(cache: Cache, request: Request, options: Options, started: float | None = None) -> Pipeline:
    inputs, settings = request.inputs(), request.settings()
    if request.demo:
        if inputs.data or inputs.train:
            raise QiqcError("--demo brings its own data. Drop it, or drop --data and --train.")
        log.info("The demo data is synthetic: its scores say nothing about real questions.")
        demo = cache.fetch(Recipe("demo", "demo", {}, {}, code_digest("demo.py")), write_demo)
        inputs = replace(inputs, data=demo.path)
    if inputs.unlabelled and not settings.train.teacher and "model" in options:
        raise QiqcError("--unlabelled texts need a teacher to label them. Add --config distilled, or drop the option.")
    return Pipeline(cache, inputs, settings, options.get("jobs"), options.get("cluster"), started)


def picked_up(cache: Cache, own: Request) -> Request:
    last = last_request(cache.root)
    request = own.after(last) if last else own
    if request != own:
        log.info("Continuing with %s", request)
    return request


def run_of(pipeline: Pipeline) -> Run:
    run = Run(pipeline.cache, pipeline.trained, pipeline.settings.threshold)
    run.tables, run.sources = list(pipeline.inputs.tables().values()), run.sources and pipeline.sources
    return run


def run_by_name(cache: Cache, name: str, own: Request) -> Run:
    if own != Request(flags={key: value for key, value in own.flags.items() if key in TARGETS}):
        raise QiqcError("--run names a run that is already trained. Drop the options for data and training.")
    run = named_run(cache, name)
    if own.flags:
        run.threshold = own.settings().threshold
    return run


def outputs_of(options: Options) -> dict[str, Path]:
    """The files to write, by table, checked before any work is done."""
    named = {"submission": options.get("out"), "probabilities": options.get("probabilities")}
    outputs = {table: path for table, path in named.items() if path}
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise QiqcError("--out and --probabilities name the same file. Give each its own.")
    for path in outputs.values():
        check_writable(path)
    return outputs


def advance(goal: str, options: Options) -> Result:
    """Bring the stages up to `goal`: one of the five, or "run" for as far as the data allows."""
    started, cache, own = time.time(), Cache(options["work"]), Request.from_options(options)
    outputs = outputs_of(options)
    with cache.in_use():
        if options.get("run"):
            return finish(run_by_name(cache, options["run"], own), goal, outputs)
        request = own if goal == "run" else picked_up(cache, own)
        pipeline = pipeline_for(cache, request, options, started)
        tables = pipeline.inputs.tables()
        for path in outputs.values():
            refuse_overwrite(path, list(tables.values()))
        if goal == "submit" and "test" not in tables:
            raise QiqcError(NO_TEST)
        result: Result = {"synthetic": request.demo, "prepare": described(pipeline.prepared)}
        if goal == "embed" or (goal != "prepare" and pipeline.embeddings.keys() - {"encoder"}):
            result["embed"] = described(pipeline.embedded)
        if goal not in ("prepare", "embed"):
            result |= finish(run_of(pipeline), goal, outputs)
        remember(cache.root, request)
        return result


def finish(run: Run, goal: str, outputs: dict[str, Path]) -> Result:
    result = {"train": described(run.trained) | {"run": run.name, "members": len(run.summary["members"])}}
    if goal != "train":
        result["threshold"] = described(run.decided)
    if goal == "submit" and not run.has_test:
        raise QiqcError(NO_TEST)
    if outputs and run.has_test:
        written = [run.write(table, path) for table, path in outputs.items()]
        result["submit"] = described(written[0]) | {"files": {table: str(path) for table, path in outputs.items()}}
    return result


def chosen_run(cache: Cache, options: Options) -> Run:
    """The run that --run names, or else the last command's, brought up to date with its data."""
    if options["run"]:
        return named_run(cache, options["run"])
    if not last_request(cache.root):
        raise QiqcError(NO_RUNS.format(cache.root))
    return run_of(pipeline_for(cache, picked_up(cache, Request()), options))


def export(options: Options) -> Result:
    from qiqc.inference import folder as model_folder
    from qiqc.pipeline.export import exported_model

    cache, out = Cache(options["work"]), options["out"]
    model_folder.check_destination(out)
    with cache.in_use():
        run = chosen_run(cache, options)
        model = exported_model(run)
    model_folder.save(model, out)
    return {
        "out": str(out),
        "run": run.name,
        "models": run.summary["models"],
        "members": len(model.members),
        "bytes": size_of(out),
    }


def report(options: Options) -> Result:
    from qiqc.commands.report.page import write_page
    from qiqc.commands.report.suspects import write_suspects

    cache, suspects = Cache(options["work"]), options["suspects"]
    page = options["out"] or (None if suspects else Path("report.html"))
    with cache.in_use():
        run = chosen_run(cache, options)
        for path in filter(None, (page, suspects)):
            refuse_overwrite(path, [*run.tables, *filter(None, [options["terms"]])])
        result: Result = {"run": run.name}
        if page:
            write_page(run, options["terms"], page)
            result["out"] = str(page)
        if suspects:
            result["suspects"] = {"out": str(suspects), **write_suspects(run, suspects)}
    return result


def compare(options: Options) -> Result:
    from qiqc.commands.compare import compare_runs

    cache = Cache(options["work"])
    if not (runs := all_runs(cache)):
        raise QiqcError(NO_RUNS.format(cache.root))
    with cache.in_use():
        return compare_runs(runs)


def status(options: Options) -> Result:
    cache = Cache(options["work"])
    last = last_request(cache.root)
    artifacts = [
        {"stage": stage, "key": entry.key, "bytes": size_of(entry.path)}
        | {name: entry.manifest[name] for name in ("title", "seconds", "created")}
        for stage in STAGES
        for entry in cache.entries(stage)
    ]
    unfinished = [str(path) for stage in STAGES for path in cache.root.glob(f"{stage}/*.building")]
    return {"work": str(cache.root), "options": last and str(last), "artifacts": artifacts, "unfinished": unfinished}


def clean(options: Options) -> Result:
    cache = Cache(options["work"])
    runs = [named_run(cache, name) for name in options["keep"] or []]
    keep = {
        entry.key
        for run in runs
        for entry in (run.prepared, *run.embeddings.values(), *run.members, run.trained, run.decided)
    }
    freed = cache.clean(STAGES, keep)
    if not keep:
        (cache.root / LAST).unlink(missing_ok=True)
    return {"work": str(cache.root), "bytes": freed, "kept": [run.name for run in runs]}
