"""How many of the rows that `report --suspects` lists are labels that were changed on purpose.

python -m scripts.accuracy.suspects train.csv --label-column label
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from scripts.running import qiqc_json

CHANGED_SHARE = 0.05


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--text-column", default="text")
    parser.add_argument("--label-column", default="label")
    parser.add_argument("--rows", type=int, default=6000, help="the most to sample")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    table = pd.read_csv(options.table)
    table = table.sample(min(options.rows, len(table)), random_state=options.seed, ignore_index=True)
    labels = table[options.label_column].copy()
    # Of cells with several labels, only those with one are drawn as replacements.
    choices = [label for label in labels.unique() if "," not in str(label)]
    rng = np.random.default_rng(options.seed)
    changed = rng.random(len(table)) < CHANGED_SHARE
    labels[changed] = [rng.choice([other for other in choices if other != label]) for label in labels[changed]]

    with tempfile.TemporaryDirectory() as scratch:
        train, suspects, work = (Path(scratch, name) for name in ("train.csv", "suspects.csv", "work"))
        pd.DataFrame({"id": table.index, "text": table[options.text_column], "label": labels}).to_csv(
            train, index=False
        )
        qiqc_json("run", "--train", train, "--model", "linear", "--folds", 4, "--work", work)
        qiqc_json("report", "--suspects", suspects, "--work", work)
        listed = pd.read_csv(suspects)["id"].to_numpy(int)
    print(f"{len(table)} rows, {changed.sum()} changed, {len(listed)} listed, {changed[listed].sum()} of them changed")


if __name__ == "__main__":
    main()
