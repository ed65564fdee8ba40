"""The outer split that the accuracy figures are measured on.

Half of a Kaggle-shaped folder's train.csv is set aside. Those rows join test.csv without their
labels, which go to answers.csv, so nothing that trains or chooses a threshold can see them.

    python -m scripts.accuracy.split DATA OUT
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def read(path):
    return pd.read_csv(path, dtype={"qid": str}, keep_default_na=False)


def make_split(data, out):
    out.mkdir(parents=True, exist_ok=True)
    table = read(data / "train.csv")
    kept, held = (table.iloc[rows] for rows in np.array_split(np.random.default_rng(0).permutation(len(table)), 2))
    kept.to_csv(out / "train.csv", index=False)
    held.to_csv(out / "answers.csv", index=False)
    test = read(data / "test.csv")
    pd.concat([held[["qid", "question_text"]], test[~test.qid.isin(held.qid)]]).to_csv(out / "test.csv", index=False)
    for name in "extra_train.csv", "embeddings.zip":
        if not (out / name).exists():
            (out / name).symlink_to((data / name).resolve())


if __name__ == "__main__":
    make_split(Path(sys.argv[1]), Path(sys.argv[2]))
