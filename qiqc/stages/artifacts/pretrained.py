"""What `pretrain` writes: weights that were learnt from the texts alone."""

from pathlib import Path

import numpy as np

from qiqc.core.records import Record
from qiqc.models.training import Arrays

WEIGHTS = "weights.npz"


class PretrainSummary(Record):
    rows: int
    cut_short: bool


def save_pretrained(folder: Path, arrays: Arrays) -> None:
    np.savez(folder / WEIGHTS, allow_pickle=False, **arrays)


def load_pretrained(folder: Path) -> Arrays:
    return dict(np.load(folder / WEIGHTS))
