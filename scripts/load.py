"""A load of the competition's size, for timing only: its words mean nothing.

Lengths, word frequencies and the vector file's shape follow the real data.

    python -m scripts.load OUT [TRAIN_ROWS TEST_ROWS VECTOR_LINES]
"""

import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from qiqc.data.tables.write import write_table

TRAIN_ROWS, TEST_ROWS, VECTOR_LINES = 1_306_122, 375_806, 2_196_017
WORDS = 365_000
MEMBER = "glove.840B.300d/glove.840B.300d.txt"


def spellings(count):
    """Distinct words, the commonest shortest."""
    rng = np.random.default_rng(0)
    letters = np.array(list("etaoinsrhldcumfpgwybvk"))
    found = {}
    while len(found) < count:
        length = np.clip(rng.poisson(np.log(len(found) + 2) * 0.5, max(100, len(found) // 4)) + 2, 1, 16)
        drawn = letters[rng.integers(0, len(letters), (len(length), 16))].view("U16")[:, 0]
        found |= dict.fromkeys(word[:n] for word, n in zip(drawn.tolist(), length.tolist(), strict=True))
    return list(found)[:count]


def questions(rows, words, rng):
    # Real questions average 14.7 tokens and 70 characters, and 4,000 tokens hold about 1,450 distinct words.
    lengths = np.clip(np.round(rng.lognormal(2.28, 0.6, rows)).astype(int) + 2, 3, 120)
    ranks = np.arange(len(words))
    frequency = 1 / (ranks + 1.5) ** 1.03 / (1 + ranks / 9000) ** 0.74
    tokens = rng.choice(len(words), lengths.sum(), p=frequency / frequency.sum())
    starts = np.concatenate([[0], lengths.cumsum()])
    signal = np.add.reduceat((tokens % 97 == 96).astype(int), starts[:-1])
    spelt = np.array(words, object)[tokens]
    texts = [" ".join(spelt[a:b]) + "?" for a, b in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True)]
    ids = [f"{a:010x}{b:010x}" for a, b in rng.integers(0, 16**10, (rows, 2)).tolist()]
    labels = rng.random(rows) < np.where(signal > 0, 0.6, 0.015)
    return pd.DataFrame({"qid": ids, "question_text": texts, "target": labels.astype(int)})


def write_tables(out, train_rows, test_rows):
    out.mkdir(parents=True, exist_ok=True)
    words, rng = spellings(WORDS), np.random.default_rng(1)
    for name, rows in ("train", train_rows), ("test", test_rows):
        for start in range(0, rows, 500_000):
            table = questions(min(500_000, rows - start), words, rng)
            table = table if name == "train" else table.drop(columns="target")
            table.to_csv(out / f"{name}.csv", index=False, header=not start, mode="a" if start else "w")
    pd.read_csv(out / "test.csv", usecols=["qid"], dtype=str).assign(prediction=0).to_csv(
        out / "sample_submission.csv", index=False
    )


def write_shape(path, rows, length, classes):
    """A table unlike the competition's. Class sizes fall off as 1 / rank, and each class has a few words of its own."""
    words, rng = np.array(spellings(WORDS), object), np.random.default_rng(3)
    shares = 1 / np.arange(3, classes + 3)
    labels = rng.choice(classes, rows, p=shares / shares.sum())
    lengths = np.ceil(length * rng.lognormal(-0.18, 0.6, rows)).astype(int)
    tokens = rng.zipf(1.25, lengths.sum()) % 100_000
    telling = 2000 + 5 * np.repeat(labels, lengths) + rng.integers(5, size=len(tokens))
    tokens = np.where(rng.random(len(tokens)) < 1.5 / length, telling, tokens)
    texts = [" ".join(text) for text in np.split(words[tokens], lengths.cumsum()[:-1])]
    write_table(path, [{"text": texts, "label": [f"class {k}" for k in labels]}])
    return texts


def write_vectors(out, lines):
    """The same file plain and zipped. A fifth of the texts' rarer words have no vector, as with GloVe."""
    rng = np.random.default_rng(2)
    words = spellings(max(lines + WORDS, WORDS))
    words = [word for i, word in enumerate(words[:WORDS]) if i < 20_000 or i % 5] + words[WORDS:]
    order = np.argsort(np.arange(len(words)) * np.exp(rng.normal(0, 1, len(words))))[:lines]
    pool = [" ".join(f"{x:.5g}" for x in row).encode() for row in rng.normal(0, 0.38, (20_011, 300)).tolist()]
    with (
        (out / "glove.txt").open("wb") as plain,
        zipfile.ZipFile(out / "embeddings.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(MEMBER, "w", force_zip64=True) as member,
    ):
        for part in np.array_split(order, max(1, lines // 5000)):
            block = b"".join(b"%s %s\n" % (words[i].encode(), pool[i % len(pool)]) for i in part.tolist())
            plain.write(block)
            member.write(block)


if __name__ == "__main__":
    train_rows, test_rows, lines = map(int, sys.argv[2:] or (TRAIN_ROWS, TEST_ROWS, VECTOR_LINES))
    write_tables(Path(sys.argv[1]), train_rows, test_rows)
    if lines:
        write_vectors(Path(sys.argv[1]), lines)
