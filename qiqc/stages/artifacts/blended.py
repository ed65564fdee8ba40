"""What `blend` writes: the blend, and its estimates for the validation and test rows."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from qiqc.core.records import Record
from qiqc.data.tables.write import write_table
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.tasks.blend import Blend

BLEND = "blend.json"
OUT_OF_FOLD = "valid.npz"
TEST_ESTIMATES = "test.npy"
# The same numbers with their ids, for whoever wants to stack them elsewhere.
OUT_OF_FOLD_TABLE = "oof.parquet"
TEST_TABLE = "test.parquet"


class BlendSummary(Record):
    models: list[str]
    folds: list[int]
    weights: dict[str, float]  # by model
    shares: dict[str, float] = {}  # how much each model moves the blend, out of 1; format 1 had none
    ap: float  # `Task.ranking_score`, out of fold
    model_ap: dict[str, float]  # the same, for each model alone
    validation_rows: int
    validation_digest: str  # equal for runs that validate on the same rows
    rows_per_second: dict[str, float]  # in training, by model
    cut_short: int  # the members that a time budget hurried


@dataclass(frozen=True)
class OutOfFold:
    """The validation rows, each scored by members that never learnt from it."""

    rows: np.ndarray  # of the dataset
    targets: np.ndarray
    folds: np.ndarray
    estimates: np.ndarray  # [rows, outputs]


class Blended:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def blend(self) -> Blend:
        return Blend.load(self.folder / BLEND)

    @cached_property
    def out_of_fold(self) -> OutOfFold:
        arrays = np.load(self.folder / OUT_OF_FOLD)
        return OutOfFold(arrays["rows"], arrays["labels"], arrays["folds"], arrays["probabilities"])

    @cached_property
    def test_estimates(self) -> np.ndarray:
        return np.load(self.folder / TEST_ESTIMATES)


def save_blended(folder: Path, dataset: Dataset, blend: Blend, valid: OutOfFold, test_estimates: np.ndarray) -> None:
    blend.save(folder / BLEND)
    np.savez(
        folder / OUT_OF_FOLD, rows=valid.rows, labels=valid.targets, folds=valid.folds, probabilities=valid.estimates
    )
    np.save(folder / TEST_ESTIMATES, test_estimates)

    task = dataset.task
    known = {"id": dataset.ids(valid.rows), "fold": valid.folds, "label": task.spell(valid.targets)}
    write_table(folder / OUT_OF_FOLD_TABLE, [known | task.estimate_columns(valid.estimates)])
    if len(test_estimates):
        ids = {"id": dataset.ids(dataset.rows("test"))}
        write_table(folder / TEST_TABLE, [ids | task.estimate_columns(test_estimates)])
