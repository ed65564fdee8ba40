"""From a request to a trained run. Each step builds what is missing before it, and takes the rest from the cache."""

from functools import partial
from pathlib import Path

from qiqc.core.cache import Cache, Entry, InputFiles
from qiqc.core.config import Settings
from qiqc.core.digests import digest_of
from qiqc.core.manifest import Recipe
from qiqc.core.progress import log
from qiqc.data.inputs import Inputs
from qiqc.data.vectors.sources import Source, find_sources
from qiqc.models.kinds import kind_of, settings_from
from qiqc.models.lineup import Lineup
from qiqc.pipeline.embedding import Embedder
from qiqc.pipeline.ensemble import Ensemble, Resources, train_ensemble
from qiqc.pipeline.lineup import decide_lineup, teachers_of
from qiqc.pipeline.members import Members
from qiqc.pipeline.runs import FORMAT, Run, RunSummary, trained_member
from qiqc.pipeline.schedule import members_of
from qiqc.pipeline.sources import checkpoint_source, table_digest, table_files
from qiqc.stages.artifacts.prepared import Dataset, PrepareSummary
from qiqc.stages.blend import blend
from qiqc.stages.prepare import prepare
from qiqc.tasks.detect import metric_hint


class Pipeline:
    """`prepare`, `embed` and `train`. A `Run` takes the trained ensemble on from there."""

    def __init__(self, cache: Cache, inputs: Inputs, settings: Settings, resources: Resources | None = None) -> None:
        self.cache = cache
        self.inputs = inputs
        self.settings = settings
        self.resources = resources or Resources()
        self._prepared: Entry | None = None
        self.embedded: Entry | None = None  # the word vectors, once something has needed them
        self.sources_used: list[Source] = []  # what those were made from
        self.pieces: Entry | None = None  # the texts in a checkpoint's pieces, likewise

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
        prepared = self.prepare()
        embedder = Embedder(self.cache, self.settings, prepared, Dataset(prepared.path))
        # Only a student's vectors depend on the models.
        return self._embed_words(
            embedder, self.choose_lineup(embedder.dataset) if self.settings.train.teacher else None
        )

    def train(self) -> Run:
        prepared = self.prepare()
        dataset = Dataset(prepared.path)
        dataset.task.check(self.settings.threshold)  # now, not after hours of training
        lineup = self.choose_lineup(dataset)
        if lineup.reason:
            log.info("models: %s", lineup.describe())
        members = self._members(lineup, Embedder(self.cache, self.settings, prepared, dataset))

        # What fits in a time budget depends on the day, and what is useful takes a while to find out.
        # So such a run is known by what was asked for.
        asked_for = None
        if self.settings.train.time_budget or lineup.automatic:
            wanted = members_of(lineup, dataset.folds, self.settings.train)
            asked_for = self._run_recipe(members, lineup, [members.recipe(member).key for member in wanted])
            if earlier := self.cache.open(asked_for.stage, asked_for.key):
                if Run(self.cache, earlier).is_whole():
                    return Run(self.cache, earlier)
                asked_for = None

        ensemble = train_ensemble(members, lineup, self.resources)
        if asked_for and not ensemble.cut_short:
            recipe = asked_for
        else:
            digests = [entry.digest for entry in (*ensemble.validated, *ensemble.final)]
            recipe = self._run_recipe(members, lineup, digests)
        return Run(self.cache, self.cache.fetch(recipe, partial(self._blend, members, lineup, ensemble)))

    def members_on(self, prepared: Entry, lineup: Lineup) -> Members:
        """Members that learn from another prepared folder than the pipeline's own, as those of a search do."""
        return self._members(lineup, Embedder(self.cache, self.settings, prepared, Dataset(prepared.path)))

    def _given_sources(self) -> list[Source]:
        return find_sources(self.inputs.vectors, self.inputs.folder, self.settings.vectors)

    def choose_lineup(self, dataset: Dataset) -> Lineup:
        return decide_lineup(dataset, self.inputs, self._given_sources(), self.settings)

    def _embed_words(self, embedder: Embedder, lineup: Lineup | None) -> Entry:
        if self.embedded is None:
            sources = self._given_sources()
            declined = bool(self.inputs.vectors)  # With no sources, that was --vectors none.
            if not (sources or declined) and lineup and lineup.derives_vectors and lineup.checkpoint:
                sources = [checkpoint_source(lineup.checkpoint)]
            self.embedded = embedder.words(sources)
            self.sources_used = sources
        return self.embedded

    def _members(self, lineup: Lineup, embedder: Embedder) -> Members:
        """With what each of the lineup's models reads, and their teacher."""
        models = [*lineup.models, *teachers_of(lineup.models, self.settings.train)]
        embeddings = {
            model: self._embed_words(embedder, lineup) for model in models if kind_of(model).reads == "vectors"
        }
        sentences = {}
        if readers := [model for model in models if kind_of(model).reads == "pieces"]:
            assert lineup.checkpoint
            self.pieces = embedder.pieces(lineup.checkpoint)
            embeddings |= dict.fromkeys(readers, self.pieces)
            encoders = [model for model in readers if kind_of(model).is_encoder]
            sentences = {model: embedder.sentences(self.pieces, kind_of(model).sentence_rows) for model in encoders}
        overrides = {} if self.settings.train.epochs else lineup.overrides  # they are all numbers of epochs
        settings = settings_from(overrides | self.settings.chosen())
        return Members(self.cache, settings, embedder.prepared, embedder.dataset, embeddings, sentences)

    def _run_recipe(self, members: Members, lineup: Lineup, member_digests: list[str]) -> Recipe:
        train = self.settings.train
        # An export reads the vector files again, so two runs that embed alike from other files are two runs.
        embeddings = {
            model: [entry.manifest.settings, entry.manifest.inputs] for model, entry in members.embeddings.items()
        }
        return Recipe(
            stage="train",
            title="blend",
            settings={
                "train.time_budget": train.time_budget,
                "train.effort": train.effort if lineup.automatic else None,
                "metric": self.settings.threshold.objective,
            },
            inputs={
                "prepare": members.prepared.digest,
                "embed": digest_of(embeddings),
                "members": digest_of(member_digests),
            },
            code=self.cache.code_digest(blend),
        )

    def _blend(self, members: Members, lineup: Lineup, ensemble: Ensemble, out: Path) -> RunSummary:
        validated = list(map(trained_member, ensemble.validated))
        final = list(map(trained_member, ensemble.final))
        blended = blend(members.dataset, validated, final, self.settings.threshold.objective, out)
        entries = [*members.sentences.values(), *ensemble.validated, *ensemble.final, *ensemble.dropped]
        seconds = {entry.key: entry.manifest.seconds for entry in entries}
        for member in validated:
            seconds |= member.summary.teaching_seconds  # by key, since members share these steps
        vector_inputs = self.embedded.manifest.inputs if self.embedded else {}
        return RunSummary(
            **blended.as_json(),
            format=FORMAT,
            missing_members=ensemble.missing,
            train_seconds=sum(seconds.values()),
            lineup=lineup,
            dropped=[model for model in lineup.models if lineup.automatic and model not in blended.models],
            prepared=members.prepared.digest,
            embedded={model: entry.digest for model, entry in members.embeddings.items()},
            members=[entry.digest for entry in ensemble.validated],
            final=[entry.digest for entry in ensemble.final],
            settings=self.settings.as_json(),
            tables={name: path.absolute() for name, path in self.inputs.tables().items()},
            sources=self.sources_used,
            table_digests=members.prepared.manifest.inputs,
            source_digests=[digest for name, digest in vector_inputs.items() if name.startswith("vectors ")],
        )
