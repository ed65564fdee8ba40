"""What `train` writes for one member of an ensemble: its weights, and its logits on the rows it did not learn from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import AliasChoices, Field

from qiqc.core.records import Json, Record
from qiqc.models.kind import Member
from qiqc.models.kinds import kind_of
from qiqc.models.training import Arrays, Epoch

WEIGHTS = "weights.npz"
VALID_LOGITS = "valid.npy"
TEST_LOGITS = "test.npy"
ALL_ROWS = -1  # the fold of a final member, which learns from every row and validates on none


class MemberId(Record):
    """Which member: a model, on a fold, from a seed."""

    model: str
    fold: int
    seed: int
    taught: bool = False
    validates_only: bool = False  # whether a final member will take its place for new texts

    @property
    def title(self) -> str:
        seed = f" seed {self.seed}" if self.seed else ""
        taught = " (taught)" if self.taught else ""
        rows = "on all rows" if self.fold == ALL_ROWS else f"fold {self.fold + 1}"
        return f"train {self.model} {rows}{seed}{taught}"


class MemberSummary(MemberId):
    """The second of two names is the one that format 1 stored."""

    rows_per_second: float
    completed: float = Field(validation_alias=AliasChoices("completed", "share"))  # of its planned training
    cut_short: bool = Field(validation_alias=AliasChoices("cut_short", "provisional"))  # it, or its teacher
    architecture: Json | None = None
    history: tuple[Epoch, ...] = ()
    best_epoch: int | None = None
    teaching_seconds: dict[str, float] = {}  # of its pretraining, teacher and soft labels, by their cache keys


@dataclass(frozen=True)
class TrainedMember:
    folder: Path
    summary: MemberSummary

    def load(self) -> Member:
        """As it is stored. `Run.load_members` adds what a `head_only` kind leaves in its checkpoint."""
        architecture = kind_of(self.summary.model).architecture(self.summary.architecture)
        return Member(self.summary.model, architecture, dict(np.load(self.folder / WEIGHTS)))

    def valid_logits(self) -> np.ndarray:
        """[its fold's validation rows, outputs]"""
        return np.load(self.folder / VALID_LOGITS)

    def test_logits(self) -> np.ndarray:
        """[test rows, outputs]"""
        return np.load(self.folder / TEST_LOGITS)


def save_member(folder: Path, arrays: Arrays, valid_logits: np.ndarray, test_logits: np.ndarray) -> None:
    np.savez(folder / WEIGHTS, allow_pickle=False, **arrays)
    np.save(folder / VALID_LOGITS, valid_logits)
    np.save(folder / TEST_LOGITS, test_logits)
