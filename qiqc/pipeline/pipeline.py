"""From a request to a trained run. Each step builds what is missing before it, and takes the rest from the cache."""

import contextlib
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from qiqc.core.cache import Cache, Entry, InputFiles
from qiqc.core.config import Settings
from qiqc.core.digests import digest_of
from qiqc.core.errors import QiqcError
from qiqc.core.manifest import Recipe
from qiqc.core.progress import log
from qiqc.data.corpus import Corpus
from qiqc.data.inputs import Inputs
from qiqc.data.vectors.sources import Source
from qiqc.models.kinds import KINDS, checkpoint_of, default_models
from qiqc.pipeline.members import Members
from qiqc.pipeline.runs import FORMAT, Run, RunSummary, trained_member
from qiqc.pipeline.schedule import Schedule, members_of
from qiqc.pipeline.sources import checkpoint_source, source_digest, source_files, sources_for, table_digest, table_files
from qiqc.pipeline.workers import Processes, ThisProcess, Workers, default_jobs
from qiqc.stages.artifacts.embedded import EmbedSummary, PiecesSummary
from qiqc.stages.artifacts.member import MemberId
from qiqc.stages.artifacts.prepared import Dataset, PrepareSummary
from qiqc.stages.blend import blend
from qiqc.stages.embed import embed, embed_pieces
from qiqc.stages.prepare import prepare
from qiqc.tasks.detect import metric_hint

# Of a time budget, this much is kept back for blending, tuning the threshold and writing the submission.
RESERVED_SHARE = 0.02
RESERVED_SECONDS = 3
RESERVED_SECONDS_PER_ROW = 1e-5


@dataclass(frozen=True)
class Resources:
    """Where members are trained. None of this changes a result."""

    jobs: int | None = None
    cluster: str | None = None
    started: float = field(default_factory=time.time)  # when the time budget began

    def open_workers(self, networks: int) -> Workers:
        """`networks` is how many there are to train. A single one needs no process of its own."""
        if self.jobs is not None and self.jobs < 1:
            raise QiqcError(f"--jobs {self.jobs}: give 1 or more.")
        if self.cluster:
            from qiqc.pipeline.cluster import Cluster

            return Cluster(self.cluster, self.jobs)
        slots = min(self.jobs or default_jobs(), networks)
        return Processes(slots) if slots > 1 else ThisProcess()


class Pipeline:
    """`prepare`, `embed` and `train`. A `Run` takes the trained ensemble on from there."""

    def __init__(self, cache: Cache, inputs: Inputs, settings: Settings, resources: Resources | None = None) -> None:
        self.cache = cache
        self.inputs = inputs
        self.settings = settings
        self.resources = resources or Resources()
        self._prepared: Entry | None = None
        self.embedded: Entry | None = None  # the word vectors, once something has needed them

    def prepare(self) -> Entry:
        if self._prepared:
            return self._prepared
        settings = self.settings
        metric = settings.threshold.objective
        tables = self.inputs.tables()
        files = InputFiles(self.cache, table_files(tables.values()))

        def build(out: Path) -> PrepareSummary:
            summary = prepare(tables, settings.data, settings.text, settings.split, metric, out)
            files.check_unchanged()
            return summary

        # A file's name can decide its format, and the notices quote it.
        names = {name: path.name for name, path in tables.items()}
        recipe = Recipe(
            stage="prepare",
            title="prepare",
            settings=settings.dotted("data", "text", "split") | {"metric": metric_hint(metric), "files": names},
            inputs={name: table_digest(path, files) for name, path in tables.items()},
            code=self.cache.code_digest(prepare),
        )
        self._prepared = self.cache.fetch(recipe, build)
        return self._prepared

    def embed(self) -> Entry:
        """The word vectors."""
        if self.embedded:
            return self.embedded
        prepared = self.prepare()
        dataset = Dataset(prepared.path)
        sources = sources_for(self.inputs, self.settings)
        vectors = self.settings.vectors
        files = InputFiles(self.cache, source_files(sources))

        def build(out: Path) -> EmbedSummary:
            summary = embed(dataset, sources, vectors, out)
            files.check_unchanged()
            return summary

        shaping: dict[str, object] = {"vectors.dim": vectors.dim}
        if sources:
            shaping = {
                "vectors": [source.name for source in sources],
                "vectors.weights": [source.weight for source in sources],
                "vectors.combine": vectors.combine,
                "vectors.own_dim": vectors.own_dim,
            }
        # Only the tokens matter, so new folds or labels do not read the vectors again.
        tokens = [prepared.manifest.files[name] for name in Corpus.FILES]
        inputs = {"vocabulary": digest_of([tokens, dataset.rules.as_json()])}
        inputs |= {f"vectors {number}": source_digest(source, files) for number, source in enumerate(sources, 1)}
        code = self.cache.code_digest(embed)
        recipe = Recipe(stage="embed", title="embed", settings=shaping, inputs=inputs, code=code)
        self.embedded = self.cache.fetch(recipe, build)
        return self.embedded

    def embed_pieces(self, checkpoint: str) -> Entry:
        prepared = self.prepare()
        source = checkpoint_source(checkpoint)
        files = InputFiles(self.cache, source_files([source]))

        def build(out: Path) -> PiecesSummary:
            summary = embed_pieces(Dataset(prepared.path), checkpoint, out)
            files.check_unchanged()
            return summary

        inputs = {"prepare": prepared.digest, "checkpoint": source_digest(source, files)}
        code = self.cache.code_digest(embed_pieces)
        return self.cache.fetch(
            Recipe(stage="embed", title="embed encoder", settings={}, inputs=inputs, code=code), build
        )

    def train(self) -> Run:
        prepared = self.prepare()
        dataset = Dataset(prepared.path)
        dataset.task.check(self.settings.threshold)  # now, not after hours of training
        models = self.settings.train.models or default_models(len(dataset.rows("train")))
        members = Members(self.cache, self.settings, prepared, dataset, self._embed_for(models))
        recipes = {member: members.recipe(member) for member in members_of(models, dataset.folds, self.settings.train)}

        # How many members fit in a time budget depends on the day, so such a run is known by what was asked for.
        asked_for = None
        if self.settings.train.time_budget:
            asked_for = self._run_recipe(members, [recipe.key for recipe in recipes.values()])
            if earlier := self.cache.open(asked_for.stage, asked_for.key):
                if Run(self.cache, earlier).is_whole():
                    return Run(self.cache, earlier)
                asked_for = None

        trained = self._train_members(members, recipes)
        missing = self._missing_members(list(recipes), trained)
        cut_short = missing or any(trained_member(entry).summary.cut_short for entry in trained.values())
        if asked_for and not cut_short:
            recipe = asked_for
        else:
            recipe = self._run_recipe(members, [entry.digest for entry in trained.values()])
        return Run(self.cache, self.cache.fetch(recipe, partial(self._blend, members, list(trained.values()), missing)))

    def _embed_for(self, models: tuple[str, ...]) -> dict[str, Entry]:
        """What each of these models reads, and their teacher."""
        teacher = self.settings.train.teacher
        if teacher and any(KINDS[model].iterative for model in models):
            models = (*models, teacher)
        embeddings = {}
        for model in models:
            if checkpoint := checkpoint_of(model, self.settings):
                embeddings[model] = self.embed_pieces(checkpoint)
            elif KINDS[model].reads == "vectors":
                embeddings[model] = self.embed()
        return embeddings

    def _train_members(self, members: Members, recipes: dict[MemberId, Recipe]) -> dict[MemberId, Entry]:
        opened = {member: self.cache.open(recipe.stage, recipe.key) for member, recipe in recipes.items()}
        cached = {member: entry for member, entry in opened.items() if entry}
        if len(cached) == len(recipes):
            return cached
        deadline = self._deadline(len(members.dataset))
        networks = sum(KINDS[member.model].iterative for member in recipes if member not in cached)
        with contextlib.closing(self.resources.open_workers(networks)) as workers:
            schedule = Schedule(list(recipes), cached, partial(members.train, workers), workers.slots, deadline)
            return schedule.run(workers.close)

    def _deadline(self, rows: int) -> float | None:
        budget = self.settings.train.time_budget
        if budget is None:
            return None
        reserved = RESERVED_SHARE * budget + RESERVED_SECONDS + RESERVED_SECONDS_PER_ROW * rows
        deadline = self.resources.started + budget - reserved
        if deadline < time.time():
            log.warning("time budget: preparing the data used it up, so training is as short as it can be")
        return deadline

    def _missing_members(self, wanted: list[MemberId], trained: dict[MemberId, Entry]) -> int:
        """Those that there was no time for. The seeds that only fill a time budget are not missed."""
        train = self.settings.train
        needed = [member for member in wanted if member.seed < train.seed + (train.seeds or 1)]
        return sum(member not in trained for member in needed)

    def _run_recipe(self, members: Members, member_digests: list[str]) -> Recipe:
        settings = self.settings
        # An export reads the vector files again, so two runs that embed alike from other files are two runs.
        embeddings = {
            model: [entry.manifest.settings, entry.manifest.inputs] for model, entry in members.embeddings.items()
        }
        return Recipe(
            stage="train",
            title="blend",
            settings={"train.time_budget": settings.train.time_budget, "metric": settings.threshold.objective},
            inputs={
                "prepare": members.prepared.digest,
                "embed": digest_of(embeddings),
                "members": digest_of(member_digests),
            },
            code=self.cache.code_digest(blend),
        )

    def _blend(self, members: Members, entries: list[Entry], missing: int, out: Path) -> RunSummary:
        trained = list(map(trained_member, entries))
        blended = blend(members.dataset, trained, self.settings.threshold.objective, out)
        seconds = {entry.key: entry.manifest.seconds for entry in entries}
        for member in trained:
            seconds |= member.summary.teaching_seconds  # by key, since students may share a teacher
        return RunSummary(
            **blended.as_json(),
            format=FORMAT,
            missing_members=missing,
            train_seconds=sum(seconds.values()),
            prepared=members.prepared.digest,
            embedded={model: entry.digest for model, entry in members.embeddings.items()},
            members=[entry.digest for entry in entries],
            settings=self.settings.as_json(),
            tables={name: path.absolute() for name, path in self.inputs.tables().items()},
            sources=self.sources_used(),
            table_digests=members.prepared.manifest.inputs,
            source_digests=self._source_digests(),
        )

    def sources_used(self) -> list[Source]:
        """The word vectors that training has read, if it needed any."""
        return sources_for(self.inputs, self.settings) if self.embedded else []

    def _source_digests(self) -> list[str]:
        inputs = self.embedded.manifest.inputs if self.embedded else {}
        return [digest for name, digest in inputs.items() if name.startswith("vectors ")]
