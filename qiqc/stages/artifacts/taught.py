"""What `teach` writes: a teacher's soft labels, and the spliced texts that it labelled."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from qiqc.core.records import Record
from qiqc.data.corpus import Corpus

SOFT_LABELS = "soft.npz"


class TeachSummary(Record):
    rows: int
    cut_short: bool


@dataclass(frozen=True)
class SoftLabels:
    rows: np.ndarray  # of the dataset
    row_targets: np.ndarray  # [rows, outputs]
    splices: Corpus
    splice_targets: np.ndarray  # [splices, outputs]

    def save(self, folder: Path) -> None:
        np.savez(folder / SOFT_LABELS, rows=self.rows, row_targets=self.row_targets, splice_targets=self.splice_targets)
        self.splices.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(splices=Corpus.load(folder), **np.load(folder / SOFT_LABELS))
