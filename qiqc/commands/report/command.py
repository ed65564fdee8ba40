"""The `report` command. It never trains."""

import contextlib
from pathlib import Path

from qiqc.commands.last import read_last
from qiqc.commands.report.facts import ScoredRows
from qiqc.commands.report.layouts import layout_of
from qiqc.commands.report.of_run import heading_of, training_of, validation_rows
from qiqc.commands.report.page import write_page
from qiqc.commands.report.sections.terms import read_terms
from qiqc.commands.report.suspects import write_suspects
from qiqc.commands.trained import OpenRun, RunUsed, open_run
from qiqc.core.errors import QiqcError
from qiqc.core.files import check_outputs
from qiqc.core.records import Json, Record
from qiqc.data.tables.write import check_output_name
from qiqc.pipeline.runs import Run

DEFAULT_PAGE = Path("report.html")


class SuspectsResult(Record):
    out: Path
    rows: int  # that were listed
    checked: int  # the validation rows
    labelled: int  # the labelled rows of the table that those came from


class ReportResult(RunUsed):
    """An output that was not written is None, and is left out of the JSON."""

    out: Path | None
    suspects: SuspectsResult | None

    def as_json(self) -> Json:
        unwritten = {name for name in ("out", "suspects") if getattr(self, name) is None}
        return self.model_dump(mode="json", exclude=unwritten)


def report(
    work: Path,
    run_name: str | None = None,
    out: Path | None = None,
    suspects: Path | None = None,
    terms: Path | None = None,
) -> ReportResult:
    """Write a run's page, its suspect labels, or both.

    Args:
        work: The work folder.
        run_name: The run. By default it is the one last used.
        out: The page. By default it is report.html, unless `suspects` alone is asked for.
        suspects: A table to list the likely label errors in.
        terms: A file of terms for the page to report on.
    """
    if out is None and (terms or not suspects):
        out = DEFAULT_PAGE
    if suspects:
        check_output_name(suspects)
    with open_run(work, run_name) as opened:
        check_outputs({"--out": out, "--suspects": suspects}, _inputs(opened, terms))
        listed_terms = read_terms(terms) if terms else None
        run = opened.run
        scored = validation_rows(run, opened.decision)
        if out:
            write_page(out, heading_of(run), scored, training_of(run), listed_terms)
        written = _list_suspects(run, scored, suspects) if suspects else None
    return ReportResult(**opened.used.as_json(), out=out, suspects=written)


def _inputs(opened: OpenRun, terms: Path | None) -> list[Path]:
    inputs = [*opened.inputs, terms] if terms else list(opened.inputs)
    # A run that is named with --run opens even if the record of the last command is damaged.
    with contextlib.suppress(QiqcError):
        if last := read_last(opened.run.cache):
            inputs += last.request.other_files()
    return inputs


def _list_suspects(run: Run, scored: ScoredRows, out: Path) -> SuspectsResult:
    suspects = layout_of(scored.task).find_suspects(scored)
    write_suspects(scored, suspects, out)
    dataset = run.dataset
    table_rows = dataset.rows("valid" if "valid" in dataset.info.spans else "train")
    labelled = int(dataset.labelled[table_rows].sum())
    return SuspectsResult(out=out, rows=len(suspects.rows), checked=len(scored), labelled=labelled)
