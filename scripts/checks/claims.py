"""Three claims, checked on a folder from split.py.

python scripts/real_checks.py SPLIT
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from running import qiqc_json
from sklearn.metrics import average_precision_score
from split import read

import qiqc
from qiqc.inference.explain import explain, log_odds, without


def new_text(folder, held, work):
    """An export that never met the held rows' words, against the same network with them as its test table."""
    tables = "--train", folder / "train.csv", "--extra-train", folder / "extra_train.csv"
    options = *tables, "--vectors", folder / "embeddings.zip", "--model", "rcnn", "--epochs", 2, *work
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
    texts, rng = held.question_text[model.predict(held.question_text) == 1].tolist()[:300], np.random.default_rng(0)
    variants = []
    for each in explain(model, texts):
        spans = [(word["start"], word["end"]) for word in sorted(each["words"], key=lambda word: -word["contribution"])]
        random = [spans[i] for i in rng.permutation(len(spans))]
        variants += [each["text"], without(each["text"], spans[:3]), without(each["text"], random[:3])]
    whole, top, random = log_odds(model.logits(variants), 1).reshape(-1, 3).mean(axis=0)
    print(
        f"Of {len(texts)} flagged texts, deleting 3 words lowers the log-odds by {whole - top:.2f} (top), "
        f"{whole - random:.2f} (random)"
    )


def suspects(folder, held, work):
    table = pd.concat([read(folder / "train.csv"), held], ignore_index=True)
    flipped = table.sample(frac=0.02, random_state=0).index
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
    held, work = read(folder / "answers.csv"), ("--work", folder / "artifacts")
    faithfulness(new_text(folder, held, work), held)
    suspects(folder, held, work)
