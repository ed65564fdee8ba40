"""The last step of `train`: members' logits -> calibrated out-of-fold and test probabilities."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from qiqc.core.cache import Entry, digest_of
from qiqc.data.tables.write import write_table
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.tasks.decision import fit_blend, probability_columns
from qiqc.tasks.metrics import mean_average_precision, softmax


def blend(prepared: Path, members: list[Entry], out: Path) -> dict[str, Any]:
    dataset = Dataset(prepared)
    models = list(dict.fromkeys(member.summary["model"] for member in members))
    folds = sorted({member.summary["fold"] for member in members})

    def mean_logits(file: str, model: str, among: list[int]) -> np.ndarray:
        chosen = [m for m in members if m.summary["model"] == model and m.summary["fold"] in among]
        return sum((np.load(member.path / file) for member in chosen), np.zeros(1, np.float32)) / len(chosen)

    rows = np.concatenate([dataset.validation_rows(fold) for fold in folds])
    order = np.argsort(rows)
    rows, test_rows = rows[order], dataset.rows("test")
    labels = dataset.labels[rows]
    valid = {
        model: np.concatenate([mean_logits("valid.npy", model, [fold]) for fold in folds])[order] for model in models
    }
    fitted = fit_blend(valid, labels)
    out_of_fold = fitted.probabilities(valid)
    test = fitted.probabilities({model: mean_logits("test.npy", model, folds) for model in models})

    (out / "blend.json").write_text(json.dumps(asdict(fitted)))
    np.savez(out / "valid.npz", rows=rows, labels=labels, folds=dataset.fold[rows], probabilities=out_of_fold)
    np.save(out / "test.npy", test)
    # The same numbers with their ids, for whoever wants to stack them elsewhere.
    for name, where, probabilities in ("oof", rows, out_of_fold), ("test", test_rows, test):
        if len(where):
            known = {"fold": dataset.fold[where], "label": np.array(dataset.classes)[labels]} if name == "oof" else {}
            columns = {
                "id": dataset.table["id"].take(where),
                **known,
                **probability_columns(probabilities, dataset.classes),
            }
            write_table(out / f"{name}.parquet", [columns])
    seconds = {member.key: member.manifest["seconds"] for member in members}
    for member in members:
        seconds |= member.summary["teaching_seconds"]  # by key, since students may share a teacher
    return {
        "models": models,
        "folds": folds,
        "members": [member.digest for member in members],
        "weights": fitted.weights,
        "ap": mean_average_precision(labels, out_of_fold),
        "model_ap": {model: mean_average_precision(labels, softmax(valid[model])) for model in models},
        "validation_rows": len(rows),
        "validation_digest": digest_of([dataset.about["validation_digest"], folds]),
        "train_seconds": sum(seconds.values()),
        "rows_per_second": {m.summary["model"]: m.summary["rows_per_second"] for m in members},
        "cut_short": sum(bool(member.summary["provisional"]) for member in members),
    }
