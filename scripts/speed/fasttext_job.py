"""What `qiqc predict` does, done with fastText from Python. It imports nothing of qiqc, so any Python can run it.

    python scripts/speed/fasttext_job.py train TABLE MODEL
    python scripts/speed/fasttext_job.py predict MODEL TABLE OUT

The tables are Quora's. Texts are lower-cased and their punctuation is set apart, as in fastText's tutorial.
"""

import csv
import itertools
import sys
from pathlib import Path

import fasttext

BLOCK_ROWS = 32_768
PUNCTUATION = ".!?,'/()\""
PREFIX = "__label__"


def spaced(texts):
    """The block is treated as one string, which is several times as fast as a regular expression for each text."""
    block = "\n".join(text.replace("\n", " ") for text in texts).lower()
    for mark in PUNCTUATION:
        block = block.replace(mark, f" {mark} ")
    return block.split("\n")


def train(table, model):
    with open(table, newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    texts = spaced(row["question_text"] for row in rows)
    lines = Path(f"{model}.txt")
    lines.write_text("".join(f"{PREFIX}{row['target']} {text}\n" for row, text in zip(rows, texts, strict=True)))
    # With fewer than ten threads, fastText 0.9.3 can stop on a NaN.
    fasttext.train_supervised(str(lines), wordNgrams=2, thread=10, verbose=0).save_model(model)


def predict(model, table, out):
    classifier = fasttext.load_model(model)
    with open(table, newline="", encoding="utf-8") as source, open(out, "w", newline="", encoding="utf-8") as target:
        reader = csv.reader(source)
        next(reader)
        writer = csv.writer(target)
        writer.writerow(["qid", "prediction", "confidence"])
        while rows := list(itertools.islice(reader, BLOCK_ROWS)):
            labels, probabilities = classifier.predict(spaced(row[1] for row in rows))
            answers = zip(rows, labels, probabilities, strict=True)
            writer.writerows((row[0], label[0][len(PREFIX) :], p[0]) for row, label, p in answers)


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]](*sys.argv[2:])
