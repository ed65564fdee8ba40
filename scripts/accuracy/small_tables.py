"""Accuracy and time on small tables, beside SetFit and model2vec.

    python -m scripts.accuracy.small_tables DATA [--tables sst2 trec] [--seeds 0 1 2] [--recipes="--config best"]

A recipe is the options of `qiqc run`, or `setfit` or `model2vec`, which run under `--rivals-python`. Each is timed as
a whole process, from the table to the test predictions, and the recipes take turns on each table.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, f1_score

RIVALS = ("setfit", "model2vec")
TRAINING_FILES = {
    "banking77": "banking77/train_10.csv",
    "clinc150": "clinc150/train_10.csv",
    "sst2": "sst2/train_1000.csv",
    "trec": "trec/train_1000.csv",
    "banking77-5": "banking77/train_5.csv",
    "germeval": "germeval/train.csv",
    "thucnews": "thucnews/train.csv",
}
HEADLINE_TABLES = ["banking77", "clinc150", "sst2", "trec"]
THUCNEWS_ROWS = 1000
THUCNEWS_TEST_ROWS = 2000


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def train_and_test(data, name):
    path = data / TRAINING_FILES[name]
    if name != "thucnews":
        return read(path), read(path.with_name("test.csv"))
    shuffled = read(path).sample(frac=1, random_state=0)
    return shuffled[:THUCNEWS_ROWS], shuffled[-THUCNEWS_TEST_ROWS:]


def measure(recipe, train, test, seed, rivals_python):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        train.to_csv(folder / "train.csv", index=False)
        test[["text"]].to_csv(folder / "test.csv", index=False)
        if recipe in RIVALS:
            command = [rivals_python, Path(__file__).with_name("small_rivals.py"), recipe, seed]
        else:
            command = [sys.executable, "-m", "qiqc", "run", "--train", "train.csv", "--test", "test.csv"]
            command += ["--probabilities", "probabilities.csv", "--seed", seed, "--json", *shlex.split(recipe)]
        started = time.monotonic()
        process = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
        seconds = time.monotonic() - started
        if process.returncode:
            sys.exit(process.stderr)
        predicted = read(folder / "submission.csv").prediction
        figures = {
            "accuracy": accuracy_score(test.label, predicted),
            "macro F1": f1_score(test.label, predicted, average="macro"),
            "seconds": seconds,
        }
        if recipe in RIVALS:
            return figures, ""
        result = json.loads(process.stdout)
        probabilities = pd.read_csv(folder / "probabilities.csv").filter(like="probability").to_numpy()
        if probabilities.shape[1] == 1:
            probabilities = np.hstack([probabilities, 1 - probabilities])
        figures["mean confidence"] = probabilities.max(axis=1).mean()
        figures["printed macro F1"] = result["threshold"]["macro_f1"]
        return figures, " + ".join(result["train"]["models"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", default=HEADLINE_TABLES, choices=TRAINING_FILES)
    parser.add_argument("--recipes", action="append", help="repeatable; the default is no options")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--rivals-python", default=sys.executable, help="with setfit and model2vec[distill,train]")
    options = parser.parse_args()
    for name in options.tables:
        train, test = train_and_test(options.data, name)
        for seed in options.seeds:
            for recipe in options.recipes or [""]:
                figures, models = measure(recipe, train, test, seed, options.rivals_python)
                listed = ", ".join(f"{title} {value:.3f}" for title, value in figures.items())
                print(f"{name}, {recipe or 'default'}, seed {seed}: {listed}  {models}", flush=True)


if __name__ == "__main__":
    main()
