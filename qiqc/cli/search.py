"""The `search` command."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from qiqc.cli.options import DEFAULT_WORK, AsJson, Data, Machines, Training, Vectors, Work, option
from qiqc.cli.printing import Lines, harmless, plural, show, table

if TYPE_CHECKING:
    from qiqc.commands.search.results import ModelResult, SearchResult


def search(
    data: Data,
    training: Training,
    machines: Machines,
    trials: Annotated[
        int | None, option("--trials", "N", "How many settings to try. Default: 20, or what fits in --time-budget.")
    ] = None,
    space: Annotated[
        Path | None, option("--space", "FILE", "A TOML file of the ranges to try. Default: the model's own.")
    ] = None,
    out: Annotated[Path, option("--out", "FILE", "Where to write the config.", True)] = Path("search.toml"),
    vectors: Vectors = None,
    work: Work = DEFAULT_WORK,
    as_json: AsJson = False,
) -> None:
    """Search for better settings, and judge them on rows set aside.

    Here --time-budget limits the whole search, --jobs counts the trials at a time, and what you set is not searched.
    """
    from qiqc.commands.search.command import search
    from qiqc.pipeline.ensemble import Resources

    request = data.request(training, vectors=vectors)
    resources = Resources(machines.jobs, machines.cluster)
    result = search(request, work, out, trials=trials, space_file=space, resources=resources)
    show(result, lambda result: map(harmless, _searched(result)), as_json, [out])


def _searched(result: "SearchResult") -> Lines:
    for found in result.models:
        yield from _model(found, result)
        yield ""
    yield from result.notices
    yield f"Wrote {result.out}. To train on every row with it:"
    yield f"  {result.next_command}"


def _model(found: "ModelResult", result: "SearchResult") -> Lines:
    from qiqc.core.manifest import spell_setting
    from qiqc.tasks.metrics import METRICS

    defaults, *others = found.trials
    states = Counter(trial.state for trial in others)
    counts = ", ".join(f"{states[state]} {state}" for state in ("complete", "pruned", "failed") if states[state])
    yield f"{found.model}: the defaults and {plural(len(others), 'trial')}" + (f" ({counts})" if counts else "")
    if settings := found.best.settings:
        yield "winner: " + " ".join(f"{key}={spell_setting(value)}" for key, value in settings.items())
    if judgement := found.judgement:
        low, high = judgement.interval
        seeds = f", {judgement.seeds} new seeds" if judgement.seeds > 1 else ""
        yield from table(
            [
                [METRICS[result.metric].title, "defaults", "winner", "difference (95%, paired)"],
                ["in the search", f"{defaults.value:.4f}", f"{found.best.value:.4f}", ""],
                [
                    f"on {result.set_aside.rows:,} rows set aside{seeds}",
                    f"{judgement.defaults:.4f}",
                    f"{judgement.winner:.4f}",
                    f"{judgement.difference:+.4f} ({low:+.4f} to {high:+.4f})",
                ],
            ]
        )
    if failure := found.failure or (found.trials[-1].error if states["failed"] == len(others) else None):
        yield f"Failed: {failure}"
    yield found.conclusion
