"""The papers' tables: test accuracy as the mean of 3 seeds, with the settings chosen on validation rows only.

    python -m scripts.accuracy.papers DATA GLOVE [TASK:PRESET...]

DATA holds sst2/, sst5/, trec/ and thucnews/. TREC has no validation table, so it validates on a
holdout. THUCNews has no test table either, so a fifth of it is set aside first.
"""

import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from scripts.running import qiqc_json

TUNED = "--set train.tune_vectors=true"
# What is tried with seed 0. The best on the validation rows then runs with seeds 1 and 2.
CANDIDATES = {
    "sst2": ["--epochs 3", f"--epochs 3 {TUNED}"],
    "sst5": ["--epochs 2"],
    "trec": ["--epochs 10", f"--epochs 10 {TUNED}"],
    "thucnews": [""],
}
ROWS = [*(f"{task}:rcnn" for task in CANDIDATES), "sst2:dcnn-paper"]


def tables(folder, scratch):
    if (folder / "train_phrases.csv").exists():
        return ["--train", folder / "train_phrases.csv", "--valid", folder / "valid.csv"], folder / "test.csv"
    if (folder / "test.csv").exists():
        return ["--train", folder / "train.csv", "--set", "split.holdout=0.1"], folder / "test.csv"
    table = pd.read_csv(folder / "train.csv").sample(frac=1, random_state=0)
    table[: len(table) // 5].to_csv(scratch / "test.csv", index=False)
    table[len(table) // 5 :].to_csv(scratch / "train.csv", index=False)
    return ["--train", scratch / "train.csv", "--set", "split.holdout=0.1"], scratch / "test.csv"


def measure(data, glove, task, preset, scratch):
    training, test = tables(data / task, scratch)
    vectors = "none" if task == "thucnews" or preset == "dcnn-paper" else glove

    def run(options, seed):
        result = qiqc_json(
            *("run", *training, "--test", test, "--config", preset, "--vectors", vectors, "--seed", seed),
            *("--work", scratch, "--out", scratch / "out.csv", *shlex.split(options)),
        )
        return result["threshold"]["accuracy"], (
            pd.read_csv(scratch / "out.csv").prediction == pd.read_csv(test).label
        ).mean()

    candidates = (
        ["--epochs 2", "--epochs 4 --set train.vector_dropout=0 --set train.word_dropout=0.1"]
        if preset == "dcnn-paper"
        else CANDIDATES[task]
    )
    chosen = max(candidates, key=lambda options: run(options, 0)[0])
    valid, accuracies = 100 * np.array([run(chosen, seed) for seed in range(3)]).T
    print(
        f"{task}, {preset} {chosen}: {accuracies.mean():.1f} ({accuracies.min():.1f} to {accuracies.max():.1f}), "
        f"validation {valid.mean():.1f}",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for row in sys.argv[3:] or ROWS:
            measure(Path(sys.argv[1]), sys.argv[2], *row.split(":"), Path(scratch))
