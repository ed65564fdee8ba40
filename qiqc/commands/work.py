"""`status` and `clean`: list and delete what the work folder holds."""

from pathlib import Path

from qiqc.commands.last import LAST, read_last
from qiqc.core import cleaning
from qiqc.core.cache import Cache
from qiqc.core.files import size_of
from qiqc.core.records import Record
from qiqc.pipeline.choices import CHOICES, decide, find_run

STAGES = ("demo", "prepare", "embed", "pretrain", "member", "teach", "train", "threshold", "submit", "search")


class Artifact(Record):
    stage: str
    key: str
    title: str
    bytes: int
    seconds: float
    created: float


class StatusResult(Record):
    work: Path
    options: str | None  # that the next stage will pick up
    artifacts: list[Artifact]
    unfinished: list[Path]


class CleanResult(Record):
    work: Path
    bytes: int
    kept: list[str]


def status(work: Path) -> StatusResult:
    cache = Cache(work)
    last = read_last(cache)
    artifacts = [
        Artifact(
            stage=stage,
            key=entry.key,
            title=entry.manifest.title,
            bytes=size_of(entry.path),
            seconds=entry.manifest.seconds,
            created=entry.manifest.created,
        )
        for stage in STAGES
        for entry in cache.entries(stage)
    ]
    unfinished = [path for stage in STAGES for path in cache.root.glob(f"{stage}/*.building")]
    options = str(last.request) if last else None
    return StatusResult(work=cache.root, options=options, artifacts=artifacts, unfinished=unfinished)


def clean(work: Path, keep: list[str]) -> CleanResult:
    """Delete the artifacts, but for those that the runs named in `keep` need."""
    cache = Cache(work)
    runs = [find_run(cache, name) for name in keep]
    kept_keys = {entry.key for run in runs for entry in (*run.parts(), decide(run).entry)}
    freed = cleaning.clean(cache, (*STAGES, CHOICES), kept_keys)
    if not runs:
        (cache.root / LAST).unlink(missing_ok=True)
    return CleanResult(work=cache.root, bytes=freed, kept=[run.name for run in runs])
