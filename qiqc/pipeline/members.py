"""What shapes each member of an ensemble, and training one into the cache."""

import threading
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from qiqc.core.cache import RESUME_FILE, Cache, Entry
from qiqc.core.config import Settings
from qiqc.core.manifest import Recipe
from qiqc.data.splices import splice_count
from qiqc.models.kind import Design, Situation
from qiqc.models.kinds import kind_of
from qiqc.models.plan import Workload
from qiqc.models.training import EpochHook
from qiqc.pipeline.workers import Folders, Workers, run_with_retries
from qiqc.stages.artifacts.embedded import EmbedSummary, PiecesSummary
from qiqc.stages.artifacts.member import MemberId, MemberSummary
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.stages.artifacts.pretrained import PretrainSummary
from qiqc.stages.artifacts.taught import TeachSummary
from qiqc.stages.pretrain import pretrain
from qiqc.stages.teach import teach
from qiqc.stages.train import train_member

# Under a time budget, each of these steps may take this share of the time that is left when it starts.
TEACHERS_TIME = 0.6
SOFT_LABELS_TIME = 0.5
PRETRAINING_TIME = 0.35


@dataclass(frozen=True)
class Members:
    cache: Cache
    settings: Settings
    prepared: Entry
    dataset: Dataset
    embeddings: dict[str, Entry]  # for each model that has one, the teacher included
    sentences: dict[str, Entry]  # for each model that is an encoder
    # These are by their recipes' keys. A pretraining that was cut short is not cached, but still serves this run.
    _pretrained: dict[str, Entry] = field(default_factory=dict)
    _pretraining_locks: dict[str, threading.Lock] = field(default_factory=dict)

    def design(self, member: MemberId) -> Design:
        return kind_of(member.model).design(self.settings.kinds[member.model], self._situation(member))

    def rows(self, member: MemberId) -> int:
        """The size of the table that it learns from, its fold's validation rows included."""
        return len(self.dataset) + self._splice_count() if member.taught else len(self.dataset.all_training_rows())

    def _situation(self, member: MemberId) -> Situation:
        kind = kind_of(member.model)
        rows = self.rows(member)
        checkpoint = None
        workload = Workload(rows, dim=0, pretrained=False, taught=member.taught)
        if kind.reads == "pieces":
            pieces = PiecesSummary.model_validate(self.embeddings[member.model].manifest.summary)
            checkpoint = pieces.encoder()
            workload = Workload(rows, checkpoint.dim, pretrained=True, taught=member.taught, pieces=pieces.pieces)
        elif kind.reads == "vectors":
            vectors = EmbedSummary.model_validate(self.embeddings[member.model].manifest.summary)
            workload = Workload(
                rows, vectors.width, bool(vectors.sources), member.taught, joined_dims=vectors.joined_dims
            )
        dataset = self.dataset
        return Situation(
            self.settings.train,
            dataset.rules,
            workload,
            dataset.task.outputs,
            dataset.max_len,
            checkpoint,
            len(dataset),
        )

    def _splice_count(self) -> int:
        # Texts read by character have lost their spaces, so an encoder could not read their splices.
        return 0 if self.dataset.rules.level == "char" else splice_count(len(self.dataset))

    def _teacher_of(self, member: MemberId) -> MemberId | None:
        """There is one for each fold, whatever the student's seed."""
        train = self.settings.train
        if not (member.taught and train.teacher):
            return None
        return MemberId(model=train.teacher, fold=member.fold, seed=train.seed)

    def recipe(self, member: MemberId) -> Recipe:
        inputs = {"prepare": self.prepared.digest}
        if member.model in self.embeddings:
            inputs["embed"] = self.embeddings[member.model].digest
        if member.model in self.sentences:
            inputs["sentences"] = self.sentences[member.model].digest
        if pretraining := self._pretraining_recipe(member):
            inputs["pretrain"] = pretraining.key
        if teacher := self._teacher_of(member):
            inputs["teacher"] = self.recipe(teacher).key
            inputs["teaching"] = self.cache.code_digest(teach)
        return Recipe(
            stage="member",
            title=member.title,
            settings=member.as_json() | self.design(member).settings,
            inputs=inputs,
            code=self.cache.code_digest(train_member),
        )

    def _pretraining_recipe(self, member: MemberId) -> Recipe | None:
        """It names no fold, seed or model, so all the members with these sizes share one."""
        design = self.design(member).pretraining
        if design is None:
            return None
        return Recipe(
            stage="pretrain",
            title=f"pretrain {member.model}",
            settings=design.settings,
            inputs={"prepare": self.prepared.digest, "embed": self.embeddings[member.model].digest},
            code=self.cache.code_digest(pretrain),
        )

    def pretrain(self, workers: Workers, member: MemberId, deadline: float | None) -> Entry | None:
        """The entry with the weights that the member starts from, if its model is pretrained."""
        recipe = self._pretraining_recipe(member)
        design = self.design(member).pretraining
        if not (recipe and design):
            return None

        def build(out: Path) -> PretrainSummary:
            step = partial(pretrain, member.model, design, part_of_the_time(deadline, PRETRAINING_TIME), RESUME_FILE)
            with workers.undivided() as undivided:
                return run_with_retries(undivided, recipe.title, step, self._folders(member), out)

        with self._pretraining_locks.setdefault(recipe.key, threading.Lock()):
            if recipe.key not in self._pretrained:
                self._pretrained[recipe.key] = self.cache.fetch(recipe, build, lambda summary: not summary.cut_short)
            return self._pretrained[recipe.key]

    def _folders(self, member: MemberId) -> Folders:
        folders = {"prepared": self.prepared.path}
        if member.model in self.embeddings:
            folders["embedded"] = self.embeddings[member.model].path
        return folders

    def train(self, workers: Workers, member: MemberId, deadline: float | None, hook: EpochHook | None = None) -> Entry:
        """The member's entry, after those of its pretraining, its teacher and its soft labels if it has them."""
        folders = self._folders(member)
        if member.model in self.sentences:
            folders["sentences"] = self.sentences[member.model].path
        earlier_steps: list[Entry] = []
        if pretrained := self.pretrain(workers, member, deadline):
            earlier_steps.append(pretrained)
            folders["pretrained"] = pretrained.path
        if teacher := self._teacher_of(member):
            trained_teacher = self.train(workers, teacher, part_of_the_time(deadline, TEACHERS_TIME))
            soft_labels = self._teach(workers, teacher, trained_teacher, deadline)
            earlier_steps += [trained_teacher, soft_labels]
            folders["taught"] = soft_labels.path

        def build(out: Path) -> MemberSummary:
            step = partial(train_member, member, self.design(member), deadline, RESUME_FILE, hook)
            summary = run_with_retries(workers, member.title, step, folders, out)
            return summary.replace(
                cut_short=summary.cut_short or any(entry.manifest.summary["cut_short"] for entry in earlier_steps),
                teaching_seconds={entry.key: entry.manifest.seconds for entry in earlier_steps},
            )

        return self.cache.fetch(self.recipe(member), build, reusable=lambda summary: not summary.cut_short)

    def _teach(self, workers: Workers, teacher: MemberId, trained: Entry, deadline: float | None) -> Entry:
        precision = self.design(teacher).settings.get("train.precision", "auto")
        recipe = Recipe(
            stage="teach",
            title=f"teach fold {teacher.fold + 1}",
            settings={"train.precision": precision},
            inputs={"prepare": self.prepared.digest, "teacher": trained.digest},
            code=self.cache.code_digest(teach),
        )

        def build(out: Path) -> TeachSummary:
            summary = MemberSummary.model_validate(trained.manifest.summary)
            own_deadline = part_of_the_time(deadline, SOFT_LABELS_TIME)
            step = partial(teach, summary, precision, self._splice_count(), own_deadline)
            folders = self._folders(teacher) | {"teacher": trained.path}
            return run_with_retries(workers, recipe.title, step, folders, out)

        return self.cache.fetch(recipe, build, reusable=lambda summary: not summary.cut_short)


def part_of_the_time(deadline: float | None, share: float) -> float | None:
    if deadline is None:
        return None
    now = time.time()
    return now + share * (deadline - now)
