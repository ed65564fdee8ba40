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

SIZES = ["8,32", "16,32", "16,64", "32,64", "64,128"]


def unlabelled_file(folder, held):
    test = read(folder / "test.csv")
    is_held = test.question_text.isin(held.question_text)
    if not is_held.any():
        return folder / "test.csv"
    test[~is_held].to_csv(folder / "unlabelled.csv", index=False)
    return folder / "unlabelled.csv"


def export_student(folder, unlabelled, context, latent):
    work = "--work", folder / "artifacts"
    tables = "--train", folder / "train.csv", "--extra-train", folder / "extra_train.csv", "--unlabelled", unlabelled
    sizes = "--set", f"compact.context={context}", "--set", f"compact.latent={latent}"
    qiqc_json("run", *tables, *work, "--config", "compact", *sizes)
    out = folder / f"compact-{context}-{latent}"
    qiqc_json("export", *work, "--out", out)
    return out


def main(folder, sizes):
    held = read(folder / "answers.csv")
    unlabelled = unlabelled_file(folder, held)
    print("| Context | Latent | Export, MB | AP |\n|---|---|---|---|")
    for context, latent in (size.split(",") for size in sizes):
        export = export_student(folder, unlabelled, context, latent)
        megabytes = sum(file.stat().st_size for file in export.iterdir()) / 1e6
        ap = average_precision_score(held.target, qiqc.load(export).predict_proba(held.question_text)[:, 1])
        print(f"| {context} | {latent} | {megabytes:.1f} | {ap:.4f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path)
    parser.add_argument("sizes", nargs="*", default=SIZES)
    options = parser.parse_args()
    main(options.split, options.sizes)
