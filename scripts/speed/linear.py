"""The linear model against scikit-learn's TF-IDF and LinearSVC, on made-up tables with many classes.

    python -m scripts.speed.linear [--scale SHARE] [--rounds N]

Each side reads a table, fits it and labels a test table. qiqc's time is that of a whole `run`, which also validates,
calibrates and fills its cache. The two take turns, so a busy machine slows both.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from scripts.load import write_shape
from scripts.running import qiqc_json, seconds

ROWS_BY_CLASSES = {200: 120_000, 1000: 30_000}
WORDS_TO_A_TEXT = 8
TEST_SHARE = 0.1


def write_tables(folder, rows, classes):
    """Write train.csv and test.csv, and return the test rows' labels."""
    test_rows = int(rows * TEST_SHARE)
    write_shape(folder / "all.csv", rows + test_rows, WORDS_TO_A_TEXT, classes)
    table = pd.read_csv(folder / "all.csv", keep_default_na=False)
    table[:rows].to_csv(folder / "train.csv", index=False)
    table[rows:][["text"]].to_csv(folder / "test.csv", index=False)
    return table.label[rows:].to_numpy()


def ours(folder):
    tables = "--train", folder / "train.csv", "--test", folder / "test.csv", "--out", folder / "ours.csv"
    with tempfile.TemporaryDirectory() as work:
        qiqc_json("run", *tables, "--model", "linear", "--metric", "accuracy", "--work", work)


def theirs(folder):
    train, test = (pd.read_csv(folder / name, keep_default_na=False) for name in ("train.csv", "test.csv"))
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LinearSVC(tol=0.05)).fit(train.text, train.label)
    pd.DataFrame({"prediction": model.predict(test.text)}).to_csv(folder / "theirs.csv", index=False)


def compare(folder, rows, classes, rounds):
    labels = write_tables(folder, rows, classes)
    times = [(seconds(lambda: ours(folder)), seconds(lambda: theirs(folder))) for _ in range(rounds)]
    speed = median(their_time / our_time for our_time, their_time in times)
    print(f"{rows:,} rows of {classes:,} classes: qiqc is {speed:.2f} times as fast")
    for side, side_times in zip(("ours", "theirs"), zip(*times, strict=True), strict=True):
        accuracy = (pd.read_csv(folder / f"{side}.csv").prediction == labels).mean()
        print(f"  {side}: {median(side_times):.1f} s, accuracy {accuracy:.4f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="the share of the rows to use")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    for classes, rows in ROWS_BY_CLASSES.items():
        with tempfile.TemporaryDirectory() as folder:
            compare(Path(folder), int(rows * options.scale), classes, options.rounds)


if __name__ == "__main__":
    main()
