"""The `report` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from qiqc.cli.options import DEFAULT_WORK, AsJson, RunName, Work, option
from qiqc.cli.printing import Lines, plural, run_used, show

if TYPE_CHECKING:
    from qiqc.commands.report.command import ReportResult


def report(
    out: Annotated[
        Path | None,
        option("--out", "FILE", "The page to write. Default: report.html, unless --suspects is given alone."),
    ] = None,
    suspects: Annotated[
        Path | None, option("--suspects", "FILE", "Write the rows whose label is likely to be wrong.")
    ] = None,
    terms: Annotated[
        Path | None, option("--terms", "FILE", "Report on the texts that mention each of these terms, one to a line.")
    ] = None,
    run: RunName = None,
    work: Work = DEFAULT_WORK,
    as_json: AsJson = False,
) -> None:
    """Write a page on what the model learned."""
    from qiqc.commands.report.command import report

    show(report(work, run, out, suspects, terms), _reported, as_json, [out, suspects])


def _reported(result: "ReportResult") -> Lines:
    if result.out:
        yield f"{result.out}: the report on run {result.run}"
    if suspects := result.suspects:
        among = f"{plural(suspects.rows, 'suspect')} among {plural(suspects.checked, 'validation row')}"
        yield f"{suspects.out}: {among}, the likeliest first"
        if suspects.checked < suspects.labelled:
            yield "Train with --folds 5 to have every row checked."
    yield from run_used(result)
