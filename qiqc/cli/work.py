"""The commands that look at the work folder and at the machine."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qiqc.cli.options import DEFAULT_WORK, AsJson, Data, Vectors, Work, option
from qiqc.cli.printing import Lines, harmless, plural, show, size, table

if TYPE_CHECKING:
    from qiqc.commands.compare import ComparedRun, CompareResult
    from qiqc.commands.doctor import DoctorResult
    from qiqc.commands.work import Artifact, CleanResult, StatusResult


def compare(work: Work = DEFAULT_WORK, as_json: AsJson = False) -> None:
    """Set the trained runs side by side."""
    from qiqc.commands.compare import compare

    show(compare(work), _compared, as_json)


def _compared(result: "CompareResult") -> Lines:
    from qiqc.tasks.metrics import METRICS

    for series in sorted({run.series for run in result.runs}):
        runs = [run for run in result.runs if run.series == series]
        metric = METRICS[runs[0].metric]
        if series > 1:
            yield ""
            yield f"On {runs[0].rows:,} other validation rows, so not comparable with the runs above:"
        else:
            yield f"On {runs[0].rows:,} validation rows:"
        others = {title: key for title, key in (("AP", "ap"), ("F1", "f1")) if title != metric.title and runs[0].ap}
        header = ["run", metric.title, *others, "training", "against the best (95%, paired)", "settings that differ"]
        rows = [
            [
                f"{run.name} ({run.run})" if run.name else run.run,
                f"{run.value:.4f}",
                *(f"{getattr(run, key):.4f}" for key in others.values()),
                f"{run.seconds:.0f} s" + (", cut short" if run.cut_short else ""),
                _against_the_best(run),
                " ".join(f"{key}={value}" for key, value in run.differs.items()),
            ]
            for run in runs
        ]
        yield from table([header, *rows])


def _against_the_best(run: "ComparedRun") -> str:
    if run.interval is None:
        return "not comparable"
    if run.best:
        return "best"
    low, high = run.interval
    verdict = "within noise" if low <= 0 <= high else "worse"
    return f"{run.difference:+.4f} ({low:+.4f} to {high:+.4f}) {verdict}"


def status(work: Work = DEFAULT_WORK, as_json: AsJson = False) -> None:
    """List the artifacts, and the options that the next stage will pick up."""
    from qiqc.commands.work import status

    show(status(work), _listed, as_json)


def _listed(result: "StatusResult") -> Lines:
    def row(artifact: "Artifact") -> list[str]:
        built = time.strftime("%Y-%m-%d %H:%M", time.localtime(artifact.created))
        folder = f"{artifact.stage}/{artifact.key}"
        return [artifact.title, folder, size(artifact.bytes), f"{artifact.seconds:.1f} s", built]

    if not result.artifacts and not result.unfinished:
        yield f"{result.work} holds no artifacts."
        return
    yield f"{result.work}: {size(sum(artifact.bytes for artifact in result.artifacts))}"
    yield from table([["artifact", "folder", "size", "took", "built"], *map(row, result.artifacts)])
    yield from (f"unfinished: {path}" for path in result.unfinished)
    if result.options:
        yield harmless(f"The next stage continues with {result.options}")


def clean(
    keep: Annotated[list[str] | None, option("--keep", "NAME", "Keep what this run needs. Repeatable.")] = None,
    work: Work = DEFAULT_WORK,
    as_json: AsJson = False,
) -> None:
    """Delete the artifacts, and nothing else."""
    from qiqc.commands.work import clean

    show(clean(work, keep or []), _cleaned, as_json)


def _cleaned(result: "CleanResult") -> Lines:
    kept = f", kept {', '.join(result.kept)}" if result.kept else ""
    yield f"{result.work}: freed {size(result.bytes)}{kept}"


def doctor(data: Data, vectors: Vectors = None, work: Work = DEFAULT_WORK, as_json: AsJson = False) -> None:
    """Say what this machine will use, what data it finds, and what is wrong."""
    from qiqc.commands.doctor import examine

    result = examine(data.request(vectors=vectors), work)
    show(result, _examined, as_json)
    if result.problems:
        raise typer.Exit(2)


def _examined(result: "DoctorResult") -> Lines:
    machine = result.machine
    extras = (f"{name} {'installed' if there else 'not installed'}" for name, there in result.extras.items())
    room = f"{size(machine.memory)} of memory, {size(machine.free_disk)} of free disk"
    facts: dict[str, str | Path] = {
        "versions": ", ".join(f"{name} {version}" for name, version in result.versions.items()),
        "machine": f"{plural(machine.cores, 'core')}, {room}",
        "GPUs": f"{', '.join(machine.gpus)}; cuDNN {machine.cudnn}" if machine.gpus else "none, so no cuDNN",
        "training": f"up to {plural(machine.jobs, 'member')} at a time, large products in {machine.precision}",
        "bfloat16": "in this processor" if machine.bfloat16 else "not in this processor",
        "extras": ", ".join(extras),
        **result.tables,
        "vectors": ", ".join(result.vectors) or "none, so they are learned from scratch",
    }
    yield from table(list(facts.items()))
    yield from (harmless(f"Note: {note}") for note in result.notes)
    yield from (harmless(f"Problem: {problem}") for problem in result.problems)
    if not result.problems:
        yield "Nothing is wrong."
