"""Test probabilities + rule -> the submission."""

from pathlib import Path
from typing import Any

import numpy as np

from qiqc.data.tables.write import write_table
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.stages.threshold import load_rule
from qiqc.tasks.decision import probability_columns


def submit(prepared: Path, trained: Path, decided: Path, table: str, path: Path) -> dict[str, Any]:
    """Write one table, "submission" or "probabilities", in the sample submission's order."""
    dataset = Dataset(prepared)
    order = np.load(prepared / "submission_order.npy")
    probabilities = np.load(trained / "test.npy")[order]
    predicted = load_rule(decided).classes(probabilities)
    id_column = dataset.about["columns"]["test"].get("id", "id")
    # Kaggle scores the integers 0 and 1, however the training table spells them.
    id_column = "qid" if id_column.lower() == "qid" else id_column
    for_kaggle = id_column == "qid" or dataset.about["has_sample"]
    names = (for_kaggle and dataset.about["digits"]) or dataset.classes
    columns: dict[str, Any] = {id_column: dataset.column("id", dataset.rows("test")[order])}
    if table == "submission":
        columns["prediction"] = [names[k] for k in predicted.tolist()]
    else:
        columns |= probability_columns(probabilities, dataset.classes)
    write_table(path, [columns])
    counts = np.bincount(predicted, minlength=len(names)).tolist()
    return {"rows": len(order), "predicted": dict(zip(names, counts, strict=True))}
