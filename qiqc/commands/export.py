"""`export`: write a trained run as one self-contained folder."""

from pathlib import Path

from qiqc.commands.trained import RunUsed, open_run
from qiqc.core.files import size_of
from qiqc.inference import folder
from qiqc.pipeline.export import exported_model


class ExportResult(RunUsed):
    out: Path
    models: list[str]
    members: int
    bytes: int


def export(out: Path, work: Path, run_name: str | None = None) -> ExportResult:
    folder.check_destination(out)
    with open_run(work, run_name) as opened:
        model = exported_model(opened.run, opened.decision)
        folder.save(model, out)
    return ExportResult(
        **opened.used.as_json(),
        out=out,
        models=opened.run.summary.models,
        members=len(model.members),
        bytes=size_of(out),
    )
