"""The prepared data, as the later stages read it. One row for each row of each table, in order."""

import functools
import json
from pathlib import Path

import numpy as np
import pyarrow as pa

from qiqc.data.folds import NO_FOLD
from qiqc.data.text import Corpus


class Dataset:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.about = json.loads((folder / "dataset.json").read_text())
        self.classes: list[str] = self.about["classes"]
        self.labels: np.ndarray = np.load(folder / "labels.npy")
        # The fold that must not train on the row, because it validates on the same text.
        self.fold: np.ndarray = np.load(folder / "folds.npy")

    @functools.cached_property
    def corpus(self) -> Corpus:
        return load_corpus(self.folder)

    @functools.cached_property
    def table(self) -> pa.Table:
        """The columns `id`, `text` and `line`, as typed."""
        return pa.ipc.open_file(pa.memory_map(str(self.folder / "rows.arrow"))).read_all()

    def column(self, name: str, rows: np.ndarray) -> list[str]:
        values: list[str] = self.table[name].take(rows).to_pylist()
        return values

    def rows(self, *tables: str) -> np.ndarray:
        return np.concatenate([np.arange(*self.about["spans"].get(name, (0, 0))) for name in tables])

    def outside(self, fold: int, *tables: str) -> np.ndarray:
        """The rows of these tables that a fold may learn from."""
        rows = self.rows(*tables)
        return rows[self.fold[rows] != fold]

    def training_rows(self, fold: int) -> np.ndarray:
        return self.outside(fold, "train", "extra_train")

    def validation_rows(self, fold: int) -> np.ndarray:
        assert fold != NO_FOLD
        rows = self.rows("valid" if "valid" in self.about["spans"] else "train")
        return rows[self.fold[rows] == fold]


def save_corpus(corpus: Corpus, folder: Path) -> None:
    (folder / "words.json").write_text(json.dumps(corpus.words))
    np.save(folder / "tokens.npy", corpus.tokens)
    np.save(folder / "offsets.npy", corpus.offsets)


def load_corpus(folder: Path) -> Corpus:
    words = json.loads((folder / "words.json").read_text())
    return Corpus(words, np.load(folder / "tokens.npy"), np.load(folder / "offsets.npy"))
