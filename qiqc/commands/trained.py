"""Open a trained run for `export` or `report`, and say what it is."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from qiqc.commands.last import chosen_run
from qiqc.core.cache import Cache
from qiqc.core.files import no_more_readable_than
from qiqc.core.records import Record
from qiqc.pipeline.choices import Decision, decide, read_choice
from qiqc.pipeline.runs import Run
from qiqc.pipeline.staleness import changed_tables
from qiqc.tasks.metrics import METRICS


class RunUsed(Record):
    """Which run a command used, and with which rule."""

    run: str
    table: Path  # that it was trained on
    rule: str
    threshold: float | None
    cut_short: bool
    notices: list[str]


@dataclass(frozen=True)
class OpenRun:
    run: Run
    decision: Decision
    inputs: list[Path]  # the files that it was trained from, for no output to replace
    used: RunUsed


@contextlib.contextmanager
def open_run(work: Path, name: str | None) -> Iterator[OpenRun]:
    """The run that `name` names, or else the current one. What the block writes is no more readable than its data."""
    cache = Cache(work)
    with cache.in_use():
        run = chosen_run(cache, name)
        choice = read_choice(run)
        with no_more_readable_than([*choice.tables.values(), run.prepared.path]):
            decision = decide(run)
            used = RunUsed(
                run=run.name,
                table=choice.tables["train"],
                rule=run.dataset.task.describe_rule(decision.rule, decision.scores),
                threshold=decision.rule.threshold,
                cut_short=run.cut_short,
                notices=list(_notices(run, decision, choice.tables)),
            )
            vector_files = [source.path for source in choice.sources if source.path]
            yield OpenRun(run, decision, [*choice.tables.values(), *vector_files], used)


def _notices(run: Run, decision: Decision, tables: dict[str, Path]) -> Iterator[str]:
    for path in changed_tables(run, tables):
        yield f"{path} has changed since this run was trained. `qiqc train` would learn from it as it is now."
    if run.cut_short:
        yield "A time budget cut this run short. With more time, the same command would train it in full."
    if decision.scores.useless:
        yield f"This model is useless: its {METRICS[decision.scores.metric].title} does not beat chance."
