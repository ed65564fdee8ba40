"""What pretraining gains with no vectors: THUCNews headlines, of which all or only some have labels.

python -m scripts.accuracy.pretraining DATA [--seeds 0 1 2]
"""

import argparse
import tempfile
from pathlib import Path

from scripts.accuracy.small_tables import THUCNEWS_TEST_ROWS, read
from scripts.running import qiqc_json, spread

LABELLED_ROWS = 1000, 8000


def accuracies(folder, seeds, *options):
    tables = "--train", folder / "train.csv", "--test", folder / "test.csv"
    recipe = "--model", "rcnn", "--vectors", "none", "--folds", 1
    outputs = "--work", folder / "work", "--out", folder / "out.csv"
    for seed in seeds:
        qiqc_json("run", *tables, *recipe, *outputs, "--seed", seed, *options)
        yield (read(folder / "out.csv").prediction == read(folder / "test.csv").label).mean()


def main(data, seeds):
    table = read(data / "thucnews/train.csv").sample(frac=1, random_state=0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        table[-THUCNEWS_TEST_ROWS:].to_csv(folder / "test.csv", index=False)
        for rows in LABELLED_ROWS:
            table[:rows].to_csv(folder / "train.csv", index=False)
            pretraining = ["--set", "rcnn.pretrain=true"]
            if len(others := table[rows:-THUCNEWS_TEST_ROWS]):
                others[["text"]].to_csv(folder / "others.csv", index=False)
                pretraining += ["--unlabelled", folder / "others.csv"]
            for title, options in ("from scratch", []), ("pretrained", pretraining):
                print(f"THUCNews, {rows:,} labels, {title}: {spread(accuracies(folder, seeds, *options))}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    main(**vars(parser.parse_args()))
