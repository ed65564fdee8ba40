"""One trial's record, and the file that keeps a study's trials through a kill."""

from pathlib import Path
from typing import Literal

from qiqc.core.checksummed import read_checksummed, write_checksummed
from qiqc.core.progress import log
from qiqc.core.records import Json, Record

DEFAULTS = 0  # the number of the trial that changes no setting

type Curve = list[tuple[float, float]]  # after each epoch: the share of the planned epochs, and the validation loss


class Trial(Record):
    number: int
    settings: Json  # by the keys of the model's section
    state: Literal["running", "complete", "pruned", "failed"] = "running"
    value: float | None = None  # of the metric, on the validation rows
    curve: Curve = []  # of its first fold
    seconds: float = 0
    member_seconds: float = 0  # what one more member with these settings would take
    error: str | None = None


def load_trials(path: Path) -> list[Trial]:
    stored = read_checksummed(path)
    if stored is None and path.exists():
        log.warning("search: %s is damaged, so the trials start again", path)
    return list(map(Trial.model_validate, stored["trials"])) if stored else []


def save_trials(path: Path, trials: list[Trial]) -> None:
    write_checksummed(path, {"trials": [trial.as_json() for trial in trials]})
