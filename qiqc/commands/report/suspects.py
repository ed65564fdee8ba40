"""The rows whose label the out-of-fold predictions most strongly dispute."""

from pathlib import Path

from qiqc.commands.report.validation import Validation
from qiqc.data.tables.write import write_table
from qiqc.pipeline.runs import Run


def write_suspects(run: Run, out: Path) -> dict[str, int]:
    valid = Validation(run)
    wrong = valid.mistakes()
    picked = wrong[valid.own[wrong] < 0.5]  # a low threshold also flags rows whose label is still the likelier
    columns = {
        "id": valid.column("id", picked),
        "line": valid.column("line", picked),
        "text": valid.column("text", picked),
        "label": [valid.classes[k] for k in valid.labels[picked]],
        "suggested": [valid.classes[k] for k in valid.predicted[picked]],
        "label_probability": valid.own[picked].round(6),
    }
    write_table(out, [columns])
    rows = run.prepared.summary["rows"]
    return {"rows": len(picked), "checked": len(valid.rows), "labelled": rows.get("valid", rows["train"])}
