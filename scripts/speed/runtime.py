"""Time an export's cold start, one text and bulk scoring, in turn with importing TensorFlow and the Keras RCNN.

A model's speed does not depend on how well it was trained, so each sees a few hundred rows once.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

JOB = Path(__file__).with_name("runtime_job.py")
TRAINING_ROWS = 300
# The models of each export, and the texts that it scores in bulk.
EXPORTS = {
    "rcnn": (["rcnn"], 150_000),
    "dcnn": (["dcnn"], 40_000),
    "encoder": (["encoder"], 3000),
    "default": (["encoder", "linear"], 3000),
}
COLD = ("rcnn", "default")


def run(*arguments):
    """Run Python. Returns what it printed, its seconds and its peak megabytes."""
    started = time.monotonic()
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()[-2000:]}")
    return printed, time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6


def write_exports(data, vectors, work):
    with (data / "train.csv").open(encoding="utf-8") as table:
        (work / "train.csv").write_text("".join(itertools.islice(table, TRAINING_ROWS + 1)), encoding="utf-8")
    cache = "--work", work / "artifacts"
    for name, (models, _) in EXPORTS.items():
        if not (work / name).exists():
            chosen = [word for model in models for word in ("--model", model)]
            inputs = "--train", work / "train.csv", "--vectors", vectors
            run("-m", "qiqc", "run", *inputs, *chosen, "--epochs", 1, "--folds", 1, *cache)
            run("-m", "qiqc", "export", "--out", work / name, *cache)


def measure(data, work, scale):
    """One round's figures, by their titles."""
    figures = {}
    for name in COLD:
        _, seconds, megabytes = run("-m", "qiqc", "predict", work / name, "--text", "Why is the sky blue?")
        figures |= {f"cold {name}, s": seconds, f"cold {name}, MB": megabytes}
    rows = {str(work / name): int(rows * scale) for name, (_, rows) in EXPORTS.items()}
    return figures | json.loads(run(JOB, data / "test.csv", json.dumps(rows))[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with Quora's train.csv and test.csv")
    parser.add_argument("--vectors", type=Path, required=True, help="GloVe, or the competition's embeddings.zip")
    parser.add_argument("--work", type=Path, help="a folder in which to keep the exports for another run")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows that are scored in bulk")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        work.mkdir(exist_ok=True)
        write_exports(options.data, options.vectors, work)
        rounds = []
        for _ in range(options.rounds):
            figures = measure(options.data, work, options.scale)
            keras = json.loads(run("-m", "scripts.speed.stock", "bucketed-scoring", options.data)[0])["score"]
            importing = run("-c", "import tensorflow")[1]
            figures["bulk rcnn, over the bucketed Keras RCNN without tokenising"] = figures["bulk rcnn, rows/s"] / keras
            figures |= {
                f"cold {name}, over importing TensorFlow": figures[f"cold {name}, s"] / importing for name in COLD
            }
            rounds.append(figures)

    for title in rounds[0]:
        print(f"{title}: {median(figures[title] for figures in rounds):,.2f}")


if __name__ == "__main__":
    main()
