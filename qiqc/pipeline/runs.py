"""A trained ensemble in the work folder, and the stages that follow from it."""

import shutil
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from qiqc.core.cache import Cache, Entry, Recipe, code_digest
from qiqc.core.settings import TARGETS, Settings, ThresholdSettings, build_settings, flatten
from qiqc.core.errors import QiqcError
from qiqc.core.files import refuse_overwrite, replacing
from qiqc.data.vectors.sources import Source
from qiqc.stages.submit import submit
from qiqc.stages.threshold import check_settings, tune_threshold

STAGES = ("demo", "prepare", "embed", "member", "teach", "train", "threshold", "submit")
# A run is opened by its name alone, so its code is all that gives its parts their meaning.
RUN_CODE = "stages/*.py nn/*.py vectors/*.py config.py ensemble.py linear.py decision.py metrics.py dataset.py text.py"
THRESHOLD_CODE = "stages/threshold.py metrics.py decision.py"
SUBMIT_CODE = "stages/submit.py decision.py dataset.py tables/write.py"
NAME_LENGTH = 8


class Run:
    def __init__(self, cache: Cache, trained: Entry, threshold: ThresholdSettings | None = None) -> None:
        self.cache, self.trained, self.summary = cache, trained, trained.summary
        self.name = trained.key[:NAME_LENGTH]
        self.settings = Settings(**self.summary["settings"])
        self.threshold = threshold or self.latest_threshold()
        # Where its files were. A command that has just found them elsewhere says so.
        self.tables = [Path(path) for path in self.summary["tables"].values()]
        self.sources = [Source.from_json(fields) for fields in self.summary["sources"]]

    def latest_threshold(self) -> ThresholdSettings:
        tuned = [e for e in self.cache.entries("threshold") if e.manifest["inputs"]["train"] == self.trained.digest]
        latest = tuned[-1].manifest["settings"] if tuned else {}
        return build_settings({key: value for key, value in latest.items() if key in TARGETS}).threshold

    def part(self, stage: str, digest: str) -> Entry:
        if entry := self.cache.find(stage, digest):
            return entry
        raise QiqcError(
            f"Run {self.name} has a missing or damaged {stage} artifact. Repeat the command that trained it."
        )

    @cached_property
    def prepared(self) -> Entry:
        return self.part("prepare", self.summary["prepared"])

    @cached_property
    def embeddings(self) -> dict[str, Entry]:
        """For each model that is a network."""
        return {
            model: self.part("embed", digest)
            for model, digest in self.summary["embedded"].items()
            if model in self.summary["models"]
        }

    @property
    def word_embedding(self) -> Entry | None:
        return self.embeddings.get("rcnn") or self.embeddings.get("dcnn")

    @cached_property
    def members(self) -> list[Entry]:
        return [self.part("member", digest) for digest in self.summary["members"]]

    @cached_property
    def decided(self) -> Entry:
        classes = self.prepared.summary["classes"]
        check_settings(self.threshold, len(classes))
        settings = flatten({"threshold": self.threshold.model_dump()}) | {"classes": classes}
        recipe = Recipe(
            "threshold", "tune-threshold", settings, {"train": self.trained.digest}, code_digest(THRESHOLD_CODE)
        )
        return self.cache.fetch(recipe, partial(tune_threshold, self.trained.path, classes, self.threshold))

    @property
    def has_test(self) -> bool:
        return "test" in self.prepared.summary["rows"]

    def write(self, table: str, out: Path) -> Entry:
        """Write the "submission" or the "probabilities" to `out`."""
        refuse_overwrite(out, self.tables)
        name = table + (out.suffix.lower() or ".csv")
        parts = {"prepare": self.prepared, "train": self.trained, "threshold": self.decided}
        inputs = {stage: entry.digest for stage, entry in parts.items()}

        def build(folder: Path) -> dict[str, Any]:
            return submit(self.prepared.path, self.trained.path, self.decided.path, table, folder / name)

        recipe = Recipe("submit", f"submit {name}", {"file": name}, inputs, code_digest(SUBMIT_CODE))
        entry = self.cache.fetch(recipe, build)
        with replacing(out) as temporary, temporary.open("wb") as target, (entry.path / name).open("rb") as source:
            shutil.copyfileobj(source, target)
        return entry


def all_runs(cache: Cache, name: str = "") -> list[Run]:
    """The whole runs whose name starts so, oldest first. Those of another version of qiqc could be misread."""
    ours = (entry for entry in cache.entries("train") if entry.manifest["code"] == code_digest(RUN_CODE))
    opened = (cache.open("train", entry.key) for entry in ours if entry.key.startswith(name))
    return [Run(cache, entry) for entry in opened if entry]


def named_run(cache: Cache, name: str) -> Run:
    if len(runs := all_runs(cache, name)) != 1:
        raise QiqcError(f"--run {name} does not name one whole run in {cache.root}. `qiqc compare` lists them.")
    return runs[0]
