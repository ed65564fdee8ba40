"""Check three claims on a folder from scripts/accuracy/split.py.

    python -m scripts.checks.claims SPLIT [OPTIONS]

An export scores new text as well as a test table, `explain` finds the words that matter, and `report --suspects` finds
flipped labels. OPTIONS are those of `qiqc run`, and replace the RCNN on the folder's vectors.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import qiqc
from qiqc.inference.explain import without
from scripts.accuracy.split import read
from scripts.running import qiqc_json

TEXTS_EXPLAINED = 300
WORDS_DELETED = 3
FLIPPED_SHARE = 0.02


def new_text(folder, held, work, model_options):
    """An export that never met the held rows' words, against the same network with them as its test table."""
    tables = "--train", folder / "train.csv", "--extra-train", folder / "extra_train.csv"
    options = *tables, *model_options, *work
    qiqc_json(
        "run",
        *options,
        "--test",
        folder / "answers.csv",
        "--out",
        folder / "submission.csv",
        "--probabilities",
        folder / "probabilities.csv",
    )
    qiqc_json("run", *options)
    qiqc_json("export", "--out", folder / "model", *work)
    model = qiqc.load(folder / "model")
    scores = read(folder / "probabilities.csv").probability, model.predict_proba(held.question_text)[:, 1]
    print(
        "AP as the test table {:.4f}, and as new text {:.4f}".format(
            *(average_precision_score(held.target, each) for each in scores)
        )
    )
    return model


def faithfulness(model, held):
    """Deleting the words that `explain` ranks first should lower the score more than deleting others does."""
    texts = held.question_text[model.predict(held.question_text) == 1].tolist()[:TEXTS_EXPLAINED]
    rng = np.random.default_rng(0)
    variants = []
    for each in map(model.explain, texts):
        spans = [(word["start"], word["end"]) for word in sorted(each["words"], key=lambda word: -word["contribution"])]
        random = [spans[i] for i in rng.permutation(len(spans))]
        variants += [without(each["text"], deleted[:WORDS_DELETED]) for deleted in ([], spans, random)]
    log_odds = model.task.evidence(model.logits(model.joined(variants)), 1)
    whole, top, random = log_odds.reshape(len(texts), -1).mean(axis=0)
    print(
        f"Of {len(texts)} flagged texts, deleting {WORDS_DELETED} words lowers the log-odds by "
        f"{whole - top:.2f} (top), {whole - random:.2f} (random)"
    )


def suspects(folder, held, work):
    table = pd.concat([read(folder / "train.csv"), held], ignore_index=True)
    flipped = table.sample(frac=FLIPPED_SHARE, random_state=0).index
    table.loc[flipped, "target"] = 1 - table.target[flipped]
    table.to_csv(folder / "flipped.csv", index=False)
    qiqc_json("run", "--train", folder / "flipped.csv", "--model", "linear", "--folds", 5, *work)
    qiqc_json("report", "--suspects", folder / "suspects.csv", *work)
    found = read(folder / "suspects.csv").id.isin(table.qid[flipped])
    print(
        f"Of {len(flipped)} flipped labels, {found.sum()} are among the {len(found)} suspects, "
        f"{found[: len(flipped)].sum()} in the first {len(flipped)}"
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    held = read(folder / "answers.csv")
    work = "--work", folder / "artifacts"
    model_options = sys.argv[2:] or ["--vectors", folder / "embeddings.zip", "--model", "rcnn", "--epochs", 2]
    faithfulness(new_text(folder, held, work, model_options), held)
    suspects(folder, held, work)
