"""Whether the rule that sets the batch size costs quality, on the 156,000 phrases of Movie Reviews, in their groups.

    python -m scripts.accuracy.batch_size DATA GLOVE [--sizes 128 256 1024] [--seeds 0 1 2]

The rule gives this table 256. Every size is scored on the same holdout, which also chooses its epoch.
"""

import argparse
import tempfile
from pathlib import Path

from scripts.running import qiqc_json, spread


def main(data, glove, sizes, seeds):
    with tempfile.TemporaryDirectory() as work:
        options = "--data", data / "kaggle/movie-reviews", "--vectors", glove, "--work", work, "--metric", "accuracy"
        options += "--model", "rcnn", "--folds", 1, "--set", "split.holdout=0.2"
        for size in sizes:
            batch = "--set", f"train.batch_size={size}"
            runs = [qiqc_json("tune-threshold", *options, *batch, "--seed", seed) for seed in seeds]
            accuracy = spread(run["threshold"]["accuracy"] for run in runs)
            print(f"batch {size}: accuracy {accuracy}, AP {spread(run['train']['ap'] for run in runs)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("glove")
    parser.add_argument("--sizes", nargs="+", type=int, default=[128, 256, 1024])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    main(**vars(parser.parse_args()))
