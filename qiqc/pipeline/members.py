"""What shapes each member of an ensemble, and training one into the cache."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from qiqc.core.cache import Cache, Entry, Recipe, code_digest
from qiqc.core.settings import Settings
from qiqc.data.splices import splice_count
from qiqc.models.architecture import Architecture
from qiqc.models.plan import plan_for
from qiqc.pipeline.workers import Task, Workers, run_with_retries
from qiqc.stages.teach import teach
from qiqc.stages.train import Member, train_linear, train_network

# The source files that shape each result.
NETWORK_CODE = "stages/train.py stages/teach.py stages/embed.py splices.py nn/*.py dataset.py text.py decision.py"
LINEAR_CODE = "stages/train.py linear.py dataset.py text.py"


@dataclass(frozen=True)
class Members:
    cache: Cache
    settings: Settings
    prepared: Entry
    embeddings: dict[str, Entry]  # for each network, the teacher included

    @property
    def texts(self) -> int:
        return int(sum(self.prepared.summary["rows"].values()))

    @property
    def splices(self) -> int:
        """None of single characters: without their spaces, an encoder could not read them."""
        return 0 if self.settings.text.level == "char" else splice_count(self.texts)

    def architecture(self, model: str) -> Architecture:
        embedded, prepared = self.embeddings[model].summary, self.prepared.summary
        if model == "encoder":
            return Architecture(**embedded["architecture"])
        return Architecture(
            model=model,
            sizes=getattr(self.settings, model),
            dim=embedded["width"],
            classes=len(prepared["classes"]),
            max_len=prepared["max_len"],
        )

    def task(self, member: Member) -> tuple[Task, dict[str, Any]]:
        """The function that trains a member, given its deadline, and the settings that shape it."""
        if member.model == "linear":
            order = 4 if self.settings.text.level == "char" else 2
            c = self.settings.linear.c or (0.25 if len(self.prepared.summary["classes"]) == 2 else 0.5)
            return partial(train_linear, member, c, order), {"linear.c": c, "order": order}
        architecture, rows = self.architecture(member.model), self.prepared.summary["rows"]
        pretrained = member.model == "encoder" or bool(self.embeddings[member.model].summary["sources"])
        texts = self.texts + self.splices if member.taught else rows["train"] + rows.get("extra_train", 0)
        plan = plan_for(architecture, self.settings.train, texts, pretrained, member.taught)
        sizes = {} if member.model == "encoder" else self.settings.dotted(member.model)
        return partial(train_network, member, architecture, plan), plan.as_settings() | sizes

    def teacher_of(self, member: Member) -> Member | None:
        """One for each fold, whatever the student's seed."""
        teacher = self.settings.train.teacher
        return Member(teacher, member.fold, self.settings.train.seed) if teacher and member.taught else None

    def recipe(self, member: Member) -> Recipe:
        settings, inputs = vars(member) | self.task(member)[1], {"prepare": self.prepared.digest}
        if member.model == "linear":
            return Recipe("member", member.title, settings, inputs, code_digest(LINEAR_CODE))
        inputs["embed"] = self.embeddings[member.model].digest
        if teacher := self.teacher_of(member):
            inputs["teacher"] = self.recipe(teacher).key
        return Recipe("member", member.title, settings, inputs, code_digest(NETWORK_CODE))

    def folders(self, member: Member) -> dict[str, Path]:
        embedded = {} if member.model == "linear" else {"embedded": self.embeddings[member.model].path}
        return {"prepared": self.prepared.path, **embedded}

    def train(self, workers: Workers, member: Member, deadline: float | None) -> Entry:
        folders, teacher = self.folders(member), self.teacher_of(member)
        lessons = self.teach(workers, teacher, deadline) if teacher else []
        if lessons:
            folders["taught"] = lessons[-1].path

        def build(out: Path) -> dict[str, Any]:
            summary = run_with_retries(workers, member.title, partial(self.task(member)[0], deadline), folders, out)
            return summary | {
                "provisional": summary["provisional"] or any(entry.summary["provisional"] for entry in lessons),
                "teaching_seconds": {entry.key: entry.manifest["seconds"] for entry in lessons},
            }

        return self.cache.fetch(self.recipe(member), build)

    def teach(self, workers: Workers, member: Member, deadline: float | None) -> list[Entry]:
        """The trained teacher, and its soft labels."""

        def part_of_the_time(share: float) -> float | None:
            return deadline and time.time() + share * (deadline - time.time())

        teacher, precision = self.train(workers, member, part_of_the_time(0.6)), self.settings.train.precision
        title, inputs = f"teach fold {member.fold + 1}", {"prepare": self.prepared.digest, "teacher": teacher.digest}

        def build(out: Path) -> dict[str, Any]:
            architecture = self.architecture(member.model)
            task = partial(teach, member.fold, architecture, precision, self.splices, part_of_the_time(0.5))
            return run_with_retries(workers, title, task, self.folders(member) | {"teacher": teacher.path}, out)

        recipe = Recipe("teach", title, {"train.precision": precision}, inputs, code_digest(NETWORK_CODE))
        return [teacher, self.cache.fetch(recipe, build)]
