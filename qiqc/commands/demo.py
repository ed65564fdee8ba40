"""A synthetic, Kaggle-shaped data folder. Its scores say nothing about real data."""

import csv
import random
import zipfile
from pathlib import Path

from qiqc.core.cache import Cache
from qiqc.core.manifest import Recipe
from qiqc.core.records import Record
from qiqc.data.corpus import RESERVED
from qiqc.data.text import TextRules, encode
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
INSINCERE_SHARE = 0.13
WRONG_LABEL_SHARE = 0.02
DIM = 32
WORD_SPREAD = 0.7  # of a word's vector, around the centre of its kind


class DemoSummary(Record):
    rows: int


def demo_folder(cache: Cache) -> Path:
    recipe = Recipe(stage="demo", title="demo", settings={}, inputs={}, code=cache.code_digest(write_demo))
    return cache.fetch(recipe, write_demo).path


def write_demo(out: Path, train_rows: int = 2000, test_rows: int = 500) -> DemoSummary:
    rng = random.Random(0)
    rows = [(f"{rng.getrandbits(80):020x}", *_question(rng)) for _ in range(train_rows + test_rows)]
    test = rows[train_rows:]
    _write_csv(out / "train.csv", [("qid", "question_text", "target"), *rows[:train_rows]])
    _write_csv(out / "test.csv", [("qid", "question_text"), *((qid, text) for qid, text, _ in test)])
    _write_csv(out / "sample_submission.csv", [("qid", "prediction"), *((qid, 0) for qid, _, _ in test)])
    with zipfile.ZipFile(out / "embeddings.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo(COMPETITION["glove"]), _vectors([text for _, text, _ in rows], rng))
    return DemoSummary(rows=len(rows))


def _question(rng: random.Random) -> tuple[str, int]:
    insincere = rng.random() < INSINCERE_SHARE
    text = rng.choice(INSINCERE if insincere else SINCERE)
    for kind, words in WORDS.items():
        gap = "{" + kind + "}"
        while gap in text:
            text = text.replace(gap, rng.choice(words.split()).replace("_", " "), 1)
    mislabelled = rng.random() < WRONG_LABEL_SHARE
    return text, int(insincere != mislabelled)


def _write_csv(path: Path, rows: list[tuple[object, ...]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def _vectors(texts: list[str], rng: random.Random) -> str:
    """Words of a kind get similar vectors. The places get none, so that some words are reported missing."""
    kinds = {word: kind for kind, words in WORDS.items() for word in words.split()}
    centres = {kind: [rng.gauss(0, 1) for _ in range(DIM)] for kind in WORDS}
    lines = []
    for word in encode(texts, TextRules()).words[len(RESERVED) :]:
        kind = kinds.get(word, "")
        if kind != "place":
            centre = centres.get(kind, [0.0] * DIM)
            numbers = [f"{number + rng.gauss(0, WORD_SPREAD):.4f}" for number in centre]
            lines.append(" ".join([word, *numbers]) + "\n")
    return "".join(lines)
