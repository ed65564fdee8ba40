"""Does `qiqc run --train FILE`, with no options, hold its own against a well-tuned TF-IDF logistic regression?

    python scripts/own_tables.py DATA [OPTIONS...]

DATA holds sst2/, sst5/, trec/, thucnews/ and qiqc/, each with a train.csv. Each is split into rows to
train on and up to 2,000 (6,000 of qiqc) to score. The regression's C and class weights are chosen by
cross-validation on the training rows. OPTIONS go to `qiqc run`.
"""

import itertools
import os
import sys
import tempfile
from pathlib import Path

import pandas as pd
from running import qiqc_json
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_union

TABLES = os.environ.get("TABLES", "sst2 sst5 trec thucnews qiqc").split()
SIZES = list(map(int, os.environ.get("SIZES", "500 2000 100000").split()))


def regression(train, test):
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\w+|[^\w\s]")
    chinese = train.text.str.count(" ").mean() < 2
    features = make_union(
        words, TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 3) if chinese else (2, 5), sublinear_tf=True)
    )
    x = features.fit_transform(train.text)
    candidates = [
        OneVsRestClassifier(
            LogisticRegression(C=c, class_weight=weights, solver="liblinear", dual=True, tol=0.05, max_iter=1000)
        )
        for c, weights in itertools.product((1, 4, 16, 64), (None, "balanced"))
    ]
    best = max(candidates, key=lambda model: cross_val_score(model, x, train.label, cv=4, scoring="f1_macro").mean())
    return best.fit(x, train.label).predict(features.transform(test.text))


def ours(train, test, options):
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in ("train.csv", "test.csv", "out.csv")]
        train.to_csv(paths[0], index=False)
        test[["text"]].to_csv(paths[1], index=False)
        result = qiqc_json(
            "run", "--train", paths[0], "--test", paths[1], "--out", paths[2], "--work", scratch, *options
        )
        return pd.read_csv(paths[2]).prediction, result["train"]


def main(data, options):
    for name in TABLES:
        table = pd.read_csv(data / name / "train.csv", keep_default_na=False).rename(
            columns={"question_text": "text", "target": "label"}
        )
        rest, test = train_test_split(
            table[["text", "label"]], test_size=6000 if name == "qiqc" else 2000, stratify=table.label, random_state=1
        )
        for size in SIZES:
            train = (
                rest
                if size >= len(rest)
                else train_test_split(rest, train_size=size, stratify=rest.label, random_state=1)[0]
            )
            predicted, trained = ours(train, test, options)
            own, other = (f1_score(test.label, each, average="macro") for each in (predicted, regression(train, test)))
            print(
                f"{name}, {len(train)} rows: qiqc {own:.3f}, regression {other:.3f}, {own - other:+.3f}, "
                f"{trained['train_seconds']:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
