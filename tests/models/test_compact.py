"""The compact kind, from a table to an export that stands alone."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import read_csv, write_csv
from sklearn.decomposition import PCA
from tiny_checkpoint import write_checkpoint

from qiqc.core.settings import TrainSettings
from qiqc.data.text import TextRules
from qiqc.inference.folder import load
from qiqc.models.architecture import Architecture
from qiqc.models.compact import COMPACT, SPREAD, CompactSettings, CompactSizes, shortened
from qiqc.models.kind import Situation
from qiqc.models.plan import Workload

WORDS = ["stupid", "lazy", "true"]
LABELS = {
    "classes": ["a", "b", "c"],
    "labels": [["a", "b"], ["b"], ["c"]],
    "number": [0.5, 1.5, 4.5],
}
QUICK = "--set", "compact.dim=6", "--set", "compact.epochs=8", "--set", "compact.learning_rate=0.02"


def test_shortened_vectors_are_the_principal_components():
    rng = np.random.default_rng(0)
    vectors = (rng.normal(3, 1, (200, 8)) @ rng.normal(size=(8, 8))).astype(np.float32)
    expected = PCA(3).fit_transform(vectors)
    expected *= SPREAD / np.sqrt(expected.var(axis=0, ddof=1).mean())
    found = shortened(vectors, np.arange(20), 3)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-3)


@pytest.mark.parametrize(("pieces", "tokenizer_bytes"), [(30_522, 500_000), (250_037, 9_100_000)])
def test_the_default_size_leaves_room_for_the_tokenizer(pieces, tokenizer_bytes):
    workload = Workload(rows=1000, dim=384, pretrained=True, pieces=pieces)
    checkpoint = Architecture(sizes=CompactSizes(), dim=384, outputs=2, max_len=50)
    situation = Situation(TrainSettings(), TextRules(level="word", lowercase=False), workload, 2, 40, checkpoint)
    dim = COMPACT.design(CompactSettings(), situation).architecture.dim
    assert dim >= 32
    assert pieces * dim + tokenizer_bytes < 19_800_000


@pytest.mark.parametrize("task", LABELS)
def test_an_export_scores_as_training_did_and_holds_no_word_of_the_table(task, qiqc):
    write_checkpoint(Path("bert"))
    rows = [(f"zebedee {number} so {WORDS[number % 3]}", LABELS[task][number % 3]) for number in range(150)]
    write_csv("t.csv", ["text", "label"], rows)
    write_csv("new.csv", ["text"], [[f"zebedee 7 so {word}"] for word in WORDS])
    # Teaching is the same for every task, and compiling the teacher is slow.
    recipe = ["--config", "compact"] if task == "classes" else ["--model", "compact", "--folds", 1]
    tables = "--train", "t.csv", "--test", "new.csv", "--task", task
    qiqc("run", *tables, *recipe, "--set", "encoder.checkpoint=bert", *QUICK, "--probabilities", "p.csv")
    qiqc("export")

    model = load("model")
    (member,) = model.members
    assert member.arrays["vectors"].dtype == np.int8
    assert not any(name.startswith("encoder") for name in member.arrays)
    assert not any(b"zebedee" in file.read_bytes() for file in Path("model").iterdir())
    scored = list(map(json.loads, qiqc("predict", "model", "new.csv", "--json").out.splitlines()))
    for row, in_training in zip(scored, read_csv("p.csv"), strict=True):
        shared = [name for name in in_training if isinstance(row.get(name), float)]
        assert shared
        assert [row[name] for name in shared] == pytest.approx([float(in_training[name]) for name in shared], abs=1e-4)
    expected = pytest.approx(LABELS[task], abs=0.5) if task == "number" else LABELS[task]
    assert [row["prediction"] for row in scored] == expected
