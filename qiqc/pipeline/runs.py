"""A trained ensemble in the work folder. It opens by its format number, whichever release of qiqc trained it."""

from functools import cached_property
from pathlib import Path

from qiqc.core.cache import Cache, Entry
from qiqc.core.config import Settings, flatten
from qiqc.core.errors import QiqcError
from qiqc.core.records import Json
from qiqc.data.vectors.sources import Source
from qiqc.models.kind import Member, Reads
from qiqc.models.kinds import kind_of, settings_from
from qiqc.models.lineup import Lineup
from qiqc.stages.artifacts.blended import Blended, BlendSummary
from qiqc.stages.artifacts.embedded import PieceVectors
from qiqc.stages.artifacts.member import MemberSummary, TrainedMember
from qiqc.stages.artifacts.prepared import Dataset

# A change to what any of a run's artifacts means needs a new number, a migration and a new fixture.
FORMAT = 2
NAME_LENGTH = 8


class RunFacts(BlendSummary):
    """All that a run needs in order to be compared, exported and reported on by its name alone."""

    format: int
    missing_members: int  # those that a time budget left no time for
    train_seconds: float
    lineup: Lineup | None = None  # format 1 had none
    dropped: list[str] = []  # the models that were tried, and added nothing
    # Its other artifacts, by the digests of their content.
    prepared: str
    embedded: dict[str, str]  # by model
    # What it was trained from.
    settings: Json
    tables: dict[str, Path]
    sources: list[Source]
    table_digests: dict[str, str]
    source_digests: list[str]


class RunSummary(RunFacts):
    members: list[str]  # the digests of their artifacts
    final: list[str] = []  # the same, for those that were refitted on every row


class Run:
    def __init__(self, cache: Cache, entry: Entry) -> None:
        self.cache = cache
        self.entry = entry
        self.name = entry.key[:NAME_LENGTH]
        stored = entry.manifest.summary
        if "format" not in stored:
            stored = self._from_format_1(stored)
        if stored["format"] > FORMAT:
            raise QiqcError(f"Run {self.name} was trained by a later release of qiqc. Upgrade qiqc.")
        self.summary = RunSummary.model_validate(stored)
        self.blended = Blended(entry.path)

    def _from_format_1(self, stored: Json) -> Json:
        """Format 1 left the digests of its inputs in other manifests, and wrote some defaults out."""

        def inputs_of(stage: str, digest: str | None) -> dict[str, str]:
            matching = (entry for entry in self.cache.entries(stage) if entry.digest == digest)
            return next((entry.manifest.inputs for entry in matching), {})

        embedded = [inputs_of("embed", digest) for digest in stored["embedded"].values()]
        vectors = {
            name: digest for inputs in embedded for name, digest in inputs.items() if name.startswith("vectors ")
        }
        written_out = {"patience": 3, "precision": "auto", "objective": "auto"}
        settings = {
            section: {key: None if written_out.get(key) == value else value for key, value in values.items()}
            for section, values in stored["settings"].items()
        }
        return stored | {
            "format": 1,
            "missing_members": 0,
            "settings": settings,
            "table_digests": inputs_of("prepare", stored["prepared"]),
            "source_digests": list(vectors.values()),
        }

    @cached_property
    def settings(self) -> Settings:
        return settings_from(flatten(self.summary.settings))

    @property
    def cut_short(self) -> bool:
        """Whether a time budget hurried some of its members, or left some out."""
        return bool(self.summary.cut_short or self.summary.missing_members)

    @cached_property
    def row_growth(self) -> float:
        """The rows that its model for new texts has learnt from, over those that one fold's members have."""
        if len(self.summary.folds) == 1 and not self.summary.final:
            return 1.0
        fold_rows = self.dataset.training_rows(self.summary.folds[0])
        return len(self.dataset.all_training_rows()) / len(fold_rows)

    @cached_property
    def prepared(self) -> Entry:
        return self._part("prepare", self.summary.prepared)

    @cached_property
    def dataset(self) -> Dataset:
        return Dataset(self.prepared.path, self.settings.text)

    @cached_property
    def embeddings(self) -> dict[Reads, Entry]:
        """What its members read. A teacher's embedding is no part of the run."""
        return {
            kind_of(model).reads: self._part("embed", digest)
            for model, digest in self.summary.embedded.items()
            if model in self.summary.models
        }

    @cached_property
    def member_entries(self) -> list[Entry]:
        """The members of the folds."""
        return [self._part("member", digest) for digest in self.summary.members]

    @cached_property
    def final_entries(self) -> list[Entry]:
        return [self._part("member", digest) for digest in self.summary.final]

    def load_members(self, fold: int | None = None) -> list[Member]:
        """The members that score new texts, or else those of one fold. Each has all its weights."""
        if fold is None:
            entries = self.final_entries or self.member_entries
        else:
            entries = [entry for entry in self.member_entries if trained_member(entry).summary.fold == fold]
        members = [trained_member(entry).load() for entry in entries]
        for member in members:
            if kind_of(member.model).head_only:
                member.arrays.update(PieceVectors(self.dataset, self.embeddings["pieces"].path).pretrained())
        return members

    def parts(self) -> list[Entry]:
        """Every artifact that the run needs."""
        return [self.prepared, *self.embeddings.values(), *self.member_entries, *self.final_entries, self.entry]

    def is_whole(self) -> bool:
        try:
            self.parts()
        except QiqcError:
            return False
        return True

    def _part(self, stage: str, digest: str) -> Entry:
        if entry := self.cache.find(stage, digest):
            return entry
        raise QiqcError(
            f"Run {self.name} has a missing or damaged {stage} artifact. Repeat the command that trained it."
        )


def trained_member(entry: Entry) -> TrainedMember:
    return TrainedMember(entry.path, MemberSummary.model_validate(entry.manifest.summary))


def all_runs(cache: Cache, name: str = "") -> list[Run]:
    """The runs whose names start with `name`, oldest first."""
    keys = [entry.key for entry in cache.entries("train") if entry.key.startswith(name)]
    entries = (cache.open("train", key) for key in keys)
    return [Run(cache, entry) for entry in entries if entry]


def named_run(cache: Cache, name: str) -> Run:
    runs = all_runs(cache, name)
    if len(runs) != 1:
        raise QiqcError(f"--run {name} does not name one whole run in {cache.root}. `qiqc compare` lists them.")
    return runs[0]
