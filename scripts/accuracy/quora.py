"""Score qiqc recipes on the rows that split.py set aside. Each argument is the options of one `qiqc run`.

    python -m scripts.accuracy.quora SPLIT "--model rcnn" "--config competition"

With several --seed values in SEEDS (say SEEDS="0 1 2"), each line is their mean.
"""

import os
import shlex
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, f1_score, precision_recall_curve, roc_auc_score

from qiqc.core.cache import Cache
from qiqc.pipeline.choices import decide
from qiqc.pipeline.export import model_of
from qiqc.pipeline.runs import named_run
from scripts.accuracy.split import read
from scripts.running import qiqc_json, seconds


def measure(folder, options, seed):
    outputs = folder / "submission.csv", folder / "probabilities.csv"
    result = qiqc_json(
        *("run", "--data", folder, "--extra-train", folder / "extra_train.csv", "--work", folder / "artifacts"),
        *("--out", outputs[0], "--probabilities", outputs[1], "--seed", seed, *shlex.split(options)),
    )
    held = read(folder / "answers.csv").merge(read(outputs[0]), on="qid").merge(read(outputs[1]), on="qid")
    precision, recall, _ = precision_recall_curve(held.target, held.probability)
    run = named_run(Cache(folder / "artifacts"), result["train"]["run"])
    model = model_of(run, decide(run))
    texts = read(folder / "test.csv").question_text.tolist()[: 3000 if model.pieces else 32_000]
    scoring = min(seconds(lambda: model.predict_proba(texts)) for _ in range(2))  # the first one builds the graphs
    return {
        "AP": average_precision_score(held.target, held.probability),
        "F1": f1_score(held.target, held.prediction),
        "F1 at the best cut": np.max(2 * precision * recall / (precision + recall + 1e-12)),
        "AUC": roc_auc_score(held.target, held.probability),
        "validation AP": result["train"]["ap"],
        "training s": result["train"]["train_seconds"],
        "scoring rows/s": len(texts) / scoring,
    }


if __name__ == "__main__":
    for options in sys.argv[2:]:
        runs = [measure(Path(sys.argv[1]), options, seed) for seed in os.environ.get("SEEDS", "0").split()]
        means = ", ".join(f"{name} {np.mean([run[name] for run in runs]):.5g}" for name in runs[0])
        print(f"{options}: {means}; each AP {' '.join(format(run['AP'], '.4f') for run in runs)}", flush=True)
