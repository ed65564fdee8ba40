"""The state of a training between two epochs, and the file from which an interrupted one resumes."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qiqc.core.files import replacing
from qiqc.core.records import Record
from qiqc.models.training import Arrays, Epoch, Pass

DAMAGED = (zipfile.BadZipFile, ValueError, EOFError, KeyError, OSError)  # what reading a damaged file can raise


class Progress(Record):
    steps_taken: int
    history: tuple[Epoch | Pass, ...]


@dataclass(frozen=True)
class ResumePoint:
    progress: Progress
    trainer: Arrays  # from `Trainer.snapshot`
    tuning: Arrays  # the word vectors and AdaGrad's accumulators; empty if the vectors are frozen
    best_arrays: Arrays
    best_logits: np.ndarray

    def save(self, path: Path) -> None:
        stored = {"progress": np.array(self.progress.model_dump_json()), "best_logits": self.best_logits}
        for group, arrays in {"trainer": self.trainer, "tuning": self.tuning, "best": self.best_arrays}.items():
            stored |= {f"{group}/{name}": array for name, array in arrays.items()}
        with replacing(path) as temporary:
            np.savez(temporary, allow_pickle=False, **stored)

    @classmethod
    def load(cls, path: Path) -> "ResumePoint":
        """Raises one of `DAMAGED` if the file is."""
        with path.open("rb") as file:
            stored = dict(np.load(file))

        def group(prefix: str) -> Arrays:
            return {name.removeprefix(prefix): array for name, array in stored.items() if name.startswith(prefix)}

        return cls(
            progress=Progress.model_validate_json(str(stored["progress"])),
            trainer=group("trainer/"),
            tuning=group("tuning/"),
            best_arrays=group("best/"),
            best_logits=stored["best_logits"],
        )
