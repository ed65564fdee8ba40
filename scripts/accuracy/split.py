"""The outer split that the accuracy figures are measured on.

Half of a Kaggle-shaped folder's train.csv is set aside. Those rows join test.csv without their
labels, which go to answers.csv, so nothing that trains or chooses a threshold can see them.

    python -m scripts.accuracy.split DATA OUT [--half-the-labels]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd


def read(path):
    return pd.read_csv(path, dtype={"qid": str}, keep_default_na=False)


def make_split(data, out, half_the_labels):
    out.mkdir(parents=True, exist_ok=True)
    table = read(data / "train.csv")
    kept, held = (table.iloc[rows] for rows in np.array_split(np.random.default_rng(0).permutation(len(table)), 2))
    extra = read(data / "extra_train.csv")
    test = read(data / "test.csv")
    unlabelled = [held, test[~test.qid.isin(held.qid)]]
    if half_the_labels:
        unlabelled += [kept[1::2], extra[1::2]]
        kept, extra = kept[::2], extra[::2]
    kept.to_csv(out / "train.csv", index=False)
    extra.to_csv(out / "extra_train.csv", index=False)
    held.to_csv(out / "answers.csv", index=False)
    pd.concat(unlabelled)[test.columns].drop_duplicates("qid").to_csv(out / "test.csv", index=False)
    if not (out / "embeddings.zip").exists():
        (out / "embeddings.zip").symlink_to((data / "embeddings.zip").resolve())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--half-the-labels", action="store_true", help="the other half join test.csv without theirs")
    make_split(**vars(parser.parse_args()))
