"""Runs side by side, with a paired bootstrap against the best, so that noise is not taken for progress."""

from pathlib import Path
from typing import Any

import numpy as np

from qiqc.core.cache import shown
from qiqc.core.settings import flatten
from qiqc.pipeline.runs import Run
from qiqc.tasks.metrics import interval, resampled_average_precision


def compare_runs(runs: list[Run]) -> dict[str, Any]:
    """Only runs that validate on the same rows as the newest can be ranked against each other."""
    validation = runs[-1].summary["validation_digest"]

    def comparable(run: Run) -> bool:
        return bool(run.summary["validation_digest"] == validation)

    runs = sorted(runs, key=lambda run: (not comparable(run), -run.summary["ap"]))
    settings = [_settings(run) for run in runs]
    keys = sorted(set().union(*settings))
    differing = [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]
    samples = [_ap_samples(run) for run in runs if comparable(run)]
    rows = []
    for i, run in enumerate(runs):
        scores = run.decided.summary
        row = {
            "run": run.name,
            "ap": run.summary["ap"],
            "f1": scores.get("f1", scores["macro_f1"]),
            "seconds": run.summary["train_seconds"],
            "differs": {key: shown(settings[i].get(key)) for key in differing},
            "comparable": comparable(run),
            "best": i == 0,
        }
        if comparable(run):
            row |= {
                "ap_difference": run.summary["ap"] - runs[0].summary["ap"],
                "ap_interval": interval(samples[i] - samples[0]),
            }
        rows.append(row)
    return {"runs": rows}


def _ap_samples(run: Run) -> np.ndarray:
    valid = np.load(run.trained.path / "valid.npz")
    return resampled_average_precision(valid["labels"], valid["probabilities"])


def _settings(run: Run) -> dict[str, Any]:
    digests = run.prepared.manifest["inputs"]
    tables = {
        name: f"{Path(path).name}@{digests[name][:4]}"
        for name, path in run.summary["tables"].items()
        if name in digests
    }
    chosen = {key: value for key, value in flatten(run.summary["settings"]).items() if not key.startswith("threshold.")}
    vectors = "+".join(source.name for source in run.sources) or "none"
    return chosen | tables | {"train.models": "+".join(run.summary["models"]), "vectors": vectors}
