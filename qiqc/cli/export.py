"""The `export` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from qiqc.cli.options import DEFAULT_WORK, AsJson, RunName, Work, option
from qiqc.cli.printing import Lines, ensemble, run_used, show, size

if TYPE_CHECKING:
    from qiqc.commands.export import ExportResult


def export(
    out: Annotated[Path, option("--out", "DIR", "The folder to write.", show_default=True)] = Path("model"),
    run: RunName = None,
    work: Work = DEFAULT_WORK,
    as_json: AsJson = False,
) -> None:
    """Write the trained model as one self-contained folder."""
    from qiqc.commands.export import export

    show(export(out, work, run), _exported, as_json)


def _exported(result: "ExportResult") -> Lines:
    yield f"{result.out}: run {result.run}, {ensemble(result.models, result.members)}, {size(result.bytes)}"
    yield from run_used(result)
