"""A synthetic, Kaggle-shaped data folder. Its scores say nothing about real data."""

import csv
import random
import zipfile
from pathlib import Path
from typing import Any

from qiqc.core.settings import TextSettings
from qiqc.data.text import RESERVED, encode
from qiqc.data.vectors.sources import COMPETITION

WORDS = {
    "group": "cyclists landlords gardeners drummers accountants sailors referees astronomers bakers chess_players",
    "slight": "stupid useless awful lazy smug clueless pathetic dishonest unbearable",
    "praise": "patient careful cheerful punctual generous skilled calm busy curious",
    "topic": "algebra pottery sourdough Python sailing chemistry Spanish photography taxes juggling geology",
    "place": "Lisbon Osaka Nairobi Quebec Tasmania Bergen Lima Pune Tbilisi",
    "thing": "laptop bicycle kettle telescope printer guitar tent camera",
    "fix": "repair clean sell choose replace insure",
}
SINCERE = (
    "How do I {fix} a {thing} in {place}?",
    "What's the best way to learn {topic}?",
    "Why are {group} in {place} so {praise}?",
    "Is {topic} harder than {topic} for {group}?",
    "Why is my {thing} so {slight}, and how do I {fix} it?",
    "Do {group} need to know {topic}?",
    "I'm {slight} at {topic}. Can {group} help me?",
    "Where can {group} {fix} a {thing}?",
)
INSINCERE = (
    "Why are {group} in {place} so {slight}?",
    "Why don't {group} admit that they are {slight}?",
    "Is it true that all {group} are {slight} and {slight}?",
    "How do {slight} {group} even manage to {fix} a {thing}?",
)
DIM = 32


def question(rng: random.Random) -> tuple[str, int]:
    insincere = rng.random() < 0.13
    text = rng.choice(INSINCERE if insincere else SINCERE)
    for kind, words in WORDS.items():
        while f"{{{kind}}}" in text:
            text = text.replace(f"{{{kind}}}", rng.choice(words.split()).replace("_", " "), 1)
    return text, int(insincere != (rng.random() < 0.02))  # a few wrong labels, as in life


def write_demo(out: Path, train_rows: int = 2000, test_rows: int = 500) -> dict[str, Any]:
    rng = random.Random(0)
    rows = [(f"{rng.getrandbits(80):020x}", *question(rng)) for _ in range(train_rows + test_rows)]
    for name, header, table in (
        ("train", ("qid", "question_text", "target"), rows[:train_rows]),
        ("test", ("qid", "question_text"), [row[:2] for row in rows[train_rows:]]),
        ("sample_submission", ("qid", "prediction"), [(row[0], 0) for row in rows[train_rows:]]),
    ):
        with (out / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *table])

    # Words of a kind get similar vectors, and the places get none, so that some are reported missing.
    kinds = {word: kind for kind, words in WORDS.items() for word in words.split()}
    centres = {kind: [rng.gauss(0, 1) for _ in range(DIM)] for kind in WORDS}
    lines = []
    for word in encode([row[1] for row in rows], TextSettings()).words[len(RESERVED) :]:
        if kinds.get(word) != "place":
            centre = centres.get(kinds.get(word, ""), [0.0] * DIM)
            lines.append(" ".join([word, *(f"{x + rng.gauss(0, 0.7):.4f}" for x in centre)]) + "\n")
    with zipfile.ZipFile(out / "embeddings.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo(COMPETITION["glove"]), "".join(lines))
    return {"rows": train_rows + test_rows}
