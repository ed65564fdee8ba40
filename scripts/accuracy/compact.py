"""The size and the AP of compact students, on Quora questions that neither they nor their teacher have read.

    python -m scripts.accuracy.compact SPLIT [CONTEXT,LATENT ...]

SPLIT is a folder from scripts.accuracy.split. Its answers.csv is scored, and the rest of its test.csv is the unlabelled
text. The teacher is trained once. Each export stays in SPLIT, for scripts.speed.compact.
"""

import argparse
from pathlib import Path

from sklearn.metrics import average_precision_score

import qiqc
from scripts.accuracy.split import read
from scripts.running import qiqc_json

SIZES = ["32,64"]


def unlabelled_file(folder, held):
    test = read(folder / "test.csv")
    is_held = test.question_text.isin(held.question_text)
    if not is_held.any():
        return folder / "test.csv"
    test[~is_held].to_csv(folder / "unlabelled.csv", index=False)
    return folder / "unlabelled.csv"


def report(name, folder, held, *recipe):
    work = "--work", folder / "artifacts"
    tables = "--train", folder / "train.csv", "--extra-train", folder / "extra_train.csv"
    # A teacher labels a test table too, and an encoder alone takes no --unlabelled. So both runs share one teacher.
    tables += "--test", unlabelled_file(folder, held)
    run = qiqc_json("tune-threshold", *tables, *work, "--folds", 1, *recipe)
    export = folder / name
    qiqc_json("export", *work, "--out", export)
    megabytes = sum(file.stat().st_size for file in export.rglob("*")) / 1e6
    model = qiqc.load(export)
    ap = average_precision_score(held.target, model.predict_proba(held.question_text)[:, 1])
    print(f"{name}: {megabytes:.1f} MB, AP {ap:.4f}, {run['train']['train_seconds']:.0f} s of training", flush=True)


def main(folder, sizes):
    held = read(folder / "answers.csv")
    report("teacher", folder, held, "--model", "encoder")
    for context, latent in (size.split(",") for size in sizes):
        size = "--set", f"compact.context={context}", "--set", f"compact.latent={latent}"
        report(f"compact-{context}-{latent}", folder, held, "--config", "compact", *size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path)
    parser.add_argument("sizes", nargs="*", default=SIZES)
    options = parser.parse_args()
    main(options.split, options.sizes)
