"""The `evaluate` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qiqc.cli.options import AsJson, Reading, option
from qiqc.cli.printing import Lines, harmless, plural, show
from qiqc.cli.score_views import evaluation_lines

if TYPE_CHECKING:
    from qiqc.commands.evaluate.results import Comparison, EvaluateResult

INDENT = "  "
VERDICTS = {"better": "is better than", "worse": "is worse than", "unclear": "does not clearly differ from"}


def evaluate(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH", help="One or more exported models, the oldest first, and then a labelled table."
        ),
    ],
    reading: Reading,
    label_column: Annotated[
        list[str] | None, option("--label-column", "NAME", "The column of labels. Default: as in training. Repeatable.")
    ] = None,
    metric: Annotated[
        str | None, option("--metric", "NAME", "The score that leads and compares. Default: the first model's.")
    ] = None,
    out: Annotated[Path | None, option("--out", "FILE", "Write an HTML report on the last model.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score exported models on labelled rows that they have never seen."""
    from qiqc.commands.evaluate.command import evaluate

    *folders, file = paths
    result = evaluate(folders, file, reading.settings(label_column=label_column), metric, out)
    show(result, _evaluated, as_json, [out])


def _evaluated(result: "EvaluateResult") -> Lines:
    yield from map(harmless, result.notices)
    for each in result.models:
        yield harmless(f"{each.model} on {each.table}; rule: {each.rule}")
        yield from (INDENT + harmless(line) for line in evaluation_lines(each, each_class=True))
    for comparison in result.comparisons:
        yield from map(harmless, _compared(comparison))
    if len(result.models) > 1 and not result.comparisons:
        yield "Too few rows have the models' labels for them to be compared."
    if result.out:
        yield harmless(f"{result.out}: the report on {result.models[-1].model}")


def _compared(comparison: "Comparison") -> Lines:
    from qiqc.tasks.metrics import METRICS

    low, high = comparison.interval
    yield (
        f"{comparison.model} {VERDICTS[comparison.verdict]} {comparison.baseline}: "
        f"{METRICS[comparison.metric].title} {comparison.value:.4f} against {comparison.baseline_value:.4f} "
        f"on {plural(comparison.rows, 'row')}"
    )
    yield f"{INDENT}a difference of {comparison.difference:+.4f} (paired 95% interval {low:+.4f} to {high:+.4f})"
    if not comparison.same_labels:
        yield f"{INDENT}The models' labels differ. One that a model lacks counts against it here."
