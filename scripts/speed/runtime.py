"""Time a cold start, one text and bulk scoring against qiqc 0.1.0 and the bucketed Keras RCNN.

The release trains and exports each model, and both versions then score those same folders, in turns. A model's speed
does not depend on how well it was trained, so each sees a few hundred rows once.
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

RELEASE = "d30e975"
CHECKOUT = Path(__file__).parents[2]
JOB = Path(__file__).with_name("runtime_job.py")
TRAINING_ROWS = 300
# The models of each export, and the texts that it scores in bulk.
EXPORTS = {
    "rcnn": (["rcnn"], 150_000),
    "dcnn": (["dcnn"], 40_000),
    "encoder": (["encoder"], 3000),
    "default": (["encoder", "linear"], 0),
}
COLD = ("rcnn", "default")


def run(tree, *arguments):
    """Run Python on the qiqc in `tree`. Returns what it printed, its seconds and its peak megabytes."""
    started = time.monotonic()
    environment = os.environ | {"PYTHONPATH": str(tree)}
    command = [sys.executable, "-P", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()[-2000:]}")
    return printed, time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6


def extracted_release(folder):
    folder.mkdir(exist_ok=True)
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=CHECKOUT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def write_exports(release, data, vectors, work):
    with (data / "train.csv").open(encoding="utf-8") as table:
        (work / "train.csv").write_text("".join(itertools.islice(table, TRAINING_ROWS + 1)), encoding="utf-8")
    cache = "--work", work / "artifacts"
    for name, (models, _) in EXPORTS.items():
        if not (work / name).exists():
            chosen = [word for model in models for word in ("--model", model)]
            inputs = "--train", work / "train.csv", "--vectors", vectors
            run(release, "-m", "qiqc", "run", *inputs, *chosen, "--epochs", 1, "--folds", 1, *cache)
            run(release, "-m", "qiqc", "export", "--out", work / name, *cache)


def measure(tree, data, work, scale):
    """One version's figures, by their titles."""
    figures = {}
    for name in COLD:
        _, seconds, megabytes = run(tree, "-m", "qiqc", "predict", work / name, "--text", "Why is the sky blue?")
        figures |= {f"cold {name}, s": seconds, f"cold {name}, MB": megabytes}
    rows = {str(work / name): int(rows * scale) for name, (_, rows) in EXPORTS.items()}
    return figures | json.loads(run(tree, JOB, data / "test.csv", json.dumps(rows))[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with Quora's train.csv and test.csv")
    parser.add_argument("--vectors", type=Path, required=True, help="GloVe, or the competition's embeddings.zip")
    parser.add_argument("--release", type=Path, help="a checkout of 0.1.0; by default it is taken from git")
    parser.add_argument("--work", type=Path, help="a folder in which to keep the exports for another run")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows that are scored in bulk")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        work.mkdir(exist_ok=True)
        release = options.release or extracted_release(work / "release")
        write_exports(release, options.data, options.vectors, work)
        rounds = []
        for _ in range(options.rounds):
            then = measure(release, options.data, work, options.scale)
            now = measure(CHECKOUT, options.data, work, options.scale)
            keras = json.loads(run(CHECKOUT, "-m", "scripts.speed.stock", "bucketed-scoring", options.data)[0])
            rounds.append((then, now, keras["score"], run(CHECKOUT, "-c", "import tensorflow")[1]))

    print(f"{'median of the rounds':28}{'0.1.0':>12}{'now':>12}{'now / 0.1.0':>14}")
    for title in rounds[0][0]:
        pairs = [(then[title], now[title]) for then, now, *_ in rounds]
        before, after = map(median, zip(*pairs, strict=True))
        print(f"{title:28}{before:12,.2f}{after:12,.2f}{median(new / old for old, new in pairs):14.2f}")
    against_keras = median(now["bulk rcnn, rows/s"] / keras for _, now, keras, _ in rounds)
    print(f"bulk rcnn, with its tokenising, over the bucketed Keras RCNN without: {against_keras:.2f}")
    for name in COLD:
        share = median(now[f"cold {name}, s"] / importing for _, now, _, importing in rounds)
        print(f"cold {name} over importing TensorFlow: {share:.2f}")


if __name__ == "__main__":
    main()
