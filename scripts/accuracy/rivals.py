"""Train the recipes to beat on a folder from split.py, and score them on the rows that it set aside.

    python -m scripts.accuracy.rivals SPLIT [winner] [padded-rcnn] [tf-idf] [fasttext]

Each trains on as many rows as qiqc's default holdout does: 85% of train.csv, and extra_train.csv.
The other 15% choose the settings of tf-idf and fasttext, which needs `pip install fasttext`.
"""

import re
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split

from scripts.accuracy.split import read
from scripts.running import seconds
from scripts.stock_vectors import matrix_for, parse_every_line

# A recipe yields (name, seconds of training, a function that scores the held rows).


def winner(folder, train, valid, held):
    from scripts import baselines

    ids, words = baselines.cased_tokens([*train.question_text, *held.question_text])
    matrix, models, spent = matrix_for(words, parse_every_line(folder / "embeddings.zip")), [], 0
    for seed in range(5):
        started = time.monotonic()
        models.append(baselines.fit_winner(matrix, ids[: len(train)], train.target.to_numpy(np.float32), seed))
        spent += time.monotonic() - started
        yield (
            f"winner, {seed + 1} model(s)",
            spent,
            lambda: np.mean([baselines.predict_winner(model, ids[len(train) :]) for model in models], axis=0),
        )


def padded_rcnn(folder, train, valid, held):
    from scripts import baselines

    ids, words = baselines.legacy_tokens([*train.question_text, *held.question_text], 100)
    model = baselines.padded_rcnn(matrix_for(words, parse_every_line(folder / "embeddings.zip")))
    x, new = baselines.with_shifts(ids[: len(train)]), baselines.with_shifts(ids[len(train) :])
    spent = seconds(lambda: model.fit(x, train.target.to_numpy(np.float32), baselines.BATCH, epochs=4, verbose=0))
    yield "padded RCNN", spent, lambda: model.predict(new, baselines.BATCH, verbose=0)[:, 0]


def best_of(name, settings, fit, valid, held):
    """`fit(setting)` returns a function that scores texts."""
    tried = []
    for setting in settings:
        started = time.monotonic()
        score = fit(setting)
        spent = time.monotonic() - started
        tried.append((average_precision_score(valid.target, score(valid.question_text)), spent, score))
    _, spent, score = max(tried, key=lambda each: each[0])
    yield name, spent, lambda: score(held.question_text)


def tf_idf(folder, train, valid, held):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline, make_union

    def fit(c):
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        model = make_pipeline(
            make_union(words, letters), LogisticRegression(alpha=1 / c, solver="liblinear", dual=True)
        )
        return model.fit(train.question_text, train.target).decision_function

    return best_of("TF-IDF", (1, 4), fit, valid, held)


def fast_text(folder, train, valid, held):
    import fasttext

    def spaced(texts):
        return [" ".join(re.findall(r"\w+|\S", text.lower())) for text in texts]

    def fit(setting):
        lines = (
            f"__label__{label} {text}\n" for label, text in zip(train.target, spaced(train.question_text), strict=True)
        )
        (folder / "fasttext.txt").write_text("".join(lines))
        # With fewer than ten threads, fastText 0.9.3 can stop on a NaN.
        model = fasttext.train_supervised(str(folder / "fasttext.txt"), verbose=0, thread=10, **setting)
        return lambda texts: [
            p[0] if k[0][-1] == "1" else 1 - p[0] for k, p in zip(*model.predict(spaced(texts)), strict=True)
        ]

    return best_of("fastText", ({}, {"wordNgrams": 2}, {"wordNgrams": 2, "lr": 0.5}), fit, valid, held)


RECIPES = {"winner": winner, "padded-rcnn": padded_rcnn, "tf-idf": tf_idf, "fasttext": fast_text}


def main(folder, names):
    table, held = read(folder / "train.csv"), read(folder / "answers.csv")
    train, valid = train_test_split(table, train_size=0.85, stratify=table.target, random_state=0)
    train = pd.concat([train, read(folder / "extra_train.csv")])
    for recipe in names:
        for name, spent, score in RECIPES[recipe](
            folder, train.sample(frac=1, random_state=0) if recipe == "fasttext" else train, valid, held
        ):
            ap = average_precision_score(held.target, score())
            print(
                f"{name}: AP {ap:.4f}, training {spent:.1f} s, scoring {len(held) / seconds(score):,.0f} rows/s",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or RECIPES)
