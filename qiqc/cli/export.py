"""The `export` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qiqc.cli.options import DEFAULT_WORK, AsJson, RunName, Work, option
from qiqc.cli.printing import Lines, ensemble, run_used, show, size

if TYPE_CHECKING:
    from qiqc.commands.export import ExportResult, LeftOut, OnnxResult


def export(
    out: Annotated[Path, option("--out", "DIR", "The folder to write.", show_default=True)] = Path("model"),
    onnx: Annotated[
        bool, typer.Option("--onnx", help="Write model.onnx and tokenizer.json, which run without qiqc.")
    ] = False,
    run: RunName = None,
    work: Work = DEFAULT_WORK,
    as_json: AsJson = False,
) -> None:
    """Write the trained model as one self-contained folder."""
    from qiqc.commands.export import export, export_onnx

    if onnx:
        show(export_onnx(out, work, run), _exported_as_onnx, as_json)
    else:
        show(export(out, work, run), _exported, as_json)


def _exported(result: "ExportResult") -> Lines:
    yield f"{result.out}: run {result.run}, {ensemble(result.models, result.members)}, {size(result.bytes)}"
    yield from run_used(result)


def _exported_as_onnx(result: "OnnxResult") -> Lines:
    yield from _exported(result)
    if result.left_out:
        yield from _cost(result.left_out)


def _cost(left_out: "LeftOut") -> Lines:
    from qiqc.tasks.metrics import AP, METRICS

    before = left_out.scores_with
    after = left_out.scores_without
    changes = {METRICS[before.metric].title: (before.value, after.value)}
    if before.ap is not None and after.ap is not None:
        changes[AP.title] = (before.ap, after.ap)
    if before.answered is not None and after.answered is not None:
        changes["answered"] = (before.answered, after.answered)
    yield f"Left out, for want of an ONNX form: {' + '.join(left_out.models)}. The rest was calibrated afresh."
    listed = ", ".join(f"{title} {old:.4f} -> {new:.4f}" for title, (old, new) in changes.items())
    yield f"On the {after.rows:,} validation rows: {listed}"
