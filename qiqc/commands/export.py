"""`export`: write a trained run as one self-contained folder."""

from pathlib import Path

from qiqc.commands.trained import RunUsed, open_run
from qiqc.core.files import size_of
from qiqc.core.records import Record
from qiqc.inference import folder
from qiqc.pipeline.export import exported_model
from qiqc.tasks.scores import Scores


class ExportResult(RunUsed):
    out: Path
    models: list[str]
    members: int
    bytes: int


class LeftOut(Record):
    """The models of a blend that have no ONNX form, and the validation scores with and without them."""

    models: list[str]
    scores_with: Scores
    scores_without: Scores


class OnnxResult(ExportResult):
    left_out: LeftOut | None


def export(out: Path, work: Path, run_name: str | None = None) -> ExportResult:
    """Write the run called `run_name`, or else the current one, from the `work` folder to the folder `out`."""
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


def export_onnx(out: Path, work: Path, run_name: str | None = None) -> OnnxResult:
    """As `export`, but for programs that have only ONNX Runtime and a tokenizer."""
    from qiqc.inference.portable import save_portable
    from qiqc.pipeline.portable_part import portable_part

    folder.check_destination(out)
    with open_run(work, run_name) as opened:
        model, scores = portable_part(opened.run, opened.decision)
        save_portable(model, out)
        others = [name for name in opened.run.summary.models if name not in model.blend.weights]
        left_out = LeftOut(models=others, scores_with=opened.decision.scores, scores_without=scores)
    used = opened.used.replace(rule=model.task.describe_rule(model.rule, scores), threshold=model.rule.threshold)
    return OnnxResult(
        **used.as_json(),
        out=out,
        models=list(model.blend.weights),
        members=len(model.members),
        bytes=size_of(out),
        left_out=left_out if others else None,
    )
