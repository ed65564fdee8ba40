"""Train the stock Keras recipes on a folder from split.py, and save their scores for accuracy.py.

    python scripts/rivals.py SPLIT [winner] [padded-rcnn]

Each trains on the rows that qiqc's default holdout trains on: 85% of train.csv, and extra_train.csv.
"""

import json
import sys
import time
from pathlib import Path

import baselines
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split
from split import read
from stock_vectors import matrix_for, parse_every_line


def main(folder, names):
    train, answers = read(folder / "train.csv"), read(folder / "answers.csv")
    train = train_test_split(train, train_size=0.85, stratify=train.target, random_state=0)[0]
    train = pd.concat([train, read(folder / "extra_train.csv")])
    texts, labels = [*train.question_text, *answers.question_text], train.target.to_numpy(np.float32)
    vectors = parse_every_line(folder / "embeddings.zip")

    def record(name, scores, seconds):
        np.save(folder / f"{name}.npy", scores)
        result = {"name": name, "ap": average_precision_score(answers.target, scores), "train_seconds": seconds}
        print(json.dumps(result), flush=True)

    if "winner" in names:
        ids, words = baselines.cased_tokens(texts)
        matrix, scores, seconds = matrix_for(words, vectors), [], 0
        for seed in range(5):
            started = time.monotonic()
            model = baselines.fit_winner(matrix, ids[: len(train)], labels, seed)
            seconds += time.monotonic() - started
            scores.append(baselines.predict_winner(model, ids[len(train) :]))
            record(f"winner-{seed + 1}", np.mean(scores, axis=0), seconds)
    if "padded-rcnn" in names:
        ids, words = baselines.legacy_tokens(texts, 100)
        model, started = baselines.padded_rcnn(matrix_for(words, vectors)), time.monotonic()
        model.fit(baselines.with_shifts(ids[: len(train)]), labels, batch_size=baselines.BATCH, epochs=4, verbose=0)
        seconds = time.monotonic() - started
        scores = model.predict(baselines.with_shifts(ids[len(train) :]), baselines.BATCH, verbose=0)
        record("padded-rcnn", scores[:, 0], seconds)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["winner", "padded-rcnn"])
