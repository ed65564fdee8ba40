"""Score qiqc recipes on the rows that split.py set aside. Each recipe is the options of one `qiqc run`.

    python -m scripts.accuracy.quora SPLIT [--recipes="--model rcnn" --recipes="--config competition"] [--seeds 0 1 2]

Members are cached in SPLIT, so a recipe that only leaves a model out of an earlier one trains nothing.
"""

import argparse
import shlex
from pathlib import Path

from sklearn.metrics import average_precision_score, f1_score

from scripts.accuracy.split import read
from scripts.running import qiqc_json, spread

RECIPES = [
    "--config competition",
    "--model rcnn --model linear",
    *(f"--model {model}" for model in ("rcnn", "dcnn", "linear")),
]


def measure(folder, options, seed):
    outputs = folder / "submission.csv", folder / "probabilities.csv"
    result = qiqc_json(
        *("run", "--data", folder, "--extra-train", folder / "extra_train.csv", "--work", folder / "artifacts"),
        *("--out", outputs[0], "--probabilities", outputs[1], "--seed", seed, *shlex.split(options)),
    )
    held = read(folder / "answers.csv").merge(read(outputs[0]), on="qid").merge(read(outputs[1]), on="qid")
    return {
        "AP": average_precision_score(held.target, held.probability),
        "F1": f1_score(held.target, held.prediction),
        "validation AP": result["train"]["ap"],
        "members' seconds": result["train"]["train_seconds"],
    }


def main(split, recipes, seeds):
    for options in recipes or RECIPES:
        runs = [measure(split, options, seed) for seed in seeds]
        figures = ", ".join(f"{name} {spread(run[name] for run in runs)}" for name in runs[0])
        print(f"{options or 'default'}: {figures}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path)
    parser.add_argument("--recipes", action="append", help="repeatable")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    main(**vars(parser.parse_args()))
